"""A site's recent activity, in the three forms that lists draw on: in order, as heat, and as a graph."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from suggestry.core.arrays import NO_ITEMS, Floats, Indices, Mask
from suggestry.core.matrices.tallies import in_loops
from suggestry.data.kinds import ENDORSEMENTS, INTEREST, PUBLIC_CODES
from suggestry.graph.live_graph import LiveGraph
from suggestry.recommend.activity.heat import Heat, Interactions
from suggestry.recommend.activity.reads import NO_READ, Reads

_SEGMENT = 1 << 18
_SLOTS = 1 << 23
_IS_PUBLIC = np.isin(np.arange(len(INTEREST)), PUBLIC_CODES)
_ENDORSES = np.isin(INTEREST, ENDORSEMENTS)


class Activity:
    """Its memory is bounded by `segments` and the number of items. One thread at a time may use it."""

    def __init__(self, items: int, segments: int) -> None:
        self.reads, self.heat, self.graph = Reads(segments * _SEGMENT), Heat(), LiveGraph(_SEGMENT, segments)
        self._maybe_public = np.zeros(_SLOTS // 8, np.uint8)
        self._pending: list[tuple[float, ...]] = []
        self._next_read = 0
        self.make_room(items)

    def make_room(self, items: int) -> None:
        self.reads.make_room(items)
        self.heat.make_room(items)

    def recall(self, users: Indices, items: Indices, kinds: NDArray[Any], times: Floats) -> NDArray[np.int64]:
        """Begin with interactions from before the release, oldest first. Gives each one's read, or `NO_READ`."""
        pairs, by_user = users.astype(np.int64) << 32 | items, users.argsort(kind="stable")
        is_first, endorses = _firsts(pairs), _ENDORSES[kinds]
        endorses[endorses] = _firsts(pairs[endorses])
        is_read = np.ones(len(users), np.bool_)
        is_read[by_user[1:]] = np.diff(pairs[by_user]) != 0
        numbers = np.where(is_read, is_read.cumsum() - 1, NO_READ)
        chain, earlier = by_user[is_read[by_user]], np.full(len(users), NO_READ)
        earlier[chain[1:]] = np.where(np.diff(users[chain]) == 0, numbers[chain[:-1]], NO_READ)
        self._add(users, items, kinds, times, is_first, endorses, is_read, earlier, live=False)
        self.may_have_acted_publicly(NO_ITEMS, NO_ITEMS)  # So that no request waits for the compiler.
        self._next_read = self.reads.count
        return numbers

    def record(
        self, user: int, item: int, kind: int, time: float, earlier: int, *, is_first: bool, endorses: bool, moves: bool
    ) -> int:
        """Queue an interaction until `flush`. It is a read if it `moves` the user on from the item that they were at.

        `earlier` is the number of their last read, and so is the result.
        """
        self._pending.append((user, item, kind, time, is_first, endorses, moves, earlier))
        self._next_read += moves
        return self._next_read - 1 if moves else earlier

    def flush(self) -> None:
        if self._pending:
            columns, self._pending = np.array(self._pending).T, []
            kinds = (np.int32, np.int32, np.uint8, np.float64, np.bool_, np.bool_, np.bool_, np.int64)
            self._add(*(column.astype(kind) for column, kind in zip(columns, kinds, strict=True)), live=True)

    def may_have_acted_publicly(self, users: Indices, items: Indices) -> Indices:
        """Those of the users who may have, on any of the items. Usually none, and far cheaper than asking the graph."""
        return _with_a_mark(self._maybe_public, users, items)

    def _add(self, *columns: NDArray[Any], live: bool) -> None:
        users, items, kinds, times, is_first, endorses, is_read, earlier = columns
        self.reads.add(users[is_read], items[is_read], times[is_read], is_first[is_read], earlier[is_read])
        self.heat.add(Interactions(users, items, times, is_first, endorses), self.reads.items_of(earlier), live=live)
        public = _IS_PUBLIC[kinds]
        edges = is_first | public  # One reader coming back again and again must not draw walks to an item.
        self.graph.add(users[edges], items[edges], kinds[edges])
        _mark(self._maybe_public, users[public], items[public])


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
