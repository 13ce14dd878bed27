"""Check what is posted, and write it to the log."""

import hashlib
import math
import re
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec
import polars as pl
from sqlalchemy import Connection, select

from suggestry.data.kinds import ABOUT_AN_ITEM, meanings
from suggestry.data.tables import ITEMS, METADATA_PREFIX, UNMENTIONED, Table
from suggestry.erasure.marks import look_up_erased
from suggestry.errors import SuggestryError
from suggestry.importing.cells import MAX_ID_CHARACTERS
from suggestry.importing.parsing import parse_sheet
from suggestry.importing.sheets import Sheet, UnreadableError
from suggestry.importing.times import SMALLEST_EPOCH_IN_MILLISECONDS
from suggestry.importing.typed import as_text, frame_of_records
from suggestry.online.entries import Event, Follow, Update
from suggestry.online.log import append
from suggestry.storage.schema import log

MAX_EVENTS = 1_000
RETRY_SECONDS = 600
"""An event with neither id nor time is a retry of an equal one for at least this long, and at most twice as long."""
_MAX_METADATA = 100
_IS_DATE = re.compile(r"\d{4}-|(19|20)\d{6}(T|$)")

Text = Annotated[str, msgspec.Meta(max_length=MAX_ID_CHARACTERS)]


class PostedEvent(msgspec.Struct, gc=False):
    user_id: Text | int
    item_id: Text | int | None = None
    event: Text | None = None
    timestamp: Text | float | None = None
    rating: float | None = None
    event_id: Text | int | None = None
    trace_token: Text | None = None
    client: Text | None = None
    device: Text | None = None


class BadPostError(SuggestryError):
    """Nothing of the post was written."""


@dataclass(frozen=True)
class Receipt:
    accepted: int
    duplicates: int
    """How many of those had been received before."""
    erased: int
    """How many were dropped, being about users who have been erased."""
    unknown_events: dict[str, int]
    """Names that have no kind. Their events are kept, but not used."""


