"""The pool: every source's best items, each once, with every source's signals for each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from suggestry.core.arrays import Floats, Indices, Scores
from suggestry.matrices.tallies import find, insert, largest, new_table
from suggestry.recommend.sources.base import Retrieved, Source

_FLOOR = np.float32(0.01)


class Pool(NamedTuple):
    items: Indices
    features: Scores
    """A row for each item, which begins with `Pooler.names`."""
    reasons: Indices
    evidence: Indices


class Pooler:
    """Each signal makes two features: its logarithm, and its share of the best that the source retrieved."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self.names = [f"{signal}{form}" for each in sources for signal in each.signals for form in ("", "/best")]
        self._table = np.array([(each.count, len(each.signals), each.doubt, each.say, each.reason) for each in sources])
        self._live_last = self._table.copy()
        self._live_last[[each.is_live for each in sources], 3] *= 1e-6

    def pool(self, retrieved: Sequence[Retrieved], width: int, *, live_last: bool) -> Pool:
        """An item has the reason of the source that placed it best: with `live_last`, a live one only if no other."""
        items, signals, evidence = zip(*retrieved, strict=True)
        return Pool(*_pool(items, signals, evidence, self._live_last if live_last else self._table, width))


@njit(cache=True)
def _pool(
    items: tuple[Indices, ...], signals: tuple[Scores, ...], evidence: tuple[Indices, ...], sources: Floats, width: int
) -> tuple[Indices, Scores, Indices, Indices]:
    most = int(sources[:, 0].sum())
    table, pooled = new_table(most)
    claims, reasons, shown, size = np.zeros(most), np.empty(most, np.int32), np.empty(most, np.int32), 0
    for source in range(len(items)):
        count, _, _, say, reason = sources[source]
        for place, position in enumerate(largest(signals[source][:, 0].copy(), int(count))):
            row, size = insert(table, pooled, size, items[source][position])
            if say / (place + 3) > claims[row]:
                claims[row], reasons[row], shown[row] = say / (place + 3), reason, evidence[source][position]

    features, start = np.zeros((size, width), np.float32), 0
    for source in range(len(items)):
        columns, values = int(sources[source, 1]), signals[source]
        for position in range(len(values) if columns else 0):
            row = find(table, pooled, items[source][position])
            for column in range(columns if row >= 0 else 0):
                features[row, start + 2 * column] += values[position, column]
        for column in range(start, start + 2 * columns if len(values) else start, 2):
            best = np.float32(sources[source, 2] + 1e-20)
            if size:
                best += features[:, column].max()
            for row in range(size):
                if features[row, column]:
                    features[row, column + 1] = features[row, column] / best
                    features[row, column] = np.log(np.float32(1) + features[row, column] / _FLOOR)
        start += 2 * columns
    return pooled[:size], features, reasons[:size], shown[:size]
