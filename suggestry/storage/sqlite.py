"""The embedded database."""

import sqlite3
from collections.abc import Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path
from typing import Any

from filelock import FileLock
from sqlalchemy import URL, Connection, create_engine, event

from suggestry.errors import StorageError

_WAIT_SECONDS = 30


class Sqlite:
    def __init__(self, path: Path) -> None:
        self.name, self._path = str(path), path
        self.engine = create_engine(URL.create("sqlite", database=self.name), hide_parameters=True)
        event.listen(self.engine, "do_connect", lambda *_: self._connect())

    def make_room(self, db: Connection) -> None:
        """The file is ours alone."""

    def begin_reading(self, db: Connection) -> None:
        db.exec_driver_sql("BEGIN")

    def begin_writing(self, db: Connection) -> None:
        db.exec_driver_sql("BEGIN IMMEDIATE")

    def direct(self) -> "_Direct":
        return _Direct(self._connect())

    def lock_out_other_hosts(self) -> AbstractContextManager[object]:
        return nullcontext()

    def purge(self) -> None:
        """Even `secure_delete` leaves copies of rows that have moved between pages, so the file is written anew."""
        try:
            with closing(self._connect()) as connection:
                connection.execute("VACUUM")
                busy, _, _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        except sqlite3.OperationalError as error:
            raise StorageError(f"The state database at {self.name} failed: {error}.") from error
        if busy:
            raise StorageError(f"A long read keeps deleted rows in {self.name}-wal. Try again when it has ended.")

    def count_on_from_rows(self, db: Connection) -> None:
        """SQLite does so by itself."""

    def _connect(self) -> sqlite3.Connection:
        # With no isolation level, transactions begin only where we say.
        connection = sqlite3.connect(self._path, _WAIT_SECONDS, isolation_level=None, check_same_thread=False)
        with FileLock(self._path.with_suffix(".lock")):  # The change to WAL does not wait for another's.
            connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON")
        return connection


class _Direct:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        connection.execute("PRAGMA mmap_size=1073741824")  # Every commit by another connection empties its cache.

    def rows(self, query: str, parameters: Sequence[object]) -> list[Any]:
        return self._connection.execute(query, parameters).fetchall()

    def close(self) -> None:
        self._connection.close()