@dataclass(frozen=True)
class Batch:
    """Events that have been checked."""

    events: list[Event]
    identities: list[bytes]
    earlier_identities: dict[bytes, int]
    """For the position of each event with neither id nor time, its identity in the period before this one."""
    unknown_events: dict[str, int]
    now: float

    @classmethod
    def of(cls, rows: list[PostedEvent], names: dict[str, str], now: float) -> "Batch":
        if len(rows) > MAX_EVENTS:
            raise BadPostError(f"A post may have {MAX_EVENTS:,} events, and this has {len(rows):,}.")
        kinds, period = meanings(names), int(now // RETRY_SECONDS)
        events, identities, earlier = [], [], {}
        for position, row in enumerate(rows):
            try:
                events.append(event := _checked(row, kinds, now))
            except ValueError as error:
                raise BadPostError(f"Nothing was saved. {error} - at `$[{position}]`") from error
            what = (event.user_id, event.item_id, kinds.get(event.event.lower(), event.event))
            if event.event_id:
                identities.append(_identity(event.event_id))
            elif row.timestamp not in (None, ""):
                identities.append(_identity(*what, event.timestamp))
            else:
                identities.append(_identity(*what, event.trace_token, event.rating, period))
                earlier[_identity(*what, event.trace_token, event.rating, period - 1)] = position
        return cls(
            events, identities, earlier, Counter(each.event for each in events if each.event.lower() not in kinds), now
        )

    def write(self, db: Connection) -> Receipt:
        identities = list(self.identities)
        if self.earlier_identities:
            for found in db.execute(
                select(log.c.identity).where(log.c.identity.in_(self.earlier_identities))
            ).scalars():
                retried = self.identities[self.earlier_identities[found]]
                identities = [found if each == retried else each for each in identities]
        left_out = len(self.events) - append(db, self.events, identities, self.now)
        gone = look_up_erased(db, (each.user_id for each in self.events)) if left_out else ()
        erased = sum(each.user_id in gone for each in self.events) if gone else 0
        return Receipt(len(self.events), left_out - erased, erased, dict(self.unknown_events))


def refuse_misnamed_kinds(rows: list[dict[str, Any]]) -> None:
    """A row with no `event` is a save, which must not befall a dismissal that was sent as `event_type`."""
    for position, row in enumerate(rows):
        if "event" not in row and (others := row.keys() - PostedEvent.__struct_fields__):
            raise BadPostError(
                f"Nothing was saved. There is no `event`, and {min(others)!r} is no column - at `$[{position}]`"
            )


def _checked(row: PostedEvent, kinds: dict[str, str], now: float) -> Event:
    name = (row.event or "").strip() or ("save" if row.rating is None else "rate")
    user_id, item_id = _id(row.user_id), _id(row.item_id)
    if user_id is None:
        raise ValueError("`user_id` is empty")
    if item_id is None and kinds.get(name.lower()) in ABOUT_AN_ITEM:
        raise ValueError(f"A {name!r} needs an `item_id`")
    if row.rating is not None and not math.isfinite(row.rating):
        raise ValueError("`rating` is not a finite number")
    seconds = now if row.timestamp in (None, "") else _seconds(row.timestamp)
    if seconds > now + 86_400:
        raise ValueError("`timestamp` is more than a day in the future")
    return Event(
        user_id,
        item_id,
        name,
        round(seconds * 1e6),
        row.rating,
        _id(row.event_id),
        row.trace_token,
        row.client,
        row.device,
    )


def _id(value: str | int | None) -> str | None:
    return None if value is None or not (text := str(value)).strip() else text


def _seconds(timestamp: Any) -> float:
    try:
        moment = datetime.fromisoformat(timestamp) if isinstance(timestamp, str) and _IS_DATE.match(timestamp) else None
        seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else float(timestamp)
        seconds /= 1000 if not moment and abs(seconds) >= SMALLEST_EPOCH_IN_MILLISECONDS else 1
    except (ValueError, OverflowError):
        seconds = math.nan
    if not seconds >= 0:
        raise ValueError("`timestamp` is not ISO 8601, or epoch seconds or milliseconds, from 1970 on")
    return seconds


def _identity(*parts: object) -> bytes:
    return hashlib.blake2b(msgspec.json.encode(parts), digest_size=16).digest()


def checked_id(text: str) -> str:
    if not text.strip() or len(text) > MAX_ID_CHARACTERS:
        raise BadPostError(f"An id has from 1 to {MAX_ID_CHARACTERS:,} characters.")
    return text


def checked_follow(user_id: str, followed_id: str, now: float, *, removed: bool = False) -> Follow:
    if checked_id(user_id) == checked_id(followed_id):
        raise BadPostError("Nobody can follow themselves.")
    return Follow(user_id, followed_id, round(now * 1e6), removed)


def checked_update(table: Table, record_id: str, body: dict[str, Any], *, whole: bool) -> Update:
    """An item or a user, held to the same rules as a row of a file. If `whole`, columns left out become empty."""
    (key,) = table.required
    # What `GET` returned can be put back.
    record = {name: value for name, value in body.items() if name not in ("id", "href")}
    own = record.pop("metadata") if table is ITEMS and isinstance(record.get("metadata"), dict) else {}
    if len(record) + len(own) > _MAX_METADATA + len(table.columns):
        raise BadPostError(f"An item may have {_MAX_METADATA} columns of the site's own.")
    try:
        sheet = Sheet(frame_of_records([record | {key: record_id}]), pl.Series([1]))
        parsed = parse_sheet(sheet, table, mapping={key: key}, event_names={}, now=datetime.now(UTC))
    except (SuggestryError, UnreadableError) as error:
        raise BadPostError(f"The body cannot be used: {error}") from error
    if parsed.bad.height:
        raise BadPostError("`{}`: {}".format(*parsed.bad["column", "cause"].row(0)))
    if parsed.ignored_columns:
        raise BadPostError(
            f"{table.name} have no {parsed.ignored_columns[0]!r}. They have: {', '.join(table.columns)}."
        )
    rows = table.complete(parsed.rows) if whole else parsed.rows
    columns = rows.drop(key, UNMENTIONED, strict=False).with_columns(pl.col(pl.Datetime).dt.to_string("iso:strict"))
    found = {column.name: column.to_list()[0] for column in columns if column.name != METADATA_PREFIX}
    found |= {METADATA_PREFIX + name: as_text(value) or None for name, value in own.items()}
    if found.get("hidden") is None:  # Only an explicit `false` clears a takedown.
        found.pop("hidden", None)
    return Update(table.name, record_id, found)
