"""The compiled top-k selection over each row of a product. Like `kernels`, it is repeatable and self-contained."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from suggestry.core.arrays import Scores
from suggestry.core.matrices.kernels import Positions, Rows

Keys = NDArray[np.uint64]

_LOW_BITS = np.uint64(0xFFFFFFFF)
_TINY = np.float32(1e-30)
"""The smallest value that a term may add, so that a touched column is never zero, and is listed only once."""
_KEYS_PER_PLACE = 4


class _Sums(NamedTuple):
    """Scratch space for one row of a product. `totals` is all zero between rows."""

    totals: Scores
    last_source: Positions
    """For each column, the last cell of `left` that added to it. Empty unless sources were asked for."""
    touched: Positions
    keys: Keys


@njit(cache=True, nogil=True)
def top_of_product(
    left: Rows, right: Rows, skip: Rows, count: int, with_sources: bool
) -> tuple[NDArray[np.int64], Positions, Scores, Positions]:
    """The `count` largest entries of each row of `left @ right` that `skip` does not have, smallest first.

    Returns them as CSR and, if asked, the last cell of `left` that added to each. All values must be positive.
    """
    rows, count = len(left.starts) - 1, min(count, right.width)
    # One spare place, because the loops below write first and decide afterwards whether to keep.
    spare = right.width + 1
    last_source, keys = np.empty(spare * with_sources, np.uint32), np.empty(_KEYS_PER_PLACE * (count + 1), np.uint64)
    sums = _Sums(np.zeros(spare, np.float32), last_source, np.empty(spare, np.uint32), keys)
    starts, scores = np.zeros(rows + 1, np.int64), np.empty(rows * count, np.float32)
    columns, sources = np.empty(rows * count, np.uint32), np.empty(rows * count * with_sources, np.uint32)
    for row in range(rows):
        touched = _add_rows(left, row, right, sums)
        for cell in range(skip.starts[row], skip.starts[row + 1]):
            sums.totals[skip.columns[cell]] = 0
        start = starts[row]
        starts[row + 1] = start + _take_top(
            sums, touched, columns[start : start + count], scores[start : start + count]
        )
        for place in range(start, starts[row + 1] if with_sources else start):
            sources[place] = sums.last_source[columns[place]]
    return starts, columns[: starts[-1]], scores[: starts[-1]], sources[: starts[-1]]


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
            if len(last_source):
                last_source[column] = outer
    return int(count)


@njit(cache=True, nogil=True)
def _take_top(sums: _Sums, touched: int, columns: Positions, scores: Scores) -> int:
    """Move the highest totals into `columns` and `scores`, lowest first, and clear the rest. Returns their number."""
    bits, keys = sums.totals.view(np.uint32), sums.keys
    count, floor, room = np.uint64(0), _LOW_BITS, np.uint64(len(keys))
    for column in sums.touched[:touched]:
        keys[count] = key = sort_key(bits[column], column)
        count += np.uint64(key > floor)
        bits[column] = 0
        # The buffer is full: keep its top, and from now on accept only keys that beat the lowest of those.
        if count == room:
            count = np.uint64(len(columns) + 1)
            # Assigning to a slice would take Numba two seconds to compile.
            for place, key in enumerate(largest_keys(keys, len(columns) + 1, np.int64(1))):
                keys[place] = key
            floor = keys[0]
    top = largest_keys(keys[:count], len(columns), len(columns))
    score_bits = scores.view(np.uint32)
    for place, key in enumerate(top):
        score_bits[place], columns[place] = split_key(key)
    return len(top)


@njit(cache=True, nogil=True, forceinline=True)
def sort_key(bits: np.uint32, column: int) -> np.uint64:
    """A key that orders by score, and then by lowest column. Positive floats order as their bits do."""
    return np.uint64(bits) << np.uint64(32) | _LOW_BITS - np.uint64(column)


@njit(cache=True, nogil=True, forceinline=True)
def split_key(key: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The score's bits and the column that a `sort_key` was made from."""
    return key >> np.uint64(32), _LOW_BITS - (key & _LOW_BITS)


@njit(cache=True, nogil=True)
def largest_keys(keys: Keys, wanted: int, in_order: int | np.int64) -> Keys:
    """Partial quicksort: the `wanted` largest of distinct keys. The `in_order` smallest of them come first, sorted."""
    first = max(len(keys) - wanted, 0)
    unsorted = [(0, len(keys))]
    while unsorted:
        low, high = unsorted.pop()
        while high - low > 1 and high > first and low < first + in_order:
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
