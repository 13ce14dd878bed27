"""The circle of trust, and SALSA on it: Who To Follow's two steps (Gupta and others, 2013).

Numba's cache notices a change to this file alone, so no function here calls a compiled one elsewhere.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

RESET = 0.3
STEPS, CIRCLE = 4_000, 200
_ROUNDS = 3
_EDGES_PER_HUB = 300

Vertices = NDArray[np.int32]
Weights = NDArray[np.float32]


class Graph(NamedTuple):
    """Row r's edges lead to `targets[starts[r]:starts[r + 1]]`. Read-only, so that a memory map will do."""

    starts: NDArray[np.int64]
    targets: Vertices
    reach: Weights
    """Within a row, the running total of the edges' weights."""


class Rows(NamedTuple):
    """CSR, each row best first."""

    starts: NDArray[np.int64]
    vertices: Vertices
    scores: Weights


def graph_of(starts: NDArray[Any], targets: NDArray[Any], reach: NDArray[Any]) -> Graph:
    arrays = [
        np.asarray(each, dtype).view()
        for each, dtype in zip((starts, targets, reach), (np.int64, np.int32, np.float32), strict=True)
    ]
    for array in arrays:
        array.flags.writeable = False
    return Graph(*arrays)


def running_totals(starts: NDArray[Any], weights: NDArray[Any]) -> Weights:
    totals = np.append(0, np.cumsum(weights, dtype=np.float64))
    return np.asarray(totals[1:] - np.repeat(totals[starts[:-1]], np.diff(starts)), np.float32)


@njit(cache=True, nogil=True)
def circles(graph: Graph, first_hops: Graph, seeds: NDArray[np.uint32], steps: int, size: int) -> Rows:
    """Personalised PageRank by Monte Carlo: for each row of `first_hops`, the most visited vertices with their shares.

    A walk starts over, through the row's own edges, with probability `RESET` at each step and at every dead end. So a
    row may be a user of the graph, or one who has joined since.
    """
    rows = len(first_hops.starts) - 1
    found = _empty_rows(rows, size)
    visits, touched = np.zeros(len(graph.starts) - 1, np.float32), np.empty(steps, np.int32)
    for row in range(rows):
        state, vertex, count = np.uint64(seeds[row]), -1, 0
        for _ in range(steps if first_hops.starts[row + 1] > first_hops.starts[row] else 0):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            draw = (state >> np.uint64(40)) / 2.0**24
            if vertex < 0 or graph.starts[vertex + 1] == graph.starts[vertex]:
                vertex = _follow(first_hops, row, draw)
            elif draw < RESET:
                vertex = _follow(first_hops, row, draw / RESET)
            else:
                vertex = _follow(graph, vertex, (draw - RESET) / (1 - RESET))
            touched[count] = vertex
            count += visits[vertex] == 0
            visits[vertex] += 1
        _keep_best(found, row, touched[:count], visits, size, 1 / steps)
    return found


@njit(cache=True, nogil=True)
def salsa(graph: Graph, circle: Rows, size: int) -> tuple[Rows, Rows]:
    """The hubs and the authorities of each circle: its members, and whom they follow.

    Weight goes from each hub evenly to its authorities and from each of those evenly back. A `RESET` of it returns to
    the circle's own shares in each round, which keeps the result personal.
    """
    rows, width = len(circle.starts) - 1, len(graph.starts) - 1
    hubs, authorities = _empty_rows(rows, size), _empty_rows(rows, size)
    followers, weight, touched = np.zeros(width, np.float32), np.zeros(width, np.float32), np.empty(width + 1, np.int32)
    for row in range(rows):
        members = circle.vertices[circle.starts[row] : circle.starts[row + 1]]
        shares = circle.scores[circle.starts[row] : circle.starts[row + 1]]
        held, count = shares.copy(), 0
        for member in members:
            for target in _followed(graph, member):
                touched[count] = target
                count += followers[target] == 0
                followers[target] += 1
        for _ in range(_ROUNDS):
            weight[touched[:count]] = 0
            for place in range(len(members)):
                targets = _followed(graph, members[place])
                each = held[place] / max(len(targets), 1)
                for target in targets:
                    weight[target] += each
            for place in range(len(members)):
                back = np.float32(0)
                for target in _followed(graph, members[place]):
                    back += weight[target] / followers[target]
                held[place] = RESET * shares[place] + (1 - RESET) * back
        followers[touched[:count]] = 0
        _keep_best(authorities, row, touched[:count], weight, size, 1.0)
        weight[members] = held
        _keep_best(hubs, row, members, weight, size, 1.0)
    return hubs, authorities


@njit(cache=True, nogil=True, inline="always")
def _followed(graph: Graph, vertex: int) -> Vertices:
    start = graph.starts[vertex]
    return graph.targets[start : min(graph.starts[vertex + 1], start + _EDGES_PER_HUB)]


@njit(cache=True, nogil=True, inline="always")
def _follow(graph: Graph, row: int, draw: float) -> int:
    low, high = graph.starts[row], graph.starts[row + 1] - 1
    point = draw * graph.reach[high]
    while low < high:
        middle = (low + high) // 2
        if graph.reach[middle] <= point:
            low = middle + 1
        else:
            high = middle
    return int(graph.targets[low])


@njit(cache=True, nogil=True)
def _empty_rows(rows: int, size: int) -> Rows:
    return Rows(np.zeros(rows + 1, np.int64), np.empty(rows * size, np.int32), np.empty(rows * size, np.float32))


@njit(cache=True, nogil=True)
def _keep_best(found: Rows, row: int, vertices: Vertices, totals: Weights, size: int, scale: float) -> None:
    """Append the vertices with the highest totals, lower numbers first among equals, and clear all of their totals."""
    bits, keys = totals.view(np.int32), np.empty(len(vertices), np.int64)
    for place in range(len(vertices)):  # Positive floats order as their bits do.
        keys[place] = vertices[place] - (np.int64(bits[vertices[place]]) << 32)
    best = np.sort(np.partition(keys, size)[:size] if len(keys) > size else keys)
    start = found.starts[row]
    found.starts[row + 1] = start + len(best)
    for place in range(len(best)):
        vertex = best[place] & 0xFFFFFFFF
        found.vertices[start + place], found.scores[start + place] = vertex, totals[vertex] * scale
    totals[vertices] = 0
