"""Compiled loops over a request's hundred or so items. At that size, NumPy's overhead exceeds the work."""

from statistics import NormalDist

import numpy as np
from numba import njit
from numpy.typing import NDArray

from suggestry.core.arrays import Floats, Indices, Mask, Order
from suggestry.core.matrices.approximations import log
from suggestry.core.matrices.tallies import descending

_NORMAL = np.array([NormalDist().inv_cdf((step + 0.5) / 1024) for step in range(1024)])


@njit(cache=True)
def current(
    items: Indices, recommendable: Mask, appeared: Floats, oldest: float, published: Floats, latest: float
) -> Mask:
    """Which items are recommendable, appeared since `oldest` and are published by `latest`. Unknown times pass."""
    keep = np.empty(len(items), np.bool_)
    for place, item in enumerate(items):
        keep[place] = recommendable[item] and not appeared[item] < oldest and not published[item] > latest
    return keep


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
def noisy_order(ranks: Floats, deviation: float, seed: int) -> Order:
    """The order that sorts ln(rank) + N(0, deviation) ascending. The noise is from SplitMix64."""
    keys, state = np.empty(len(ranks), np.float32), np.uint64(seed)
    for place in range(len(ranks)):
        state += np.uint64(0x9E3779B97F4A7C15)
        mixed = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
        mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
        keys[place] = -log(np.float32(ranks[place])) - deviation * _NORMAL[mixed >> np.uint64(54)]
    return descending(keys)


def warm_up() -> None:
    """Compile or load each kernel, so that no request pays for it."""
    items, times, sizes, codes = np.zeros(0, np.int32), np.zeros(0), np.zeros(0, np.int64), np.zeros(0, np.uint64)
    current(items, np.zeros(0, np.bool_), times, 0.0, times, 0.0)
    in_groups(items, sizes, sizes, codes, codes)
    noisy_order(times, 0.0, 0)
