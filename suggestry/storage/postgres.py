"""The state database on PostgreSQL, in a schema of its own, so that Dagster's tables can share the database."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any, TypeVar

import psycopg
from psycopg.abc import Buffer, PQGen
from psycopg.types.string import StrDumperUnknown
from sqlalchemy import Connection, create_engine, event, func, inspect, make_url, select
from sqlalchemy.exc import InvalidatePoolError
from sqlalchemy.schema import CreateSchema

from suggestry.core.errors import StorageError
from suggestry.storage.databases import failure
from suggestry.storage.schema import metadata

_TICK_SECONDS = 0.1
T = TypeVar("T")
_WRITING, _BUILDING = 0x5367_7901, 0x5367_7902
"""The keys of two advisory locks: one for write transactions, and the build lock."""
_SCHEMA = "suggestry_state"
"""Not `suggestry`, which a role of that name would search first on Dagster's connections too."""
_SESSION = f"""
SET search_path = {_SCHEMA}; SET lock_timeout = '30s'; SET timezone = 'UTC';
SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 3; SET tcp_keepalives_count = 3;
SELECT set_config(name, '0', false) FROM pg_settings WHERE name = 'idle_session_timeout'
"""
"""The keepalives free the locks of a host that has vanished. A build's lock is held by an idle session."""
_ANSWER_SECONDS, _RETRY_SECONDS = 5, 0.1
_WAIT_SECONDS = 30
_OLDER_TRANSACTIONS = """
SELECT FROM pg_stat_activity
WHERE usename IS NOT NULL AND pid != pg_backend_pid()
AND (age(backend_xid) >= age(%(now)s::xid) OR datname = current_database() AND age(backend_xmin) >= age(%(now)s::xid))
"""
_RETYPINGS = """
SELECT format('ALTER %%I TYPE %%s', attname, format_type(atttypid, atttypmod))
FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped AND attlen < 0
"""

logger = logging.getLogger(__name__)


class SilenceError(psycopg.OperationalError):
    pass


class TimedConnection(psycopg.Connection[Any]):
    """A connection that can give up on a stalled server, which enforces no timeout and still answers keepalives."""

    _patience: float | None = None

    @contextmanager
    def patience(self, seconds: float) -> Iterator[None]:
        """Within the block, a silence this long closes the connection. A long answer that keeps coming does not."""
        self._patience = seconds
        try:
            yield
        finally:
            self._patience = None

    def wait(self, gen: PQGen[T], interval: float = _TICK_SECONDS, timeout: float | None = None) -> T:
        return super().wait(self._limited(gen, self._patience, interval) if self._patience else gen, interval, timeout)

    def _limited(self, exchange: PQGen[T], patience: float, interval: float) -> PQGen[T]:
        silence = 0.0
        try:
            awaited = next(exchange)
            while silence < patience:
                ready = yield awaited
                silence = 0 if ready else silence + interval
                awaited = exchange.send(ready)
        except StopIteration as end:
            result: T = end.value
            return result
        self.close()
        raise SilenceError(f"no answer in {patience:g} s")


_holders: dict[str, TimedConnection] = {}
"""By URL, the session on which this process holds `_BUILDING`."""


class Postgres:
    request_seconds: float | None = _ANSWER_SECONDS

    def __init__(self, url: str) -> None:
        self._url, self.name = url, make_url(url).set(query={}).render_as_string(hide_password=True)
        self.engine = create_engine("postgresql+psycopg://", creator=self._connect, hide_parameters=True)
        event.listen(self.engine, "checkout", self._ping)
        self.last_write = 0.0
        """When this process last began a write transaction, by the monotonic clock."""

    def make_room(self, db: Connection) -> None:
        if not inspect(db).has_schema(_SCHEMA):
            db.execute(CreateSchema(_SCHEMA))

    def begin_reading(self, db: Connection) -> None:
        db.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")

    def begin_writing(self, db: Connection) -> None:
        """Take the write lock. Ids are drawn and committed under it, so no reader sees a higher id before a lower."""
        db.exec_driver_sql(f"SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock({_WRITING})")
        if holder := _holders.get(self._url):  # Fail if the build lock was lost, as in a server restart.
            with self._naming_failures():
                holder.execute("SELECT 1")
        self.last_write = time.monotonic()

    def direct(self, patience: float) -> "_DirectPostgres":
        return _DirectPostgres(self, patience)

    @contextmanager
    def lock_out_other_hosts(self) -> Iterator[None]:
        with closing(self.session()) as connection:
            with self._naming_failures():
                if connection.execute("SELECT pg_try_advisory_lock(%s)", [_BUILDING]).fetchone() != (True,):
                    logger.warning("Waiting for an import or build on another host to finish.")
                    connection.execute("SET lock_timeout = 0; SET statement_timeout = 0")
                    connection.execute(f"SELECT pg_advisory_lock({_BUILDING})")
            _holders[self._url] = connection
            try:
                yield
            finally:
                del _holders[self._url]

    def purge(self) -> None:
        with closing(self.session()) as connection, self._naming_failures():
            _purge(connection)

    def count_on_from_rows(self, db: Connection) -> None:
        for table in metadata.tables.values():
            if (column := table.autoincrement_column) is not None:
                sequence = func.pg_get_serial_sequence(table.name, column.name)
                db.execute(select(func.setval(sequence, func.greatest(func.max(column), func.nextval(sequence)))))

    def session(self) -> TimedConnection:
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
            raise failure(self, error) from error

    def _connect(self) -> TimedConnection:
        connection = TimedConnection.connect(self._url, connect_timeout=_ANSWER_SECONDS, tcp_user_timeout=5_000)
        connection.adapters.register_dumper(str, _WithoutNul)
        with connection.patience(_ANSWER_SECONDS):
            connection.execute(_SESSION)
            connection.commit()
        return connection

    def _ping(self, connection: TimedConnection, *_: object) -> None:
        """Test a pooled connection. SQLAlchemy's `pool_pre_ping` would wait for a stalled server for ever."""
        try:
            with connection.patience(_ANSWER_SECONDS):
                self.engine.dialect.do_ping(connection)  # type: ignore[arg-type]
        except psycopg.Error as error:
            raise InvalidatePoolError from error


