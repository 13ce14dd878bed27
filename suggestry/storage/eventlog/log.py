"""The log: every acknowledged write, numbered in commit order."""

import time
from collections.abc import Iterator, Sequence

from sqlalchemy import Connection, func, select

from suggestry.storage.databases import Direct
from suggestry.storage.eventlog.entries import Entry, Erase, Posted, decode_entry, encode_entry, users_in, without_users
from suggestry.storage.eventlog.tombstones import look_up_erased
from suggestry.storage.schema import builds, log
from suggestry.storage.state import insert_new

_ENTRIES_AT_A_TIME = 20_000


def append(
    db: Connection, entries: Sequence[Entry], identities: Sequence[bytes] | None = None, now: float | None = None
) -> int:
    """Add the entries whose identity, if they have one, is new, and whose user is not erased. Returns how many."""
    received = round(1e6 * (now or time.time()))
    erased = look_up_erased(db, (user_id for entry in entries for user_id in users_in(entry)))
    # A user may be erased again, when a restore has brought their rows back.
    kept = (each if isinstance(each, Erase) else without_users(each, erased) for each in entries) if erased else entries
    rows = [(identities and identities[at], received, encode_entry(entry)) for at, entry in enumerate(kept) if entry]
    return insert_new(db, log, ("identity", "received", "entry"), rows)


def end_of_log(db: Connection) -> int:
    return db.execute(select(func.max(log.c.id))).scalar() or 0


def count_posts(db: Connection, after: int) -> int:
    """The number of entries after an offset that a build would take in."""
    return sum(isinstance(entry, Posted) for entry in read_entries(db, after, end_of_log(db)))


def follow(db: Direct, after: int) -> Iterator[tuple[int, int, bytes]]:
    """The offset, the time of receipt and the encoded form of each entry that has been committed since an offset."""
    query = f"SELECT id, received, entry FROM log WHERE id > ? ORDER BY id LIMIT {_ENTRIES_AT_A_TIME}"
    while rows := db.rows(query, (after,)):
        yield from rows
        if len(rows) < _ENTRIES_AT_A_TIME:
            return
        after = rows[-1][0]


def name_of_log(db: Direct, rewrite: int, offset: int) -> str | None:
    """A name for this site's log as far as an offset. None if the log ends sooner, or has had a later rewrite."""
    rows = db.rows("SELECT site.id, received FROM site, log WHERE rewrites = ? AND log.id = ?", (rewrite, offset))
    return next((f"{site}-{rewrite}-{offset}-{received}" for site, received in rows), None)


def first_receipt(db: Direct, after: int) -> float | None:
    """When the first entry after an offset was received, in epoch seconds."""
    rows = db.rows("SELECT received FROM log WHERE id > ? ORDER BY id LIMIT 1", (after,))
    return rows[0][0] / 1e6 if rows else None


def read_entries(db: Connection, after: int, until: int) -> Iterator[Entry]:
    query = select(log.c.entry).where(log.c.id > after, log.c.id <= until).order_by(log.c.id)
    return map(decode_entry, db.execute(query.execution_options(yield_per=_ENTRIES_AT_A_TIME)).scalars())


def pinned_offset(db: Connection) -> int:
    """The offset up to which builds have taken the log into the lake."""
    return db.execute(select(func.max(builds.c.log_offset))).scalar() or 0
