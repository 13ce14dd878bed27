"""Work on each row of a large matrix, which a build may spread over machines. By default, threads do it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from suggestry.core.arrays import Indices
from suggestry.core.matrices.rows import ROWS_PER_BLOCK, Matrix, in_blocks, split_rows

_BLOCKS_PER_THREAD = 16

BlockWork = Callable[[Indices], Matrix]
"""Computes a block of the result's rows. A row must not depend on which other rows are in its block."""


class RowWork(NamedTuple):
    rows: int
    load: Callable[..., BlockWork]
    """Makes the `BlockWork`, once per process, with `matrices` as keyword arguments. It must be picklable."""
    matrices: Mapping[str, Matrix]


def rows_of(work: BlockWork, rows: range) -> Matrix:
    """These rows of the result, computed block by block in threads."""
    # Blocks are joined as we go. Hundreds of small arrays at once would grow the heap, and it does not shrink again.
    size = _BLOCKS_PER_THREAD * pl.thread_pool_size() * ROWS_PER_BLOCK
    stretches = split_rows(np.arange(rows.start, rows.stop, dtype=np.int32), size)
    return sparse.vstack([sparse.vstack(in_blocks(work, each), format="csr") for each in stretches], format="csr")


def in_threads(work: RowWork) -> Matrix:
    return rows_of(work.load(**work.matrices), range(work.rows))


_spreader = ContextVar[Callable[[RowWork], Matrix]]("spreader", default=in_threads)


def spread(work: RowWork) -> Matrix:
    return _spreader.get()(work)


@contextmanager
def spreading_with(spreader: Callable[[RowWork], Matrix]) -> Iterator[None]:
    token = _spreader.set(spreader)
    try:
        yield
    finally:
        _spreader.reset(token)
