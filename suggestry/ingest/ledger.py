"""Imports: their batches of rows in the lake, and their record in the database.

Batches are only ever added. Replacing and undoing change which of them count.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from datetime import UTC, date, datetime

import polars as pl
from sqlalchemy import Connection, select

from suggestry.core.errors import SuggestryError
from suggestry.data.merge import in_order, takedowns
from suggestry.data.tables import EVENTS, UNDATED, WHOLE, Table
from suggestry.storage.lake import Lake, Stored
from suggestry.storage.schema import batches, imports


@dataclass(frozen=True)
class Import:
    id: int
    table: str
    files: list[str]
    rows: int
    replaces: bool
    posted: bool
    """Whether the rows came through the API."""
    log_offset: int
    """The log's end when it was made. This orders imports of files among posts."""
    undone: bool
    at: datetime
    waits: bool
    """Whether it is a routine arrival that no build has yet. It is served already, so it starts no build."""


@dataclass
class Batches:
    """One partition's batches, oldest first."""

    history: list[Stored] = field(default_factory=list)
    """Every batch of an import that is not undone, including those that have been replaced."""
    current: list[Stored] = field(default_factory=list)
    posted: set[Stored] = field(default_factory=set)
    log_offsets: dict[Stored, int] = field(default_factory=dict)


@dataclass(frozen=True)
class EventFiles:
    """The imported files of events that are not undone."""

    count: int = 0
    imported: dict[date, datetime] = field(default_factory=dict)
    """For each day, when a file with events of that day was last imported."""

    @property
    def have_past_days(self) -> bool:
        return any(day < at.astimezone(UTC).date() for day, at in self.imported.items())


def by_partition(table: Table, files: list[pl.DataFrame]) -> dict[str, list[pl.DataFrame]]:
    """Each partition's batches: one from each file that has rows in it."""
    partitions = defaultdict(list)
    for rows in files:
        if table is EVENTS:
            for (day,), events in rows.group_by(pl.col("timestamp").dt.date().alias("day")):
                partitions[day.isoformat() if day else UNDATED].append(in_order(table, events))
        elif rows.height:
            partitions[WHOLE].append(in_order(table, rows))
    return dict(sorted(partitions.items()))


def store_batches(lake: Lake, table: Table, partitions: dict[str, list[pl.DataFrame]]) -> list[tuple[str, Stored]]:
    return [(name, store_batch(lake, table, name, batch)) for name, batches in partitions.items() for batch in batches]


def store_batch(lake: Lake, table: Table, partition: str, batch: pl.DataFrame) -> Stored:
    return lake.put(f"imports/{table.name}/{partition}/batch.parquet", batch)


def record_import(
    db: Connection,
    table: str,
    files: list[str],
    stored: list[tuple[str, Stored]],
    *,
    log_offset: int,
    replaces: bool = False,
    posted: bool = False,
    waits: bool = False,
) -> int:
    entry = {"table": table, "files": files, "rows": sum(batch.rows for _, batch in stored), "replaces": replaces}
    entry |= {"posted": posted, "log_offset": log_offset, "waits": waits}
    number: int = db.execute(imports.insert().returning(imports.c.id), entry).scalar_one()
    rows = [{"import_id": number, "partition": partition, "stored": asdict(batch)} for partition, batch in stored]
    db.execute(batches.insert(), rows)
    return number


def list_imports(db: Connection) -> list[Import]:
    return [Import(**row) for row in db.execute(select(imports).order_by(imports.c.id)).mappings()]


def set_undone(db: Connection, number: int, *, undone: bool) -> None:
    if not db.execute(imports.update().filter_by(id=number).values(undone=undone)).rowcount:
        raise SuggestryError(f"There is no import numbered {number}. `suggestry imports` lists them.")


def end_waiting(db: Connection) -> None:
    db.execute(imports.update().filter_by(waits=True).values(waits=False))


def batches_by_partition(db: Connection, table: str, *, with_waiting: bool = True) -> dict[str, Batches]:
    query = (
        select(batches, imports.c.replaces, imports.c.posted, imports.c.log_offset)
        .join(imports)
        .where(imports.c.table == table, ~imports.c.undone)
    )
    query = query if with_waiting else query.where(~imports.c.waits)
    partitions: dict[str, Batches] = defaultdict(Batches)
    last_import: dict[str, int] = {}
    for row in db.execute(query.order_by(imports.c.log_offset, imports.c.posted.desc(), batches.c.id)):
        found, batch = partitions[row.partition], Stored(**row.stored)
        if row.replaces and last_import.get(row.partition) != row.import_id:
            found.current = [other for other in found.current if other in found.posted]
        last_import[row.partition] = row.import_id
        found.history = _ending_with(found.history, batch)
        found.current = _ending_with(found.current, batch, found.posted)
        found.posted |= {batch} if row.posted else set()
        found.log_offsets[batch] = row.log_offset
    return dict(sorted(partitions.items()))


def event_files(db: Connection) -> EventFiles:
    from_files = imports.c.table == "events", ~imports.c.posted, ~imports.c.undone
    names = db.scalars(select(imports.c.files).where(*from_files)).all()
    days = db.execute(select(batches.c.partition, imports.c.at).join(imports).where(*from_files).order_by(imports.c.id))
    return EventFiles(sum(map(len, names)), {date.fromisoformat(day): at for day, at in days if day != UNDATED})


def hidden_items(db: Connection, lake: Lake) -> set[str]:
    history = batches_by_partition(db, "items").get(WHOLE, Batches()).history
    return set(takedowns([lake.read(batch) for batch in history])["item_id"])


def hidden_by_waiting_imports(db: Connection, lake: Lake) -> set[str]:
    waiting = select(batches.c.stored).join(imports).where(imports.c.waits, ~imports.c.undone).order_by(batches.c.id)
    return set(takedowns([lake.read(Stored(**each)) for each in db.scalars(waiting)])["item_id"])


def _ending_with(earlier: list[Stored], batch: Stored, keep: Collection[Stored] = ()) -> list[Stored]:
    """Append a batch, and drop any earlier one with the same content, so a repeated import changes no fingerprint."""
    return [*(other for other in earlier if other.hash != batch.hash or other in keep), batch]
