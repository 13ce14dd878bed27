"""How far the running totals have got."""

from typing import NamedTuple

from sqlalchemy import Connection, select

from suggestry.storage.schema import totals_cursor
from suggestry.storage.state import replace_row

ROWS_AT_A_TIME = 2_000
"""In one step of the counting, which then holds the write lock for some tens of milliseconds."""


class TotalsCursor(NamedTuple):
    """The last trace, entry of the log and imported batch that have been taken in."""

    trace_id: int = 0
    log_offset: int = 0
    batch_id: int = 0
    basis: str = ""
    """A hash of whatever can take feedback back. When it changes, the feedback is counted again."""


def load_cursor(db: Connection) -> TotalsCursor:
    return TotalsCursor(*db.execute(select(*(totals_cursor.c[name] for name in TotalsCursor._fields))).first() or ())


def save_cursor(db: Connection, cursor: TotalsCursor) -> None:
    replace_row(db, totals_cursor, id=1, **cursor._asdict())
