"""Keep the table of feedback up to date from posted and imported events.

A row names a trace, an item and a kind of event, so reading an event twice is harmless, and so is reading it before
its trace is stored. The table outlives an erasure: see `privacy.feedback`.
"""

import time
from collections.abc import Collection, Iterator
from typing import NamedTuple

import polars as pl
from more_itertools import chunked
from sqlalchemy import Connection, bindparam, func, select

from suggestry.analytics.dimensions import FEEDBACK
from suggestry.analytics.running_totals import MEASURED_KINDS, Cursor, load_cursor, move_cursor, updating_totals
from suggestry.analytics.served import traced_ids
from suggestry.core.hashing import hash_value
from suggestry.core.text import code_of, key_of
from suggestry.core.times import DAY
from suggestry.data.kinds import OF_A_PERSON, kind_of_event
from suggestry.data.tables import EVENTS
from suggestry.ingest.ledger import batches_by_partition
from suggestry.ingest.posts.imports import posted_tables
from suggestry.site.home import Home
from suggestry.storage.eventlog.entries import Event, decode_entry
from suggestry.storage.eventlog.log import end_of_log
from suggestry.storage.eventlog.traces import first_id_at, id_of
from suggestry.storage.lake import Stored
from suggestry.storage.schema import ERASED_READER, batches, feedback, imports, log
from suggestry.storage.state import insert_new

_EVENTS_AT_A_TIME = 2_000
_MARGIN = first_id_at(2 * DAY)
"""How far outside the stored traces' ids feedback is still kept, in case its trace is yet to be stored."""


class Feedback(NamedTuple):
    """A row of the table."""

    trace_id: int
    item_code: int
    kind: str
    reader: int


def reader_key(user_id: str) -> int:
    """The number that stands for a user in the table."""
    return key_of(user_id) >> 1


def count_feedback(home: Home, event_names: dict[str, str], clients: Collection[str]) -> Iterator[None]:
    """Take in the events that are stored by now, yielding after each transaction.

    `event_names` apply until a build or a report has adopted the settings' names.
    """
    while True:
        with home.state.read() as db:
            if not traced_ids(db):
                return
            cursor = load_cursor(db)
            names = event_names if cursor.event_names is None else cursor.event_names
            basis = _basis(db, names)
        if cursor.basis != basis:
            with home.state.write() as db:
                _start_over(db, basis, clients)
            yield
            continue
        for rows, moved in _unread(home, names, cursor):
            with home.state.write() as db:
                if load_cursor(db).place_in_events != cursor.place_in_events:
                    break  # Another process has moved the cursor, so go on from where it is now.
                _store(db, rows, clients)
                cursor = move_cursor(db, log_offset=moved.log_offset, batch_id=moved.batch_id)
            yield
        else:
            return


def delete_feedback(db: Connection, rows: Collection[Feedback]) -> None:
    if rows:
        is_row = (column == bindparam(column.name) for column in feedback.columns)
        db.execute(feedback.delete().where(*is_row), [row._asdict() for row in rows])


def drop_old_feedback(db: Connection) -> None:
    """Delete the feedback whose traces are gone."""
    ids = _kept_ids(db)
    db.execute(feedback.delete().where(feedback.c.trace_id < ids.start))


def _store(db: Connection, rows: list[Feedback], clients: Collection[str]) -> None:
    with updating_totals(db, {row.trace_id for row in rows if row.kind in MEASURED_KINDS}, clients):
        insert_new(db, feedback, Feedback._fields, rows)


def _basis(db: Connection, names: dict[str, str]) -> str:
    """A hash of all that can take feedback back: event names, and imports that are undone or that replace others.

    A withdrawn post is an undone import too.
    """
    taking_back = select(imports.c.id, imports.c.undone).filter_by(table=EVENTS.name)
    found = db.execute(taking_back.where(imports.c.undone | imports.c.replaces).order_by(imports.c.id))
    return hash_value([[*map(tuple, found)], names])


def _start_over(db: Connection, basis: str, clients: Collection[str]) -> None:
    """Delete some of the feedback that can be read again. Once none is left, go back to the first event."""
    if load_cursor(db).basis == basis:
        return
    has_event = feedback.c.reader != ERASED_READER
    oldest = select(feedback.c.trace_id).where(has_event).distinct().order_by(feedback.c.trace_id)
    if trace_ids := db.scalars(oldest.limit(_EVENTS_AT_A_TIME // 4)).all():
        with updating_totals(db, trace_ids, clients):
            db.execute(feedback.delete().where(has_event, feedback.c.trace_id <= trace_ids[-1]))
    move_cursor(db, log_offset=0, batch_id=0, basis="" if trace_ids else basis)


def _unread(home: Home, names: dict[str, str], cursor: Cursor) -> Iterator[tuple[list[Feedback], Cursor]]:
    """The feedback past a cursor, a little at a time, each time with the cursor that comes after it."""
    with home.state.read() as db:
        ids, end = _kept_ids(db), end_of_log(db)
        last_batch = db.scalar(select(func.max(batches.c.id))) or 0
        imported = _unread_batches(db, cursor) if last_batch > cursor.batch_id else {}
    for number, batch in imported.items():
        for rows in chunked(_feedback_in(EVENTS.complete(home.lake.read(batch)), names, ids), _EVENTS_AT_A_TIME):
            yield rows, cursor
        yield [], (cursor := cursor._replace(batch_id=number))
    if last_batch > cursor.batch_id:
        yield [], (cursor := cursor._replace(batch_id=last_batch))
    while cursor.log_offset < end:
        query = select(log.c.id, log.c.entry).where(log.c.id > cursor.log_offset).order_by(log.c.id)
        with home.state.read() as db:
            entries = db.execute(query.limit(_EVENTS_AT_A_TIME)).all()
        events = (entry for row in entries if isinstance(entry := decode_entry(row.entry), Event))
        cursor = cursor._replace(log_offset=entries[-1].id if entries else end)
        yield [row for _, frame in posted_tables(events) for row in _feedback_in(frame, names, ids)], cursor


def _unread_batches(db: Connection, cursor: Cursor) -> dict[int, Stored]:
    """The current batches of events past the cursor, less those of posts that have been read from the log."""
    current = {batch for day in batches_by_partition(db, EVENTS.name).values() for batch in day.current}
    is_unread = batches.c.id > cursor.batch_id, ~imports.c.posted | (imports.c.log_offset > cursor.log_offset)
    rows = db.execute(select(batches.c.id, batches.c.stored).join(imports).where(*is_unread).order_by(batches.c.id))
    return {number: batch for number, stored in rows if (batch := Stored(**stored)) in current}


def _feedback_in(events: pl.DataFrame, names: dict[str, str], ids: range) -> Iterator[Feedback]:
    events = events.with_columns(kind=kind_of_event(names, pl.col("event").str.strip_prefix(OF_A_PERSON)))
    traced = events.filter(pl.col("kind").is_in([*FEEDBACK.values()])).drop_nulls(["trace_token", "item_id"])
    for token, item_id, kind, user_id in traced.select("trace_token", "item_id", "kind", "user_id").iter_rows():
        if (trace_id := id_of(token)) and trace_id in ids:
            yield Feedback(trace_id, code_of(item_id), kind, reader_key(user_id))


def _kept_ids(db: Connection) -> range:
    """The ids of the traces whose feedback is worth keeping."""
    now = first_id_at(time.time())
    ids = traced_ids(db) or range(now, now)
    return range(ids.start - _MARGIN, max(ids.stop, now) + _MARGIN)
