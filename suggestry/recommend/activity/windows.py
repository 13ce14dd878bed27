"""Each item's readers within a sliding window of time, for a chart such as "most read in the last day"."""

from math import inf
from typing import Literal

import numpy as np

from suggestry.core.arrays import NO_ITEMS, Floats, Indices, Scores, with_room
from suggestry.core.times import DAY
from suggestry.recommend.activity.reads import Reads

Window = Literal["hour", "day", "week", "month"]
WINDOW_SECONDS: dict[Window, int] = {"hour": 3600, "day": DAY, "week": 7 * DAY, "month": 30 * DAY}
_RECOUNT_SECONDS = 60


class WindowCounts:
    """Counts of the first reads within a window. A window that nobody asks for costs nothing.

    It scans all reads at most once a minute, and notes those that will leave the window before the next scan. In
    between, it only adds the reads that have arrived and subtracts those that have left, so the counts stay exact.
    """

    _counts: Scores
    _leaving_items: Indices
    _leaving_times: Floats

    def __init__(self, reads: Reads, seconds: int) -> None:
        self._reads, self._seconds = reads, seconds
        self._asked_at = inf
        self._start_over(-inf)

    def counts(self, items: int, now: float) -> Scores:
        """The readers of each of this many items. The caller must not change the array."""
        if not self._asked_at <= now < self._next_scan:
            self._start_over(now)
        self._asked_at, self._counts = now, with_room(self._counts, items)
        self._add_new_reads(now - self._seconds)
        has_left = self._leaving_times <= now - self._seconds
        np.subtract.at(self._counts, self._leaving_items[has_left], np.float32(1))
        self._leaving_items, self._leaving_times = self._leaving_items[~has_left], self._leaving_times[~has_left]
        return self._counts[:items]

    def _start_over(self, now: float) -> None:
        self._next_scan, self._next_read = now + _RECOUNT_SECONDS, 0
        self._counts = np.zeros(0, np.float32)
        self._leaving_items, self._leaving_times = NO_ITEMS, np.zeros(0)

    def _add_new_reads(self, start: float) -> None:
        items, times = self._reads.first_reads(self._next_read, after=start)
        self._next_read = self._reads.count
        np.add.at(self._counts, items, np.float32(1))
        leaves_soon = times <= self._next_scan - self._seconds
        self._leaving_items = np.concatenate([self._leaving_items, items[leaves_soon]])
        self._leaving_times = np.concatenate([self._leaving_times, times[leaves_soon]])
