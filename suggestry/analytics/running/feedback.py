"""Add clicks and saves to the running totals, from posts and from imports.

Each is first noted under its trace and item, which makes a repeat harmless. It is counted once that trace is stored,
whichever of the two came first.
"""

from collections.abc import Collection, Iterable, Iterator

import polars as pl
from more_itertools import chunked
from sqlalchemy import Connection, exists, func, select

from suggestry.analytics.running.cursor import ROWS_AT_A_TIME, TotalsCursor, load_cursor, save_cursor
from suggestry.analytics.running.totals import Increments, clear_feedback
from suggestry.analytics.served import feedback_in
from suggestry.core.hashing import hash_value
from suggestry.core.text import code_of
from suggestry.core.times import DAY
from suggestry.data.kinds import kind_of_event, meanings
from suggestry.data.tables import EVENTS
from suggestry.ingest.ledger import batches_by_partition
from suggestry.site.home import Home
from suggestry.storage.eventlog.entries import Event, decode_entry
from suggestry.storage.eventlog.log import end_of_log
from suggestry.storage.eventlog.traces import NAMING_PEOPLE, decode_served, first_id_at, id_of, time_of
from suggestry.storage.lake import Stored
from suggestry.storage.schema import anonymous_feedback, batches, expired_traces, imports, log, noted_feedback, traces
from suggestry.storage.state import State, insert_new

_MEASURES = {"click": "clicks", "save": "saves"}
_SLACK = first_id_at(DAY)
"""How far beyond the stored traces' ids a note may lie, and still wait for its own."""
_NOTED = noted_feedback.c

Note = tuple[int, str, str]
"""A trace's id, an item's id, and a kind of event."""


def count_feedback(home: Home, names: dict[str, str], clients: Collection[str]) -> Iterator[None]:
    """Count the feedback that is stored by now, yielding after each transaction. `names` are the site's for events."""
    with home.state.read() as db:
        cursor, basis = load_cursor(db), _basis(db, names)
    if cursor.basis != basis:
        with home.state.write() as db:
            cursor = _start_over(db, _basis(db, names))
        yield
    for notes, moved in _unread(home, names, cursor):
        with home.state.write() as db:
            if (stored := load_cursor(db))[1:] != cursor[1:]:  # Another worker is doing this, or has started over.
                return
            _note(db, notes)
            save_cursor(db, cursor := moved._replace(trace_id=stored.trace_id))
        yield
    yield from _count_noted(home.state, clients)


def _basis(db: Connection, names: dict[str, str]) -> str:
    """Withdrawn posts are an undone import too. An erasure is no part of it, since it changes no count."""
    taking_back = select(imports.c.id, imports.c.undone).filter_by(table=EVENTS.name)
    found = db.execute(taking_back.where(imports.c.undone | imports.c.replaces).order_by(imports.c.id))
    return hash_value([[*map(tuple, found)], {name: kind for name, kind in names.items() if kind in _MEASURES}])


def _start_over(db: Connection, basis: str) -> TotalsCursor:
    """Forget the feedback of the days that still have all of their traces, and go back to the first event."""
    if (cursor := load_cursor(db)).basis == basis:
        return cursor
    if stored := _stored_ids(db):
        day = time_of(stored.start) // DAY
        day += bool(db.scalar(select(exists().where(expired_traces.c.last_id >= first_id_at(day * DAY)))))
        clear_feedback(db, day)
        db.execute(noted_feedback.delete().where(_NOTED.trace_id >= first_id_at(day * DAY)))
        _note(db, _of_erased_readers(db))
    save_cursor(db, cursor := TotalsCursor(cursor.trace_id, basis=basis))
    return cursor


def _of_erased_readers(db: Connection) -> Iterator[Note]:
    left = anonymous_feedback.c
    query = select(left.trace_id, left.position - traces.c.first_rank, left.kind, traces.c.served)
    for trace_id, place, kind, served in db.execute(
        query.where(traces.c.id == left.trace_id, left.kind.in_(_MEASURES))
    ):
        yield trace_id, decode_served(served)[place].id, kind


