"""The latest reads, in a ring buffer.

Each read is linked to its reader's previous and next reads, and to the previous read of its item. So what followed an
item, and who else has read it, are found by following links, with no matrix to keep up to date.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from suggestry.core.arrays import Floats, Indices, Mask, Scores, with_room
from suggestry.core.matrices.tallies import gather, in_loops, insert, largest, new_table
from suggestry.core.times import VISIT_SECONDS
from suggestry.recommend.activity.heat import Interactions
from suggestry.recommend.activity.pull import NOBODY, Pull, pull_of

Ring = NDArray[np.int32]
Scored = tuple[Indices, Scores, Indices]
"""Items, a row of scores for each, and for each a seed from which two other readers went to it, or -1."""

NO_READ = -1
_COLUMNS = 8
_USER, _ITEM, _TIME, _IS_FIRST, _EARLIER, _LATER, _ITEMS_EARLIER, _IS_CAUSED = range(_COLUMNS)
"""The ring's columns. A link is the distance to the other read, or 0."""
_EPOCH, _UNDATED = 1_500_000_000, -(2**31)
"""Times are whole seconds from `_EPOCH`, which 32 bits hold from 1949 to 2085."""

_SLOW, _FAST, _FASTEST = 20 * 86_400.0, 3 * 3600.0, 900.0
"""Half-lives, in seconds."""
_READS_OF_SEED, _READERS_OF_SEED = np.array([300, 40, 25, 15, 15], np.int32), np.array([150, *[40] * 14], np.int32)
_STEPS_ON, _STEPS_BACK = 8, 4
_NEIGHBOURS, _STEPS_AROUND = np.array([120, 8])  # Numba would compile a kernel again for each plain int.


class Reads:
    """The last `capacity` reads, at 32 bytes each, and 8 bytes for each item."""

    def __init__(self, capacity: int) -> None:
        self.count, self._capacity = 0, capacity
        self._ring: Ring = _new_ring(min(capacity, 1024))
        self._latest = np.zeros(0, np.int64)
        """Each item's latest read."""

    def make_room(self, items: int) -> None:
        self._latest = with_room(self._latest, items, NO_READ)

    def add(self, reads: Interactions, earlier: NDArray[np.int64]) -> None:
        """Reads are numbered from `count` on, and `earlier` gives the number of each one's reader's read before it."""
        if len(self._ring) < min(self.count + len(earlier), self._capacity):
            ring = _new_ring(min(2 * (self.count + len(earlier)), self._capacity))
            ring[: len(self._ring)], self._ring = self._ring, ring
        _append(self._ring, self.count, self._latest, reads, earlier)
        self.count += len(earlier)

    def look_up(self, reads: NDArray[np.int64]) -> tuple[Indices, Floats]:
        """The item and time of each read, by its number. They are -1 and NaN for a read that the ring does not hold."""
        is_kept, rows = reads >= max(self.count - len(self._ring), 0), self._ring[reads % len(self._ring)]
        return np.where(is_kept, rows[:, _ITEM], np.int32(-1)), np.where(
            is_kept, rows[:, _TIME] + float(_EPOCH), np.nan
        )

    def first_reads(self, since: int, after: float) -> tuple[Indices, Floats]:
        """The items and times of readers' first reads of an item, from the read numbered `since` and after a time."""
        wants_all = since <= max(self.count - len(self._ring), 0)
        rows = self._ring[: self.count] if wants_all else self._ring[np.arange(since, self.count) % len(self._ring)]
        kept = (rows[:, _IS_FIRST] != 0) & (rows[:, _TIME] > after - _EPOCH)
        return rows[kept, _ITEM], rows[kept, _TIME] + float(_EPOCH)

    def read_next(self, seeds: Indices, eligible: Mask, pull: Pull, now: float, reader: int) -> Scored:
        """What other readers opened just after or before the seeds, which are one reader's items, newest first.

        Each transition counts 1 / the steps between. The first column sums all of them. The others are for the newest
        seed alone: onward; either way, fading within hours; backward; in one step; and onward, fading within minutes.
        """
        return _read_next(self._ring, self.count, self._latest, seeds, eligible, pull, now - _EPOCH, reader)

    def of_neighbours(self, seeds: Indices, eligible: Mask, pull: Pull, now: float, reader: int) -> Scored:
        """What the readers with the most seeds in common opened around them: fading over weeks, and within hours."""
        return _of_neighbours(self._ring, self.count, self._latest, seeds, eligible, pull, now - _EPOCH, reader)


