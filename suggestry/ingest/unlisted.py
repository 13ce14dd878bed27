"""The events of an import that are about ids which the items table lacks."""

import polars as pl

from suggestry.data.filters import filter_items
from suggestry.data.listed import has_catalogue, known_ids, unlisted
from suggestry.data.merge import merge_batches
from suggestry.data.tables import EVENTS, ITEMS, WHOLE, Table
from suggestry.home import Home
from suggestry.ingest.ledger import Batches, batches_by_partition


def unlisted_ids(home: Home, table: Table, files: list[pl.DataFrame]) -> pl.Series:
    """The id of each such event, in files that are about to be stored. The first items are held against all events."""
    with home.state.read() as db:
        stored = batches_by_partition(db, ITEMS.name).get(WHOLE, Batches())
        sizes = [batch.rows for batch in stored.current if batch not in stored.posted]
        days = batches_by_partition(db, EVENTS.name) if table is ITEMS and not sizes else {}
    ids = pl.Series("item_id", dtype=pl.String)
    if not (days or (table is EVENTS and stored.current)):
        return ids
    records = [home.lake.read(batch) for batch in stored.current]
    if table is ITEMS:
        records, sizes = records + files, [file.height for file in files]
        ids = pl.concat([ids, *(home.lake.read(batch)["item_id"] for day in days.values() for batch in day.current)])
    else:
        ids = pl.concat(file["item_id"] for file in files)
    items, ids = filter_items(merge_batches(ITEMS, records)), ids.drop_nulls()
    return unlisted(ids, known_ids(items)) if has_catalogue(items, ids, max(sizes, default=0)) else ids.clear()
