"""What was posted to the API becomes batches of the raw tables, as a file's rows do."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any

import msgspec
import polars as pl
from sqlalchemy import select

from suggestry.core.chunks import in_chunks
from suggestry.data.tables import EVENTS, FOLLOWS, REMOVED, TABLES, TIME, UNMENTIONED, Table
from suggestry.eventlog.entries import Entry, Event, Follow, Update
from suggestry.eventlog.log import read_entries
from suggestry.home import Home
from suggestry.ingest.batches import by_partition, store_batches
from suggestry.ingest.ledger import record_import
from suggestry.storage.schema import builds, imports

_ENTRIES_AT_A_TIME = 200_000


def take_in(home: Home, after: int, until: int) -> None:
    """Import the log's entries in a range, and begin a build that is pinned to its end, in one transaction."""
    with home.state.read() as db:
        # A post and a file may set the same item, so posts are cut where files came between them.
        between = select(imports.c.log_offset).where(
            imports.c.log_offset.between(after, until), imports.c.table != "events"
        )
        edges = sorted({after, until, *db.execute(between).scalars()})
        taken = [
            (table, stop, store_batches(home.lake, table, by_partition(table, [rows])))
            for start, stop in pairwise(edges)
            for table, rows in posted_tables(read_entries(db, start, stop))
        ]
    with home.state.write() as db:
        for table, offset, stored in taken:
            record_import(db, table.name, [], stored, log_offset=offset, posted=True)
        db.execute(builds.insert(), {"log_offset": until})


def posted_tables(entries: Iterable[Entry]) -> Iterator[tuple[Table, pl.DataFrame]]:
    """Entries as batches of the four tables, in an order in which they can be merged."""
    for chunk in in_chunks(entries, _ENTRIES_AT_A_TIME):
        if events := [each for each in chunk if isinstance(each, Event)]:
            yield EVENTS, _rows(events, EVENTS.schema)
        if follows := {(each.user_id, each.followed_id): each for each in chunk if isinstance(each, Follow)}:
            yield FOLLOWS, _rows(follows.values(), {**FOLLOWS.schema, REMOVED: pl.Boolean()})
        records: dict[str, dict[str, dict[str, Any]]] = {}
        for update in (each for each in chunk if isinstance(each, Update)):
            records.setdefault(update.table, {}).setdefault(update.id, {}).update(update.columns)
        yield from ((TABLES[name], _records(TABLES[name], found)) for name, found in records.items())


def _rows(entries: Iterable[Event | Follow], schema: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """An entry's fields are its table's columns, in their order."""
    rows = [msgspec.structs.astuple(each) for each in entries]
    return pl.DataFrame(rows, {**schema, "timestamp": pl.Int64()}, orient="row").cast({"timestamp": TIME})


def _records(table: Table, records: dict[str, dict[str, Any]]) -> pl.DataFrame:
    names = sorted({name for columns in records.values() for name in columns})

    def column(name: str) -> pl.Series:
        values, dtype = [columns.get(name) for columns in records.values()], table.schema.get(name, pl.String())
        if dtype == TIME:
            return pl.Series(name, values, pl.String).str.to_datetime("%+", time_unit="us", time_zone="UTC")
        return pl.Series(name, values, dtype)

    unmentioned = [[name for name in names if name not in columns] for columns in records.values()]
    ids = pl.Series(table.required[0], list(records))
    return pl.DataFrame([ids, *map(column, names), pl.Series(UNMENTIONED, unmentioned, pl.List(pl.String))])
