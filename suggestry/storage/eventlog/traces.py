"""Traces: what was served to whom. Requests queue them, and a thread writes them in batches."""

import base64
import math
import secrets
import threading
from collections import deque
from collections.abc import Collection, Sequence
from itertools import chain
from typing import NamedTuple

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection, select

from suggestry.core.times import DAY
from suggestry.storage.bulk import among
from suggestry.storage.databases import Direct
from suggestry.storage.eventlog.expired_traces import set_aside
from suggestry.storage.eventlog.tombstones import look_up_erased
from suggestry.storage.schema import late_traces, totals_cursor, traces
from suggestry.storage.state import State, insert_new

PERSONAL = "recommendations"
"""The route of a user's own list."""

NAMING_PEOPLE = ("who_to_follow", "similar_users", "notifications")
"""The routes whose lists may hold users."""
_MOST_QUEUED = 200_000
"""While the database fails, the oldest traces beyond this many are dropped, and requests go on."""
_EXPIRED_AT_A_TIME = 5_000
_SECONDS_BETWEEN_EXPIRIES = 60
"""Expiry waits this long between rounds, since traces that expire together compress better."""


class ServedEntry(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """An item or a person in a traced list."""

    id: str
    source: str
    reason: str | None = None
    """The text that was served. It may quote the reader's interests or reading, so it goes when their id does.

    The people whom a reason names are not kept, so that erasing one of them need not search every trace.
    """
    rule: str | None = None
    """The id of the rule that pinned or boosted it."""


decode_served = msgspec.json.Decoder(list[ServedEntry]).decode


def encode_served(entries: list[ServedEntry]) -> str:
    return msgspec.json.encode(entries).decode()


class Trace(NamedTuple):
    id: int
    user_id: str | None
    client: str | None
    device: str | None
    route: str
    release: str
    fallback: bool
    first_rank: int
    served: str
    """JSON: the `ServedEntry` at each rank."""
    variant: str | None = None
    experiment: int | None = None
    """The number of the experiment toward which it counts."""


def token_of(trace_id: int) -> str:
    return base64.urlsafe_b64encode(trace_id.to_bytes(8)).decode()[:-1]


def id_of(token: str) -> int | None:
    try:
        packed = base64.b64decode(token + "=", b"-_", validate=True)
    except ValueError:
        return None
    return int.from_bytes(packed) if len(packed) == 8 and packed[0] < 128 else None


def first_id_at(moment: float) -> int:
    """The lowest id of a moment. An id is 32 bits of seconds and 31 of a counter, so ids are in time order."""
    return max(int(moment), 0) << 31


def time_of(trace_id: int) -> int:
    return trace_id >> 31


class Tracer:
    def __init__(self, state: State) -> None:
        self._state = state
        self._queue: deque[Trace] = deque(maxlen=_MOST_QUEUED)
        self._flushing = threading.Lock()
        self._counter = secrets.randbits(31)  # A random start keeps two workers' ids apart.
        self._expired_at = -math.inf

    def new_id(self, now: float) -> int:
        self._counter = (self._counter + 1) % 2**31
        return first_id_at(now) | self._counter

    def record(self, trace: Trace) -> None:
        self._queue.append(trace)

    def flush(self) -> None:
        """Write the queued traces. It may run beside `record`."""
        with self._flushing:
            if batch := [self._queue.popleft() for _ in range(len(self._queue))]:
                try:
                    with self._state.write() as db:
                        erased = look_up_erased(db, chain.from_iterable(map(users_in_trace, batch)))
                        rows = [anonymous(each, erased) for each in batch] if erased else batch
                        _note_late(db, batch)
                        insert_new(db, traces, Trace._fields, rows)
                except Exception:
                    self._queue.extendleft(reversed(batch))
                    raise

    def expire(self, retention_days: float, now: float) -> bool:
        """Set old traces aside for the daily totals, few enough that posts are not held up. True if more may wait."""
        if abs(now - self._expired_at) < _SECONDS_BETWEEN_EXPIRIES:
            return False
        old = select(traces).where(traces.c.id < first_id_at(now - retention_days * DAY)).order_by(traces.c.id)
        with self._state.read() as db:
            if db.execute(old.limit(1)).first() is None:
                self._expired_at = now
                return False
        with self._state.write() as db:
            if batch := [_without_reader(Trace(*row)) for row in db.execute(old.limit(_EXPIRED_AT_A_TIME))]:
                set_aside(db, batch)
                db.execute(traces.delete().where(traces.c.id <= batch[-1].id))
        if len(batch) < _EXPIRED_AT_A_TIME:
            self._expired_at = now
        return len(batch) == _EXPIRED_AT_A_TIME


def _note_late(db: Connection, batch: list[Trace]) -> None:
    """The running totals follow traces by id, so they must be told of any new one whose id they have passed."""
    passed = db.scalar(select(totals_cursor.c.trace_id)) or 0
    if late := {each.id for each in batch if each.id <= passed}:
        # A commit that seemed to fail may have stored some.
        stored = {id_ for some in among(traces.c.id, late) for id_ in db.scalars(select(traces.c.id).where(some))}
        insert_new(db, late_traces, ["id"], [(id_,) for id_ in late - stored])


def anonymous(trace: Trace, user_ids: Collection[str]) -> Trace:
    """The trace without these users, whether it was served to one of them or has them in its list."""
    if trace.route in NAMING_PEOPLE:
        served = [replace(each, id="") if each.id in user_ids else each for each in decode_served(trace.served)]
        trace = trace._replace(served=encode_served(served))
    return _without_reader(trace) if trace.user_id in user_ids else trace


def _without_reader(trace: Trace) -> Trace:
    served = [replace(each, reason=None) for each in decode_served(trace.served)]
    return trace._replace(user_id=None, served=encode_served(served))


def users_in_trace(trace: Trace) -> list[str | None]:
    listed = decode_served(trace.served) if trace.route in NAMING_PEOPLE else ()
    return [trace.user_id, *(each.id for each in listed)]


def last_visits(db: Direct, asked: Sequence[tuple[str, str | None, float]]) -> list[list[str]]:
    """For each user, client and moment, the ids on the first page that the user last got there before it."""
    rows = [(at, user_id, client or "", first_id_at(before)) for at, (user_id, client, before) in enumerate(asked)]
    query = (
        "SELECT column1, (SELECT served FROM traces WHERE user_id = column2 AND coalesce(client, '') = column3 "
        f"AND id < column4 AND route = '{PERSONAL}' AND first_rank = 1 ORDER BY id DESC LIMIT 1) "
        f"FROM (VALUES {', '.join(['(?, ?, ?, ?)'] * len(rows))}) AS asked"
    )
    found = dict(db.rows(query, list(chain.from_iterable(rows))))
    return [[each.id for each in decode_served(found[at])] if found.get(at) else [] for at in range(len(rows))]


def recent_traces(db: Connection, user_id: str, most: int) -> list[Trace]:
    """A user's latest traces, newest first, as `load_trace` gives them. An erased user has none."""
    query = select(traces).filter_by(user_id=user_id).order_by(traces.c.id.desc()).limit(most)
    found = [Trace(*row) for row in db.execute(query)]
    erased = look_up_erased(db, chain.from_iterable(map(users_in_trace, found)))
    return [] if user_id in erased else [anonymous(each, erased) for each in found]


def load_trace(db: Connection, trace_id: int) -> Trace | None:
    """A stored trace, without any user who has been erased since."""
    if not (stored := db.execute(select(traces).filter_by(id=trace_id)).first()):
        return None
    trace = Trace(*stored)
    return anonymous(trace, look_up_erased(db, users_in_trace(trace)))
