"""Add served lists to the running totals: those past the cursor, and those that were stored behind it."""

from collections.abc import Collection, Iterator
from itertools import chain
from operator import attrgetter

import msgspec
from sqlalchemy import BigInteger, ColumnElement, Connection, func, literal_column, select

from suggestry.analytics.running.cursor import ROWS_AT_A_TIME, load_cursor, save_cursor
from suggestry.analytics.running.totals import Increments, drop_old_items
from suggestry.core.times import DAY
from suggestry.storage.eventlog.traces import NAMING_PEOPLE, first_id_at
from suggestry.storage.schema import late_traces, traces
from suggestry.storage.state import State

_DAY_SERVED = (traces.c.id // literal_column(str(first_id_at(DAY)), BigInteger)).label("day")


class _Served(msgspec.Struct, array_like=True, gc=False):
    """The start of a `ServedEntry`, which is quicker to decode."""

    id: str
    source: str


_decode_lists = msgspec.json.Decoder(list[list[_Served]]).decode


def count_lists(state: State, clients: Collection[str]) -> Iterator[None]:
    """Count the traces that are stored by now, yielding after each transaction. `clients` are the settings'."""
    with state.read() as db:
        reached, newest = load_cursor(db).trace_id, db.scalar(select(func.max(traces.c.id))) or 0
        late = db.execute(select(func.count()).select_from(late_traces)).scalar_one()
    while reached < newest:
        with state.write() as db:
            reached = _count_new(db, clients) or newest
        yield
    for _ in range(0, late, ROWS_AT_A_TIME):
        with state.write() as db:
            _count_late(db, clients)
        yield


def _count_new(db: Connection, clients: Collection[str]) -> int | None:
    cursor = load_cursor(db)
    some = select(traces.c.id).where(traces.c.id > cursor.trace_id).order_by(traces.c.id).limit(ROWS_AT_A_TIME)
    last: int | None = db.scalar(select(func.max(some.subquery().c.id)))
    if last:
        _count(db, traces.c.id.between(cursor.trace_id + 1, last), clients)
        save_cursor(db, cursor._replace(trace_id=last))
    return last


def _count_late(db: Connection, clients: Collection[str]) -> None:
    some = select(late_traces.c.id).order_by(late_traces.c.id).limit(ROWS_AT_A_TIME)
    _count(db, traces.c.id.in_(some), clients)
    db.execute(late_traces.delete().where(late_traces.c.id.in_(some)))


def _count(db: Connection, which: ColumnElement[bool], clients: Collection[str]) -> None:
    """A client's lists come in one row, because a thread must win the GIL back from requests for each."""
    counts = func.count(), func.count().filter(traces.c.fallback), func.aggregate_strings(traces.c.served, ",")
    query = select(_DAY_SERVED, traces.c.client, *counts).where(which, traces.c.route.not_in(NAMING_PEOPLE))
    more, days = Increments(), set()
    for day, client, lists, fallbacks, served in db.execute(query.group_by(_DAY_SERVED, traces.c.client)):
        entries = list(chain.from_iterable(_decode_lists(f"[{served}]")))
        for measure, number in (("lists", lists), ("fallbacks", fallbacks), ("served", len(entries))):
            more.of("client", day, measure)[client or ""] += number
        more.of("source", day, "served").update(map(attrgetter("source"), entries))
        more.of("item", day, "served").update(map(attrgetter("id"), entries))
        days.add(day)
    more.save(db, clients)
    if days:
        drop_old_items(db, min(days))
