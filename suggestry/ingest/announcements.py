"""Tell the service at once of what an import changes in the items, whichever release is live."""

import logging
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from operator import itemgetter
from typing import Any

import polars as pl
from sqlalchemy import Connection, select

from suggestry.data.merge import merge_batches, takedowns
from suggestry.data.tables import ITEMS, WHOLE, Table
from suggestry.ingest.ledger import Batches, batches_by_partition, hidden_items, waiting_item_posts
from suggestry.ingest.posts.imports import posted_tables
from suggestry.site.home import Home
from suggestry.storage.eventlog.entries import Entry, ImportedItem, Takedown
from suggestry.storage.eventlog.log import append
from suggestry.storage.lake import Lake
from suggestry.storage.schema import builds

MAX_ANNOUNCED = 2_000
"""Workers apply each entry between requests, so of a larger change only the newest items go ahead of the build."""

logger = logging.getLogger(__name__)


@contextmanager
def announcing_items(db: Connection, home: Home, table: Table, files: list[pl.DataFrame]) -> Iterator[None]:
    """Log what the block adds, changes, hides or brings back. With no files, the block undoes or redoes an import."""
    if table is not ITEMS:
        yield
        return
    has_built = db.scalar(select(builds.c.id).limit(1)) is not None
    was_hidden, before = hidden_items(db, home.lake), _catalogue(db, home.lake) if has_built else None
    yield
    hidden = hidden_items(db, home.lake)
    # What a file hides again is said again, since a post that no build has taken in may have brought it back.
    affected = was_hidden ^ hidden | hidden & set(takedowns(files)["item_id"])
    entries: list[Entry] = [Takedown(item, hidden=item in hidden) for item in sorted(affected)]
    if before is not None:
        after = _catalogue(db, home.lake)
        entries += _changes(before, after)
        # What a replacing file lacks waits for the gate. With no items left, the next release goes by events alone.
        if not files and after.height:
            gone = _by_id(_newest(before.join(after, "item_id", "anti")))
            entries += [_unlisted(item_id, columns) for item_id, columns in gone.items()]
    append(db, entries)


def _catalogue(db: Connection, lake: Lake) -> pl.DataFrame:
    """The items as the next build will have them: of an import and a post, the later wins."""
    found = batches_by_partition(db, ITEMS.name).get(WHOLE, Batches())
    edges = [found.log_offsets[batch] for batch in found.current]
    frames = [(position, lake.read(batch)) for position, batch in enumerate(found.current)]
    for following, posts in groupby(waiting_item_posts(db), lambda post: bisect_left(edges, post[0])):
        frames += [(following - 1, rows) for _, rows in posted_tables(update for _, update in posts)]
    return merge_batches(ITEMS, [rows for _, rows in sorted(frames, key=itemgetter(0))]).drop("hidden")


def _changes(before: pl.DataFrame, after: pl.DataFrame) -> Iterator[ImportedItem]:
    before, after = (pl.concat([before.clear(), after.clear(), rows], how="diagonal") for rows in (before, after))
    changed = _newest(after.filter(~after.hash_rows().is_in(before.hash_rows().implode())))
    earlier = _by_id(before.join(changed, "item_id", "semi"))
    for item_id, columns in _by_id(changed).items():
        if old := earlier.get(item_id):
            yield ImportedItem(item_id, {name: value for name, value in columns.items() if value != old[name]})
        else:
            given = {name: value for name, value in columns.items() if value is not None or name in ITEMS.columns}
            yield ImportedItem(item_id, given)


def _unlisted(item_id: str, columns: dict[str, Any]) -> ImportedItem:
    """It is as if it had never come. A takedown would outlast the next `PUT`."""
    return ImportedItem(item_id, {name: None for name in columns if columns[name] is not None} | {"listed": False})


def _newest(items: pl.DataFrame) -> pl.DataFrame:
    if items.height > MAX_ANNOUNCED:
        logger.warning(
            "%s items changed. The newest %s change in the service now, and the rest with the next release.",
            f"{items.height:,}",
            f"{MAX_ANNOUNCED:,}",
        )
    return items.sort("published", "item_id", descending=True, nulls_last=True).head(MAX_ANNOUNCED)


def _by_id(items: pl.DataFrame) -> dict[str, dict[str, Any]]:
    rows = items.with_columns(pl.col(pl.Datetime).dt.to_string("iso:strict")).to_dicts()
    return {row.pop("item_id"): row for row in rows}
