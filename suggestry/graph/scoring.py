"""Compiled loops over edges and visits that were already read from the graph."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from suggestry.graph.kernels import Numbers, Vertices

_FILTER_SIZE = 1 << 14
_DIGIT_BITS = 9
_DIGIT = (1 << _DIGIT_BITS) - 1


@njit(cache=True, nogil=True)
def most_visited(visits: Vertices, via: Vertices, count: int) -> tuple[Vertices, NDArray[np.float32], Vertices]:
    """The `count` most visited items, each with its share of the visits and its last `via` that is not -1.

    Ties go to the lower item number. The cost is linear in the number of visits.
    """
    steps = len(visits)
    items, tallies, sources = np.empty(steps, np.int32), np.empty(steps, np.int32), np.empty(steps, np.int32)
    last, previous, tally, source, most = -1, -1, 0, -1, 0
    for step in _ascending_order(visits):
        item, left = visits[step], via[step]
        again = item == previous
        last += not again
        tally = tally * again + 1
        source = source if again & (left < 0) else left
        items[last], tallies[last], sources[last] = item, tally, source
        previous, most = item, max(most, tally)
    next_rank = np.zeros(most + 1, np.int32)
    for place in range(last + 1):
        next_rank[tallies[place] - 1] += 1
    for tally in range(most - 1, 0, -1):
        next_rank[tally] += next_rank[tally + 1]
    count = min(count, last + 1)
    best, shares, best_via = np.empty(count, np.int32), np.empty(count, np.float32), np.empty(count, np.int32)
    for place in range(last + 1):
        rank = next_rank[tallies[place]]
        next_rank[tallies[place]] += 1
        if rank < count:
            best[rank], shares[rank], best_via[rank] = items[place], tallies[place] / steps, sources[place]
    return best, shares, best_via


@njit(cache=True, nogil=True)
def places_among(vertices: Vertices, wanted: Numbers) -> Numbers:
    """The positions of the vertices that are in the sorted array `wanted`. A bitmap filter skips most of the others."""
    possible = np.zeros(_FILTER_SIZE, np.uint8)
    for vertex in wanted:
        possible[vertex & (_FILTER_SIZE - 1)] = 1
    places, count = np.empty(len(vertices), np.int64), 0
    for place in range(len(vertices)):
        vertex = vertices[place]
        if possible[vertex & (_FILTER_SIZE - 1)]:
            places[count] = place
            low, span = 0, len(wanted)
            while span > 1:  # `np.searchsorted` is slow to compile.
                low += span // 2 * (wanted[low + span // 2] <= vertex)
                span -= span // 2
            count += wanted[low] == vertex
    return places[:count]


@njit(cache=True, nogil=True)
def _ascending_order(vertices: Vertices) -> NDArray[np.uint32]:
    """A stable argsort, by radix, over only the digits in use."""
    order, spare, used_bits = np.empty(len(vertices), np.uint32), np.empty(len(vertices), np.uint32), 0
    for place in range(len(vertices)):
        order[place] = place
        used_bits |= vertices[place]
    shift = 0
    while used_bits >> shift:
        starts = np.zeros(_DIGIT + 2, np.uint32)
        for vertex in vertices:
            starts[(vertex >> shift & _DIGIT) + 1] += 1
        for digit in range(_DIGIT):
            starts[digit + 1] += starts[digit]
        for source in order:
            digit = vertices[source] >> shift & _DIGIT
            spare[starts[digit]] = source
            starts[digit] += 1
        order, spare, shift = spare, order, shift + _DIGIT_BITS
    return order