def _new_ring(rows: int) -> Ring:
    """Zeros, aligned so that no row spans two cache lines."""
    cells = np.zeros((rows + 1) * _COLUMNS, np.int32)
    return cells[-cells.ctypes.data // 4 % _COLUMNS :][: rows * _COLUMNS].reshape(rows, _COLUMNS)


@njit(cache=True)
def _append(
    ring: Ring,
    count: int,
    latest: NDArray[np.int64],
    reads: Interactions,
    earlier: NDArray[np.int64],
) -> None:
    size, (users, items, times, is_first, _, is_caused) = len(ring), reads
    for each in range(len(users)):
        number, item = count + each, items[each]
        read, oldest = ring[number % size], max(number - size + 1, 0)
        read[_USER], read[_ITEM], read[_IS_FIRST], read[_LATER] = users[each], item, is_first[each], 0
        read[_IS_CAUSED] = is_caused[each]
        read[_TIME] = _UNDATED if np.isnan(times[each]) else max(times[each] - _EPOCH, _UNDATED)
        read[_EARLIER] = number - earlier[each] if earlier[each] >= oldest else 0
        read[_ITEMS_EARLIER] = number - latest[item] if latest[item] >= oldest else 0
        if read[_EARLIER]:
            ring[earlier[each] % size, _LATER] = read[_EARLIER]
        latest[item] = number


@in_loops
def _follow(ring: Ring, newest: int, row: int, link: int) -> int:
    """The row that a link leads to, or -1 if there is none or it has been overwritten."""
    distance, size = ring[np.uint64(row), link], len(ring)
    if link == _LATER:
        return -1 if not distance else row + distance - size * (row + distance >= size)
    age = newest - row + size * (row > newest)
    return -1 if not distance or age + distance >= size else row - distance + size * (row < distance)


@njit(cache=True)
def _others_reads(
    ring: Ring, count: int, latest: NDArray[np.int64], seeds: Indices, most: Indices, reader: int
) -> tuple[Indices, Indices]:
    """For each of the first seeds, the rows of its `most` latest reads by other readers, and how many it has."""
    size, newest = min(len(seeds), len(most)), (count - 1) % len(ring)
    rows, found, reached = np.empty((size, most[0]), np.int32), np.zeros(size, np.int32), np.empty(size, np.int32)
    for place in range(size):
        number = latest[seeds[place]]
        reached[place] = number % len(ring) if number >= max(count - len(ring), 0) else -1
    for step in range(4 * most[0]):  # All seeds take each step together, so that their cache misses overlap.
        going = False
        for place in range(size):
            row = reached[place]
            if row >= 0 and found[place] < most[place] and step < 4 * most[place]:
                rows[place, found[place]] = row
                going = True
                found[place] += ring[row, _USER] != reader
                reached[place] = _follow(ring, newest, row, _ITEMS_EARLIER)
        if not going:
            break
    return rows, found


@njit(cache=True)
def _dominant_reader(ring: Ring, reads: Indices, sizes: Indices, pull: Pull, now: float) -> int:
    """The reader with the most pull through some of `_others_reads`, or `NOBODY`."""
    reader, most = NOBODY, 0.0
    for place in range(len(sizes)):
        for row in reads[place][: sizes[place]]:
            strength = pull_of(pull, ring[row, _USER], now - ring[row, _TIME])
            if strength > most:
                reader, most = ring[row, _USER], strength
    return reader


@njit(cache=True)
def _around(
    ring: Ring, count: int, starts: Indices, link: int, steps: int, eligible: Mask, pull: Pull, muted: int
) -> Indices:
    """The reads that each start's reader made within some steps of it, with a row of each: its row, start and step.

    It leaves out items that are not eligible, reads that our lists caused, and the muted reader's unconfirmed reads.
    """
    reached, found, newest = np.empty((len(starts) * steps + 1, 3), np.int32), np.uint64(0), (count - 1) % len(ring)
    rows, owners, going = np.empty(len(starts), np.int32), np.empty(len(starts), np.int32), len(starts)
    for each in range(going):
        rows[each], owners[each] = starts[each], each
    for step in range(1, steps + 1):  # All starts take each step together, so that their cache misses overlap.
        still = np.uint64(0)
        for each in range(going):
            row = _follow(ring, newest, rows[each], link)
            rows[still], owners[still] = row, owners[each]
            still += np.uint64(row >= 0)
        going = len(rows[:still])
        for each in range(going):
            reached[found, 0], reached[found, 1], reached[found, 2] = rows[each], owners[each], step
            at = np.uint32(rows[each])
            item = np.uint32(ring[at, _ITEM])
            is_unconfirmed = ring[at, _USER] == muted and pull.unconfirmed_by[item] == muted
            found += np.uint64(eligible[item] and not ring[at, _IS_CAUSED] and not is_unconfirmed)
    return reached[:found]


@njit(cache=True, fastmath=True, error_model="numpy", forceinline=True)
def _faded(time: int, now: float, half_life: float) -> float:
    """Close to 0.5 ^ (age / half_life) at first, but quicker to compute, and never quite zero."""
    half_lives = max(now - time, 0.0) / half_life
    return 1 / (1 + half_lives * (0.6 + 0.4 * half_lives))


@in_loops
def _begin(scores: Scores, witnesses: Indices, at: np.uint64) -> None:
    """Clear the row of an item that has just been found. Most rows are never used."""
    witnesses[0, at] = witnesses[1, at] = witnesses[2, at] = -1
    for column in range(scores.shape[1]):
        scores[at, column] = 0


@in_loops
def _witness(witnesses: Indices, at: np.uint64, user: int, seed: int) -> None:
    """Note that a user went from a seed to an item.

    The three rows hold the last user who did, their seed, and a seed from which two different users have come.
    """
    is_second = (witnesses[2, at] < 0) & (witnesses[1, at] == seed) & (witnesses[0, at] != user)
    witnesses[0, at], witnesses[1, at], witnesses[2, at] = user, seed, seed if is_second else witnesses[2, at]


@njit(cache=True, error_model="numpy")
def _read_next(
    ring: Ring,
    count: int,
    latest: NDArray[np.int64],
    seeds: Indices,
    eligible: Mask,
    pull: Pull,
    now: float,
    reader: int,
) -> Scored:
    reads, sizes = _others_reads(ring, count, latest, seeds, _READS_OF_SEED, reader)
    muted, most = _dominant_reader(ring, reads, sizes, pull, now), sizes.sum() * (_STEPS_ON + _STEPS_BACK)
    table, items = new_table(most)
    scores, witnesses, found = np.empty((most, 6), np.float32), np.empty((3, most), np.int32), 0
    for place in range(len(sizes)):
        starts = reads[place][: sizes[place]]
        for link, steps in ((_LATER, _STEPS_ON), (_EARLIER, _STEPS_BACK)):
            reached = _around(ring, count, starts, link, steps, eligible, pull, muted)
            for each in range(len(reached)):
                row, start, step = np.uint32(reached[each, 0]), starts[np.uint32(reached[each, 1])], reached[each, 2]
                time = ring[row, _TIME]
                if time == _UNDATED:
                    continue
                at, size = insert(table, items, found, ring[row, _ITEM])
                if size > found:
                    _begin(scores, witnesses, at)
                    found = size
                _witness(witnesses, at, ring[row, _USER], seeds[place])
                in_one_visit = abs(np.int64(time) - ring[np.uint32(start), _TIME]) < VISIT_SECONDS * step
                closeness = (1.0 if in_one_visit else 0.3) * (1.0 if ring[row, _IS_FIRST] else 0.3) / step
                weight = closeness * _faded(time, now, _SLOW)
                scores[at, 0] += weight * ((1.0 if link == _LATER else 0.5) / (place + 1))
                if place == 0:
                    scores[at, 1 if link == _LATER else 3] += weight
                    scores[at, 2] += closeness * _faded(time, now, _FAST)
                    scores[at, 4] += weight * (step == 1 and link == _LATER)
                    scores[at, 5] += closeness * _faded(time, now, _FASTEST) * (link == _LATER)
    return items[:found], scores[:found], witnesses[2][:found]


@njit(cache=True, error_model="numpy")
def _of_neighbours(
    ring: Ring,
    count: int,
    latest: NDArray[np.int64],
    seeds: Indices,
    eligible: Mask,
    pull: Pull,
    now: float,
    reader: int,
) -> Scored:
    reads, sizes = _others_reads(ring, count, latest, seeds, _READERS_OF_SEED, reader)
    muted, most = _dominant_reader(ring, reads, sizes, pull, now), sizes.sum()
    table, users = new_table(most)
    likeness, anchors = np.zeros(most, np.float32), np.empty(most, np.int32)
    counted, found = np.zeros(most, np.int32), 0
    for place in range(len(sizes)):
        weight = (place + 1) ** -0.7
        for row in reads[place][: sizes[place]]:
            at, size = insert(table, users, found, ring[row, _USER])
            if size > found:
                anchors[at], found = row, size
            if counted[at] <= place:
                likeness[at] += weight
                counted[at] = place + 1
    nearest = largest(likeness[:found], _NEIGHBOURS)
    anchors = gather(anchors, nearest)

    most = 2 * _STEPS_AROUND * len(nearest)
    table, items = new_table(most)
    scores, witnesses, found = np.empty((most, 2), np.float32), np.empty((3, most), np.int32), 0
    for link in (_LATER, _EARLIER):
        reached = _around(ring, count, anchors, link, _STEPS_AROUND, eligible, pull, muted)
        for each in range(len(reached)):
            row, neighbour, step = np.uint32(reached[each, 0]), np.uint32(reached[each, 1]), reached[each, 2]
            if not ring[row, _IS_FIRST]:
                continue
            at, size = insert(table, items, found, ring[row, _ITEM])
            if size > found:
                _begin(scores, witnesses, at)
                found = size
            _witness(witnesses, at, ring[row, _USER], ring[np.uint32(anchors[neighbour]), _ITEM])
            weight = likeness[np.uint32(nearest[neighbour])] ** 2 / (0.75 + 0.25 * step)
            scores[at, 0] += weight * _faded(ring[row, _TIME], now, _SLOW)
            scores[at, 1] += weight * _faded(ring[row, _TIME], now, _FAST)
    return items[:found], scores[:found], witnesses[2][:found]
