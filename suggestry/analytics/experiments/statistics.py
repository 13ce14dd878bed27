"""Compare variants' rates in a way that holds however often one looks.

A rate is a ratio of sums over readers. One reader's lists are not independent, so its variance comes from each reader's
totals (the delta method). Two rates differ once a sequential test with a normal mixture says so: between equal
variants, its likelihood ratio passes 1 / alpha at some look with a chance of at most alpha.
"""

from math import inf, log, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from suggestry.core.arrays import Floats, Integers

ALPHA = 0.05
FEWEST_READERS = 30
"""Of a variant, before it is compared with another."""
_LIKELY_LIFT = 0.25
"""The mixture's standard deviation, as a share of the rate. It bears on how soon a lift is found, not on validity."""
_BROKEN_SPLIT = 1e-4
"""The p-value below which a split is broken. It is small because the split is tested at every look."""
_FEWEST_EXPECTED = 5


class Lift(NamedTuple):
    """A rate over the control's, less 1. The estimate and the upper end are infinite if the control's may be 0."""

    estimate: float
    low: float
    high: float


class Comparison:
    """One rate in each variant. The arrays have a row for each reader, and variants are numbers.

    For a rate per reader, `served` is 1 for everyone.
    """

    def __init__(self, variants: int, variant: Integers, served: Floats, hits: Floats) -> None:
        weights = _reader_weights(served)
        served, hits = served * weights, hits * weights
        self.readers = np.bincount(variant, minlength=variants)
        self._served = np.bincount(variant, served, variants)
        divisor = np.maximum(self._served, 1)
        self.rates = np.bincount(variant, hits, variants) / divisor
        squares = np.bincount(variant, (hits - self.rates[variant] * served) ** 2, variants)
        # A small variant that has not yet had a heavy clicker would otherwise look surer than it is.
        pooled = self.readers * (squares.sum() + 1) / max(len(variant), 1)
        self._variances = np.maximum(squares, pooled) / divisor**2

    def lift(self, variant: int, control: int) -> Lift | None:
        """Fieller's interval: each ratio r for which `rate - r * control's rate` may be 0. None with too few data."""
        pair = [variant, control]
        (ours, theirs), (our_variance, their_variance) = self.rates[pair].tolist(), self._variances[pair].tolist()
        if self.readers[pair].min() < FEWEST_READERS or not (self._served[pair].all() and ours + theirs):
            return None
        # A false winner must beat the best variant, and each of the others has its share of that chance.
        z2 = _squared_boundary(our_variance + their_variance, (ours + theirs) / 2, ALPHA / (len(self.rates) - 1))
        a, b, c = theirs**2 - z2 * their_variance, ours * theirs, ours**2 - z2 * our_variance
        far = b + sqrt(max(b * b - a * c, 0))  # The roots of a r^2 - 2 b r + c are c / far and far / a.
        low, high = c / far if c > 0 else 0, far / a if a > 0 else inf
        return Lift((ours / theirs if theirs else inf) - 1, low - 1, high - 1)

    def winner(self) -> int | None:
        """The variant that beats each of the others, if one does."""
        best = int(self.rates.argmax())
        lifts = (self.lift(best, other) for other in range(len(self.rates)) if other != best)
        return best if all(lift and lift.low > 0 for lift in lifts) else None


def _reader_weights(served: Floats) -> Floats:
    """Scale down any reader who got over twice the items of the 95th percentile, so that no robot swamps a variant.

    The limit is taken over all variants together, so it favours none.
    """
    limit = max(2 * np.quantile(served, 0.95), 1) if len(served) else 1
    return limit / np.maximum(served, limit)


def _squared_boundary(variance: float, rate: float, alpha: float) -> float:
    """How many of its variances a squared difference must exceed."""
    information = (_LIKELY_LIFT * rate) ** 2 / variance
    return (1 + 1 / information) * log((1 + information) / alpha**2)


def is_split_broken(readers: Integers, shares: list[float]) -> bool:
    """Whether the numbers of readers differ from the shares beyond chance, by a chi-squared test.

    >>> is_split_broken(np.array([5_100, 4_900]), [0.5, 0.5]), is_split_broken(np.array([5_300, 4_700]), [0.5, 0.5])
    (False, True)
    """
    expected = readers.sum() * np.array(shares)
    if expected.min() < _FEWEST_EXPECTED:
        return False
    return bool(chdtrc(len(shares) - 1, ((readers - expected) ** 2 / expected).sum()) < _BROKEN_SPLIT)
