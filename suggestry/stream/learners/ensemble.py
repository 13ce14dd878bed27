"""An ensemble of online learners."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from numba import njit
from pydantic import Field

from suggestry.core.arrays import Floats
from suggestry.stream.learners.base import Learner, Steps
from suggestry.stream.learners.brismf import BaselineSettings, BrismfSettings
from suggestry.stream.learners.habits import HabitsSettings

AnyLearner = Annotated[BaselineSettings | BrismfSettings | HabitsSettings, Field(discriminator="name")]

_RATE = 0.003


class Ensemble:
    """A weighted sum. Each member learns on its own, and the weights follow by normalised least mean squares."""

    def __init__(self, members: Sequence[Learner]) -> None:
        self._members, self._weights = members, np.full(len(members), 1 / len(members))

    def run(self, steps: Steps) -> Floats:
        return _blend(self._weights, np.array([member.run(steps) for member in self._members]), steps.ratings)


def start_learners(chosen: Sequence[AnyLearner]) -> Learner:
    members = [settings.start() for settings in chosen]
    return Ensemble(members) if len(members) > 1 else members[0]


@njit(cache=True, nogil=True, error_model="numpy")
def _blend(weights: Floats, estimates: Floats, ratings: Floats) -> Floats:
    predictions = np.empty(len(ratings))
    for step in range(len(ratings)):
        predicted, squared_norm = 0.0, 1.0
        for member in range(len(weights)):
            predicted += weights[member] * estimates[member, step]
            squared_norm += estimates[member, step] ** 2
        predictions[step] = predicted
        if not np.isnan(ratings[step]):
            change = _RATE / squared_norm * (ratings[step] - predicted)
            for member in range(len(weights)):
                weights[member] += change * estimates[member, step]
    return predictions
