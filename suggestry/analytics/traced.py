"""The traces that can still be counted: those in force, and those that have expired but wait for the totals."""

from collections.abc import Iterator

from sqlalchemy import Connection, func, select

from suggestry.storage.eventlog.expired_traces import unpack
from suggestry.storage.eventlog.traces import Trace
from suggestry.storage.schema import expired_traces, traces
from suggestry.storage.state import State

_TRACES_AT_A_TIME = 20_000


def traced_ids(db: Connection) -> range:
    """The range of ids from the oldest trace to the newest."""
    ends = (func.min(traces.c.id), func.max(traces.c.id))
    ends_of_expired = (func.min(expired_traces.c.first_id), func.max(expired_traces.c.last_id))
    found = [id_ for end in (*ends, *ends_of_expired) if (id_ := db.scalar(select(end))) is not None]
    return range(min(found), max(found) + 1) if found else range(0)


def read_traces(state: State, ids: range, *, expired_too: bool) -> Iterator[list[Trace]]:
    """The traces in order of id, in at least one batch.

    Each batch is a read of its own, since a long one would keep SQLite from emptying its write-ahead log.
    """
    while True:
        query = select(traces).where(traces.c.id >= ids.start, traces.c.id < ids.stop).order_by(traces.c.id)
        with state.read() as db:
            found = [Trace(*row) for row in db.execute(query.limit(_TRACES_AT_A_TIME))]
            found += _first_expired(db, ids) if expired_too else []
        yield (batch := sorted(found)[:_TRACES_AT_A_TIME])
        if len(batch) < _TRACES_AT_A_TIME:
            return
        ids = range(batch[-1].id + 1, ids.stop)


def _first_expired(db: Connection, ids: range) -> list[Trace]:
    """The first expired traces in the range: a batch or more, if there are so many."""
    first_id, last_id = expired_traces.c.first_id, expired_traces.c.last_id
    query = select(expired_traces).where(last_id >= ids.start, first_id < ids.stop).order_by(first_id)
    found: list[Trace] = []
    reached = 0
    with db.execute(query.execution_options(yield_per=10)) as rows:
        for row in rows:
            if len(found) >= _TRACES_AT_A_TIME and row.first_id > reached:
                break
            found += [Trace(*each) for each in unpack(row.packed) if each[0] in ids]
            reached = max(reached, row.last_id)
    return found
