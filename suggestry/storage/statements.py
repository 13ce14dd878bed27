"""Rows as the `VALUES` of a few large statements.

A thread gives up the GIL for each statement, and must then win it back from requests, so many rows go in one. Their
number is a power of two, because a connection keeps each different statement that it has prepared.
"""

from collections.abc import Iterator, Sequence
from itertools import chain

from sqlalchemy import Connection

_MOST_ROWS = 1_024


def as_values(db: Connection, rows: Sequence[Sequence[object]]) -> Iterator[tuple[str, tuple[object, ...]]]:
    """For each statement, the placeholders that follow `VALUES`, and the parameters for the driver."""
    start = 0
    while start < len(rows):
        size = min(1 << (len(rows) - start).bit_length() - 1, _MOST_ROWS)
        row = "({})".format(", ".join(["?" if db.dialect.positional else "%s"] * len(rows[0])))
        yield ", ".join([row] * size), tuple(chain.from_iterable(rows[start : start + size]))
        start += size
