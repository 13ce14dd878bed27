"""The rows of the table of feedback, which `analytics.feedback` derives from events."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, literal_column, select

from suggestry.core.text import key_of
from suggestry.storage.bulk import among
from suggestry.storage.schema import feedback
from suggestry.storage.state import insert_new
from suggestry.storage.statements import select_rows

NO_TRACE = 0
"""The `trace_id` of a finish or a conversion that no list led to."""
HAS_TIME = feedback.c.at > literal_column("0")
"""The 0 is a literal, so that both databases see that the partial index by reader applies."""


class Feedback(NamedTuple):
    trace_id: int
    item_code: int
    kind: str
    reader: int
    at: int = 0
    """In epoch microseconds. Only the rows that `analytics.goals` works on have a time."""


def reader_key(user_id: str) -> int:
    """The number that stands for a user in the tables of feedback and sign-ins."""
    return key_of(user_id) >> 1


def find_feedback(db: Connection, column: str, values: Iterable[int], *where: ColumnElement[bool]) -> set[Feedback]:
    """The rows that have one of these values in a column."""
    queries = (select(feedback).where(condition, *where) for condition in among(feedback.c[column], values))
    return {row for query in queries for row in select_rows(db, query, Feedback)}


def replace_feedback(db: Connection, old: Collection[Feedback], new: Collection[Feedback]) -> None:
    if old:
        is_row = (column == bindparam(column.name) for column in feedback.columns)
        db.execute(feedback.delete().where(*is_row), [row._asdict() for row in old])
    insert_new(db, feedback, Feedback._fields, list(new))
