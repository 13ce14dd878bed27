"""Compiled helpers for summing scores by item within one request, at a cost that is independent of the catalogue."""

import numpy as np
from numba import njit

from suggestry.core.arrays import Indices, Mask, Order, Scores

in_loops = njit(cache=True, forceinline=True, error_model="numpy")
"""Compiles a helper that inner loops call. Its last use of each array must not be within a branch.

Otherwise Numba counts references to the array at every call, which takes ten times as long as a look-up.
"""


@in_loops
def new_table(most_keys: int) -> tuple[Indices, Indices]:
    """An empty hash table, and the array that will list its keys in order of arrival."""
    size = 16
    while size < 3 * most_keys:
        size *= 2
    return np.zeros(size, np.int32), np.empty(max(most_keys, 1), np.int32)


@in_loops
def _slot(table: Indices, keys: Indices, key: int) -> np.uint64:
    """The hash table's slot for a key. It is unsigned, so that Numba skips its check for negative indices."""
    last = np.uint64(len(table) - 1)
    slot = np.uint64(key * 0x9E3779B1 >> 12) & last
    while (table[slot] != 0) & (keys[table[slot] - 1] != key):
        slot = (slot + np.uint64(1)) & last
    return slot


@in_loops
def find(table: Indices, keys: Indices, key: int) -> int:
    """The key's row, or -1."""
    return int(table[_slot(table, keys, key)] - 1)


@in_loops
def insert(table: Indices, keys: Indices, count: int, key: int) -> tuple[np.uint64, int]:
    """Add a key unless it is present. Returns its row, and the new number of keys."""
    slot = _slot(table, keys, key)
    if not table[slot]:
        count += 1
        table[slot] = count
    row = np.uint64(table[slot] - 1)
    keys[row] = key
    return row, count


@njit(cache=True)
def descending(values: Scores) -> Order:
    """A stable argsort, largest first, for up to a few hundred values.

    A value's rank is the count of larger values. That is quadratic, but has no branch to mispredict.
    """
    order, equals = np.zeros(len(values), np.intp), np.zeros(len(values), np.int32)
    for position in range(len(values)):
        value, above = values[position], np.int32(0)
        for other in range(len(values)):
            above = np.int32(above + (values[other] > value))
        order[above + equals[above]] = position
        equals[above] += 1
    return order


@njit(cache=True)
def largest(values: Scores, count: int) -> Indices:
    """The positions of the `count` largest values, largest first. Of equals, the earlier comes first."""
    best, kept, size = np.empty(min(count, len(values)), np.int32), np.empty(min(count, len(values)), np.float32), 0
    for position in range(len(values) if count else 0):
        value = values[position]
        if size < len(best) or value > kept[size - 1]:
            size = min(size + 1, len(best))
            place = np.uint64(size - 1)
            while place and kept[place - np.uint64(1)] < value:
                best[place], kept[place] = best[place - np.uint64(1)], kept[place - np.uint64(1)]
                place -= np.uint64(1)
            best[place], kept[place] = position, value
    return best


@njit(cache=True)
def gather(values: Indices, positions: Indices) -> Indices:
    """`values[positions]`, as a loop, because Numba takes a second to compile fancy indexing."""
    found = np.empty(len(positions), np.int32)
    for place in range(len(positions)):
        found[place] = values[positions[place]]
    return found


@njit(cache=True)
def first_where(items: Indices, mask: Mask, count: int) -> Indices:
    """The positions of the first `count` items for which the mask is true."""
    positions, found = np.empty(min(count, len(items)), np.int32), 0
    for position, item in enumerate(items):
        if found == len(positions):
            break
        positions[found] = position
        found += mask[item]
    return positions[:found]


@njit(cache=True)
def first_eligible(items: Indices, mask: Mask, count: int) -> Indices:
    """The first `count` items for which the mask is true."""
    return gather(items, first_where(items, mask, count))


@njit(cache=True)
def first_among(items: Indices, ascending: Indices) -> int:
    """The position of the first item that is in the sorted array `ascending`, or -1."""
    for position, item in enumerate(items):
        at, size = 0, len(ascending)
        while size > 1:
            at += size // 2 * (ascending[at + size // 2] <= item)
            size -= size // 2
        if size and ascending[at] == item:
            return position
    return -1
