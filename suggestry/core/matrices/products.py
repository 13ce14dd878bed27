"""Sparse products, computed only at the top k of each row or at given cells. The full product is never in memory."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from suggestry.core.arrays import Indices, Scores
from suggestry.core.matrices import kernels, selection
from suggestry.core.matrices.rows import Matrix, lengths, row_sums, transposed, with_values
from suggestry.core.matrices.spreading import BlockWork, RowWork, rows_of, spread

POSTINGS = 1000
"""The longest posting list that is followed for one item or word. The cap keeps a neighbour search linear in time."""


class Terms(NamedTuple):
    total: Scores
    largest: Scores
    number: Scores
    strongest: Indices
    """The column of the left matrix that gave the largest term."""


def top_and_sources(left: Matrix, right: Matrix, count: int, skip: Matrix | None = None) -> tuple[Matrix, Indices]:
    """As `top`, and also, for each entry, the position in `left.data` of the last cell that contributed to it."""
    return _top(left, right, count, skip, with_sources=True)


def top(left: Matrix, right: Matrix, count: int, skip: Matrix | None = None) -> Matrix:
    """The `count` largest entries in each row of `left @ right`, outside `skip`. All values must be positive.

    A row's entries are stored smallest first. Of equal ones, the lowest column counts as largest.
    """
    return _top(left, right, count, skip, with_sources=False)[0]


def strongest(matrix: Matrix, count: int) -> Matrix:
    """Each row's `count` largest entries."""
    if lengths(matrix).max(initial=0) <= count:
        return matrix
    each = _identity(matrix.shape[0])
    return rows_of(lambda rows: top(each[rows], matrix, count), range(matrix.shape[0]))


def terms(left: Matrix, right: Matrix, pairs: Matrix) -> Terms:
    """For each cell of `pairs` in `left @ right`: the sum of its terms, the largest, their count, and the strongest."""
    total, largest, number, source = kernels.terms_of_product(_rows(left), _rows(right), _rows(pairs))
    return Terms(total, largest, number, source.view(np.int32))


def totals(left: Matrix, right: Matrix, pairs: Matrix) -> Scores:
    """`left @ right` at each cell of `pairs`. It is several times faster than `terms`, since it finds only the sum."""
    return kernels.cells_of_product(_rows(left), _rows(right), _rows(pairs))


def strongest_keys(left: Matrix, right: Matrix, pairs: Matrix) -> Indices:
    """For each cell of `pairs` in `left @ right.T`, the column of `left` that gave the largest term."""
    return kernels.strongest_of_dots(_rows(left), _rows(right), _rows(pairs)).view(np.int32)


def dots(left: Matrix, right: Matrix, pairs: Matrix) -> Scores:
    """`left @ right.T` at each cell of `pairs`: cheaper than `terms` where columns, like words, are shared by many."""
    return kernels.dot_products(_rows(left), _rows(right), _rows(pairs))


def neighbours(vectors: Matrix, count: int) -> Matrix:
    """For each row, the other rows with the largest dot products."""
    matrices = {"vectors": vectors, "postings": strongest(transposed(vectors), POSTINGS)}
    return spread(RowWork(vectors.shape[0], partial(_search, count), matrices))


def regress_on_neighbours(vectors: Matrix, near: Matrix, penalty: float) -> Matrix:
    """Each row's weights in a non-negative ridge regression on its neighbours."""
    return spread(RowWork(vectors.shape[0], partial(_regression, penalty), {"vectors": vectors, "near": near}))


def _search(count: int, *, vectors: Matrix, postings: Matrix) -> BlockWork:
    itself = _identity(vectors.shape[0])
    return lambda rows: top(vectors[rows], postings, count, itself[rows])


def _regression(penalty: float, *, vectors: Matrix, near: Matrix) -> BlockWork:
    every, squares = _rows(vectors), row_sums(vectors, 2).astype(np.float32)

    def solve(rows: Indices) -> Matrix:
        own = near[rows]
        weights = kernels.ridge_weights(_rows(vectors[rows]), every, squares, _rows(own), np.float32(penalty))
        return with_values(own, weights)

    return solve


def _top(left: Matrix, right: Matrix, count: int, skip: Matrix | None, *, with_sources: bool) -> tuple[Matrix, Indices]:
    shape = (left.shape[0], right.shape[1])
    skip = sparse.csr_array(shape, dtype=np.float32) if skip is None else skip
    starts, columns, values, sources = selection.top_of_product(
        _rows(left), _rows(right), _rows(skip), count, with_sources
    )
    return sparse.csr_array((values, columns.view(np.int32), starts.astype(np.int32)), shape), sources.view(np.int32)


def _rows(matrix: Matrix) -> kernels.Rows:
    """A matrix as the kernels take it. It avoids copying, since one copy per block would make the time quadratic."""
    starts, columns = (each.astype(np.int32, copy=False).view(np.uint32) for each in (matrix.indptr, matrix.indices))
    values = matrix.data.astype(np.float32, copy=False)
    # Numba would compile everything again for read-only arrays.
    starts, columns, values = (np.require(each, requirements=["C", "W"]) for each in (starts, columns, values))
    return kernels.Rows(starts, columns, values, matrix.shape[1])


def _identity(size: int) -> Matrix:
    return sparse.eye_array(size, dtype=np.float32, format="csr")
