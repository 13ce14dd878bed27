"""A stand-in for `itertools.batched`, which needs Python 3.12."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def in_chunks(values: Iterable[T], size: int) -> Iterator[list[T]]:
    """
    >>> list(in_chunks(range(5), 2))
    [[0, 1], [2, 3], [4]]
    """
    remaining = iter(values)
    while chunk := list(islice(remaining, size)):
        yield chunk
