"""Insert rows in a few large statements.

A thread gives up the GIL for each statement, and must then win it back from requests, so many rows go in one. Their
number is a power of two, because a connection keeps each different statement that it has prepared.
"""

from collections.abc import Sequence
from itertools import chain

from sqlalchemy import Connection, Table

_MOST_ROWS = 1_024


def insert_rows(
    db: Connection, table: Table, columns: Sequence[str], rows: Sequence[Sequence[object]], on_conflict: str
) -> int:
    """Says how many rows were written. Values go to the driver as they are, and `on_conflict` is SQL."""
    names = ", ".join(map(db.dialect.identifier_preparer.quote, columns))
    row = "({})".format(", ".join(["?" if db.dialect.positional else "%s"] * len(columns)))
    start = written = 0
    while left := len(rows) - start:
        size = min(2 ** (left.bit_length() - 1), _MOST_ROWS)
        statement = f"INSERT INTO {table.name} ({names}) VALUES {', '.join([row] * size)} ON CONFLICT {on_conflict}"
        written += db.exec_driver_sql(statement, tuple(chain.from_iterable(rows[start : start + size]))).rowcount
        start += size
    return written
