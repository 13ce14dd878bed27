"""Check what is posted, and write it to the log."""

import hashlib
import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import compress
from typing import Annotated, Any

import msgspec
import polars as pl
from sqlalchemy import Connection, select

from suggestry.core.errors import SuggestryError
from suggestry.data.kinds import ABOUT_AN_ITEM, SIGN_IN, meanings
from suggestry.data.tables import MAX_POSITION
from suggestry.ingest.posts.people_feedback import mark_feedback_on_people
from suggestry.ingest.posts.retries import Pair, Stance, find_retries, opinions_since, stance, start_of_instant
from suggestry.ingest.rows.cells import MAX_ID_CHARACTERS
from suggestry.ingest.rows.columns import misnamed_keys
from suggestry.ingest.rows.crawlers import are_crawlers
from suggestry.ingest.rows.times import SMALLEST_EPOCH_IN_MILLISECONDS
from suggestry.storage.eventlog.entries import BLANK, Event, Follow, Update, users_in
from suggestry.storage.eventlog.log import append
from suggestry.storage.eventlog.tombstones import look_up_erased
from suggestry.storage.schema import log

MAX_EVENTS = 1_000
RETRY_SECONDS = 600
"""An event with neither id nor time is a retry of an equal one for at least this long, and at most twice as long."""
_IS_DATE = re.compile(r"\d{4}-|(19|20)\d{6}(T|$)")
_DATE_BEFORE_TIME = re.compile(r"^((?:19|20)\d{6})(?=\d{6}$)")
_FIRST_EPOCH = datetime(1980, 1, 1, tzinfo=UTC).timestamp()
"""A smaller number is likelier to be a date in digits, such as 202403, or to come from a clock that was never set."""

Text = Annotated[str, msgspec.Meta(max_length=MAX_ID_CHARACTERS)]


class PostedEvent(msgspec.Struct, gc=False):
    user_id: Text | int | None = None
    item_id: Text | int | None = None
    event: Text | None = None
    timestamp: Text | float | None = None
    rating: float | None = None
    event_id: Text | int | None = None
    trace_token: Text | None = None
    client: Text | None = None
    device: Text | None = None
    visitor_id: Text | int | None = None
    user_agent: str | None = None
    position: Annotated[int, msgspec.Meta(ge=1, le=MAX_POSITION)] | None = None


class BadPostError(SuggestryError):
    """Nothing of the post was written."""


class ErasedError(SuggestryError):
    """The change is about a user who has been erased, so it was not written."""


@dataclass(frozen=True)
class Receipt:
    accepted: int
    duplicates: int
    """How many of the accepted events had been received before."""
    erased: int
    """How many were dropped, being about users who have been erased."""
    unknown_events: dict[str, int]
    """Names that have no kind. Their events are kept, but not used."""
    crawlers: int
    """How many were dropped for their `user_agent`."""


