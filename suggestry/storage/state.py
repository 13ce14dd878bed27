"""The state database: imports, fingerprints, verdicts, decisions, the live pointer and keys."""

import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from sqlalchemy import URL, Connection, Table, create_engine, event, inspect, text

from suggestry.errors import SuggestryError

REVISION = "0002"
"""The newest migration. Comparing with it spares every command the import of Alembic."""

Direct = sqlite3.Connection


class State:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)), connect_args={"timeout": 30}, hide_parameters=True
        )
        event.listen(self._engine, "connect", _configure)
        weakref.finalize(self, self._engine.dispose)
        with FileLock(path.with_suffix(".lock")), self.read() as db:
            if _revision(db) != REVISION:
                self._migrate()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A consistent view, which neither waits for a writer nor holds one up."""
        with self._engine.connect() as db:
            db.exec_driver_sql("BEGIN")
            yield db

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction during which nobody else writes, so what it has read still holds when it commits."""
        with self._engine.begin() as db:
            db.exec_driver_sql("BEGIN IMMEDIATE")
            yield db

    def direct(self) -> Direct:
        """A bare connection of the caller's own, for the few reads that every request makes."""
        connection = sqlite3.connect(self._path, timeout=30, check_same_thread=False)
        _configure(connection, None)
        connection.execute("PRAGMA mmap_size=1073741824")  # Every commit by another connection empties its cache.
        return connection

    def _migrate(self) -> None:
        from alembic import command, config, util

        with self.write() as db:
            settings = config.Config(attributes={"connection": db})
            settings.set_main_option("script_location", "suggestry.storage:migrations")
            try:
                command.upgrade(settings, "head")
            except util.CommandError as error:
                raise SuggestryError("A newer Suggestry wrote this home. Upgrade to open it.") from error


def replace_row(db: Connection, table: Table, **values: object) -> None:
    """Insert a row in place of any that has its primary key."""
    db.execute(table.delete().filter_by(**{column.name: values[column.name] for column in table.primary_key}))
    db.execute(table.insert(), values)


def _revision(db: Connection) -> str | None:
    known = inspect(db).has_table("alembic_version")
    return db.scalar(text("SELECT version_num FROM alembic_version")) if known else None


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # `read` and `write` begin their own transactions.
    connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON")
