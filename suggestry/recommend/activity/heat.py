"""Each item's heat: its readers, each halved for every half-life since they first read it.

Heat is kept as its logarithm at time zero. So nothing has to be decayed as time passes, only a read changes the order
of items, and the hottest can be kept in order exactly.
"""

import numpy as np
from numba import njit

from suggestry.core.arrays import Floats, Indices, Integers, Mask, Scores, with_room
from suggestry.core.matrices.prefetching import prefetch
from suggestry.core.matrices.tallies import gather, in_loops, insert, largest, new_table

HALF_LIVES = ("20m", "1h", "3h", "12h", "2d", "10d", "8_turns", "50_turns", "400_turns")
"""By the clock, and by the site's own pace, so that a quiet night does not age the evening's news.

A turn is a run of first reads by one user, so nobody can hurry that pace alone.
"""
HOUR, TWO_DAYS, TEN_DAYS, HEATS = 1, 4, 5, len(HALF_LIVES)
READERS, UNDATED_READERS, LIVE_READERS, ENDORSEMENTS, FIRST_READ, LAST_READ, LAST_READER = range(HEATS, HEATS + 7)
"""The further columns of an item's row. Live readers are those who came after the release."""
NOBODY = -1

_SECONDS, _TURNS = 3600 * np.array([1 / 3, 1, 3, 12, 48, 240]), np.array([8, 50, 400])
_BLANK = np.array([*[-np.inf] * HEATS, 0, 0, 0, 0, np.nan, np.nan, NOBODY])
_WIDTH = len(_BLANK)
_RANKED = (0, 2, TWO_DAYS, TEN_DAYS)
"""The heats by which the hottest items are kept in order."""
_KEPT = 256


def heat_nearest(seconds: float) -> int:
    """The column of the heat whose half-life by the clock is most like this one."""
    return int(np.abs(np.log(_SECONDS / seconds)).argmin())


class Heat:
    """It takes 256 bytes an item. Each has its row as it is, and as it was before its last reader came."""

    def __init__(self) -> None:
        self._rows = np.zeros((0, 2, _WIDTH))
        self._hottest = np.full((len(_RANKED), _KEPT), -1, np.int32)
        self._pace = np.array([0, NOBODY])
        """The number of turns so far, and whose the last is."""

    def make_room(self, items: int) -> None:
        self._rows = with_room(self._rows, items, _BLANK)

    def add(self, users: Indices, items: Indices, times: Floats, is_first: Mask, endorses: Mask, *, live: bool) -> None:
        """`live` reads are those that the release has not learnt from. A time may be NaN."""
        _add(self._rows, self._hottest, self._pace, users, items, times, is_first, endorses, live)

    def of(self, items: Indices, now: float, muted: int = NOBODY) -> Floats:
        """Each item's row, with its heats as base-2 logarithms, and without the reads of a last reader who is muted."""
        return _rows_of(self._rows, items, now, self._pace.item(0), muted)

    def readers(self, item: int, now: float, heat: int | None = None) -> float:
        """One item's readers: all of them, or halved for every half-life of one of the heats by the clock."""
        if heat is None:
            return self._rows.item(item, 0, READERS)
        return float(2 ** min(self._rows.item(item, 0, heat) - now / _SECONDS.item(heat), 100))

    def hottest(self, eligible: Mask, count: int, muted: int = NOBODY) -> tuple[Indices, Scores]:
        """The eligible items that are among the first `count` by some half-life, each with 1 / its best place."""
        return _hottest(self._rows, self._hottest, eligible, count, muted)


@njit(cache=True)
def _half_lives(heat: int, time: float, turns: int) -> float:
    return float(time / _SECONDS[heat] if heat < len(_SECONDS) else turns / _TURNS[heat - len(_SECONDS)])


