"""Each item's heat: its readers, each halved for every half-life since they first read it.

Heat is kept as its logarithm at time zero. So nothing has to be decayed as time passes, only a read changes the order
of items, and the hottest can be kept in order exactly.

Charts count every read. The ranker counts only *unaided* reads, which no list of ours caused, or else the top of a list
would feed itself.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from suggestry.core.arrays import Floats, Indices, Integers, Mask, Scores, with_room
from suggestry.core.matrices.tallies import first_where, gather, in_loops, insert, largest, new_table
from suggestry.recommend.activity.pull import NOBODY, NONE_MUTED, Muted, Pull, is_muted, pull_of, set_unconfirmed

HALF_LIFE_MINUTES = (4, 20, 60, 180, 720, 2_880, 14_400)
HALF_LIVES = ("4m", "20m", "1h", "3h", "12h", "2d", "10d", "8_turns", "50_turns", "400_turns")
"""The heats' names. The last three fade by the site's own pace, so that a quiet night does not age the evening's items.

A turn is an unbroken run of first reads by one user, so that nobody can hurry that pace alone.
"""
TWENTY_MINUTES, THREE_HOURS, TWO_DAYS, TEN_DAYS = map(HALF_LIVES.index, ("20m", "3h", "2d", "10d"))
HEATS = len(HALF_LIVES)
READERS, UNDATED_READERS, LIVE_READERS, FOLLOW_ONS, ENDORSEMENTS, FIRST_READ, LAST_READ = range(HEATS, HEATS + 7)
"""The further columns of an item's row.

Live readers are those who came after the release. `FOLLOW_ONS` is the share of the latest readers who had already read
something in the same visit.
"""

_SECONDS, _TURNS = 60.0 * np.array(HALF_LIFE_MINUTES), np.array([8, 50, 400])
_BLANK = np.array([*[-np.inf] * HEATS, 0, 0, 0, 0.5, 0, np.nan, np.nan])
_WIDTH = len(_BLANK)
_ALL, _UNAIDED, _BEFORE_LAST_READER = range(3)
"""The versions of an item's row. The last is the unaided one as it was before its last reader came."""
_RANKED = (TWENTY_MINUTES, THREE_HOURS, TWO_DAYS, TEN_DAYS)
"""The heats by which the hottest items are kept in order."""
_FOLLOW_ON_READERS = 50
_KEPT, _WATCHED = 256, 20
"""How many of the hottest items are kept in order, and how many of those are searched for dominant readers."""


class Interactions(NamedTuple):
    """Users' acts on items, oldest first, in arrays of one length."""

    users: Indices
    items: Indices
    times: Floats
    """Epoch seconds, or NaN."""
    is_first: Mask
    """Whether it is the user's first act on the item."""
    endorses: Mask
    """Whether it is their first endorsement of the item."""
    is_caused: Mask
    """Whether one of our lists led to it."""


class Heat:
    """Every item's heat and counts of readers, at 416 bytes an item."""

    def __init__(self) -> None:
        self._rows = np.zeros((0, 3, _WIDTH))
        self.pull = Pull.empty()
        self._hottest = np.full((len(_RANKED), _KEPT), -1, np.int32)
        self._pace = np.array([0, NOBODY])
        """The number of turns so far, and the user who had the last."""

    def make_room(self, items: int) -> None:
        self._rows = with_room(self._rows, items, _BLANK)
        self.pull = self.pull.with_room_for(items)

    def add(self, acts: Interactions, left: Indices, follows_on: Mask, *, live: bool) -> None:
        """Add acts, which are `live` if since the release. `left` has the item that each user was at before, or -1."""
        _add(self._rows, self.pull, self._hottest, self._pace, acts, left, follows_on, live)

    def dominant_readers(self, now: float) -> Muted:
        """Of the hottest items' last readers, the one whom they owe most heat, and the one with the most pull."""
        return _dominant_readers(self._rows, self.pull, self._hottest, now)

    def of(self, items: Indices, now: float) -> Floats:
        """Each item's row, with its heats as base-2 logarithms."""
        return _rows_of(self._rows, self.pull, items, now, self._pace.item(0), _ALL, NONE_MUTED)

    def unaided(self, items: Indices, now: float, muted: Muted = NONE_MUTED) -> Floats:
        """As `of`, without the reads that our lists caused, and without the muted readers' unconfirmed reads."""
        return _rows_of(self._rows, self.pull, items, now, self._pace.item(0), _UNAIDED, muted)

    def readers(self, item: int, now: float, heat: int | None = None) -> float:
        """One item's readers: all of them, or halved for every half-life of one of the heats by the clock."""
        if heat is None:
            return self._rows.item(item, _ALL, READERS)
        return float(2 ** min(self._rows.item(item, _ALL, heat) - now / _SECONDS.item(heat), 100))

    def hottest(self, eligible: Mask, count: int, muted: Muted = NONE_MUTED) -> tuple[Indices, Scores]:
        """The eligible items that are among the first `count` by some half-life, each with 1 / its best place.

        It passes over the items that owe most of that heat to a muted reader's unconfirmed read.
        """
        return _hottest(self._rows, self.pull, self._hottest, eligible, count, muted)


@njit(cache=True)
def _half_lives(heat: int, time: float, turns: int) -> float:
    return float(time / _SECONDS[heat] if heat < len(_SECONDS) else turns / _TURNS[heat - len(_SECONDS)])


