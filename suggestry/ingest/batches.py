"""Rows become batches in the lake, whether they came from a file, from Firehose or from the log."""

from collections import defaultdict

import polars as pl

from suggestry.data.merge import in_order
from suggestry.data.tables import EVENTS, UNDATED, WHOLE, Table
from suggestry.storage.lake import Lake, Stored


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
