"""Each named query's last saved state and log offset. The log is not pruned past that offset."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Connection, func, select

from suggestry.storage.schema import checkpoints
from suggestry.storage.state import State, replace_row


@dataclass(frozen=True)
class Checkpoint:
    name: str
    query: str
    """A hash of the query, and of the imports and settings that its state was built from."""

    def load(self, db: Connection) -> tuple[int, bytes]:
        """The log offset and the saved state, which is empty until the query has read the lake."""
        row = db.execute(select(checkpoints.c.log_offset, checkpoints.c.state).filter_by(**vars(self))).first()
        return (row.log_offset, row.state) if row else (0, b"")

    def has_reached(self, db: Connection, offset: int) -> bool:
        """Whether any worker has saved the query as far as this."""
        saved = select(checkpoints.c.log_offset).filter_by(**vars(self)).where(func.length(checkpoints.c.state) > 0)
        return db.scalar(saved.where(checkpoints.c.log_offset >= offset)) is not None

    def save(self, db: Connection, offset: int, state: bytes = b"") -> None:
        """Save a state at a log offset. With no state, it only keeps the log from being pruned past the offset."""
        replace_row(db, checkpoints, **vars(self), log_offset=offset, state=state)


def drop_others(state: State, names: Collection[str]) -> None:
    """Delete the checkpoints of queries that no longer run, which would otherwise stop the log from being pruned."""
    is_other = checkpoints.c.name.not_in(list(names))
    with state.read() as db:
        found = db.execute(select(checkpoints.c.name).where(is_other)).first()
    if found:
        with state.write() as db:
            db.execute(checkpoints.delete().where(is_other))
