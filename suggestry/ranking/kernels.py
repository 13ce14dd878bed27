"""Compiled loops over a request's hundred or so items. At that size, NumPy's overhead exceeds the work."""

from statistics import NormalDist

import numpy as np
from numba import njit
from numpy.typing import NDArray

from suggestry.core.arrays import Floats, Indices, Mask, Order, Scores
from suggestry.core.matrices.tallies import descending, find, insert, new_table

_NORMAL = np.array([NormalDist().inv_cdf((step + 0.5) / 1024) for step in range(1024)])


@njit(cache=True)
def in_groups(
    items: Indices,
    starts: NDArray[np.int64],
    counts: NDArray[np.int64],
    codes: NDArray[np.uint64],
    wanted: NDArray[np.uint64],
) -> Mask:
    """Which items have any of the `wanted` codes. An item's codes are `codes[starts[item]:][:counts[item]]`."""
    found = np.zeros(len(items), np.bool_)
    for place, item in enumerate(items):
        for cell in range(starts[item], starts[item] + counts[item]):
            for code in wanted:
                found[place] |= codes[cell] == code
    return found


@njit(cache=True)
def _key_of(code: np.uint64) -> int:
    """A group's code, cut to what a hash table's keys hold."""
    return int(np.int32(code))


@njit(cache=True)
def shared_groups(
    items: Indices, history: Indices, starts: NDArray[np.int64], counts: NDArray[np.int64], codes: NDArray[np.uint64]
) -> Scores:
    """Two rows: whether each item shares a group with the newest of the history, and how usual its groups are there."""
    table, keys = new_table(counts[history].sum())
    times_read, found, of_newest = np.zeros(len(keys), np.float32), 0, 0
    for place, item in enumerate(history):
        for code in codes[starts[item] : starts[item] + counts[item]]:
            at, found = insert(table, keys, found, _key_of(code))
            times_read[at] += 1
        of_newest = of_newest if place else found
    shared = np.zeros((2, len(items)), np.float32)
    for place, item in enumerate(items):
        for code in codes[starts[item] : starts[item] + counts[item]]:
            row = find(table, keys, _key_of(code))
            if row >= 0:
                shared[0, place] = max(shared[0, place], row < of_newest)
                shared[1, place] = max(shared[1, place], times_read[row] / (len(history) + 2))
    return shared


@njit(cache=True, fastmath={"contract"})
def clipped_sums(features: Scores, terms: Scores) -> Scores:
    """Each column's weighted sum. `terms` has a row for each feature: its weight, and the range that it is held to."""
    sums = np.zeros(features.shape[1], np.float32)
    for row in range(len(features)):
        values, weight, low, high = features[row], terms[row, 0], terms[row, 1], terms[row, 2]
        for at in range(len(sums) if weight else 0):
            sums[at] += weight * min(max(values[at], low), high)
    return sums


@njit(cache=True)
def _normal(seed: int, key: int) -> float:
    """A draw from N(0, 1) that depends on the seed and the key alone, by SplitMix64."""
    state = np.uint64(seed) + np.uint64(key + 1) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return float(_NORMAL[mixed >> np.uint64(54)])


@njit(cache=True)
def noise_of(items: Indices, seed: int) -> Scores:
    """A draw from N(0, 1) for each item, which does not depend on the other items."""
    noise = np.empty(len(items), np.float32)
    for place, item in enumerate(items):
        noise[place] = _normal(seed, item)
    return noise


@njit(cache=True)
def noisy_order(ranks: Floats, deviation: float, seed: int) -> Order:
    """The order that is ascending in ln(rank) + N(0, deviation)."""
    keys = np.empty(len(ranks), np.float32)
    for place in range(len(ranks)):
        keys[place] = -np.log(np.float32(ranks[place])) - deviation * _normal(seed, place)
    return descending(keys)


def warm_up() -> None:
    """Compile or load each kernel, so that no request pays for it."""
    items, sizes, codes = np.zeros(0, np.int32), np.zeros(0, np.int64), np.zeros(0, np.uint64)
    in_groups(items, sizes, sizes, codes, codes)
    clipped_sums(np.zeros((1, 1), np.float32), np.zeros((1, 3), np.float32))
    noise_of(items, 0)
    noisy_order(np.zeros(0), 0.0, 0)
