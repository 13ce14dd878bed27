"""The circle of trust, and SALSA on it: Who To Follow's two steps (Gupta and others, 2013).

They use explicit loops, which Numba compiles many times faster than NumPy's array operations.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from suggestry.core.arrays import Indices, Scores
from suggestry.core.matrices.selection import largest_keys, sort_key, split_key

RESET = 0.3
STEPS, CIRCLE = 1_000, 200
_MIN_WALKS_PER_EDGE = 0.5
_ROUNDS = 3
_EDGES_PER_HUB = 300


class Graph(NamedTuple):
    """Row r's edges lead to `targets[starts[r]:starts[r + 1]]`. Read-only, so that a memory map will do."""

    starts: NDArray[np.int64]
    targets: Indices
    reach: Scores
    """Within a row, the running total of the edges' weights."""


class VertexLists(NamedTuple):
    """A list of scored vertices for each row, best first, in CSR form."""

    starts: NDArray[np.int64]
    vertices: Indices
    scores: Scores


class _Frontier(NamedTuple):
    waiting: Scores
    """The number of walks that have arrived at each vertex and not yet moved on."""
    queue: Indices
    """A ring buffer of the vertices that have waiting walks."""


def graph_of(starts: NDArray[Any], targets: NDArray[Any], reach: NDArray[Any]) -> Graph:
    graph = Graph(np.asarray(starts, np.int64)[:], np.asarray(targets, np.int32)[:], np.asarray(reach, np.float32)[:])
    for array in graph:
        array.flags.writeable = False
    return graph


def running_totals(starts: NDArray[Any], weights: NDArray[Any]) -> Scores:
    totals = np.append(0, np.cumsum(weights, dtype=np.float64))
    return np.asarray(totals[1:] - np.repeat(totals[starts[:-1]], np.diff(starts)), np.float32)


@njit(cache=True, nogil=True)
def circles(graph: Graph, first_hops: Graph, seeds: NDArray[np.uint32], steps: int, size: int) -> VertexLists:
    """Personalised PageRank by Monte Carlo: for each row of `first_hops`, the most visited vertices with their shares.

    Walks start along the row's own edges, so a row may also be a user who joined after the graph was built. A walk ends
    with probability `RESET` at each step, or at a dead end. Walks at the same vertex advance together.
    """
    rows, width = len(first_hops.starts) - 1, len(graph.starts) - 1
    found, state = _empty_rows(rows, size), np.zeros(1, np.uint64)
    visits, touched, shares = np.zeros(width, np.float32), np.empty(width + 1, np.int32), np.empty(width, np.float32)
    frontier = _Frontier(np.zeros(width, np.float32), np.empty(width + 1, np.int32))
    for row in range(rows):
        state[0], first, count, total = seeds[row], 0, 0, 0.0
        end = _send_walks(first_hops, row, steps * RESET, _draw(state), frontier, 0)
        while first != end:
            vertex = frontier.queue[first]
            first = _after(first, frontier)
            walks, frontier.waiting[vertex] = frontier.waiting[vertex], 0
            touched[count] = vertex
            count += visits[vertex] == 0
            visits[vertex] += walks
            total += walks
            end = _send_walks(graph, vertex, walks * (1 - RESET), _draw(state), frontier, end)
        for place in range(count):
            shares[place], visits[touched[place]] = visits[touched[place]] / np.float32(max(total, 1.0)), 0
        _keep_best(found, row, touched[:count], shares[:count], size)
    return found


@njit(cache=True, nogil=True)
def salsa(graph: Graph, circle: VertexLists, size: int) -> tuple[VertexLists, VertexLists]:
    """The hubs and the authorities of each circle: its members, and whom they follow.

    Weight goes from each hub evenly to its authorities and from each of those evenly back. A `RESET` of it returns to
    the circle's own shares in each round, which keeps the result personal.
    """
    rows, most = len(circle.starts) - 1, 0
    for row in range(rows):
        most = max(most, _EDGES_PER_HUB * (circle.starts[row + 1] - circle.starts[row]))
    hubs, authorities = _empty_rows(rows, size), _empty_rows(rows, size)
    # The rounds use a compact copy of the circle's edges, which fits in the CPU cache. Authorities are numbered from 1.
    number_of, reached = np.zeros(len(graph.starts) - 1, np.uint32), np.empty(most + 2, np.int32)
    sources, targets = np.empty(most, np.uint32), np.empty(most, np.uint32)
    for row in range(rows):
        members = circle.vertices[circle.starts[row] : circle.starts[row + 1]]
        shares = circle.scores[circle.starts[row] : circle.starts[row + 1]]
        edges, count, follows = 0, 1, np.empty(len(members), np.float32)
        for place, member in enumerate(members):
            follows[place] = max(len(_followed(graph, member)), 1)
            for target in _followed(graph, member):
                sources[edges], targets[edges] = place, target
                edges += 1
        for edge in range(edges):
            target = targets[edge]
            new, reached[count] = number_of[target] == 0, target
            targets[edge] = number_of[target] = number_of[target] + count * new
            count += new
        for target in reached[1:count]:
            number_of[target] = 0
        held, weight = _rounds(sources[:edges], targets[:edges], shares, follows, np.int64(count))
        _keep_best(authorities, row, reached[1:count], weight[1:], size)
        _keep_best(hubs, row, members, held, size)
    return hubs, authorities


