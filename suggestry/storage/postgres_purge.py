"""Take deleted rows out of PostgreSQL's files and statistics."""

import time

from suggestry.errors import StorageError
from suggestry.storage.postgres_session import Session
from suggestry.storage.schema import metadata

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


def purge(session: Session, write_lock: int) -> None:
    """A plain VACUUM leaves the bytes in their pages, so each table is written anew, and then the statistics are."""
    session.execute("SET statement_timeout = 0")
    _outwait_older_transactions(session)
    for table in metadata.tables:
        session.execute("SELECT pg_advisory_lock(%s)", [write_lock])
        if not session.execute(f"SELECT FROM {table} LIMIT 1").rowcount:
            _drop_statistics(session, table)
        session.execute(f"VACUUM (FULL, ANALYZE) {table}")
        session.execute("SELECT pg_advisory_unlock(%s)", [write_lock])
    _outwait_older_transactions(session)
    session.execute("VACUUM FULL pg_statistic")  # The server skips this unless the role owns the database.


def _drop_statistics(session: Session, table: str) -> None:
    """ANALYZE keeps an empty table's old samples. Giving a column the type that it has drops them."""
    if changes := [change for (change,) in session.execute(_RETYPINGS, [table])]:
        session.execute(f"ALTER TABLE {table} {', '.join(changes)}")


def _outwait_older_transactions(session: Session) -> None:
    """A rewrite keeps any deleted row that one of them might still see."""
    [(now,)] = session.execute("SELECT pg_current_xact_id()::xid::text")
    deadline = time.monotonic() + _WAIT_SECONDS
    while session.execute(_OLDER_TRANSACTIONS, {"now": now}).rowcount:
        if time.monotonic() > deadline:
            raise StorageError("A long transaction keeps deleted rows in PostgreSQL. Try again when it has ended.")
        time.sleep(0.05)
