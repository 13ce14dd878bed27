"""The log: every acknowledged write, typed, and numbered in commit order."""

import time
from collections.abc import Iterator, Sequence, Set
from typing import Any

import msgspec
from sqlalchemy import Connection, LargeBinary, func, select

from suggestry.erasure.marks import look_up_erased
from suggestry.storage.schema import log
from suggestry.storage.state import Direct, insert_new

_ENTRIES_AT_A_TIME = 20_000
_FOLLOW = f"SELECT id, received, entry FROM log WHERE id > ? ORDER BY id LIMIT {_ENTRIES_AT_A_TIME}"
_POSTS = (b'{"type":"ev', b'{"type":"up', b'{"type":"fo')
"""How the entries begin that a build takes in."""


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
encode_entry = msgspec.json.Encoder().encode


def users_in(entry: Entry) -> Sequence[str]:
    match entry:
        case Event():
            return (entry.user_id,)
        case Follow():
            return entry.user_id, entry.followed_id
        case Update():
            return (entry.id,) if entry.table == "users" else entry.columns.get("author_ids") or ()
    return ()


def without_users(entry: Entry, user_ids: Set[str]) -> Entry | None:
    """None if it is about one of them. An item stays, but no longer has them in `author_ids`."""
    if user_ids.isdisjoint(named := users_in(entry)):
        return entry
    if isinstance(entry, Update) and entry.table == "items":
        return Update(
            entry.table, entry.id, entry.columns | {"author_ids": [id_ for id_ in named if id_ not in user_ids]}
        )
    return None


def append(
    db: Connection, entries: Sequence[Entry], identities: Sequence[bytes] | None = None, now: float | None = None
) -> int:
    """Add the entries whose identity, if they have one, is new, and whose user is not erased. Says how many."""
    received = round(1e6 * (now or time.time()))
    erased = look_up_erased(db, (user_id for entry in entries for user_id in users_in(entry)))
    kept = (without_users(entry, erased) for entry in entries) if erased else entries
    rows = [(identities and identities[at], received, encode_entry(entry)) for at, entry in enumerate(kept) if entry]
    return insert_new(db, log, ("identity", "received", "entry"), rows)


def end_of_log(db: Connection) -> int:
    return db.execute(select(func.max(log.c.id))).scalar() or 0


def count_posts(db: Connection, after: int) -> int:
    starts = func.substr(log.c.entry, 1, len(_POSTS[0]), type_=LargeBinary)
    return db.execute(select(func.count()).where(log.c.id > after, starts.in_(_POSTS))).scalar_one()


def follow(db: Direct, after: int) -> Iterator[tuple[int, int, bytes]]:
    """The offset, the time of receipt and the encoded form of each entry that has been committed since an offset."""
    while rows := db.rows(_FOLLOW, (after,)):
        yield from rows
        if len(rows) < _ENTRIES_AT_A_TIME:
            return
        after = rows[-1][0]


def first_receipt(db: Direct, after: int) -> float | None:
    """When the first entry after an offset came, in epoch seconds."""
    rows = db.rows("SELECT received FROM log WHERE id > ? ORDER BY id LIMIT 1", (after,))
    return rows[0][0] / 1e6 if rows else None


def read_entries(db: Connection, after: int, until: int) -> Iterator[Entry]:
    query = select(log.c.entry).where(log.c.id > after, log.c.id <= until).order_by(log.c.id)
    return map(decode_entry, db.execute(query.execution_options(yield_per=_ENTRIES_AT_A_TIME)).scalars())
