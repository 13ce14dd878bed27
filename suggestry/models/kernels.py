"""Compiled loops over sparse rows. Each row is summed by one thread in a fixed order, so results are repeatable.

Numba's cache notices a change to this file alone, so no function here calls a compiled one elsewhere.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from suggestry.data.snapshot import Indices, Matrix

Scores = NDArray[np.float32]
Keys = NDArray[np.uint64]

_LOW_BITS = np.uint64(0xFFFFFFFF)


class Rows(NamedTuple):
    """A CSR matrix. Row r is `columns[starts[r]:starts[r + 1]]`, with the same slice of `values`."""

    starts: NDArray[np.int64]
    columns: NDArray[np.uint32]  # Unsigned, so that Numba need not test for indexing from the end.
    values: Scores
    width: int


def rows_of(matrix: Matrix) -> Rows:
    starts, columns = matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32)
    return Rows(starts, columns, matrix.data.astype(np.float32, copy=False), matrix.shape[1])


class _Sums(NamedTuple):
    """Scratch space for one row of a product. `totals` is all zero between rows."""

    totals: Scores
    last_source: NDArray[np.uint32]
    touched: NDArray[np.uint32]
    keys: Keys


@njit(cache=True, nogil=True)
def two_hops(
    users: Indices, first: Rows, second: Rows, third: Rows, skip: Indices, excluded: Rows, width: int, depth: int
) -> tuple[Indices, Indices, Scores, Indices]:
    """The top `depth` of `top(first[user] @ second, width) @ third` for each user. All values must be positive.

    The column `skip[user]` is left out of the first product, and `excluded[user]` out of the second. Returns each
    result's user, column and score, and the column of `first` that leads to it: the last one on the path through the
    strongest middle column. Memory is linear in the widths of the matrices.
    """
    middle, end = _sums(second.width), _sums(third.width)
    near, nearness = np.empty(width, np.uint32), np.empty(width, np.float32)
    best, merit = np.empty(depth, np.uint32), np.empty(depth, np.float32)
    size = len(users) * depth
    owners, columns, vias = np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size, np.int32)
    scores = np.empty(size, np.float32)
    filled = 0
    for user in users:
        start, stop = first.starts[user], first.starts[user + 1]
        touched = _add_rows(first.columns[start:stop], first.values[start:stop], second, middle)
        middle.totals[skip[user]] = 0
        found = _take_top(middle, touched, near, nearness)

        touched = _add_rows(near[:found], nearness[:found], third, end)
        for column in excluded.columns[excluded.starts[user] : excluded.starts[user + 1]]:
            end.totals[column] = 0
        for place in range(_take_top(end, touched, best, merit) - 1, -1, -1):
            owners[filled], columns[filled], scores[filled] = user, best[place], merit[place]
            vias[filled] = middle.last_source[end.last_source[best[place]]]
            filled += 1
    return owners[:filled], columns[:filled], scores[:filled], vias[:filled]


@njit(cache=True, nogil=True)
def first_allowed(users: Indices, ranking: Indices, excluded: Rows, depth: int) -> tuple[Indices, Indices]:
    """For each user, the first `depth` places in `ranking` that hold a column outside `excluded[user]`."""
    barred_for = np.full(excluded.width, -1, np.int32)
    owners, places = np.empty(len(users) * depth, np.int32), np.empty(len(users) * depth, np.int32)
    filled = 0
    for user in users:
        for column in excluded.columns[excluded.starts[user] : excluded.starts[user + 1]]:
            barred_for[column] = user
        full = filled + depth
        for place in range(len(ranking)):
            if filled == full:
                break
            if barred_for[ranking[place]] != user:
                owners[filled], places[filled] = user, place
                filled += 1
    return owners[:filled], places[:filled]


@njit(cache=True, nogil=True)
def _sums(width: int) -> _Sums:
    # One spare place, because the loops below write first and decide afterwards whether to keep.
    spare = width + 1
    return _Sums(
        np.zeros(width, np.float32), np.empty(width, np.uint32), np.empty(spare, np.uint32), np.empty(spare, np.uint64)
    )


@njit(cache=True, nogil=True)
def _add_rows(rows: NDArray[np.uint32], weights: Scores, matrix: Rows, sums: _Sums) -> int:
    """Add weighted rows of `matrix` into `sums`, and return how many columns that touched."""
    totals, last_source, touched, _ = sums
    columns, values = matrix.columns, matrix.values
    count = np.uint64(0)
    for position in range(len(rows)):
        row, weight = rows[position], weights[position]
        for cell in range(np.uint64(matrix.starts[row]), np.uint64(matrix.starts[row + 1])):
            column = columns[cell]
            total = totals[column]
            touched[count] = column
            count += np.uint64(total == 0)  # An `if` here would be mispredicted half the time.
            totals[column] = total + weight * values[cell]
            last_source[column] = row
    return int(count)


@njit(cache=True, nogil=True)
def _take_top(sums: _Sums, touched: int, columns: NDArray[np.uint32], scores: Scores) -> int:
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
