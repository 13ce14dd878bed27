"""Dithering: noise in a list's order. It is added when a list is served, so that builds stay repeatable."""

import math
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from suggestry.core.arrays import Order
from suggestry.core.text import code_of
from suggestry.ranking.kernels import noisy_order

T = TypeVar("T")


def dither(ranks: NDArray[Any], epsilon: float, seed: str) -> Order:
    """An order of a list's places, ascending in ln(rank) + N(0, sd = sqrt(ln epsilon)). Epsilon 1 adds no noise.

    A place's noise depends on the seed alone, so changing one item's rank leaves the others in the same order.

    >>> dither(np.array([1, 3, 2]), 1, "any").tolist()
    [0, 2, 1]
    """
    return noisy_order(np.asarray(ranks, np.float64), math.sqrt(math.log(epsilon)), code_of(seed))


def unlike(items: list[T], shown_last: Sequence[T], page: int) -> list[T]:
    """The list, with its top item moved down if its first page would be what the last visit showed.

    >>> unlike(["a", "b", "c"], shown_last=["a", "b"], page=2)
    ['b', 'c', 'a']
    """
    compared = min(page, len(shown_last))
    if not compared or items[:compared] != list(shown_last[:compared]):
        return items
    return items[1 : page + 1] + items[:1] + items[page + 1 :]
