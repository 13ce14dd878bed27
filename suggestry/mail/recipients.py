"""Readers' addresses. No release holds them, so they are read from the users table."""

import polars as pl

from suggestry.data.merge import merge_batches
from suggestry.data.tables import USERS, WHOLE
from suggestry.home import Home
from suggestry.importing.ledger import Batches, batches_by_partition
from suggestry.importing.posted import posted_tables
from suggestry.online.log import Update, end_of_log, read_entries
from suggestry.pipeline.pinning import pinned_offset


def addresses(home: Home) -> dict[str, str]:
    """By user id, for those who have one, with every import and every post so far."""
    with home.lock(), home.state.read() as db:
        stored = batches_by_partition(db, USERS.name).get(WHOLE, Batches()).current
        batches = [home.lake.read(batch) for batch in stored]
        entries = read_entries(db, pinned_offset(db), end_of_log(db))
        updates = (each for each in entries if isinstance(each, Update) and each.table == USERS.name)
        batches += [rows for _, rows in posted_tables(updates)]
    users = merge_batches(USERS, batches).filter(pl.col("email").str.strip_chars() != "")
    return dict(users.select("user_id", "email").iter_rows())
