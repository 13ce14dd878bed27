"""Aliases for the NumPy array types that all packages pass around, and a helper to grow an array."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Indices = NDArray[np.int32]
"""Numbers of users or items, or positions in another array."""
Order = NDArray[np.intp]
"""Positions in NumPy's native index type, so that indexing with them needs no conversion."""
Integers = NDArray[np.integer[Any]]
Scores = NDArray[np.float32]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

NO_ITEMS: Indices = np.zeros(0, np.int32)


def with_room(values: NDArray[Any], size: int, fill: ArrayLike = 0) -> NDArray[Any]:
    """Grow an array to at least `size` rows, with spare capacity. One that is large enough is returned as it is."""
    if size <= len(values):
        return values
    grown = np.zeros((size + size // 2, *values.shape[1:]), values.dtype)
    if np.any(fill):
        grown[len(values) :] = fill
    grown[: len(values)].view(np.uint8)[:] = values.view(np.uint8)  # numpy would copy records a field at a time.
    return grown
