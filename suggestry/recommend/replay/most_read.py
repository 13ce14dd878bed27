"""The baseline of a replay: the most read items, kept up to date with every read, at each of many half-lives."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from suggestry.core.arrays import Indices, Mask, with_room
from suggestry.data.snapshot import Snapshot

HALF_LIFE_MINUTES = (5, 15, 30, 60, 180, 720, 2_880, 28_800)
_SECONDS = 60 * np.array(HALF_LIFE_MINUTES)
_MOST_RECALLED = 1_000_000


class MostRead:
    def __init__(self, before: Snapshot) -> None:
        self._heat = [np.full(before.shape[1], -np.inf) for _ in _SECONDS]
        """By each half-life, the base-2 logarithm of each item's readers, as they would count at time zero."""
        reads = before.liked.select("item", "first").drop_nulls().sort("first", maintain_order=True)
        items, times = reads.tail(_MOST_RECALLED).select("item", pl.col("first").dt.epoch("ms") / 1000)
        for heat, seconds in zip(self._heat, _SECONDS, strict=True):
            np.logaddexp2.at(heat, items.to_numpy(), times.to_numpy() / seconds)
        self._pending: list[tuple[int, float]] = []

    def add(self, items: Sequence[int], time: float) -> None:
        self._pending += [(item, time) for item in items]

    def places(self, item: int, eligible: Mask) -> Indices:
        """The item's place from 1 by each half-life, or 0 if nobody has read it. It goes after its equals."""
        read, times = np.array([each for each, _ in self._pending], np.intp), np.array([at for _, at in self._pending])
        self._pending, found = [], np.zeros(len(_SECONDS), np.int32)
        self._heat = [with_room(heat, max(len(eligible), read.max(initial=0) + 1), -np.inf) for heat in self._heat]
        for half_life, heat in enumerate(self._heat):
            np.logaddexp2.at(heat, read, times / _SECONDS[half_life])
            if heat[item] > -np.inf:
                found[half_life] = np.count_nonzero((heat[: len(eligible)] >= heat[item]) & eligible)
        return found
