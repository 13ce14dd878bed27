"""The state database: imports, fingerprints, verdicts, decisions, the live pointer, keys, the log and traces."""

import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import Connection, Table, inspect, text
from sqlalchemy.exc import DBAPIError, IntegrityError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from suggestry.core.errors import SuggestryError
from suggestry.storage.databases import Database, Direct, failure
from suggestry.storage.statements import insert_rows

REVISION = "0006"
"""The newest migration, and so the version of all that a home stores. It spares most commands Alembic's import."""


class State:
    def __init__(self, database: Database) -> None:
        self.database = database
        weakref.finalize(self, database.engine.dispose)
        with self.read() as db:
            revision = _revision(db)
        if revision != REVISION:
            self._migrate()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A read transaction, which neither waits for a writer nor holds one up."""
        with self._naming_failures(), self.database.engine.connect() as db:
            self.database.begin_reading(db)
            yield db

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A write transaction. Nobody else writes during it, so what it has read still holds when it commits."""
        with self._naming_failures(), self.database.engine.begin() as db:
            self.database.begin_writing(db)
            yield db

    def direct(self, patience: float = 30) -> Direct:
        return self.database.direct(patience)

    def _migrate(self) -> None:
        from alembic import command, config

        with self.write() as db:
            if (revision := _revision(db)) and revision > REVISION:
                raise SuggestryError(
                    f"A newer Suggestry wrote {self.database.name}: its format is {revision}, and this one knows "
                    f"formats up to {REVISION}. Upgrade to open it. Nothing was changed."
                )
            self.database.make_room(db)
            settings = config.Config(attributes={"connection": db})
            settings.set_main_option("script_location", "suggestry.storage:migrations")
            command.upgrade(settings, "head")

    @contextmanager
    def _naming_failures(self) -> Iterator[None]:
        try:
            yield
        except IntegrityError:
            raise
        except DBAPIError as error:
            raise failure(self.database, error.orig) from error
        except PoolTimeoutError as error:
            raise failure(self.database, "every connection to it is busy") from error


def replace_row(db: Connection, table: Table, **values: object) -> None:
    """Insert a row in place of any that has its primary key."""
    db.execute(table.delete().filter_by(**{column.name: values[column.name] for column in table.primary_key}))
    db.execute(table.insert(), values)


def insert_new(db: Connection, table: Table, columns: Sequence[str], rows: Sequence[Sequence[object]]) -> int:
    """Insert the rows that break no unique key, and return how many. Values go to the driver as they are."""
    return insert_rows(db, table, columns, rows, "DO NOTHING")


def _revision(db: Connection) -> str | None:
    known = inspect(db).has_table("alembic_version")
    return db.scalar(text("SELECT version_num FROM alembic_version")) if known else None
