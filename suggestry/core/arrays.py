"""The kinds of array that all layers pass around."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Indices = NDArray[np.int32]
"""Numbers of users or items, or positions in another array."""
Order = NDArray[np.intp]
"""Positions of the type that numpy indexes by without making a copy."""
Integers = NDArray[np.integer[Any]]
Scores = NDArray[np.float32]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

NO_ITEMS: Indices = np.zeros(0, np.int32)


def with_room(values: NDArray[Any], size: int, fill: ArrayLike = 0) -> NDArray[Any]:
    """The array or, if it has fewer than `size` rows, a copy with room to spare."""
    if size <= len(values):
        return values
    grown = np.zeros((size + size // 2, *values.shape[1:]), values.dtype)
    if np.any(fill):
        grown[len(values) :] = fill
    grown[: len(values)].view(np.uint8)[:] = values.view(np.uint8)  # numpy would copy records a field at a time.
    return grown
