"""Dagster's event log on SQLite, in Dagster's own files and format, at a fraction of its cost for each event.

For every event Dagster makes an engine, compiles its statements, opens a file or two, syncs them and closes them.
"""

import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import dagster as dg
from dagster._core.instance.ref import InstanceRef
from dagster._core.storage.event_log import SqliteEventLogStorage
from dagster._core.storage.event_log.schema import SqlEventLogStorageTable
from dagster._core.storage.sqlite import SQLITE_BUSY_TIMEOUT_SECONDS
from dagster._core.storage.sqlite_storage import DagsterSqliteStorage
from dagster._serdes import ConfigurableClassData
from sqlalchemy import Connection, Engine, create_engine
from sqlalchemy.event import listen

_FILES_KEPT_OPEN = 4
"""Each run has a file of its own, beside the index of them all."""


class EventLog(SqliteEventLogStorage):
    """Keeps the files that it used last open, and stores a batch of materializations in one transaction."""

    def __init__(self, base_dir: str) -> None:
        self._engines: dict[str, Engine] = {}
        self._tables: set[str] = set()
        self._columns: set[str] = set()
        super().__init__(base_dir)

    def store_event(self, event: dg.EventLogEntry) -> None:
        super().store_event(event)
        self._wake_watchers(event.run_id)

    def store_event_batch(self, events: Sequence[dg.EventLogEntry]) -> None:
        """As on PostgreSQL, a batch is of one run and one asset."""
        if not all(event.get_dagster_event().is_step_materialization for event in events):
            super().store_event_batch(events)
            return
        rows, insert = list(map(self._event_to_row, events)), SqlEventLogStorageTable.insert()
        with self.run_connection(events[0].run_id) as db:
            db.execute(insert, rows)
        with self.index_transaction() as db:
            ids = [db.execute(insert, row).lastrowid for row in rows]
            self._store_asset_event_tags(db, events, ids)
            self._store_asset_event(db, events[-1], ids[-1])
        self._wake_watchers(events[0].run_id)

    def has_table(self, table_name: str) -> bool:
        if table_name not in self._tables and super().has_table(table_name):
            self._tables.add(table_name)
        return table_name in self._tables

    def dispose(self) -> None:
        super().dispose()
        with self._db_lock:
            while self._engines:
                self._engines.popitem()[1].dispose()

    def _has_asset_key_col_on_connection(self, conn: Connection, column_name: str) -> bool:
        if column_name not in self._columns and super()._has_asset_key_col_on_connection(conn, column_name):
            self._columns.add(column_name)
        return column_name in self._columns

    @contextmanager
    def _connect(self, shard: str) -> Iterator[Connection]:
        with self._db_lock:
            engine = self._engines.pop(shard) if shard in self._engines else self._open(shard)
            self._engines[shard] = engine  # Last, as the one used last.
            if len(self._engines) > _FILES_KEPT_OPEN:
                self._engines.pop(next(iter(self._engines))).dispose()
            if shard not in self._initialized_dbs:
                self._initdb(engine)
                self._initialized_dbs.add(shard)
            with engine.begin() as db:
                yield db

    def _open(self, shard: str) -> Engine:
        engine = create_engine(self.conn_string_for_shard(shard), connect_args={"timeout": SQLITE_BUSY_TIMEOUT_SECONDS})
        listen(engine, "connect", _sync_seldom)
        return engine

    def _wake_watchers(self, run_id: str) -> None:
        """The UI follows a run by watching its file, which a commit to the write-ahead log does not change."""
        os.utime(self.path_for_shard(run_id))


def _sync_seldom(connection: sqlite3.Connection, _: object) -> None:
    """A power cut may then lose the last events, on which nothing relies, but damages no file."""
    connection.execute("PRAGMA synchronous = NORMAL")
    connection.execute("PRAGMA journal_mode = WAL")


class Storage(DagsterSqliteStorage):
    @classmethod
    def from_config_value(cls, inst_data: ConfigurableClassData, config_value: Any) -> Self:
        storage = cls.from_local(config_value["base_dir"], inst_data)
        storage._event_log_storage = EventLog(str(Path(storage.base_dir, "history", "runs")))
        return storage


class Instance(dg.DagsterInstance):
    """The `instance_class` of `dagster.yaml`. It changes only the storage that is used where that file names none."""

    @classmethod
    def config_schema(cls) -> dict[str, Any]:
        return {}

    @staticmethod
    def config_defaults(base_dir: str) -> Mapping[str, ConfigurableClassData | None]:
        defaults = InstanceRef.config_defaults(base_dir)
        usual = defaults["storage"]
        return {**defaults, "storage": usual and ConfigurableClassData(__name__, Storage.__name__, usual.config_yaml)}
