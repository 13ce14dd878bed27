"""What is being read now, and how that is mixed into a release's list. A build measures with the code that serves."""

import math
import time
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suggestry.bundle.settings import Shares
from suggestry.core.arrays import Indices, with_room
from suggestry.data.kinds import PUBLIC_CODES
from suggestry.graph.live_graph import Found, LiveGraph, Side

SEEDS = 5
"""How many of a user's latest likes a walk starts from."""
_HALF_LIFE = 6 * 3600
_WALKED, _HOT = 60, 60
_SLOTS = 1 << 24
_IS_PUBLIC = np.isin(np.arange(8), PUBLIC_CODES)
_LEAST_HEAT = 0.01
"""Reading that is days old is not enough to put an item before everyone."""
_NOBODY, _SEVERAL = -1, -2


class Pulse:
    """The live graph, and each item's heat: its readers, halved every six hours. One thread at a time may use it."""

    def __init__(self, items: int, segments: int) -> None:
        self.graph = LiveGraph(segments=segments)
        self._log_heat = np.full(items, -np.inf)
        """log2 of the heat as it would be at time zero, so that nothing has to be decayed as time passes."""
        self._reads, self._live_reader = np.zeros(items), np.full(items, _NOBODY, np.int32)
        """Who has read each item since the release: `_NOBODY`, one user, or `_SEVERAL`."""
        self._hottest: Indices | None = None
        self._maybe_public = np.zeros(_SLOTS, np.bool_)
        self._stale, self._next_ranking = False, 0.0

    def add(
        self, users: Indices, items: Indices, kinds: NDArray[np.uint8], moments: NDArray[Any], *, live: bool
    ) -> None:
        """Acts, oldest first. `live` ones are those that the release has not learnt from. A moment may be NaN."""
        self.graph.add(users, items, kinds)
        size = int(items.max(initial=0)) + 1
        self._log_heat, self._reads = with_room(self._log_heat, size, -np.inf), with_room(self._reads, size)
        self._live_reader = with_room(self._live_reader, size, _NOBODY)
        public = _IS_PUBLIC[kinds]
        self._maybe_public[_slots(users[public], items[public])] = True
        _, firsts = np.unique(users.astype(np.int64) << 32 | items, return_index=True)
        users, items, moments = users[firsts], items[firsts], moments[firsts]
        np.add.at(self._reads, items, 1)
        dated = ~np.isnan(moments)
        np.logaddexp2.at(self._log_heat, items[dated], moments[dated] / _HALF_LIFE)
        if live:
            unread = self._live_reader[items] == _NOBODY
            self._live_reader[items[unread]] = users[unread]
            self._live_reader[items[self._live_reader[items] != users]] = _SEVERAL
            self._stale = True

    def is_live(self, items: Indices) -> NDArray[np.bool_]:
        """Whether each has been read since the release."""
        return np.asarray(self._readers_of(items) != _NOBODY)

    def is_fair(self, items: Indices) -> NDArray[np.bool_]:
        """False for all but the first of the items that one and the same user alone has read since the release."""
        readers = self._readers_of(items)
        fair = readers < 0
        fair[np.unique(readers, return_index=True)[1]] = True
        return fair

    def may_have_acted_publicly(self, users: Indices, items: Indices) -> bool:
        """False if none of the users has on any of the items, which is usual, and far cheaper than asking the graph."""
        return bool(self._maybe_public[_slots(users[:, None], items)].any())

    def walk(self, liked: Sequence[int], now: float, seed: int, steps: int = 1_000) -> Found:
        """SALSA from a user's latest likes, newest first, leaning toward what is fresh."""
        seeds = np.array(liked[:SEEDS], np.int32)
        found = self.graph.view().salsa(
            Side.ITEM, seeds, _SEED_WEIGHTS[: len(seeds)], steps=steps, count=3 * _WALKED, seed=seed
        )
        # Any walk drifts to the items with the most edges, so visits count by how recent an item's reads are.
        freshness = (self._heat(found.vertices, now) + 0.1) / (self._reads[found.vertices] + 2)
        scores = (found.scores * np.sqrt(freshness)).astype(np.float32)
        best = np.argsort(-scores, kind="stable")[:_WALKED]
        return Found(found.vertices[best], scores[best], found.via[best])

    def hot(self, now: float, *, exact: bool = False) -> Indices:
        """Of the hottest items, those that several users have read since the release."""
        # Ranking takes a pass over the catalogue, so unless it must be `exact` it may use a fiftieth of the time.
        if self._hottest is None or (self._stale and (exact or time.monotonic() >= self._next_ranking)):
            start = time.monotonic()
            heat = np.where(self._live_reader < 0, self._log_heat, -np.inf)
            top = np.argpartition(-heat, min(_HOT, len(heat) - 1))[:_HOT]
            top = top[np.lexsort((top, -heat[top]))]
            self._hottest, self._stale = top[self._live_reader[top] == _SEVERAL].astype(np.int32), False
            self._next_ranking = start + 50 * (time.monotonic() - start)
        return self._hottest[self._log_heat[self._hottest] >= now / _HALF_LIFE + math.log2(_LEAST_HEAT)]

    def _readers_of(self, items: Indices) -> Indices:
        known = items < len(self._live_reader)
        return np.where(known, self._live_reader[items * known], _NOBODY)

    def _heat(self, items: Indices, now: float) -> NDArray[np.float64]:
        return np.asarray(np.exp2(np.minimum(self._log_heat[items] - now / _HALF_LIFE, 30)))


def _slots(users: Indices, items: Indices) -> NDArray[np.int64]:
    return np.asarray((users * np.int64(2_654_435_761) + items) % _SLOTS)


_SEED_WEIGHTS = (0.7 ** np.arange(SEEDS)).astype(np.float32)


@lru_cache(maxsize=4096)
def interleave(released: int, walked: int, hot: int, shares: Shares) -> NDArray[np.intp]:
    """An order for three lists of these lengths, laid end to end, in which each has its share of every stretch.

    >>> interleave(4, 2, 0, Shares(walk=0.25)).tolist()
    [0, 1, 4, 2, 3, 5]
    """
    lanes = ((released, 1 - sum(shares)), (walked, shares.walk), (hot, shares.hot))
    turns = [np.arange(0.5, length) / max(share, 1e-9) for length, share in lanes]
    return np.concatenate(turns).argsort(kind="stable")