@njit(cache=True)
def _add(
    rows: Floats,
    hottest: Indices,
    pace: Integers,
    users: Indices,
    items: Indices,
    times: Floats,
    is_first: Mask,
    endorses: Mask,
    live: bool,
) -> None:
    for each, item in enumerate(items):
        row, time, user = rows[item, 0], times[each], users[each]
        if not (is_first[each] or endorses[each]):
            continue
        if not np.isnan(time) and row[LAST_READER] != user:
            for column in range(len(row)):
                rows[item, 1, column] = row[column]
            row[LAST_READER] = user
        row[READERS] += is_first[each]
        row[UNDATED_READERS] += is_first[each] and np.isnan(time)
        row[LIVE_READERS] += is_first[each] and live
        row[ENDORSEMENTS] += endorses[each]
        if is_first[each] and not np.isnan(time):
            pace[0], pace[1] = pace[0] + (pace[1] != user), user
            row[FIRST_READ], row[LAST_READ] = np.fmin(row[FIRST_READ], time), np.fmax(row[LAST_READ], time)
            for heat in range(HEATS):
                row[heat] = np.logaddexp2(row[heat], _half_lives(heat, time, pace[0]))
            for ranking, heat in enumerate(_RANKED):
                _promote(hottest[ranking], rows[:, 0, heat], item)


@njit(cache=True)
def _promote(order: Indices, heats: Floats, item: int) -> None:
    """Move an item whose heat has risen up to its place, if that is among those kept."""
    if order[-1] >= 0 and order[-1] != item and heats[order[-1]] >= heats[item]:
        return
    place = 0
    while place < len(order) - 1 and order[place] != item and order[place] >= 0:
        place += 1
    while place and heats[order[place - 1]] < heats[item]:
        order[place] = order[place - 1]
        place -= 1
    order[place] = item


@in_loops
def _version(rows: Floats, item: int, muted: int) -> int:
    return 1 if muted != NOBODY and rows[item, 0, LAST_READER] == muted else 0


@njit(cache=True)
def _rows_of(rows: Floats, items: Indices, now: float, turns: int, muted: int) -> Floats:
    found, elapsed = np.empty((len(items), _WIDTH)), np.zeros(_WIDTH)
    for heat in range(HEATS):
        elapsed[heat] = _half_lives(heat, now, turns)
    for item in items:
        for column in (0, _WIDTH // 2, _WIDTH - 1):
            prefetch(rows, 2 * _WIDTH * item + column)
    for each, item in enumerate(items):
        version = _version(rows, item, muted)
        for column in range(_WIDTH):
            found[each, column] = rows[item, version, column] - elapsed[column]
    return found


@njit(cache=True)
def _hottest(rows: Floats, hottest: Indices, eligible: Mask, count: int, muted: int) -> tuple[Indices, Scores]:
    table, items = new_table(len(_RANKED) * count)
    scores, found = np.zeros((len(items), 1), np.float32), 0
    for ranking, heat in enumerate(_RANKED):
        best, size = np.empty(count, np.int32), 0
        for item in hottest[ranking]:
            if item >= 0 and size < count and eligible[item]:
                best[size] = item
                size += 1
        if muted != NOBODY or (size < count and hottest[ranking, -1] >= 0):
            best = _by_scan(rows, heat, eligible, count, muted, rows[hottest[ranking, 0], 0, heat])
            size = len(best)
        for place in range(size):
            at, found = insert(table, items, found, best[place])
            scores[at, 0] = max(scores[at, 0], 1 / (place + 1))
    return items[:found], scores[:found]


@njit(cache=True)
def _by_scan(rows: Floats, heat: int, eligible: Mask, count: int, muted: int, highest: float) -> Indices:
    items, heats, size = np.empty(len(eligible), np.int32), np.empty(len(eligible), np.float32), 0
    for item in range(len(eligible)):
        if eligible[item]:
            value = rows[item, _version(rows, item, muted), heat]
            items[size], heats[size] = item, value - highest
            size += value > -np.inf
    return gather(items, largest(heats[:size], count))
