"""Controls: named documents, such as editors' rules, that take effect with no build. Every change to one is kept."""

import asyncio
from collections.abc import Callable
from datetime import datetime
from typing import Generic, NamedTuple, TypeVar

from sqlalchemy import Connection, func, select

from suggestry.storage.eventlog.entries import ControlChanged
from suggestry.storage.eventlog.log import append
from suggestry.storage.schema import controls
from suggestry.storage.transactions import Transactions

T = TypeVar("T")


class Change(NamedTuple):
    name: str
    body: str | None
    """JSON, or None for a deletion."""
    who: str
    at: datetime


_CHANGES = select(*(controls.c[name] for name in Change._fields))


class CachedControls(Generic[T]):
    """A worker's copy of what it makes of the controls, which is read again when the log tells of a change."""

    def __init__(self, load: Callable[[Connection], T], empty: T) -> None:
        self.value, self._load = empty, load
        self._offset, self._loading = -1, asyncio.Lock()

    async def as_of(self, offset: int, database: Transactions) -> T:
        """The value, with every change up to this offset of the log."""
        if self._offset < offset:
            async with database.deadline(), self._loading:
                if self._offset < offset:
                    self.value, self._offset = await database.read(self._load), offset
        return self.value


def record_change(db: Connection, kind: str, change: Change) -> None:
    """The log's entry tells every worker to read the controls again."""
    db.execute(controls.insert(), {"kind": kind, **change._asdict()})
    append(db, [ControlChanged()], now=change.at.timestamp())


def current_controls(db: Connection, kind: str) -> list[Change]:
    """The last change to each control that has not been deleted, oldest first."""
    last = select(func.max(controls.c.id)).where(controls.c.kind == kind).group_by(controls.c.name)
    query = _CHANGES.where(controls.c.id.in_(last), controls.c.body.is_not(None)).order_by(controls.c.id)
    return [Change(*row) for row in db.execute(query)]


def count_changes(db: Connection, kind: str) -> int:
    return db.execute(select(func.count()).where(controls.c.kind == kind)).scalar_one()


def versions(db: Connection, kind: str) -> dict[str, int]:
    """How many changes each control has had, by its name."""
    query = select(controls.c.name, func.count()).where(controls.c.kind == kind).group_by(controls.c.name)
    return dict(db.execute(query).all())


def changes_to(db: Connection, kind: str, name: str) -> list[Change]:
    """One control's history, newest first."""
    query = _CHANGES.where(controls.c.kind == kind, controls.c.name == name).order_by(controls.c.id.desc())
    return [Change(*row) for row in db.execute(query)]
