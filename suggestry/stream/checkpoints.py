"""Each named query's last saved state, with its place in the log. The log is kept from that place on."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Connection, func, select

from suggestry.eventlog.tombstones import load_tombstones
from suggestry.storage.schema import checkpoints
from suggestry.storage.state import State, replace_row


@dataclass(frozen=True)
class Checkpoint:
    name: str
    query: str
    """A hash of the query, and of what it started from."""
    log_offset: int
    state: bytes = b""
    """Empty while the query is still reading the lake."""


def load_checkpoint(db: Connection, name: str, query: str) -> Checkpoint | None:
    wanted = select(checkpoints.c.log_offset, checkpoints.c.state).filter_by(name=name, query=query)
    return Checkpoint(name, query, row.log_offset, row.state) if (row := db.execute(wanted).first()) else None


def is_news(db: Connection, name: str, query: str, offset: int) -> bool:
    """Whether no worker has saved the query as far as this."""
    saved = select(checkpoints.c.log_offset).filter_by(name=name, query=query)
    return not db.execute(saved.where(checkpoints.c.log_offset >= offset, func.length(checkpoints.c.state) > 0)).first()


def save_checkpoint(db: Connection, checkpoint: Checkpoint, forgotten: Collection[str]) -> bool:
    """Refuses a state that may hold an erased user: one that has not `forgotten` every mark."""
    if not load_tombstones(db).issubset(forgotten):
        return False
    if is_news(db, checkpoint.name, checkpoint.query, checkpoint.log_offset):
        replace_row(db, checkpoints, **vars(checkpoint))
    return True


def hold_place(db: Connection, name: str, query: str, offset: int) -> None:
    """So that the log is not pruned from under a query that has yet to reach it."""
    replace_row(db, checkpoints, **vars(Checkpoint(name, query, offset)))


def drop_others(state: State, names: Collection[str]) -> None:
    """The checkpoint of a query that no longer runs would keep the log for ever."""
    is_other = checkpoints.c.name.not_in(list(names))
    with state.read() as db:
        found = db.execute(select(checkpoints.c.name).where(is_other)).first()
    if found:
        with state.write() as db:
            db.execute(checkpoints.delete().where(is_other))
