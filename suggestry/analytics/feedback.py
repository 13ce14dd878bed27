"""Keep the table of feedback up to date from posted and imported events.

A row names a trace, an item and a kind of event, so reading an event twice is harmless, and so is reading it before
its trace is stored. The table outlives an erasure: see `privacy.feedback`.
"""

import time
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import polars as pl
from more_itertools import chunked
from sqlalchemy import Connection, func, select

from suggestry.analytics.dimensions import FEEDBACK
from suggestry.analytics.goals import SignIn, credit_goals, save_sign_ins, sign_ins_in
from suggestry.analytics.running_totals import MEASURED_KINDS, Cursor, load_cursor, move_cursor, updating_totals
from suggestry.analytics.served import traced_ids
from suggestry.core.hashing import hash_value
from suggestry.core.text import code_of
from suggestry.core.times import DAY
from suggestry.data.kinds import CONVERT, FINISH, OF_A_PERSON, kind_of_event
from suggestry.data.tables import EVENTS
from suggestry.ingest.ledger import batches_by_partition
from suggestry.ingest.posts.imports import posted_tables
from suggestry.site.home import Home
from suggestry.storage.eventlog.entries import Event, decode_entry
from suggestry.storage.eventlog.feedback import NO_TRACE, Feedback, reader_key, replace_feedback
from suggestry.storage.eventlog.log import end_of_log
from suggestry.storage.eventlog.traces import first_id_at, id_of, time_of
from suggestry.storage.lake import Stored
from suggestry.storage.schema import ERASED_READER, batches, feedback, imports, log, sign_ins

_EVENTS_AT_A_TIME = 2_000
_MARGIN = first_id_at(2 * DAY)
"""How far outside the stored traces' ids feedback is still kept, in case its trace is yet to be stored."""


class _Step(NamedTuple):
    """What one transaction stores, and where it leaves the cursor."""

    cursor: Cursor
    feedback: Sequence[Feedback] = ()
    sign_ins: Sequence[SignIn] = ()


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
        for step in _unread(home, names, cursor):
            with home.state.write() as db:
                if load_cursor(db).place_in_events != cursor.place_in_events:
                    break  # Another process has moved the cursor, so go on from where it is now.
                _store(db, step, clients)
                cursor = move_cursor(db, log_offset=step.cursor.log_offset, batch_id=step.cursor.batch_id)
            yield
        else:
            return


def drop_old_feedback(db: Connection) -> None:
    """Delete the feedback whose traces are gone. A goal stays while a stored trace is older, for experiments."""
    oldest = _kept_ids(db).start
    is_recent_goal = feedback.c.kind.in_([FINISH, CONVERT]) & (feedback.c.at > time_of(oldest) * 1_000_000)
    db.execute(feedback.delete().where(feedback.c.trace_id < oldest, ~is_recent_goal))


def _store(db: Connection, step: _Step, clients: Collection[str]) -> None:
    save_sign_ins(db, step.sign_ins)
    old, new = credit_goals(db, set(step.feedback), step.sign_ins)
    with updating_totals(db, {row.trace_id for row in old | new if row.kind in MEASURED_KINDS}, clients):
        replace_feedback(db, old, new)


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
    db.execute(sign_ins.delete())
    move_cursor(db, log_offset=0, batch_id=0, basis="" if trace_ids else basis)


def _unread(home: Home, names: dict[str, str], cursor: Cursor) -> Iterator[_Step]:
    """The feedback and sign-ins past a cursor, a little at a time."""
    with home.state.read() as db:
        ids, end = _kept_ids(db), end_of_log(db)
        last_batch = db.scalar(select(func.max(batches.c.id))) or 0
        imported = _unread_batches(db, cursor) if last_batch > cursor.batch_id else {}
    kind = kind_of_event(names, pl.col("event").str.strip_prefix(OF_A_PERSON))
    for number, batch in imported.items():
        events = EVENTS.complete(home.lake.read(batch)).with_columns(kind=kind)
        yield from (_Step(cursor, sign_ins=some) for some in chunked(sign_ins_in(events), _EVENTS_AT_A_TIME))
        yield from (_Step(cursor, some) for some in chunked(_feedback_in(events, ids), _EVENTS_AT_A_TIME))
        yield _Step(cursor := cursor._replace(batch_id=number))
    if last_batch > cursor.batch_id:
        yield _Step(cursor := cursor._replace(batch_id=last_batch))
    while cursor.log_offset < end:
        query = select(log.c.id, log.c.entry).where(log.c.id > cursor.log_offset).order_by(log.c.id)
        with home.state.read() as db:
            rows = db.execute(query.limit(_EVENTS_AT_A_TIME)).all()
        posted = posted_tables(entry for row in rows if isinstance(entry := decode_entry(row.entry), Event))
        events = pl.concat([EVENTS.schema.to_frame(), *(frame for _, frame in posted)]).with_columns(kind=kind)
        cursor = cursor._replace(log_offset=rows[-1].id if rows else end)
        yield _Step(cursor, list(_feedback_in(events, ids)), sign_ins_in(events))


def _unread_batches(db: Connection, cursor: Cursor) -> dict[int, Stored]:
    """The current batches of events past the cursor, less those of posts that have been read from the log."""
    current = {batch for day in batches_by_partition(db, EVENTS.name).values() for batch in day.current}
    is_unread = batches.c.id > cursor.batch_id, ~imports.c.posted | (imports.c.log_offset > cursor.log_offset)
    rows = db.execute(select(batches.c.id, batches.c.stored).join(imports).where(*is_unread).order_by(batches.c.id))
    return {number: batch for number, stored in rows if (batch := Stored(**stored)) in current}


def _feedback_in(events: pl.DataFrame, ids: range) -> Iterator[Feedback]:
    """The rows for events on these traces, and for goals that are recent enough to be credited to one of them."""
    is_traced = pl.col("kind").is_in([*FEEDBACK.values()]) & pl.col("trace_token").is_not_null()
    wanted = events.filter(is_traced | pl.col("kind").is_in([FINISH, CONVERT]))
    moment, oldest = pl.col("timestamp").dt.epoch("us").fill_null(0), time_of(ids.start) * 1_000_000
    columns = wanted.select("user_id", "item_id", "event", "kind", "trace_token", moment)
    for user_id, item_id, event, kind, token, at in columns.iter_rows():
        trace_id, reader = id_of(token or "") or NO_TRACE, reader_key(user_id)
        if trace_id in ids and item_id and kind != CONVERT:
            earns_credit = kind == "click" and not event.startswith(OF_A_PERSON)
            clicked_at = at if at > 0 else time_of(trace_id) * 1_000_000
            yield Feedback(trace_id, code_of(item_id), kind, reader, clicked_at if earns_credit else 0)
        elif kind == FINISH and item_id and at > oldest:
            yield Feedback(NO_TRACE, code_of(item_id), kind, reader, at)
        elif kind == CONVERT and at > oldest:
            yield Feedback(NO_TRACE, 0, kind, reader, at)


def _kept_ids(db: Connection) -> range:
    """The ids of the traces whose feedback is worth keeping."""
    now = first_id_at(time.time())
    ids = traced_ids(db) or range(now, now)
    return range(max(ids.start - _MARGIN, 1), max(ids.stop, now) + _MARGIN)
