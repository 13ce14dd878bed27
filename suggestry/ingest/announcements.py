"""Tell the service at once of what an import changes, whichever release is live."""

from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl
from sqlalchemy import Connection

from suggestry.data.merge import takedowns
from suggestry.data.tables import ITEMS, Table
from suggestry.eventlog.entries import Takedown
from suggestry.eventlog.log import append
from suggestry.home import Home
from suggestry.ingest.ledger import hidden_items


@contextmanager
def announcing_items(db: Connection, home: Home, table: Table, files: list[pl.DataFrame]) -> Iterator[None]:
    """Tell the service at once of what the change in the block hides or brings back, whichever release is live."""
    if table is not ITEMS:
        yield
        return
    before = hidden_items(db, home.lake)
    yield
    after = hidden_items(db, home.lake)
    # What a file hides again is said again, since a post that no build has taken in may have brought it back.
    affected = before ^ after | after & set(takedowns(files)["item_id"])
    append(db, [Takedown(item, hidden=item in after) for item in sorted(affected)])
