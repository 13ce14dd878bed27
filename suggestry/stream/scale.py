"""The rating scale as it is known at each moment, which lets learners work in standard deviations."""

from collections.abc import Callable

import numpy as np
from numba import njit

from suggestry.core.arrays import Floats

_WILDEST, _ENOUGH = 10, 100
"""After the second's count of ratings, one counts as at most the first's count of deviations from the mean."""


class Scale:
    def __init__(self, stated: tuple[float, float] | None) -> None:
        self._is_stated, (low, high) = bool(stated), stated or (0.0, 0.0)
        self._known = np.array([0, (low + high) / 2, 0, low, high])
        """The count, the mean, the sum of squared deviations, the lowest and the highest."""

    @property
    def bounds(self) -> tuple[float, float]:
        return self._known[3], self._known[4]

    def around(self, ratings: Floats, predict: Callable[[Floats], Floats]) -> Floats:
        """Three rows: each step's prediction, and the least and the most that a rating could then count as.

        `predict` gets the ratings standardised. Each prediction is put on the scale as it was before its rating.
        """
        found = _standardise(self._known, self._is_stated, ratings)
        found[4] = _unstandardise(predict(found[0]), found[1], found[2], found[3], found[4])
        return found[4:]


@njit(cache=True, nogil=True)
def _unstandardise(standard: Floats, mean: Floats, spread: Floats, low: Floats, high: Floats) -> Floats:
    for step in range(len(standard)):
        standard[step] = min(max(mean[step] + spread[step] * standard[step], low[step]), high[step])
    return standard


@njit(cache=True, nogil=True, error_model="numpy")
def _standardise(known: Floats, is_stated: bool, ratings: Floats) -> Floats:
    """The ratings standardised and, before each: the mean, spread, lowest, highest, and the limits on a rating."""
    count, mean, squares, low, high = known
    spread, found = np.sqrt(squares * (1 / max(count, 1))), np.empty((7, len(ratings)))
    for step, rating in enumerate(ratings):
        found[0, step], found[1, step], found[2, step], found[3, step], found[4, step] = np.nan, mean, spread, low, high
        reach = _WILDEST * spread if count >= _ENOUGH and spread else np.inf
        least, most = (low, high) if is_stated else (mean - reach, mean + reach)
        found[5, step], found[6, step] = least, most
        if np.isnan(rating):
            continue
        rating = min(max(rating, least), most)
        if not is_stated:
            low, high = (min(low, rating), max(high, rating)) if count else (rating, rating)
        count, change = count + 1, rating - mean
        share = 1 / count
        mean = mean + change * share if count > 1 else rating
        squares += change * (rating - mean)
        spread = np.sqrt(squares * share)
        found[0, step] = (rating - mean) / spread if spread else 0.0
    known[0], known[1], known[2], known[3], known[4] = count, mean, squares, low, high
    return found