@dataclass(frozen=True)
class Batch:
    """Events that have been checked."""

    events: list[Event]
    identities: list[bytes]
    earlier_identities: dict[int, bytes]
    """By the position of each event with neither id nor time, its identity in the period before this one."""
    untimed: set[int]
    """The positions of the events that came with no time."""
    opinions: set[int]
    """The positions of the events that give an opinion."""
    kinds: dict[str, str]
    now: float
    crawlers: int

    @classmethod
    def of(cls, rows: list[PostedEvent], names: dict[str, str], now: float) -> "Batch":
        if len(rows) > MAX_EVENTS:
            raise BadPostError(f"A post may have {MAX_EVENTS:,} events, and this has {len(rows):,}.")
        kinds, period = meanings(names), int(now // RETRY_SECONDS)
        checked = []
        for position, row in enumerate(rows):
            try:
                checked.append((_checked(row, kinds, now), row.timestamp in (None, "")))
            except ValueError as error:
                raise BadPostError(f"Nothing was saved. {error} - at `$[{position}]`") from error
        if any(agents := [row.user_agent for row in rows]):
            checked = list(compress(checked, ~are_crawlers(pl.Series(agents, dtype=pl.String))))
        events, identities, earlier = [event for event, _ in checked], [], {}
        untimed = {position for position, (_, is_untimed) in enumerate(checked) if is_untimed}
        stances = {at: said for at, event in enumerate(events) if (said := stance(event, kinds)) is not None}
        ties: dict[object, tuple[Stance, int]] = {}
        for position, said in stances.items():
            if position not in untimed:
                event = events[position]
                # Builds know order only by time, so a change of mind at one given time comes a microsecond later.
                last, moment = ties.get(tie := (event.user_id, event.item_id, event.timestamp), (said, event.timestamp))
                event.timestamp = moment + (said != last)
                ties[tie] = said, event.timestamp
        for position, event in enumerate(events):
            if event.event_id:
                identities.append(_identity(event.event_id))
                continue
            what = (event.user_id, event.item_id, kinds.get(event.event.lower(), event.event))
            if event.visitor_id not in (None, event.user_id) and event.item_id is None:
                what = (event.user_id, event.visitor_id, what[2])
            if position not in untimed:
                identities.append(_identity(*what, event.timestamp, *[event.rating] * (event.rating is not None)))
            else:
                identities.append(_identity(*what, event.trace_token, event.rating, period))
                earlier[position] = _identity(*what, event.trace_token, event.rating, period - 1)
        return cls(events, identities, earlier, untimed, set(stances), kinds, now, len(rows) - len(events))

    def write(self, db: Connection) -> Receipt:
        # The log's unique index refuses most retries. Those of events with neither an id nor a time, and of opinions
        # with no time, must be looked up.
        needs_look_up = self.earlier_identities or not self.untimed.isdisjoint(self.opinions)
        new = self._without_retries(db) if needs_look_up else list(zip(self.events, self.identities, strict=True))
        events = mark_feedback_on_people(db, [event for event, _ in new])
        left_out = len(self.events) - append(db, events, [each for _, each in new], self.now)
        gone = look_up_erased(db, (each.user_id for each in self.events)) if left_out else ()
        erased = sum(each.user_id in gone for each in self.events) if gone else 0
        unknown = Counter(each.event for each in self.events if each.event.lower() not in self.kinds)
        return Receipt(len(self.events) + self.crawlers, left_out - erased, erased, dict(unknown), self.crawlers)

    def _without_retries(self, db: Connection) -> list[tuple[Event, bytes]]:
        """Each event with its identity, less the retries that the log could not tell by that alone."""
        wanted = log.c.identity.in_({*self.identities, *self.earlier_identities.values()})
        found = db.execute(select(log.c.identity, log.c.id, log.c.entry).where(wanted)).all()
        stored = {row.identity: row.id for row in found}
        withdrawn = {row.id for row in found if row.entry == BLANK}
        equals = [
            stored.get(self.earlier_identities.get(position)) or stored.get(identity)
            for position, identity in enumerate(self.identities)
        ]
        opinions: dict[Pair, list[int]] = defaultdict(list)
        new = {}
        for position, event in enumerate(self.events):
            if equals[position] in withdrawn:
                continue
            if position in self.opinions:
                opinions[event.user_id, event.item_id].append(position)
            elif not equals[position]:
                new[position] = event, self.identities[position]
        if opinions:
            new |= self._new_opinions(db, opinions, equals, set(stored))
        return [new[position] for position in sorted(new)]

    def _new_opinions(
        self, db: Connection, opinions: dict[Pair, list[int]], equals: list[int | None], taken: set[bytes]
    ) -> dict[int, tuple[Event, bytes]]:
        """The opinions that are no retries, by position. One with no time is stamped later than the last on its item.

        `equals` has the offset of an equal of each event, if the log has one, and `taken` the identities in use.
        """
        guessed = [each for each in opinions.values() if not self.earlier_identities.keys().isdisjoint(each)]
        offsets = [offset for positions in guessed for position in positions if (offset := equals[position])]
        history = opinions_since(db, min([start_of_instant(db, round(self.now * 1e6)), *offsets]), opinions, self.kinds)
        new = {}
        for pair, positions in opinions.items():
            before, posted = history.get(pair, []), [self.events[position] for position in positions]
            retries = find_retries(before, posted, [bool(equals[position]) for position in positions], self.kinds)
            latest = max((each.timestamp for each in before), default=0)
            for position, event, is_retry in zip(positions, posted, retries, strict=True):
                identity, is_guessed = self.identities[position], position in self.earlier_identities
                if is_retry if is_guessed else identity in taken:
                    continue
                moment = max(event.timestamp, latest + 1) if position in self.untimed else event.timestamp
                identity = _identity(identity, moment) if identity in taken else identity
                new[position] = msgspec.structs.replace(event, timestamp=moment), identity
                latest = max(latest, moment)
                taken.add(identity)
        return new


def refuse_misnamed_keys(rows: list[dict[str, Any]]) -> None:
    for complaint in misnamed_keys(rows):
        raise BadPostError(f"Nothing was saved. {complaint}")


def refuse_off_scale(rows: list[PostedEvent], scale: tuple[float, float] | None, names: dict[str, str]) -> None:
    kinds = meanings(names)
    for position, row in enumerate(rows):
        rates = kinds.get((row.event or "").strip().lower() or "rate") == "rate"
        if scale and rates and row.rating is not None and not scale[0] <= row.rating <= scale[1]:
            raise BadPostError(
                f"Nothing was saved. `rating` is {row.rating:g}, and events.rating_scale runs from {scale[0]:g} to "
                f"{scale[1]:g} - at `$[{position}]`"
            )


def write_change(db: Connection, change: Event | Update | Follow, now: float) -> None:
    """Append a change, or refuse it if it is about an erased user. An unfollow of one is already true."""
    if not append(db, [change], now=now) and not (isinstance(change, Follow) and change.removed):
        erased = min(look_up_erased(db, users_in(change)))
        raise ErasedError(f"Nothing was saved. The user {erased!r} has been erased, and that id cannot be used again.")


def _checked(row: PostedEvent, kinds: dict[str, str], now: float) -> Event:
    name = (row.event or "").strip() or ("save" if row.rating is None else "rate")
    user_id, item_id = _id(row.user_id) or _id(row.visitor_id), _id(row.item_id)
    if user_id is None:
        raise ValueError("`user_id` is empty, and there is no `visitor_id`")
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
        _id(row.visitor_id),
        row.position,
    )


def _id(value: str | int | None) -> str | None:
    return None if value is None or not (text := str(value)).strip() else text


def _seconds(timestamp: Any) -> float:
    text = _DATE_BEFORE_TIME.sub(r"\1T", str(timestamp).removesuffix(".0"))
    try:
        moment = datetime.fromisoformat(text) if _IS_DATE.match(text) else None
        seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else float(text)
        seconds /= 1000 if not moment and abs(seconds) >= SMALLEST_EPOCH_IN_MILLISECONDS else 1
    except (ValueError, OverflowError):
        moment, seconds = None, math.nan
    if not seconds >= (0 if moment else _FIRST_EPOCH):
        raise ValueError("`timestamp` is not ISO 8601 from 1970 on, or epoch seconds or milliseconds from 1980 on")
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


def checked_join(user_id: str, visitor_id: str, now: float) -> Event:
    """The event which says that a visitor is this user."""
    if checked_id(user_id) == checked_id(visitor_id):
        raise BadPostError("A visitor's id must differ from the user's.")
    return Event(user_id, None, SIGN_IN, round(now * 1e6), visitor_id=visitor_id)
