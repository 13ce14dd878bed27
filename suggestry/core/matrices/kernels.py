"""Compiled loops over sparse rows. Each row is summed by one thread in a fixed order, so results are repeatable.

Numba's cache is not invalidated by changes to other files, so these call no compiled function from elsewhere.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from suggestry.core.arrays import Scores

Positions = NDArray[np.uint32]  # Unsigned, so that Numba skips its check for negative indices.

_LOW_BITS = np.uint64(0xFFFFFFFF)
_SWEEPS = 3


class Rows(NamedTuple):
    """A CSR matrix. Row r is `columns[starts[r]:starts[r + 1]]`, with the same slice of `values`."""

    starts: Positions
    columns: Positions
    values: Scores
    width: int


@njit(cache=True, nogil=True)
def terms_of_product(left: Rows, right: Rows, pairs: Rows) -> tuple[Scores, Scores, Scores, Positions]:
    """`left @ right` at each cell of `pairs`: the sum, the largest term, the number of terms, and that term's key."""
    size, columns, values = len(pairs.columns), right.columns, right.values
    total, largest, count = np.zeros(size, np.float32), np.zeros(size, np.float32), np.zeros(size, np.float32)
    source, place_of = np.zeros(size, np.uint32), np.full(right.width, -1, np.int32)
    for row in range(len(left.starts) - 1):
        for place in range(pairs.starts[row], pairs.starts[row + 1]):
            place_of[pairs.columns[place]] = place
        for outer in range(left.starts[row], left.starts[row + 1]):
            middle, weight = left.columns[outer], left.values[outer]
            for inner in range(right.starts[middle], right.starts[middle + 1]):
                found = place_of[columns[inner]]
                if found >= 0:
                    term = weight * values[inner]
                    total[found] += term
                    count[found] += 1
                    if term > largest[found]:
                        largest[found] = term
                        source[found] = middle
        for place in range(pairs.starts[row], pairs.starts[row + 1]):
            place_of[pairs.columns[place]] = -1
    return total, largest, count, source


@njit(cache=True, nogil=True)
def cells_of_product(left: Rows, right: Rows, pairs: Rows) -> Scores:
    """`left @ right` at each cell of `pairs`. It sums all columns, which is faster than testing which are wanted."""
    found, dense = np.empty(len(pairs.columns), np.float32), np.zeros(right.width, np.float32)
    for row in range(len(left.starts) - 1):
        _clear_row(dense, pairs, row)
        for outer in range(left.starts[row], left.starts[row + 1]):
            _add_row(dense, right, left.columns[outer], left.values[outer])
        for place in range(pairs.starts[row], pairs.starts[row + 1]):
            found[place] = dense[pairs.columns[place]]
    return found


@njit(cache=True, nogil=True)
def strongest_of_dots(left: Rows, right: Rows, pairs: Rows) -> Positions:
    """For each cell of `pairs` in `left @ right.T`, the column with the largest term.

    Ties go to the first in `left`.
    """
    source, tie_break = np.zeros(len(pairs.columns), np.uint32), np.zeros(left.width, np.uint64)
    dense, term = np.zeros(left.width, np.float32), np.zeros(1, np.float32)
    bits = term.view(np.uint32)
    for row in range(len(left.starts) - 1):
        _add_row(dense, left, row, np.float32(1))
        for outer in range(left.starts[row], left.starts[row + 1]):
            tie_break[left.columns[outer]] = _LOW_BITS - outer
        for place in range(pairs.starts[row], pairs.starts[row + 1]):
            best, other = np.uint64(0), pairs.columns[place]
            for cell in range(right.starts[other], right.starts[other + 1]):
                term[0] = dense[right.columns[cell]] * right.values[cell]
                best = max(best, np.uint64(bits[0]) << np.uint64(32) | tie_break[right.columns[cell]])
            if best > _LOW_BITS:
                source[place] = left.columns[_LOW_BITS - (best & _LOW_BITS)]
        _clear_row(dense, left, row)
    return source


@njit(cache=True, nogil=True)
def dot_products(left: Rows, right: Rows, pairs: Rows) -> Scores:
    """`left @ right.T` at each cell of `pairs`."""
    dots, dense = np.zeros(len(pairs.columns), np.float32), np.zeros(left.width, np.float32)
    for row in range(len(left.starts) - 1):
        _add_row(dense, left, row, np.float32(1))
        for place in range(pairs.starts[row], pairs.starts[row + 1]):
            dots[place] = _dot(dense, right, pairs.columns[place])
        _clear_row(dense, left, row)
    return dots


@njit(cache=True, nogil=True)
def ridge_weights(targets: Rows, vectors: Rows, squares: Scores, near: Rows, penalty: np.float32) -> Scores:
    """Regress each target on the vectors that `near` lists for it, with weights of zero or more.

    A few sweeps of coordinate descent, from each row's last neighbour to its first. `squares` are the vectors' squared
    lengths.
    """
    weights, residual = np.zeros(len(near.columns), np.float32), np.zeros(vectors.width, np.float32)
    moved = np.zeros(len(near.columns), np.bool_)
    for row in range(len(targets.starts) - 1):
        first, last = np.int64(near.starts[row]), np.int64(near.starts[row + 1]) - 1
        _add_row(residual, targets, row, np.float32(1))
        for _ in range(_SWEEPS):
            for place in range(last, first - 1, -1):
                other = near.columns[place]
                slope = _dot(residual, vectors, other) - penalty * weights[place]
                step = max(slope / (squares[other] + penalty), -weights[place])
                if step != 0:
                    weights[place] += step
                    moved[place] = True
                    _add_row(residual, vectors, other, -step)
        _clear_row(residual, targets, row)
        for place in range(first, last + 1):
            if moved[place]:
                _clear_row(residual, vectors, near.columns[place])
    return weights


# LLVM inlines the helpers below. Numba's own inlining would count references to their arguments, which is slow.
@njit(cache=True, nogil=True, forceinline=True, fastmath={"reassoc", "contract"})
def _dot(dense: Scores, matrix: Rows, row: int) -> np.float32:
    columns, values, total = matrix.columns, matrix.values, np.float32(0)
    for cell in range(matrix.starts[row], matrix.starts[row + 1]):
        total += dense[columns[cell]] * values[cell]
    return total


@njit(cache=True, nogil=True, forceinline=True)
def _add_row(dense: Scores, matrix: Rows, row: int, times: np.float32) -> None:
    columns, values = matrix.columns, matrix.values
    for cell in range(matrix.starts[row], matrix.starts[row + 1]):
        dense[columns[cell]] += times * values[cell]


@njit(cache=True, nogil=True, forceinline=True)
def _clear_row(dense: Scores, matrix: Rows, row: int) -> None:
    columns = matrix.columns
    for cell in range(matrix.starts[row], matrix.starts[row + 1]):
        dense[columns[cell]] = 0
