"""The pool: every source's best items, each once, with every source's signals for each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from suggestry.core.arrays import Floats, Indices, Scores
from suggestry.core.matrices.tallies import find, insert, largest, new_table
from suggestry.recommend.sources.base import Retrieved, Source

_FLOOR = np.float32(0.01)


class Pool(NamedTuple):
    items: Indices
    features: Scores
    """A row for each feature, beginning with `Pooler.names`, and a column for each item."""
    reasons: Indices
    evidence: Indices


class Pooler:
    """Each signal makes two features: its logarithm, and its share of the best that the source retrieved."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self.names = [f"{signal}{form}" for each in sources for signal in each.signals for form in ("", "/best")]
        self._table = np.array(
            [(each.count, len(each.signals), each.smoothing, each.reason_weight, each.reason) for each in sources]
        )
        self._live_last = self._table.copy()
        self._live_last[[each.is_live for each in sources], 3] *= 1e-6

    def pool(self, retrieved: Sequence[Retrieved], width: int, *, live_last: bool) -> Pool:
        """Merge the sources' items. The source that ranks one best gives its reason, live ones last if `live_last`."""
        items, signals, evidence = zip(*retrieved, strict=True)
        return Pool._make(_pool(items, signals, evidence, self._live_last if live_last else self._table, width))


@njit(cache=True)
def _pool(
    items: tuple[Indices, ...], signals: tuple[Scores, ...], evidence: tuple[Indices, ...], sources: Floats, width: int
) -> tuple[Indices, Scores, Indices, Indices]:
    most = 0
    for source in range(len(items)):
        most += min(int(sources[source, 0]), len(items[source]))
    table, pooled = new_table(most)
    claims, reasons, shown, size = np.zeros(most), np.empty(most, np.int32), np.empty(most, np.int32), 0
    for source in range(len(items)):
        found, values, because, weight = items[source], signals[source], evidence[source], sources[source, 3]
        first = np.empty(len(found), np.float32)
        for position in range(len(found)):
            first[position] = values[position, 0]
        for place, position in enumerate(largest(first, int(sources[source, 0]))):
            at, size = insert(table, pooled, size, found[position])
            if weight / (place + 3) > claims[at]:
                claims[at], reasons[at], shown[at] = weight / (place + 3), sources[source, 4], because[position]

    features, start = np.zeros((width, size), np.float32), 0
    for source in range(len(items)):
        found, values, columns = items[source], signals[source], int(sources[source, 1])
        for position in range(len(found) if columns else 0):
            item = find(table, pooled, found[position])
            for column in range(columns if item >= 0 else 0):
                features[start + 2 * column, item] += values[position, column]
        for column in range(columns if len(found) else 0):
            _in_two_forms(features[start + 2 * column], features[start + 2 * column + 1], sources[source, 2])
        start += 2 * columns
    return pooled[:size], features, reasons[:size], shown[:size]


@njit(cache=True, fastmath=True, error_model="numpy")
def _in_two_forms(signal: Scores, share: Scores, smoothing: float) -> None:
    best = np.float32(0)
    for item in range(len(signal)):
        best = max(best, signal[item])
    best += np.float32(smoothing + 1e-20)
    for item in range(len(signal)):
        share[item] = signal[item] / best
        if signal[item]:  # Most are zero, and a logarithm is slow.
            signal[item] = np.log(np.float32(1) + signal[item] / _FLOOR)
