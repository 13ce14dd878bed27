"""BRISMF (Takács, Pilászy, Németh and Tikk, 2009), and the baseline that is left when it has no factors."""

from typing import Literal

import numpy as np
from numba import njit
from pydantic import Field

from suggestry.core.arrays import Floats, Indices, with_room
from suggestry.stream.learners.base import LearnerSettings, Steps

_COUNT, _BIAS, _FACTORS = range(3)
_PRIOR_RATINGS = 3
"""A bias starts as if this many ratings had been average."""
_START = 0.15
"""Factors start within this of zero."""


class BaselineSettings(LearnerSettings):
    name: Literal["baseline"] = "baseline"
    user_rate: float = Field(0.03, ge=0, le=1)
    item_rate: float = Field(0.01, ge=0, le=1)
    """A bias learns from its nth rating at a rate of 1 / (n + 3), but never below `user_rate` or `item_rate`."""

    def start(self) -> "Brismf":
        return Brismf(BrismfSettings(factors=0, user_rate=self.user_rate, item_rate=self.item_rate))


class BrismfSettings(BaselineSettings):
    name: Literal["brismf"] = "brismf"  # type: ignore[assignment]
    factors: int = Field(10, ge=0, le=200)
    rate: float = Field(0.2, gt=0, le=1)
    penalty: float = Field(0.02, ge=0, le=1)

    def start(self) -> "Brismf":
        return Brismf(self)


class Brismf:
    """rating = user's bias + item's bias + p · q, with one step of regularised gradient descent for each rating."""

    def __init__(self, settings: BrismfSettings) -> None:
        self._rates = (settings.user_rate, settings.item_rate, settings.rate, settings.penalty)
        self._users, self._items = (np.zeros((1, _FACTORS + settings.factors)) for _ in range(2))

    def run(self, steps: Steps) -> Floats:
        self._users = with_room(self._users, steps.users.max(initial=0) + 1)
        self._items = with_room(self._items, steps.items.max(initial=0) + 1)
        return _run(self._users, self._items, steps.users, steps.items, steps.ratings, *self._rates)


@njit(cache=True)
def first_factor(seed: int, factor: int) -> float:
    """Uniform noise that depends on its arguments alone."""
    mixed = (np.uint64(seed * 256) + np.uint64(factor)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    return _START * (float(mixed >> np.uint64(32)) / 2**31 - 1)


@njit(cache=True, nogil=True, error_model="numpy")
def _run(
    p: Floats,
    q: Floats,
    users: Indices,
    items: Indices,
    ratings: Floats,
    user_rate: float,
    item_rate: float,
    rate: float,
    penalty: float,
) -> Floats:
    predictions, factors = np.empty(len(users)), range(np.uintp(_FACTORS), np.uintp(p.shape[1]))
    for step in range(len(users)):
        # Unsigned, so that Numba skips its check for negative indices.
        user, item = np.uintp(users[step]), np.uintp(items[step])
        predicted, squared_norm = p[user, _BIAS] + q[item, _BIAS], 0.0
        for factor in factors:
            predicted += p[user, factor] * q[item, factor]
            squared_norm += p[user, factor] ** 2 + q[item, factor] ** 2
        predictions[step] = predicted
        if np.isnan(ratings[step]):
            continue
        if not p[user, _COUNT]:
            for factor in factors:
                p[user, factor] = first_factor(2 * users[step], int(factor))
        if not q[item, _COUNT]:
            for factor in factors:
                q[item, factor] = first_factor(2 * items[step] + 1, int(factor))
        error = ratings[step] - predicted
        p[user, _COUNT] += 1
        q[item, _COUNT] += 1
        p[user, _BIAS] += max(1 / (p[user, _COUNT] + _PRIOR_RATINGS), user_rate) * error
        q[item, _BIAS] += max(1 / (q[item, _COUNT] + _PRIOR_RATINGS), item_rate) * error
        # The step shrinks as the vectors grow, so that no learning rate can make them diverge.
        pull, kept = rate / (1 + rate * squared_norm) * error, 1 - rate * penalty
        for factor in factors:
            taste, trait = p[user, factor], q[item, factor]
            p[user, factor], q[item, factor] = kept * taste + pull * trait, kept * trait + pull * taste
    return predictions
