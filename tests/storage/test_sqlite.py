"""What the embedded database does beside other connections to its file."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from suggestry.core.errors import StorageError
from suggestry.storage.schema import log
from tests.helpers.remains import lose_database


def test_a_purge_outwaits_another_connections_checkpoint(site):
    state, done = site.home.state, threading.Event()
    with state.write() as db:
        db.execute(log.insert(), [{"received": 0, "entry": bytes(100_000)}] * 50)

    def keep_checkpointing():
        with closing(sqlite3.connect(site.path / "state.db")) as other:
            while not done.is_set():
                other.execute("PRAGMA wal_checkpoint(PASSIVE)")

    with ThreadPoolExecutor(1) as pool:
        pool.submit(keep_checkpointing)
        try:
            for _ in range(8):
                state.database.purge()
                assert (site.path / "state.db-wal").stat().st_size == 0
        finally:
            done.set()


def test_no_write_goes_to_a_file_that_has_been_replaced(site):
    state = site.home.state
    lose_database(site)
    replacement = site.home.state
    with pytest.raises(StorageError, match="Restart this process"), state.write():
        pass
    with replacement.write() as db:
        assert db.execute(log.insert(), {"received": 0, "entry": b""}).rowcount == 1
