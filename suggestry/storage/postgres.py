"""PostgreSQL. Our tables are in a schema of their own, so that Dagster's can share the database."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.types.string import StrDumperUnknown
from sqlalchemy import Connection, create_engine, event, func, inspect, make_url, select
from sqlalchemy.schema import CreateSchema

from suggestry.errors import StorageError
from suggestry.storage.schema import metadata

_WRITING, _BUILDING = 0x5367_7901, 0x5367_7902
"""Advisory locks."""
_SCHEMA = "suggestry_state"
"""Not `suggestry`, which a role of that name would search first on Dagster's connections too."""
_SESSION = f"""
SET search_path = {_SCHEMA}; SET lock_timeout = '30s'; SET timezone = 'UTC';
SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 3; SET tcp_keepalives_count = 3
"""
"""The keepalives free the locks of a host that has vanished."""
_holders: dict[str, psycopg.Connection[Any]] = {}
"""By URL, the session on which this process holds `_BUILDING`."""

logger = logging.getLogger(__name__)


class Postgres:
    def __init__(self, url: str) -> None:
        self._url, self.name = url, make_url(url).set(query={}).render_as_string(hide_password=True)
        self.engine = create_engine(
            "postgresql+psycopg://", creator=self._connect, pool_pre_ping=True, hide_parameters=True
        )
        self.away_until: float | None = None
        """Direct connections leave the server alone until then, or until the pool has reached it."""
        event.listen(self.engine, "checkout", lambda *_: setattr(self, "away_until", None))

    def make_room(self, db: Connection) -> None:
        if not inspect(db).has_schema(_SCHEMA):
            db.execute(CreateSchema(_SCHEMA))

    def begin_reading(self, db: Connection) -> None:
        db.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")

    def begin_writing(self, db: Connection) -> None:
        """An id is drawn under this lock, which outlasts the commit, so a higher id is never seen before a lower."""
        db.exec_driver_sql(f"SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock({_WRITING})")
        if holder := _holders.get(self._url):  # After a restart, another host may have had the lake to itself.
            with self._naming_failures():
                holder.execute("SELECT 1")

    def direct(self) -> "_Direct":
        return _Direct(self)

    @contextmanager
    def lock_out_other_hosts(self) -> Iterator[None]:
        with closing(self.session()) as connection:
            with self._naming_failures():
                if connection.execute("SELECT pg_try_advisory_lock(%s)", [_BUILDING]).fetchone() != (True,):
                    logger.warning("Waiting for an import or build on another host to finish.")
                    connection.execute(f"SET lock_timeout = 0; SELECT pg_advisory_lock({_BUILDING})")
            _holders[self._url] = connection
            try:
                yield
            finally:
                del _holders[self._url]

    def purge(self) -> None:
        with closing(self.session()) as connection, self._naming_failures():
            connection.execute("VACUUM " + ", ".join(metadata.tables))

    def count_on_from_rows(self, db: Connection) -> None:
        for table in metadata.tables.values():
            if (column := table.autoincrement_column) is not None:
                sequence = func.pg_get_serial_sequence(table.name, column.name)
                db.execute(select(func.setval(sequence, func.greatest(func.max(column), func.nextval(sequence)))))

    def session(self) -> psycopg.Connection[Any]:
        """A connection outside the pool, on which each statement commits."""
        with self._naming_failures():
            connection = self._connect()
        connection.autocommit = True
        return connection

    @contextmanager
    def _naming_failures(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            raise StorageError(f"The state database at {self.name} failed: {error}") from error

    def _connect(self) -> psycopg.Connection[Any]:
        connection = psycopg.connect(self._url, connect_timeout=5, tcp_user_timeout=5_000)
        connection.adapters.register_dumper(str, _WithoutNul)
        connection.execute(_SESSION)
        connection.commit()
        return connection


class _WithoutNul(StrDumperUnknown):
    """PostgreSQL's text cannot hold a NUL, and one in a request must not cost the traces of all the others."""

    def dump(self, obj: str) -> Buffer | None:
        return super().dump(obj.replace("\0", "\N{REPLACEMENT CHARACTER}"))


class _Direct:
    def __init__(self, database: Postgres) -> None:
        self._database, self._connection = database, database.session()

    def rows(self, query: str, parameters: Sequence[object]) -> list[Any]:
        started = time.monotonic()
        if started < (self._database.away_until or 0):
            return []
        try:
            found = self._fetch(query.replace("?", "%s"), parameters)
        except (psycopg.OperationalError, StorageError) as error:
            if self._database.away_until is None:
                logger.error("Lists are served as of the last write seen, until the database is back. %s", error)
            # Requests wait while this tries, so it takes a tenth of the time at most.
            self._database.away_until = started + 10 * (time.monotonic() - started)
            return []
        self._database.away_until = None
        return found

    def close(self) -> None:
        self._connection.close()

    def _fetch(self, query: str, parameters: Sequence[object]) -> list[Any]:
        try:
            return self._connection.execute(query, parameters, binary=True).fetchall()
        except psycopg.OperationalError:  # The server may have restarted since the last time.
            self._connection = self._database.session()
            return self._connection.execute(query, parameters, binary=True).fetchall()
