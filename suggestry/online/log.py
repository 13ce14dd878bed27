"""The log: every acknowledged write, typed, and numbered in commit order."""

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import msgspec
from sqlalchemy import Connection, Text, cast, func, select

from suggestry.storage.schema import log
from suggestry.storage.state import Direct

_ROWS_PER_STATEMENT = 1_000


class _Entry(msgspec.Struct, tag_field="type", tag=str.lower, omit_defaults=True, gc=False):
    """Stored as JSON. Times are epoch microseconds."""


class Event(_Entry):
    user_id: str
    item_id: str | None
    event: str
    timestamp: int
    rating: float | None = None
    event_id: str | None = None
    trace_token: str | None = None
    client: str | None = None
    device: str | None = None


class Update(_Entry):
    """Sets some columns of an item or a user. The site's own are under `metadata.`, and `published` is ISO 8601."""

    table: str
    id: str
    columns: dict[str, Any]


class Follow(_Entry):
    user_id: str
    followed_id: str
    timestamp: int
    removed: bool = False


class Takedown(_Entry):
    """What an imported file says of an item. Builds have it from the file, so only the service reads this."""

    item_id: str
    hidden: bool


class Erase(_Entry):
    """See `erasure.marks`. Whoever follows the log forgets the user who has this mark."""

    mark: str


Entry = Event | Update | Follow | Takedown | Erase

decode_entry = msgspec.json.Decoder[Entry](Entry).decode
_encode = msgspec.json.Encoder().encode


def append(
    db: Connection, entries: Sequence[Entry], identities: Sequence[bytes] | None = None, now: float | None = None
) -> int:
    """Add the entries whose identity, if they have one, is new. Returns how many that was."""
    received, added = round(1e6 * (now or time.time())), 0
    rows = [(identities and identities[number], received, _encode(entry)) for number, entry in enumerate(entries)]
    # Many rows to a statement, because a thread gives up the GIL for each statement and must then win it back.
    for start in range(0, len(rows), _ROWS_PER_STATEMENT):
        chunk = rows[start : start + _ROWS_PER_STATEMENT]
        values = ", ".join(["(?, ?, ?)"] * len(chunk))
        statement = f"INSERT INTO log (identity, received, entry) VALUES {values} ON CONFLICT DO NOTHING"
        added += db.exec_driver_sql(statement, tuple(chain.from_iterable(chunk))).rowcount
    return added


def end_of_log(db: Connection) -> int:
    return db.execute(select(func.max(log.c.id))).scalar() or 0


def count_posts(db: Connection, after: int) -> int:
    kind = func.json_extract(cast(log.c.entry, Text), "$.type")
    return db.execute(select(func.count()).where(log.c.id > after, kind != "takedown")).scalar_one()


def follow(db: Direct, after: int) -> Iterable[tuple[int, int, bytes]]:
    """The offset, the time of receipt and the encoded form of each entry that has been committed since an offset."""
    return db.execute("SELECT id, received, entry FROM log WHERE id > ? ORDER BY id", (after,))


def read_entries(db: Connection, after: int, until: int) -> Iterator[Entry]:
    query = select(log.c.entry).where(log.c.id > after, log.c.id <= until).order_by(log.c.id)
    return map(decode_entry, db.execute(query).scalars())
