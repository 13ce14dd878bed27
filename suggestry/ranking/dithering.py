"""Chance, which is added on the way out so that builds stay repeatable."""

import hashlib
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

T = TypeVar("T")


def dither(size: int, epsilon: float, seed: str) -> NDArray[np.intp]:
    """An order of a list's places, ascending in ln(rank) + N(0, sd = sqrt(ln epsilon)). Epsilon 1 changes nothing.

    >>> dither(4, 1, "any").tolist()
    [0, 1, 2, 3]
    """
    # A hash stream costs a tenth of what seeding one of numpy's generators does.
    uniform = (np.frombuffer(hashlib.shake_128(seed.encode()).digest(2 * size), "<u2") + 0.5) / 2**16
    return np.argsort(np.log(np.arange(1, size + 1)) + np.sqrt(np.log(epsilon)) * ndtri(uniform), kind="stable")


def unlike(items: list[T], shown_last: Sequence[T], page: int) -> list[T]:
    """The list, with its top item moved down if its first page would be what the last visit showed.

    >>> unlike(["a", "b", "c"], shown_last=["a", "b"], page=2)
    ['b', 'c', 'a']
    """
    compared = min(page, len(shown_last))
    if not compared or items[:compared] != list(shown_last[:compared]):
        return items
    return items[1 : page + 1] + items[:1] + items[page + 1 :]
