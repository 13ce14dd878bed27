"""Compiled loops over sparse rows. Each row is summed by one thread in a fixed order, so results are repeatable.

Numba's cache notices a change to this file alone, so no function here calls a compiled one elsewhere.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

Scores = NDArray[np.float32]
Positions = NDArray[np.uint32]  # Unsigned, so that Numba need not test for indexing from the end.
Keys = NDArray[np.uint64]

_LOW_BITS = np.uint64(0xFFFFFFFF)
_TINY = np.float32(1e-30)
"""The least that a term adds, so that a column once touched is never zero and is listed once."""
_SWEEPS = 3


class Rows(NamedTuple):
    """A CSR matrix. Row r is `columns[starts[r]:starts[r + 1]]`, with the same slice of `values`."""

    starts: NDArray[np.uint64]
    columns: Positions
    values: Scores
    width: int


class _Sums(NamedTuple):
    """Scratch space for one row of a product. `totals` is all zero between rows."""

    totals: Scores
    last_source: Positions
    touched: Positions
    keys: Keys


@njit(cache=True, nogil=True)
def top_of_product(
    left: Rows, right: Rows, skip: Rows, count: int
) -> tuple[NDArray[np.int64], Positions, Scores, Positions]:
    """The `count` largest entries of each row of `left @ right` that `skip` does not have, smallest first.

    Returns them as CSR, and for each the last cell of `left` that added to it. All values must be positive.
    """
    rows, count = len(left.starts) - 1, min(count, right.width)
    # One spare place, because the loops below write first and decide afterwards whether to keep.
    spare = right.width + 1
    sums = _Sums(
        np.zeros(spare, np.float32), np.empty(spare, np.uint32), np.empty(spare, np.uint32), np.empty(spare, np.uint64)
    )
    starts, scores = np.zeros(rows + 1, np.int64), np.empty(rows * count, np.float32)
    columns, sources = np.empty(rows * count, np.uint32), np.empty(rows * count, np.uint32)
    for row in range(rows):
        touched = _add_rows(left, row, right, sums)
        for cell in range(skip.starts[row], skip.starts[row + 1]):
            sums.totals[skip.columns[cell]] = 0
        start = starts[row]
        starts[row + 1] = start + _take_top(
            sums, touched, columns[start : start + count], scores[start : start + count]
        )
        for place in range(start, starts[row + 1]):
            sources[place] = sums.last_source[columns[place]]
    return starts, columns[: starts[-1]], scores[: starts[-1]], sources[: starts[-1]]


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
                    _add_row(residual, vectors, other, -step)
        _clear_row(residual, targets, row)
        for place in range(first, last + 1):
            _clear_row(residual, vectors, near.columns[place])
    return weights


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _dot(dense: Scores, matrix: Rows, row: int) -> np.float32:
    columns, values, total = matrix.columns, matrix.values, np.float32(0)
    for cell in range(matrix.starts[row], matrix.starts[row + 1]):
        total += dense[columns[cell]] * values[cell]
    return total


@njit(cache=True, nogil=True)
def _add_row(dense: Scores, matrix: Rows, row: int, times: np.float32) -> None:
    columns, values = matrix.columns, matrix.values
    for cell in range(matrix.starts[row], matrix.starts[row + 1]):
        dense[columns[cell]] += times * values[cell]


@njit(cache=True, nogil=True)
def _clear_row(dense: Scores, matrix: Rows, row: int) -> None:
    columns = matrix.columns
    for cell in range(matrix.starts[row], matrix.starts[row + 1]):
        dense[columns[cell]] = 0


@njit(cache=True, nogil=True)
def _add_rows(left: Rows, row: int, right: Rows, sums: _Sums) -> int:
    """Add one row of `left @ right` into `sums`, and return how many columns that touched."""
    totals, last_source, touched, _ = sums
    columns, values = right.columns, right.values
    count = np.uint64(0)
    for outer in range(left.starts[row], left.starts[row + 1]):
        middle, weight = left.columns[outer], left.values[outer]
        for inner in range(right.starts[middle], right.starts[middle + 1]):
            column = columns[inner]
            total = totals[column]
            touched[count] = column
            count += np.uint64(total == 0)  # An `if` here would be mispredicted half the time.
            totals[column] = total + max(weight * values[inner], _TINY)
            last_source[column] = outer
    return int(count)


@njit(cache=True, nogil=True)
def _take_top(sums: _Sums, touched: int, columns: Positions, scores: Scores) -> int:
    """Move the highest totals into `columns` and `scores`, lowest first, and clear the rest. Returns their number.

    A key is a total's bits above its column's complement. Positive floats order as their bits do, so keys order by
    total, and then by lowest column.
    """
    bits, keys = sums.totals.view(np.uint32), sums.keys
    count = np.uint64(0)
    for column in sums.touched[:touched]:
        keys[count] = np.uint64(bits[column]) << np.uint64(32) | _LOW_BITS - np.uint64(column)
        count += np.uint64(bits[column] != 0)
        bits[column] = 0
    top = _largest(keys[:count], len(columns))
    score_bits = scores.view(np.uint32)
    for place, key in enumerate(top):
        columns[place], score_bits[place] = _LOW_BITS - (key & _LOW_BITS), key >> np.uint64(32)
    return len(top)


@njit(cache=True, nogil=True)
def _largest(keys: Keys, wanted: int) -> Keys:
    """The `wanted` largest of distinct keys, ascending: a quicksort, in place, that skips all below them."""
    first = max(len(keys) - wanted, 0)
    unsorted = [(0, len(keys))]
    while unsorted:
        low, high = unsorted.pop()
        while high - low > 1 and high > first:
            split = _partition(keys[low:high]) + low
            unsorted.append((low, split))
            low = split + 1
    return keys[first:]


@njit(cache=True, nogil=True, inline="always")
def _partition(keys: Keys) -> int:
    """Put smaller keys before the middle one and larger keys after it, and return where it ends up."""
    middle, last = len(keys) // 2, len(keys) - 1
    pivot, keys[middle] = keys[middle], keys[last]
    split = np.uint64(0)
    for position in range(np.uint64(last)):
        key = keys[position]
        keys[position], keys[split] = keys[split], key
        split += np.uint64(key < pivot)
    keys[last], keys[split] = keys[split], pivot
    return int(np.int64(split))