@njit(cache=True, nogil=True, error_model="numpy")
def _rounds(
    sources: NDArray[np.uint32], targets: NDArray[np.uint32], shares: Scores, follows: Scores, authorities: np.int64
) -> tuple[Scores, Scores]:
    held, followers = shares, np.zeros(authorities, np.float32)
    for target in targets:
        followers[target] += 1
    for _ in range(_ROUNDS):
        weight = _propagate(held, follows, sources, targets, len(followers))
        held = _propagate(weight, followers, targets, sources, len(shares))
        for hub in range(len(held)):
            held[hub] = np.float32(RESET) * shares[hub] + np.float32(1 - RESET) * held[hub]
    return held, weight


@njit(cache=True, nogil=True, error_model="numpy")
def _propagate(
    held: Scores, degrees: Scores, sources: NDArray[np.uint32], targets: NDArray[np.uint32], size: int
) -> Scores:
    amounts, received = np.empty(len(held), np.float32), np.zeros(size, np.float32)
    for source in range(len(held)):
        amounts[source] = held[source] / degrees[source]
    for edge in range(len(sources)):
        received[targets[edge]] += amounts[sources[edge]]
    return received


@njit(cache=True, nogil=True, inline="always")
def _followed(graph: Graph, vertex: int) -> Indices:
    start = graph.starts[vertex]
    return graph.targets[start : min(graph.starts[vertex + 1], start + _EDGES_PER_HUB)]


@njit(cache=True, nogil=True, inline="always")
def _send_walks(graph: Graph, row: int, walks: float, draw: float, frontier: _Frontier, end: int) -> int:
    """Send walks down a row's edges, and return the queue's new end.

    Where there are enough of them, each edge gets exactly its share. Otherwise whole walks go to evenly spaced points
    among the edges' weights, starting from `draw`, which is right on average.
    """
    low, high = graph.starts[row], graph.starts[row + 1]
    if low == high:
        return end
    if walks >= _MIN_WALKS_PER_EDGE * (high - low):
        scale, before = walks / graph.reach[high - 1], np.float32(0)
        for edge in range(low, high):
            end = _arrive(graph.targets[edge], (graph.reach[edge] - before) * scale, frontier, end)
            before = graph.reach[edge]
        return end
    while draw < walks:
        point, span = draw / walks * graph.reach[high - 1], high - low
        while span > 1:
            low += span // 2 * (graph.reach[low + span // 2 - 1] <= point)
            span -= span // 2
        end = _arrive(graph.targets[low], 1.0, frontier, end)
        draw += 1
    return end


@njit(cache=True, nogil=True, inline="always")
def _arrive(vertex: int, walks: float, frontier: _Frontier, end: int) -> int:
    before = frontier.waiting[vertex]
    frontier.waiting[vertex], frontier.queue[end] = before + walks, vertex
    return _after(end, frontier) if before == 0 and frontier.waiting[vertex] > 0 else end


@njit(cache=True, nogil=True, inline="always")
def _after(place: int, frontier: _Frontier) -> int:
    return place + 1 if place + 1 < len(frontier.queue) else 0


@njit(cache=True, nogil=True, inline="always")
def _draw(state: NDArray[np.uint64]) -> float:
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return float((state[0] >> np.uint64(40)) / 2.0**24)


@njit(cache=True, nogil=True)
def _empty_rows(rows: int, size: int) -> VertexLists:
    return VertexLists(np.zeros(rows + 1, np.int64), np.empty(rows * size, np.int32), np.empty(rows * size, np.float32))


@njit(cache=True, nogil=True)
def _keep_best(found: VertexLists, row: int, vertices: Indices, scores: Scores, size: int) -> None:
    """Append the vertices with the highest scores, lower numbers first among equals."""
    keys, bits = np.empty(len(vertices), np.uint64), scores.view(np.uint32)
    for place in range(len(keys)):
        keys[place] = sort_key(bits[place], vertices[place])
    best, bits = largest_keys(keys, size, size), found.scores.view(np.uint32)
    found.starts[row + 1] = end = found.starts[row] + len(best)
    for place, key in enumerate(best):
        bits[end - 1 - place], found.vertices[end - 1 - place] = split_key(key)