@njit(cache=True)
def _add(
    rows: Floats,
    pull: Pull,
    hottest: Indices,
    pace: Integers,
    acts: Interactions,
    left: Indices,
    follows_on: Mask,
    live: bool,
) -> None:
    for each, item in enumerate(acts.items):
        user, time, is_first, endorses = acts.users[each], acts.times[each], acts.is_first[each], acts.endorses[each]
        is_dated, is_unaided = not np.isnan(time), not acts.is_caused[each]
        if left[each] >= 0 and pull.last_reader[left[each]] == user:
            set_unconfirmed(pull, left[each], user)
        if (is_first or endorses) and is_dated and is_unaided and pull.last_reader[item] != user:
            for column in range(_WIDTH):
                rows[item, _BEFORE_LAST_READER, column] = rows[item, _UNAIDED, column]
            pull.last_reader[item] = user
        if pull.last_reader[item] == user:
            set_unconfirmed(pull, item, NOBODY)
        if is_first and is_dated:
            pace[0], pace[1] = pace[0] + (pace[1] != user), user
        for row in rows[item, : _UNAIDED + is_unaided]:
            row[READERS] += is_first
            row[UNDATED_READERS] += is_first and not is_dated
            row[LIVE_READERS] += is_first and live
            row[FOLLOW_ONS] += (
                is_first * (follows_on[each] - row[FOLLOW_ONS]) / min(row[READERS] + 2, _FOLLOW_ON_READERS)
            )
            row[ENDORSEMENTS] += endorses
            if is_first and is_dated:
                row[FIRST_READ], row[LAST_READ] = np.fmin(row[FIRST_READ], time), np.fmax(row[LAST_READ], time)
                for heat in range(HEATS):
                    row[heat] = np.logaddexp2(row[heat], _half_lives(heat, time, pace[0]))
        if is_first and is_dated:
            for ranking, heat in enumerate(_RANKED):
                _promote(hottest[ranking], rows[:, _ALL, heat], item)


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


@njit(cache=True)
def _dominant_readers(rows: Floats, pull: Pull, hottest: Indices, now: float) -> Muted:
    table, users = new_table(len(_RANKED) * _WATCHED)
    shares, pulls, found = np.zeros(len(users)), np.zeros(len(users)), 0
    for ranking, heat in enumerate(_RANKED):
        for place, item in enumerate(hottest[ranking, :_WATCHED]):
            if item >= 0 and pull.unconfirmed_by[item] != NOBODY:
                at, found = insert(table, users, found, pull.unconfirmed_by[item])
                shares[at] += _last_readers_share(rows, item, heat) / (place + 3)
                pulls[at] = max(pulls[at], pull_of(pull, users[at], now - rows[item, _UNAIDED, LAST_READ]))
    return (int(users[shares.argmax()]), int(users[pulls.argmax()])) if found else NONE_MUTED


@in_loops
def _last_readers_share(rows: Floats, item: int, heat: int) -> float:
    whole = rows[item, _ALL, heat]
    return float(2 ** (rows[item, _UNAIDED, heat] - whole) - 2 ** (rows[item, _BEFORE_LAST_READER, heat] - whole))


@njit(cache=True)
def _rows_of(rows: Floats, pull: Pull, items: Indices, now: float, turns: int, version: int, muted: Muted) -> Floats:
    found, elapsed = np.empty((len(items), _WIDTH)), np.zeros(_WIDTH)
    for heat in range(HEATS):
        elapsed[heat] = _half_lives(heat, now, turns)
    for each, item in enumerate(items):
        row = rows[item, _BEFORE_LAST_READER if is_muted(pull, item, muted) else version]
        for column in range(_WIDTH):
            found[each, column] = row[column] - elapsed[column]
    return found


@njit(cache=True)
def _hottest(
    rows: Floats, pull: Pull, hottest: Indices, eligible: Mask, count: int, muted: Muted
) -> tuple[Indices, Scores]:
    table, items = new_table(len(_RANKED) * count)
    scores, found = np.zeros((len(items), 1), np.float32), 0
    for ranking, heat in enumerate(_RANKED):
        order, place = hottest[ranking], 0
        if order[-1] >= 0 and len(first_where(order, eligible, count)) < count:
            order = _by_scan(rows, heat, eligible, count, rows[order[0], _ALL, heat])
        for item in order:
            if item < 0 or place == count:
                break
            if not eligible[item]:
                continue
            if is_muted(pull, item, muted) and _last_readers_share(rows, item, heat) > 0.5:
                continue
            place += 1
            at, found = insert(table, items, found, item)
            scores[at, 0] = max(scores[at, 0], 1 / place)
    return items[:found], scores[:found]


@njit(cache=True)
def _by_scan(rows: Floats, heat: int, eligible: Mask, count: int, highest: float) -> Indices:
    """The hottest eligible items, for a filter that too few of the kept ones pass."""
    items, heats, size = np.empty(len(eligible), np.int32), np.empty(len(eligible), np.float32), 0
    for item in range(len(eligible)):
        if eligible[item] and rows[item, _ALL, heat] > -np.inf:
            items[size], heats[size] = item, rows[item, _ALL, heat] - highest
            size += 1
    return gather(items, largest(heats[:size], count))
