"""Experiments' results: counted from the traces, until they are final and are kept."""

import math
import threading
import time
from datetime import UTC, datetime

import polars as pl
from sqlalchemy import Connection, func, select

from suggestry.analytics.experiments.results import COUNTS, FLAGS, Result, result_of
from suggestry.analytics.experiments.store import StartedExperiment, keep_result, list_experiments
from suggestry.analytics.feedback import count_feedback
from suggestry.analytics.goals import last_conversions
from suggestry.analytics.served import read_traces, served_items
from suggestry.core.times import DAY
from suggestry.recommend.live.state import LiveState
from suggestry.site.home import Home
from suggestry.storage.eventlog.feedback import reader_key
from suggestry.storage.eventlog.tombstones import not_yet_scrubbed
from suggestry.storage.eventlog.traces import time_of
from suggestry.storage.schema import traces
from suggestry.storage.statements import select_rows

_LATE_FEEDBACK_SECONDS = DAY
_RETURN_SECONDS = DAY // 2
"""A reader has come back if they get a list at least this long after their first."""
_SECONDS_BETWEEN_CHECKS = 60
_SLOW_COUNT_SECONDS, _REUSED_FOR = 2, 20
"""A count slower than the first is reused for the second times its duration, since counting slows requests."""
_LISTS = pl.Schema({"id": pl.Int64, "reader": pl.String, "variant": pl.String} | dict.fromkeys(FLAGS, pl.Int64))


class Scoreboard:
    """A worker's source of results. Any thread may call its blocking methods: they only read the live sign-ins."""

    def __init__(self, home: Home) -> None:
        self._home, self._counting = home, threading.Lock()
        self._slow: dict[int, tuple[float, Result]] = {}
        """By experiment, until when its last result is reused."""
        self._checked = -math.inf, 0.0

    def result(self, started: StartedExperiment, live: LiveState, now: float) -> Result:
        if started.final:
            return started.final
        with self._counting:
            start = time.monotonic()
            if (kept := self._slow.get(started.number)) and start < kept[0]:
                return kept[1]
            result = self._count(started, live, now)
            if (taken := time.monotonic() - start) > _SLOW_COUNT_SECONDS:
                self._slow[started.number] = start + _REUSED_FOR * taken, result
            return result

    def keep_final_results(self, live: LiveState, now: float) -> None:
        """Store the results that are due to become final. Call it before traces expire, which removes their readers."""
        (checked_at, retention_then), retention_days = self._checked, live.release.settings.traces.retention_days
        if abs(now - checked_at) < _SECONDS_BETWEEN_CHECKS and retention_days == retention_then:
            return
        expiring = now - retention_days * DAY + 2 * _SECONDS_BETWEEN_CHECKS
        with self._home.state.read() as db:
            due = [each for each in list_experiments(db) if not each.final and _is_due(db, each, expiring, now)]
        for started in due:
            result = self._count(started, live, now)
            with self._home.state.write() as db:
                keep_result(db, started.number, result, now)
        self._checked = now, retention_days

    def _count(self, started: StartedExperiment, live: LiveState, now: float) -> Result:
        totals = _reader_totals(self._home, started, live)
        return result_of(started.experiment, totals, datetime.fromtimestamp(now, UTC))


def _is_due(db: Connection, started: StartedExperiment, expiring: float, now: float) -> bool:
    if started.stopped and now > started.stopped.timestamp() + _LATE_FEEDBACK_SECONDS:
        return True
    return bool(ids := _trace_ids(db, started.number)) and time_of(ids.start) < expiring


def _trace_ids(db: Connection, experiment: int) -> range:
    """The range of ids from the experiment's oldest trace to its newest."""
    first, last = (db.scalar(select(end(traces.c.id)).filter_by(experiment=experiment)) for end in (func.min, func.max))
    return range(first, last + 1) if first and last else range(0)


def _reader_totals(home: Home, started: StartedExperiment, live: LiveState) -> pl.DataFrame:
    """One row per reader who has not been erased, with their `variant`, `lists`, `COUNTS` and `FLAGS`.

    An account and its devices are one reader, whose lists all count for the variant of their first list. Dropping the
    lists that another variant served would take more from a small variant than from a large one.

    Every conversion after a reader's first list counts. Counting only those that are credited to a click would favour
    the variant with more clicks, even if it won no more subscribers.
    """
    for _ in count_feedback(home, live.release.settings.event_names, live.release.settings.clients):
        pass
    with home.state.read() as db:
        ids, erased = _trace_ids(db, started.number), set(not_yet_scrubbed(db))
        converted_at = last_conversions(db)
        # This reads the traces of every client, so it is done only where it decides the winner.
        seen_at = _last_visits(db, live, ids) if ids and started.experiment.goal == "return" else {}
    lists = []
    for batch in read_traces(home.state, ids, experiment=started.number):
        rows = []
        for trace in batch:
            if trace.user_id and trace.user_id not in erased:
                moment = time_of(trace.id)
                reader = live.sign_ins.reader_of(trace.user_id, moment * 1_000_000)
                converted = converted_at.get(reader_key(reader), 0) >= moment * 1_000_000
                returned = seen_at.get(reader, 0) >= moment + _RETURN_SECONDS
                rows.append((trace.id, reader, trace.variant, int(converted), int(returned)))
        with home.state.read() as db:
            counts = served_items(db, batch).group_by("id").agg(pl.col(COUNTS).sum())
        lists.append(pl.DataFrame(rows, _LISTS, orient="row").join(counts, "id", "left", maintain_order="left"))
    readers = pl.concat(lists).group_by("reader", maintain_order=True)
    return readers.agg(pl.first("variant"), pl.col(COUNTS).sum(), pl.col(FLAGS).max(), lists=pl.len())


def _last_visits(db: Connection, live: LiveState, ids: range) -> dict[str, int]:
    """When each reader last got a list from any client, since the first of these traces. A digest is not a visit."""
    is_visit = traces.c.id >= ids.start, traces.c.user_id.is_not(None), traces.c.client.is_distinct_from("email")
    query = select(func.max(traces.c.id), traces.c.user_id).where(*is_visit).group_by(traces.c.user_id)
    return {
        live.sign_ins.reader_of(user_id, time_of(trace_id) * 1_000_000): time_of(trace_id)
        for trace_id, user_id in sorted(select_rows(db, query, tuple[int, str]))
    }
