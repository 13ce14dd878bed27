"""The state database on SQLite."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from filelock import FileLock
from sqlalchemy import URL, Connection, create_engine, event

from suggestry.core.errors import StorageError
from suggestry.storage.databases import failure

_WAIT_SECONDS, _RETRY_SECONDS = 30, 0.05
_WAL_BYTES = 2**24
"""A write-ahead log that has outgrown this is checkpointed, and cut back to it when it starts over."""
_PRAGMAS = f"""
PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON; PRAGMA cache_size=-16384;
PRAGMA wal_autocheckpoint=0; PRAGMA journal_size_limit={_WAL_BYTES}
"""


class Sqlite:
    request_seconds: float | None = None

    def __init__(self, path: Path) -> None:
        self.name, self._path = str(path), path
        self._wal = Path(f"{path.resolve()}-wal")
        self._inode: int | None = None
        # A commit by another connection empties this one's page cache, so the pool reuses the most recent connection.
        self.engine = create_engine(URL.create("sqlite", database=self.name), hide_parameters=True, pool_use_lifo=True)
        event.listen(self.engine, "do_connect", lambda *_: self._connect())

    def make_room(self, db: Connection) -> None:
        """A SQLite file needs no preparation."""

    def begin_reading(self, db: Connection) -> None:
        db.exec_driver_sql("BEGIN")

    def begin_writing(self, db: Connection) -> None:
        """Take the write lock, and checkpoint the write-ahead log while holding it.

        SQLite's automatic ones run after that lock is released, and before 3.51.3 a checkpoint that starts beside
        another connection's commit can corrupt the file: https://sqlite.org/wal.html#walresetbug
        """
        if not (self._path.exists() and self._path.stat().st_ino == self._inode):  # The write would be lost.
            raise failure(self, "the file was deleted or replaced while it was open. Restart this process.")
        db.exec_driver_sql("BEGIN IMMEDIATE")
        if self._wal.stat().st_size > _WAL_BYTES:
            with self._session() as other:  # A connection cannot checkpoint within its own transaction.
                other.execute("PRAGMA wal_checkpoint(PASSIVE)")
            db.exec_driver_sql("ROLLBACK")  # Only a transaction that begins afterwards starts the log over.
            db.exec_driver_sql("BEGIN IMMEDIATE")

    def direct(self, patience: float) -> "_DirectSqlite":
        return _DirectSqlite(self._connect())

    def lock_out_other_hosts(self) -> AbstractContextManager[object]:
        return nullcontext()

    def purge(self) -> None:
        """Even `secure_delete` leaves copies of rows that have moved between pages, so the file is written anew."""
        with self._session() as connection:
            connection.execute("VACUUM")
            deadline = time.monotonic() + _WAIT_SECONDS
            # SQLite waits for readers and writers, but reports "busy" at once if another connection is checkpointing.
            while connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                if time.monotonic() > deadline:
                    raise StorageError(f"A long read keeps deleted rows in {self._wal}. Try again when it has ended.")
                time.sleep(_RETRY_SECONDS)

    def count_on_from_rows(self, db: Connection) -> None:
        """SQLite's next id is always above the highest one stored."""

    @contextmanager
    def _session(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(self._connect()) as connection:
                yield connection
        except sqlite3.OperationalError as error:
            raise failure(self, error) from error

    def _connect(self) -> sqlite3.Connection:
        # With no isolation level, transactions begin only where we say.
        connection = sqlite3.connect(self._path, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False)
        with FileLock(self._path.with_suffix(".lock")):  # Two connections cannot switch to WAL at once.
            connection.executescript(_PRAGMAS)
        self._inode = self._inode or self._path.stat().st_ino
        return connection


class _DirectSqlite:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        connection.execute("PRAGMA mmap_size=1073741824")  # Another's commit empties SQLite's own page cache.

    def rows(self, query: str, parameters: Sequence[object]) -> list[Any]:
        return self._connection.execute(query, parameters).fetchall()

    def close(self) -> None:
        self._connection.close()
