"""Parts of sparse products. Memory is linear in the matrices' widths and in the result."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from suggestry.core.arrays import Indices, Scores
from suggestry.core.matrices import kernels, selection
from suggestry.core.matrices.rows import Matrix, in_blocks, lengths, row_sums, transposed, with_values
from suggestry.core.matrices.spreading import BlockWork, RowWork, spread

POSTINGS = 1000
"""A search follows at most this many entries of one item or word. That keeps its time linear."""


class Terms(NamedTuple):
    total: Scores
    largest: Scores
    number: Scores
    strongest: Indices
    """The column of the left matrix that gave the largest term."""


def top_and_sources(left: Matrix, right: Matrix, count: int, skip: Matrix | None = None) -> tuple[Matrix, Indices]:
    """As `top`, and for each entry the last cell of `left` that added to it."""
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
    return _stacked(in_blocks(lambda rows: top(each[rows], matrix, count), matrix.shape[0]))


def terms(left: Matrix, right: Matrix, pairs: Matrix) -> Terms:
    """`left @ right` at each cell of `pairs`."""
    total, largest, number, source = kernels.terms_of_product(_rows(left), _rows(right), _rows(pairs))
    return Terms(total, largest, number, source.view(np.int32))


def totals(left: Matrix, right: Matrix, pairs: Matrix) -> Scores:
    """The `total` of `terms` alone, which is several times quicker."""
    return kernels.cells_of_product(_rows(left), _rows(right), _rows(pairs))


def strongest_keys(left: Matrix, right: Matrix, pairs: Matrix) -> Indices:
    """The `strongest` of `terms`, for `left @ right.T`. It is to `terms` as `dots` is."""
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
    """With no copy, as a rule, since a copy for each block would take time that grows with the square."""
    starts, columns = (each.astype(np.int32, copy=False).view(np.uint32) for each in (matrix.indptr, matrix.indices))
    values = matrix.data.astype(np.float32, copy=False)
    # Numba would compile everything again for read-only arrays.
    starts, columns, values = (np.require(each, requirements=["C", "W"]) for each in (starts, columns, values))
    return kernels.Rows(starts, columns, values, matrix.shape[1])


def _identity(size: int) -> Matrix:
    return sparse.eye_array(size, dtype=np.float32, format="csr")


def _stacked(blocks: list[Matrix]) -> Matrix:
    return sparse.vstack(blocks, format="csr")