def _unread(home: Home, names: dict[str, str], cursor: TotalsCursor) -> Iterator[tuple[list[Note], TotalsCursor]]:
    """The feedback past a cursor, a little at a time, each time with the cursor that comes after it."""
    with home.state.read() as db:
        ids, end = _stored_ids(db), end_of_log(db)
        last_batch = db.scalar(select(func.max(batches.c.id))) or 0
        imported = _unread_batches(db, cursor) if ids and last_batch > cursor.batch_id else {}
    for number, batch in imported.items():
        for notes in chunked(_in_batch(home.lake.read(batch), names, ids), ROWS_AT_A_TIME):
            yield notes, cursor
        yield [], (cursor := cursor._replace(batch_id=number))
    if last_batch > cursor.batch_id:
        yield [], (cursor := cursor._replace(batch_id=last_batch))
    while cursor.log_offset < end:
        query = select(log.c.id, log.c.received, log.c.entry).where(log.c.id > cursor.log_offset).order_by(log.c.id)
        with home.state.read() as db:
            rows = db.execute(query.limit(ROWS_AT_A_TIME)).all()
        cursor = cursor._replace(log_offset=rows[-1].id if rows else end)
        yield list(_in_entries(((row.received, row.entry) for row in rows), names)), cursor


def _unread_batches(db: Connection, cursor: TotalsCursor) -> dict[int, Stored]:
    """The batches of events that count, less those of posts that have been read from the log."""
    current = {batch for day in batches_by_partition(db, EVENTS.name).values() for batch in day.current}
    query = select(batches.c.id, batches.c.stored).join(imports).where(batches.c.id > cursor.batch_id)
    rows = db.execute(
        query.where(~imports.c.posted | (imports.c.log_offset > cursor.log_offset)).order_by(batches.c.id)
    )
    return {number: batch for number, stored in rows if (batch := Stored(**stored)) in current}


def _in_batch(events: pl.DataFrame, names: dict[str, str], ids: range) -> Iterator[Note]:
    wanted = EVENTS.complete(events).with_columns(kind=kind_of_event(names)).filter(pl.col("kind").is_in([*_MEASURES]))
    found = feedback_in(wanted, range(ids.start, min(ids.stop + _SLACK, 2**63 - 1))).drop_nulls()
    return found.select("trace_id", "item_id", "kind").iter_rows()


def _in_entries(entries: Iterable[tuple[int, bytes]], names: dict[str, str]) -> Iterator[Note]:
    kinds = meanings(names)
    for received, encoded in entries:
        if b'"trace_token"' in encoded and isinstance(event := decode_entry(encoded), Event):
            kind = kinds.get(event.event.lower())
            trace_id = id_of(event.trace_token or "") if kind in _MEASURES else None
            if kind and trace_id and event.item_id and trace_id < first_id_at(received / 1e6) + _SLACK:
                yield trace_id, event.item_id, kind


def _note(db: Connection, notes: Iterable[Note]) -> None:
    rows = [(trace_id, code_of(item_id), kind, False) for trace_id, item_id, kind in notes]
    insert_new(db, noted_feedback, ("trace_id", "item_code", "kind", "counted"), rows)


def _count_noted(state: State, clients: Collection[str]) -> Iterator[None]:
    is_stored = exists().where(traces.c.id == _NOTED.trace_id)
    waiting = select(_NOTED.trace_id).where(~_NOTED.counted, is_stored).distinct().limit(ROWS_AT_A_TIME // 4)
    while True:
        with state.read() as db:
            if not (trace_ids := db.scalars(waiting).all()):
                return
        with state.write() as db:
            _count(db, list(trace_ids), clients)
            db.execute(noted_feedback.delete().where(_NOTED.trace_id < _stored_ids(db).start - _SLACK))
        yield
        if len(trace_ids) < ROWS_AT_A_TIME // 4:
            return


def _count(db: Connection, trace_ids: list[int], clients: Collection[str]) -> None:
    which = _NOTED.trace_id.in_(trace_ids), ~_NOTED.counted
    query = select(traces.c.id, traces.c.client, traces.c.route, traces.c.served, _NOTED.item_code, _NOTED.kind)
    more, of_people = Increments(), []
    for row in db.execute(query.where(traces.c.id == _NOTED.trace_id, *which)):
        if row.route in NAMING_PEOPLE:
            of_people.append(row.id)
        elif entry := next((each for each in decode_served(row.served) if code_of(each.id) == row.item_code), None):
            day, measure = time_of(row.id) // DAY, _MEASURES[row.kind]
            more.of("client", day, measure)[row.client or ""] += 1
            more.of("source", day, measure)[entry.source] += 1
            more.of("item", day, measure)[entry.id] += 1
    more.save(db, clients)
    db.execute(noted_feedback.update().where(*which).values(counted=True))
    db.execute(noted_feedback.delete().where(_NOTED.trace_id.in_(of_people)))  # Their codes may be of people's ids.


def _stored_ids(db: Connection) -> range:
    first, last = (db.scalar(select(end(traces.c.id))) for end in (func.min, func.max))
    return range(first, last + 1) if first is not None and last is not None else range(0)
