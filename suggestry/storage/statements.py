"""Insert and select many rows in few calls to the database.

A thread gives up the GIL for each statement and for each row that it fetches, and must then win it back from requests.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Any, TypeVar

import msgspec
from sqlalchemy import Connection, Select, Table, Text, cast, func, select

_MOST_ROWS = 1_024

T = TypeVar("T")


def insert_rows(
    db: Connection, table: Table, columns: Sequence[str], rows: Sequence[Sequence[object]], on_conflict: str
) -> int:
    """Insert rows, and say how many were written. Values go to the driver as they are, and `on_conflict` is SQL.

    Each statement has a power of two of rows, because a connection keeps every different statement that it prepares.
    """
    names = ", ".join(map(db.dialect.identifier_preparer.quote, columns))
    row = "({})".format(", ".join(["?" if db.dialect.positional else "%s"] * len(columns)))
    # By default SQLite copies each page that a statement changes, to be able to undo that statement alone. An error
    # here ends the whole transaction, so that is wasted.
    insert = "INSERT OR FAIL" if db.dialect.name == "sqlite" else "INSERT"
    start = written = 0
    while left := len(rows) - start:
        size = min(2 ** (left.bit_length() - 1), _MOST_ROWS)
        statement = f"{insert} INTO {table.name} ({names}) VALUES {', '.join([row] * size)} ON CONFLICT {on_conflict}"
        written += db.exec_driver_sql(statement, tuple(chain.from_iterable(rows[start : start + size]))).rowcount
        start += size
    return written


def select_rows(db: Connection, query: Select[*tuple[Any, ...]], row_type: type[T]) -> list[T]:
    """The query's rows in no particular order, fetched as one JSON value."""
    columns = query.subquery().c
    if db.dialect.name == "sqlite":
        rows = func.json_group_array(func.json_array(*columns))
    else:
        rows = func.json_agg(func.json_build_array(*columns))
    encoded = db.scalar(select(cast(rows, Text))) or "[]"
    return msgspec.json.decode(encoded, type=list[row_type], strict=False)  # type: ignore[valid-type]
