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
        self._heat = np.full((before.shape[1], len(_SECONDS)), -np.inf)
        """The base-2 logarithm of each item's readers, as they would count at time zero."""
        reads = before.liked.drop_nulls("first").sort("first", maintain_order=True).tail(_MOST_RECALLED)
        items, times = reads.select("item", pl.col("first").dt.epoch("ms") / 1000)
        for column, seconds in zip(self._heat.T, _SECONDS, strict=True):
            np.logaddexp2.at(column, items.to_numpy(), times.to_numpy() / seconds)

    def add(self, items: Sequence[int], time: float) -> None:
        for item in items:
            self._heat = with_room(self._heat, item + 1, -np.inf)
            self._heat[item] = np.logaddexp2(self._heat[item], time / _SECONDS)

    def places(self, item: int, eligible: Mask) -> Indices:
        """The item's place from 1 by each half-life, or 0 if nobody has read it. It goes after its equals."""
        heat = self._heat = with_room(self._heat, len(eligible), -np.inf)
        as_hot = np.ascontiguousarray((heat[: len(eligible)] >= heat[item]).T) & eligible
        return np.where(heat[item] > -np.inf, np.count_nonzero(as_hot, axis=1), 0).astype(np.int32)
