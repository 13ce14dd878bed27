"""What is kept of an erased user: a hash of their id, by which to know their rows if those come again."""

import hashlib
from collections.abc import Collection, Iterable

from sqlalchemy import Connection, select

from suggestry.chunks import in_chunks
from suggestry.storage.schema import erasures
from suggestry.text import code_of

_MARKS_AT_A_TIME = 10_000


def mark_of(user_id: str) -> str:
    """It starts with the id's code, by which a release finds the user at once."""
    return f"{code_of(user_id):08x}{hashlib.sha256(b'erased ' + user_id.encode(errors='replace')).hexdigest()[:24]}"


def code_in(mark: str) -> int:
    return int(mark[:8], 16)


def load_marks(db: Connection) -> frozenset[str]:
    return frozenset(db.scalars(select(erasures.c.mark)))


def not_yet_scrubbed(db: Connection) -> list[str]:
    """The erased users who are still in the files. Whatever shows files to anyone must leave them out."""
    return list(db.scalars(select(erasures.c.user_id).where(erasures.c.user_id != "")))


def erased_among(user_ids: Iterable[str], marks: Collection[str]) -> list[str]:
    """It costs about a microsecond an id, so give each id once."""
    return [user_id for user_id in user_ids if mark_of(user_id) in marks] if marks else []


def look_up_erased(db: Connection, user_ids: Iterable[str | None]) -> set[str]:
    """For the users of one transaction. The ids are not even looked at unless somebody has been erased."""
    if not db.exec_driver_sql("SELECT 1 FROM erasures LIMIT 1").first():
        return set()
    ids = {mark_of(user_id): user_id for user_id in set(user_ids) if user_id}
    queries = (select(erasures.c.mark).where(erasures.c.mark.in_(some)) for some in in_chunks(ids, _MARKS_AT_A_TIME))
    return {ids[mark] for query in queries for mark in db.scalars(query)}
