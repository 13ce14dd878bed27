"""Write an import's changes to items to the log, so that the service applies them without waiting for a release."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl
from sqlalchemy import Connection, select

from suggestry.data.merge import merge_batches, takedowns
from suggestry.data.tables import EARLIER_URLS, ITEMS, WHOLE, Table
from suggestry.ingest.current import batches_and_posts
from suggestry.ingest.ledger import Batches, batches_by_partition, hidden_items
from suggestry.site.home import Home
from suggestry.storage.eventlog.entries import Entry, ImportedItem, Takedown
from suggestry.storage.eventlog.log import append
from suggestry.storage.lake import Lake
from suggestry.storage.schema import builds

MAX_ANNOUNCED = 2_000
"""The most items that one import announces, since workers apply each between requests. The rest wait for a release."""

logger = logging.getLogger(__name__)


@contextmanager
def announcing_items(db: Connection, home: Home, table: Table, files: list[pl.DataFrame]) -> Iterator[None]:
    """Log the items that the `with` block adds, changes, hides or unhides. An undo or a redo passes no files."""
    if table is not ITEMS:
        yield
        return
    has_built = db.scalar(select(builds.c.id).limit(1)) is not None
    was_hidden, before = hidden_items(db, home.lake), _catalogue(db, home.lake) if has_built else None
    yield
    hidden = hidden_items(db, home.lake)
    # An item that a file hides again is announced again, since a recent post may have unhidden it.
    affected = was_hidden ^ hidden | hidden & set(takedowns(files)["item_id"])
    entries: list[Entry] = [Takedown(item, hidden=item in hidden) for item in sorted(affected)]
    if before is not None:
        after = _catalogue(db, home.lake)
        entries += _changes(before, after)
        # Only an undo removes items at once. Those that a replacing file lacks stay until a release is approved.
        # If no item is left, the site has no catalogue any more, and serves whatever its events name.
        if not files and after.height:
            gone = _by_id(_newest(before.join(after, "item_id", "anti")))
            entries += [_unlisted(item_id, columns) for item_id, columns in gone.items()]
    append(db, entries)


def _catalogue(db: Connection, lake: Lake) -> pl.DataFrame:
    """The items as the next build will have them: of an import and a post, the later wins."""
    found = batches_by_partition(db, ITEMS.name).get(WHOLE, Batches())
    return merge_batches(ITEMS, batches_and_posts(db, lake, ITEMS, found)).drop("hidden", EARLIER_URLS, strict=False)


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
    """The entry that makes an item as if it had never been imported. A takedown would outlast the next `PUT`."""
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
