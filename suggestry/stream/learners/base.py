"""What a learner is."""

from abc import abstractmethod
from typing import Any, NamedTuple, Protocol, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from suggestry.section import Section

Numbers = NDArray[np.int32]
Floats = NDArray[np.float64]
Array = TypeVar("Array", bound=NDArray[Any])


class Steps(NamedTuple):
    """In order. Users and items are numbered from 1 as they are first learnt from, and 0 is a stranger."""

    users: Numbers
    items: Numbers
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


def with_room(table: Array, last_row: int) -> Array:
    """The table, with rows of zeros added if it lacks that one. It grows by half, so a row costs O(1)."""
    if last_row < len(table):
        return table
    grown = np.zeros((max(last_row + 1, len(table) * 3 // 2), *table.shape[1:]), table.dtype)
    grown[: len(table)].view(np.uint8)[:] = table.view(np.uint8)  # numpy would copy records a field at a time.
    return cast(Array, grown)
