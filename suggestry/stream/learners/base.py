"""The interface of online learners."""

from abc import abstractmethod
from typing import NamedTuple, Protocol

from suggestry.core.arrays import Floats, Indices
from suggestry.core.section import Section


class Steps(NamedTuple):
    """Ratings in order. Users and items are numbered from 1 as they are first learnt from, and 0 is unknown."""

    users: Indices
    items: Indices
    ratings: Floats
    """In standard deviations from the mean, so no setting depends on the scale. NaN only asks for a prediction."""
    seconds: Floats


class Learner(Protocol):
    def run(self, steps: Steps) -> Floats:
        """Predict each step's rating, and then learn from it. A step with no rating changes nothing."""


class LearnerSettings(Section):
    @abstractmethod
    def start(self) -> Learner:
        """A learner that knows nothing yet."""
