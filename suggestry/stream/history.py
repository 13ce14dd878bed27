"""A home's events: those in the lake, and then those in the log."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Self

import msgspec
import polars as pl
from sqlalchemy import Connection, select

from suggestry.data.merge import merge_batches
from suggestry.data.tables import EVENTS, UNDATED
from suggestry.importing.ledger import batches_by_partition
from suggestry.importing.posted import posted_tables
from suggestry.online.log import Erase, Event, decode_entry, follow
from suggestry.pipeline.pinning import pinned_offset
from suggestry.storage.lake import Lake, Stored
from suggestry.storage.schema import imports
from suggestry.storage.state import Direct

_ROWS_AT_A_TIME, _ENTRIES_AT_A_TIME = 500_000, 20_000


@dataclass(frozen=True)
class Beginning:
    """What the lake holds, which includes all that was posted up to `offset`."""

    days: list[list[Stored]]
    offset: int

    @classmethod
    def load(cls, db: Connection) -> Self:
        found = batches_by_partition(db, EVENTS.name)
        return cls([found[day].current for day in sorted(found, key=lambda day: day != UNDATED)], pinned_offset(db))

    def events(self, lake: Lake) -> Iterator[pl.DataFrame]:
        """In order of time, some whole days at once."""
        batches: list[Stored] = []
        rows = 0
        for number, day in enumerate(self.days, 1):
            batches, rows = batches + day, rows + sum(each.rows for each in day)
            if rows >= _ROWS_AT_A_TIME or number == len(self.days):
                yield merge_batches(EVENTS, [lake.read(each) for each in batches]).sort(
                    "timestamp", maintain_order=True
                )
                batches, rows = [], 0


def imported_files(db: Connection) -> list[int]:
    """The imports of events that count. They do not pass through the log, so a change here calls for a fresh start."""
    wanted = select(imports.c.id).filter_by(table=EVENTS.name, posted=False, undone=False)
    return list(db.scalars(wanted.order_by(imports.c.id)))


def posted(db: Direct, after: int) -> Iterator[tuple[list[pl.DataFrame], set[str], int]]:
    """Stretches of the log: the events of each, the marks of those erased in it, and its last offset."""
    rows = iter(follow(db, after))
    while stretch := list(islice(rows, _ENTRIES_AT_A_TIME)):
        entries = [(decode_entry(entry), received) for _, received, entry in stretch]
        # A client's clock that is ahead must not carry event time with it.
        events = [
            msgspec.structs.replace(each, timestamp=min(each.timestamp, received))
            for each, received in entries
            if isinstance(each, Event)
        ]
        marks = {each.mark for each, _ in entries if isinstance(each, Erase)}
        yield [frame for _, frame in posted_tables(events)], marks, stretch[-1][0]
