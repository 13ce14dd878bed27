"""Statements about more rows than a database takes parameters."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from more_itertools import chunked
from sqlalchemy import ColumnElement, Connection, Table

_VALUES_AT_A_TIME = 10_000


def among(column: ColumnElement[Any], values: Iterable[object]) -> Iterator[ColumnElement[bool]]:
    """Conditions, one for each statement, that together say that the column is one of the values."""
    return (column.in_(some) for some in chunked(values, _VALUES_AT_A_TIME))


def replace_all(db: Connection, table: Table, rows: Sequence[Mapping[Any, Any]]) -> None:
    """Insert rows in place of any that have their primary key, which is one column."""
    (key,) = table.primary_key
    for is_replaced in among(key, (row[key.name] for row in rows)):
        db.execute(table.delete().where(is_replaced))
    if rows:
        db.execute(table.insert(), [dict(row) for row in rows])
