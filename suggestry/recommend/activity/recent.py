"""A site's recent activity, in the three forms that lists draw on: in order, as heat, and as a graph."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from suggestry.core.arrays import NO_ITEMS, Floats, Indices, Mask
from suggestry.core.matrices.tallies import in_loops
from suggestry.core.times import VISIT_SECONDS
from suggestry.data.kinds import ENDORSEMENTS, INTEREST, PUBLIC_CODES
from suggestry.graph.live_graph import LiveGraph
from suggestry.recommend.activity.heat import Heat, Interactions
from suggestry.recommend.activity.reads import NO_READ, Reads
from suggestry.recommend.activity.windows import WINDOW_SECONDS, WindowCounts

_SEGMENT = 1 << 18
_SLOTS = 1 << 23
_IS_PUBLIC = np.isin(np.arange(len(INTEREST)), PUBLIC_CODES)
_ENDORSES = np.isin(INTEREST, ENDORSEMENTS)
_PENDING = (np.int32, np.int32, np.float64, np.bool_, np.bool_, np.bool_, np.uint8, np.bool_, np.int64)


class Activity:
    """Its memory is bounded by `segments` and the number of items. One thread at a time may use it."""

    def __init__(self, items: int, segments: int) -> None:
        self.reads, self.heat, self.graph = Reads(segments * _SEGMENT), Heat(), LiveGraph(_SEGMENT, segments)
        self.windows = {name: WindowCounts(self.reads, seconds) for name, seconds in WINDOW_SECONDS.items()}
        self._maybe_public = np.zeros(_SLOTS // 8, np.uint8)
        self._pending: list[float] = []
        """The queued rows, end to end. NumPy converts a flat list faster than a list of rows."""
        self._next_read = 0
        self.make_room(items)

    def make_room(self, items: int) -> None:
        self.reads.make_room(items)
        self.heat.make_room(items)

    def recall(self, acts: Interactions, kinds: NDArray[np.uint8]) -> NDArray[np.int64]:
        """Begin with interactions from before the release. It gives each one's number as a read, or `NO_READ`."""
        users = acts.users
        pairs, by_user = _pairs(users, acts.items), users.argsort(kind="stable")
        is_read = np.ones(len(users), np.bool_)
        is_read[by_user[1:]] = np.diff(pairs[by_user]) != 0
        numbers = np.where(is_read, is_read.cumsum() - 1, NO_READ)
        chain, earlier = by_user[is_read[by_user]], np.full(len(users), NO_READ)
        earlier[chain[1:]] = np.where(np.diff(users[chain]) == 0, numbers[chain[:-1]], NO_READ)
        self._add(acts, kinds, is_read, earlier, live=False)
        self.may_have_acted_publicly(NO_ITEMS, NO_ITEMS)  # So that no request waits for the compiler.
        self._next_read = self.reads.count
        return numbers

    def record(self, act: tuple[int, int, float, bool, bool, bool], kind: int, earlier: int, *, moves: bool) -> int:
        """Queue a row of `Interactions` until `flush`. It is a read if it `moves` the user on to another item.

        `earlier` is the number of the user's last read before it, and the result that of their last read after it.
        """
        self._pending += (*act, kind, moves, earlier)
        self._next_read += moves
        return self._next_read - 1 if moves else earlier

    def flush(self) -> None:
        if self._pending:
            columns: Floats = np.fromiter(self._pending, np.float64).reshape(-1, len(_PENDING)).T
            self._pending = []
            *acts, kinds, is_read, earlier = (each.astype(kind) for each, kind in zip(columns, _PENDING, strict=True))
            self._add(Interactions._make(acts), kinds, is_read, earlier, live=True)

    def may_have_acted_publicly(self, users: Indices, items: Indices) -> Indices:
        """Those of the users who may have, on any of the items. Usually none, and far cheaper than asking the graph."""
        return _with_a_mark(self._maybe_public, users, items)

    def _add(
        self, acts: Interactions, kinds: NDArray[np.uint8], is_read: Mask, earlier: NDArray[np.int64], *, live: bool
    ) -> None:
        self.reads.add(Interactions._make(column[is_read] for column in acts), earlier[is_read])
        left, left_at = self.reads.look_up(earlier)
        self.heat.add(acts, left, acts.times - left_at < VISIT_SECONDS, live=live)
        public = _IS_PUBLIC[kinds]
        # Walks must not be drawn to an item by one reader who keeps coming back, nor by our own lists.
        edges = acts.is_first & ~acts.is_caused | public
        self.graph.add(acts.users[edges], acts.items[edges], kinds[edges])
        _mark(self._maybe_public, acts.users[public], acts.items[public])


def interactions_of(
    users: Indices, items: Indices, kinds: NDArray[np.uint8], times: Floats, caused: tuple[Indices, Indices]
) -> Interactions:
    """Some stored interactions, oldest first. `caused` has the users and items of the reads that our lists led to."""
    pairs, endorses = _pairs(users, items), _ENDORSES[kinds]
    is_first = _firsts(pairs)
    endorses[endorses] = _firsts(pairs[endorses])
    return Interactions(users, items, times, is_first, endorses, is_first & np.isin(pairs, _pairs(*caused)))


def _pairs(users: Indices, items: Indices) -> NDArray[np.int64]:
    return users.astype(np.int64) << 32 | items


def _firsts(values: NDArray[np.int64]) -> Mask:
    found = np.zeros(len(values), np.bool_)
    found[np.unique(values, return_index=True)[1]] = True
    return found


@in_loops
def _bit(user: int, item: int) -> tuple[int, int]:
    """The byte that stands for a pair, and its bit there."""
    slot = (user * 2_654_435_761 + item) & (_SLOTS - 1)
    return slot >> 3, 1 << (slot & 7)


@njit(cache=True)
def _mark(marks: NDArray[np.uint8], users: Indices, items: Indices) -> None:
    for each in range(len(users)):
        byte, bit = _bit(users[each], items[each])
        marks[byte] |= bit


@njit(cache=True)
def _with_a_mark(marks: NDArray[np.uint8], users: Indices, items: Indices) -> Indices:
    found, size = np.empty(len(users), np.int32), 0
    for user in users:
        marked = 0
        for item in items:
            byte, bit = _bit(user, item)
            marked |= marks[byte] & bit
        found[size] = user
        size += marked != 0
    return found[:size]
