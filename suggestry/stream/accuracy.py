"""A model's prequential error: overall, as a moving average, and as a curve."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numba import njit

from suggestry.core.arrays import Floats
from suggestry.data.tables import TIME
from suggestry.stream.rows import MOMENT, floats

MEASURES = ("rmse", "mae", "hit_rate", "moving_rmse", "moving_mae", "moving_hit_rate")
POINT = pl.Schema({"timestamp": TIME, "tests": pl.Int64(), **dict.fromkeys(MEASURES, pl.Float64())})
MOST_POINTS = 500

# The layout of a row of sums: the event time, these five running totals, and then the same five with exponential decay.
_TESTS, _SQUARED, _ABSOLUTE, _RANKED, _HITS = range(1, 6)
_FADING, _WIDTH = 5, 11


@dataclass
class Accuracy:
    sums: list[float] = field(default_factory=lambda: [0.0] * _WIDTH)
    past: list[list[float]] = field(default_factory=list)
    """The sums at evenly spaced counts of tests. The spacing doubles whenever there would be too many."""

    def add(self, tested: pl.DataFrame, k: int, moving: int, every: int) -> pl.DataFrame:
        """Add tested ratings.

        Returns a point of the curve for each time that the count reaches a multiple of `every`.
        """
        sums, misses = np.array(self.sums), tested["prediction"].to_numpy() - tested["rating"].to_numpy()
        ranks = floats(tested["rank"]) if "rank" in tested.columns else np.full(tested.height, np.nan)
        reached = _add_up(sums, floats(tested[MOMENT]), misses, ranks, k, 1 - 1 / moving, every)
        spacing = every
        while sums[_TESTS] // spacing > MOST_POINTS:
            spacing *= 2
        kept = [each for each in self.past if not each[_TESTS] % spacing]
        self.sums, self.past = sums.tolist(), kept + reached[reached[:, _TESTS] % spacing == 0].tolist()
        return _points(reached)

    def curve(self) -> pl.DataFrame:
        """The error curve, up to the latest test."""
        is_new = self.sums[_TESTS] > (self.past[-1][_TESTS] if self.past else 0)
        return _points(np.array(self.past + [self.sums] * is_new).reshape(-1, _WIDTH))


def latest(curve: pl.DataFrame) -> dict[str, float | None]:
    last = curve.drop("timestamp").tail(1).to_dicts()
    return last[0] if last else {"tests": 0} | dict.fromkeys(MEASURES)


def _points(sums: Floats) -> pl.DataFrame:
    measures = []
    with np.errstate(invalid="ignore"):
        for tests, squared, absolute, ranked, hits in (sums.T[1 : 1 + _FADING], sums.T[1 + _FADING :]):
            measures += [np.sqrt(squared / tests), absolute / tests, hits / ranked]
    columns = [(sums[:, 0] * 1e6).round().astype(np.int64), sums[:, _TESTS].astype(np.int64), *measures]
    return pl.DataFrame(
        [pl.Series(*each, nan_to_null=True) for each in zip(POINT, columns, POINT.values(), strict=True)]
    )


@njit(cache=True, nogil=True)
def _add_up(sums: Floats, moments: Floats, misses: Floats, ranks: Floats, k: int, kept: float, every: int) -> Floats:
    reached, count, until = np.empty((len(misses) // every + 1, _WIDTH)), 0, every - int(sums[_TESTS]) % every
    for step, miss in enumerate(misses):
        sums[0] = moments[step]
        for place, value in ((_TESTS, 1.0), (_SQUARED, miss**2), (_ABSOLUTE, abs(miss))):
            sums[place] += value
            sums[place + _FADING] = kept * sums[place + _FADING] + value
        if not np.isnan(ranks[step]):
            for place, value in ((_RANKED, 1.0), (_HITS, 1.0 if ranks[step] <= k else 0.0)):
                sums[place] += value
                sums[place + _FADING] = kept * sums[place + _FADING] + value
        until -= 1
        if not until:
            for place in range(_WIDTH):
                reached[count, place] = sums[place]
            count, until = count + 1, every
    return reached[:count]
