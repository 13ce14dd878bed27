"""Experiments' results: counted from the traces, until they are final and are kept."""

import math
import threading
import time
from datetime import UTC, datetime

from sqlalchemy import Connection

from suggestry.analytics.experiments.counting import reader_totals, trace_ids
from suggestry.analytics.experiments.results import Result, result_of
from suggestry.analytics.experiments.store import StartedExperiment, keep_result, list_experiments
from suggestry.core.times import DAY
from suggestry.recommend.live.state import LiveState
from suggestry.site.home import Home
from suggestry.storage.eventlog.traces import time_of

_LATE_FEEDBACK_SECONDS = DAY
_SECONDS_BETWEEN_CHECKS = 60
_SLOW_COUNT_SECONDS, _REUSED_FOR = 2, 20
"""A count that takes longer is reused for so many times as long, since it takes its time from requests."""


class Scoreboard:
    """Its methods block, and any thread may call them, since of a live state they only look up sign-ins."""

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
        """Call it before traces expire, since an expired trace no longer says whose it was."""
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
        totals = reader_totals(self._home, started.number, live)
        return result_of(started.experiment, totals, datetime.fromtimestamp(now, UTC))


def _is_due(db: Connection, started: StartedExperiment, expiring: float, now: float) -> bool:
    if started.stopped and now > started.stopped.timestamp() + _LATE_FEEDBACK_SECONDS:
        return True
    return bool(ids := trace_ids(db, started.number)) and time_of(ids.start) < expiring
