"""Row-wise arithmetic on CSR matrices. Nothing here changes its arguments, so threads can share them."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, TypeAlias, TypeVar

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from suggestry.core.arrays import Indices, Scores

Matrix: TypeAlias = sparse.csr_array

ROWS_PER_BLOCK = 1024
"""The block size is fixed, so that results do not depend on the number of threads."""
_CELLS_AT_A_TIME = 2**18

T = TypeVar("T")


def in_blocks(work: Callable[[Indices], T], rows: Indices | int) -> list[T]:
    """Do some work on each block of rows, in threads. There is always at least one block."""
    rows = np.arange(rows, dtype=np.int32) if isinstance(rows, int) else rows
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return list(pool.map(work, split_rows(rows, ROWS_PER_BLOCK)))


def split_rows(rows: Indices, size: int) -> list[Indices]:
    """The rows in parts of this size, of which the last may be shorter. There is always at least one part."""
    return np.split(rows, range(size, len(rows), size))


def from_cells(rows: ArrayLike, columns: ArrayLike, shape: tuple[int, int], values: ArrayLike = 1) -> Matrix:
    """A sparse matrix from coordinates. Values at the same cell add up."""
    cells = (np.asarray(rows, np.int32), np.asarray(columns, np.int32))
    return sparse.csr_array((np.broadcast_to(values, len(cells[0])).astype(np.float32), cells), shape=shape)


def with_values(matrix: Matrix, values: NDArray[Any]) -> Matrix:
    """A matrix with the same cells and new values. Cells whose new value is zero are dropped."""
    return _with_own_indices(matrix, values.astype(np.float32))


def _with_own_indices(matrix: Matrix, values: Scores) -> Matrix:
    # Copies, because SciPy sorts and prunes in place.
    changed = sparse.csr_array((values, matrix.indices.copy(), matrix.indptr.copy()), matrix.shape)
    changed.eliminate_zeros()
    return changed


def _row_slices(matrix: Matrix) -> Iterator[tuple[slice, slice]]:
    """Slices of rows, each with its slice of cells. Working by slices keeps NumPy's temporary arrays small."""
    firsts = matrix.indptr.searchsorted(np.arange(_CELLS_AT_A_TIME, matrix.nnz, _CELLS_AT_A_TIME))
    for start, stop in pairwise([0, *firsts.tolist(), matrix.shape[0]]):
        yield slice(start, stop), slice(matrix.indptr[start], matrix.indptr[stop])


def values_at(matrix: Matrix, rows: ArrayLike, columns: ArrayLike) -> Scores:
    cells = np.asarray(rows).copy(), np.asarray(columns).copy()  # Copies, because SciPy refuses read-only indices.
    values: Scores = matrix[cells] if len(cells[0]) else np.zeros(0, np.float32)
    return values


def lengths(matrix: Matrix) -> NDArray[np.int64]:
    return np.asarray(np.diff(matrix.indptr), np.int64)


def row_of_each_cell(matrix: Matrix) -> Indices:
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), lengths(matrix))


def places(owners: NDArray[Any]) -> Indices:
    """Each value's place, from 0, in its run of equal values.

    >>> places(np.array([7, 7, 7, 2, 9, 9])).tolist()
    [0, 1, 2, 0, 0, 1]
    """
    starts = np.flatnonzero(np.append(True, owners[1:] != owners[:-1])).astype(np.int32)
    return np.arange(len(owners), dtype=np.int32) - starts.repeat(np.diff(starts, append=len(owners)))


def row_sums(matrix: Matrix, power: int = 1) -> NDArray[np.float64]:
    sums, sizes = np.zeros(matrix.shape[0]), lengths(matrix)
    for rows, cells in _row_slices(matrix):
        count = rows.stop - rows.start
        sums[rows] = np.bincount(np.arange(count).repeat(sizes[rows]), matrix.data[cells] ** power, count)
    return sums


def row_maxima(matrix: Matrix, values: NDArray[Any]) -> NDArray[Any]:
    """The largest of each row's `values`, which has one for each cell. Zero for an empty row."""
    maxima, filled = np.zeros(matrix.shape[0], values.dtype), lengths(matrix) > 0
    maxima[filled] = np.maximum.reduceat(values, matrix.indptr[:-1][filled])
    return maxima


def scaled(matrix: Matrix, rows: NDArray[Any] | None = None, columns: NDArray[Any] | None = None) -> Matrix:
    found, sizes = np.empty(matrix.nnz, np.float32), lengths(matrix)
    for some, cells in _row_slices(matrix):
        values = matrix.data[cells] if rows is None else matrix.data[cells] * np.repeat(rows[some], sizes[some])
        found[cells] = values if columns is None else values * columns[matrix.indices[cells]]
    return _with_own_indices(matrix, found)


def unit_rows(matrix: Matrix, shrink: float = 1e-20) -> Matrix:
    """Scale rows to unit length. `shrink` is added to each squared length, so that sparse rows stay shorter."""
    return scaled(matrix, (row_sums(matrix, 2) + shrink) ** -0.5)


def transposed(matrix: Matrix) -> Matrix:
    return matrix.T.tocsr()


def first_in_rows(matrix: Matrix, count: int) -> Matrix:
    return with_values(matrix, matrix.data * (places(row_of_each_cell(matrix)) < count))
