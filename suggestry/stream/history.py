"""A home's events: those in the lake, and then those in the log."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Self

import msgspec
import polars as pl
from sqlalchemy import Connection, select

from suggestry.core.chunks import in_chunks
from suggestry.data.merge import merge_batches
from suggestry.data.tables import EVENTS, TIME, UNDATED
from suggestry.eventlog.entries import Erase, Event, decode_entry
from suggestry.eventlog.log import follow, pinned_offset
from suggestry.ingest.ledger import batches_by_partition
from suggestry.ingest.posted import posted_tables
from suggestry.storage.databases import Direct
from suggestry.storage.lake import Lake, Stored
from suggestry.storage.schema import batches, imports

_ROWS_AT_A_TIME, _ENTRIES_AT_A_TIME = 500_000, 20_000


@dataclass(frozen=True)
class Beginning:
    """What the lake holds, which includes all that was posted up to `offset`."""

    days: list[list[Stored]]
    offset: int
    imported_at: dict[str, datetime] = field(default_factory=dict)
    """By each batch's key."""

    @classmethod
    def load(cls, db: Connection) -> Self:
        found = batches_by_partition(db, EVENTS.name)
        days = [found[day].current for day in sorted(found, key=lambda day: day != UNDATED)]
        times = select(batches.c.stored, imports.c.at).join(imports).where(imports.c.table == EVENTS.name)
        # The earliest is last, and so counts.
        imported_at = {stored["key"]: at for stored, at in db.execute(times.order_by(imports.c.id.desc()))}
        return cls(days, pinned_offset(db), imported_at)

    def events(self, lake: Lake) -> Iterator[pl.DataFrame]:
        """In order of time, some whole days at once."""
        some: list[Stored] = []
        rows = 0
        for number, day in enumerate(self.days, 1):
            some, rows = some + day, rows + sum(each.rows for each in day)
            if some and (rows >= _ROWS_AT_A_TIME or number == len(self.days)):
                yield self._merged(lake, some)
                some, rows = [], 0

    def _merged(self, lake: Lake, some: list[Stored]) -> pl.DataFrame:
        """No event counts as newer than its import, just as none in the log counts as newer than its receipt."""
        frames = [lake.read(each).with_columns(imported=pl.lit(self.imported_at[each.key], TIME)) for each in some]
        events = merge_batches(EVENTS, frames).with_columns(pl.col("timestamp").clip(upper_bound=pl.col("imported")))
        return events.drop("imported").sort("timestamp", maintain_order=True)


def imports_outside_the_log(db: Connection) -> list[int]:
    """Files of events that count, and posts that no longer do. A change here calls for a fresh start."""
    wanted = select(imports.c.id).filter_by(table=EVENTS.name).where(imports.c.posted == imports.c.undone)
    return list(db.scalars(wanted.order_by(imports.c.id)))


def posted(db: Direct, after: int) -> Iterator[tuple[list[pl.DataFrame], bool, int]]:
    """Stretches of the log: the events of each, whether anyone is erased in it, and its last offset."""
    for stretch in in_chunks(follow(db, after), _ENTRIES_AT_A_TIME):
        entries = [(decode_entry(entry), received) for _, received, entry in stretch]
        # A client's clock that is ahead must not carry event time with it.
        events = [
            msgspec.structs.replace(each, timestamp=min(each.timestamp, received))
            for each, received in entries
            if isinstance(each, Event)
        ]
        erases = any(isinstance(each, Erase) for each, _ in entries)
        yield [frame for _, frame in posted_tables(events)], erases, stretch[-1][0]
