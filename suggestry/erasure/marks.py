"""What is kept of an erased user: a hash of their id, by which to know their rows if those come again."""

import hashlib
from collections.abc import Collection, Iterable

from sqlalchemy import Connection, select

from suggestry.storage.schema import erasures


def mark_of(user_id: str) -> str:
    return hashlib.sha256(b"erased " + user_id.encode(errors="replace")).hexdigest()[:32]


def load_marks(db: Connection) -> frozenset[str]:
    return frozenset(db.scalars(select(erasures.c.mark)))


def erased_among(user_ids: Iterable[str], marks: Collection[str]) -> list[str]:
    """It costs about a microsecond an id, so give each id once."""
    return [user_id for user_id in user_ids if mark_of(user_id) in marks] if marks else []