class _WithoutNul(StrDumperUnknown):
    """PostgreSQL's text cannot hold a NUL, and one in a request must not cost the traces of all the others."""

    def dump(self, obj: str) -> Buffer | None:
        return super().dump(obj.replace("\0", "\N{REPLACEMENT CHARACTER}"))


class _DirectPostgres:
    """Once a query has failed, a thread repeats it until the server answers, and callers do not wait meanwhile."""

    def __init__(self, database: Postgres, patience: float) -> None:
        self._database, self._patience, self._connection = database, patience, database.session()
        self._prober, self._failed_at, self._closed = threading.Thread(), 0.0, threading.Event()

    def rows(self, query: str, parameters: Sequence[object]) -> list[Any]:
        if self._prober.is_alive() and self._database.last_write < self._failed_at:
            return []
        query = query.replace("?", "%s")
        try:
            return self._fetch(query, parameters)
        except (psycopg.OperationalError, StorageError) as error:
            self._failed_at = time.monotonic()
            if not self._prober.is_alive():
                logger.error("Lists are served as of the last write seen, until the database is back. %s", error)
                self._prober = threading.Thread(target=self._await_answer, args=(query, parameters), daemon=True)
                self._prober.start()
            return []

    def close(self) -> None:
        self._closed.set()
        self._connection.close()

    def _fetch(self, query: str, parameters: Sequence[object]) -> list[Any]:
        try:
            return _ask(self._connection, query, parameters, self._patience)
        except SilenceError:
            raise
        except psycopg.OperationalError:  # The server may have restarted since the last time.
            self._connection.close()
            self._connection = self._database.session()
            return _ask(self._connection, query, parameters, self._patience)

    def _await_answer(self, query: str, parameters: Sequence[object]) -> None:
        while not self._closed.wait(_RETRY_SECONDS):
            with suppress(psycopg.Error, StorageError), closing(self._database.session()) as connection:
                _ask(connection, query, parameters, patience=60)  # Longer than the server waits for a lock.
                return


def _ask(connection: TimedConnection, query: str, parameters: Sequence[object], patience: float) -> list[Any]:
    with connection.patience(patience):
        return connection.execute(query, parameters, binary=True).fetchall()


def _purge(session: TimedConnection) -> None:
    """A plain VACUUM leaves the bytes in their pages, so each table is written anew, and then the statistics are."""
    session.execute("SET statement_timeout = 0")
    _outwait_older_transactions(session)
    for table in metadata.tables:
        session.execute("SELECT pg_advisory_lock(%s)", [_WRITING])
        if not session.execute(f"SELECT FROM {table} LIMIT 1").rowcount:
            _drop_statistics(session, table)
        session.execute(f"VACUUM (FULL, ANALYZE) {table}")
        session.execute("SELECT pg_advisory_unlock(%s)", [_WRITING])
    _outwait_older_transactions(session)
    session.execute("VACUUM FULL pg_statistic")  # The server skips this unless the role owns the database.


def _drop_statistics(session: TimedConnection, table: str) -> None:
    """ANALYZE keeps an empty table's old samples. Giving a column the type that it has drops them."""
    if changes := [change for (change,) in session.execute(_RETYPINGS, [table])]:
        session.execute(f"ALTER TABLE {table} {', '.join(changes)}")


def _outwait_older_transactions(session: TimedConnection) -> None:
    """Wait for the transactions that are open now. VACUUM keeps any deleted row that they might still see."""
    [(now,)] = session.execute("SELECT pg_current_xact_id()::xid::text")
    deadline = time.monotonic() + _WAIT_SECONDS
    while session.execute(_OLDER_TRANSACTIONS, {"now": now}).rowcount:
        if time.monotonic() > deadline:
            raise StorageError("A long transaction keeps deleted rows in PostgreSQL. Try again when it has ended.")
        time.sleep(0.05)
