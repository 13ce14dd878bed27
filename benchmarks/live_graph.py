"""The live graph beside static CSR indexes of the same power-law edges: memory, inserts and SALSA, on one core."""

import numpy as np
import typer
from numba import njit
from numpy.typing import NDArray
from scipy import sparse

from benchmarks.timing import race
from suggestry.core.arrays import Indices
from suggestry.graph.live_graph import LiveGraph, Side, warm_up
from suggestry.graph.segments import _mix, _uniform
from suggestry.graph.view import most_visited

SEGMENTS, BATCH = 8, 10_000
EDGES_A_USER, EDGES_AN_ITEM = 20, 40
QUERIES, STEPS, RESET, COUNT = 100, 10_000, 0.3, 100

Lists = tuple[Indices, Indices]
"""CSR's `indptr` and `indices`."""


def power_law(random: np.random.Generator, vertices: int, edges: int, exponent: float) -> Indices:
    """Each edge's vertex, such that the degree falls as `rank ** -exponent` and numbers say nothing of rank."""
    ranks = (vertices * random.random(edges) ** (1 / (1 - exponent))).astype(np.int32)
    return random.permutation(vertices).astype(np.int32)[ranks]


def lists_of(matrix: sparse.csr_array) -> Lists:
    """With a repeated edge listed as often as it came, as in the live graph."""
    ends = np.concatenate([[0], matrix.data.cumsum()])
    return ends[matrix.indptr].astype(np.int32), np.repeat(matrix.indices, matrix.data)


@njit(nogil=True, inline="always")
def static_neighbour(lists: Lists, vertex: int, chance: float) -> int:
    starts, others = lists
    return int(np.int64(others[starts[vertex] + int(chance * (starts[vertex + 1] - starts[vertex]))]))


@njit(nogil=True)
def static_walk(by_user: Lists, by_item: Lists, start: int, seed: int) -> tuple[Indices, Indices]:
    """`segments.walk` from one user, with the same random numbers."""
    visits, via, stream = np.empty(STEPS, np.int32), np.empty(STEPS, np.int32), _mix(np.uint64(seed))
    item, near_seed = 0, False
    for step in range(STEPS):
        at_user = step == 0 or _uniform(stream, 4 * step) < RESET
        user = start if at_user else static_neighbour(by_item, item, _uniform(stream, 4 * step + 2))
        reached = static_neighbour(by_user, user, _uniform(stream, 4 * step + 3))
        visits[step], via[step] = reached, item if near_seed and not at_user and item != reached else -1
        item, near_seed = reached, at_user
    return visits, via


def race_inserts(users: Indices, items: Indices, kinds: NDArray[np.uint8]) -> tuple[LiveGraph, Lists, Lists]:
    edges, graph, ones = len(users), LiveGraph(), np.ones(len(users), np.int32)
    matrices: list[sparse.csr_array] = []

    def insert() -> None:
        nonlocal graph
        graph = LiveGraph(-(-edges // SEGMENTS), SEGMENTS)
        for start in range(0, edges, BATCH):
            graph.add(users[start : start + BATCH], items[start : start + BATCH], kinds[start : start + BATCH])

    def build() -> None:
        by_user = sparse.csr_array((ones, (users, items)))
        matrices[:] = by_user, by_user.T.tocsr()

    live, static = race({f"live graph, {BATCH:,} edges a call": insert, "both CSR indexes, SciPy": build}, 3).values()
    print(f"inserts take {live / static:.2f} times as long (target: 3): {edges / live:,.0f} edges/s")
    print(f"{graph.nbytes / graph.view().edges:.1f} bytes an edge (target: 24)")
    return graph, lists_of(matrices[0]), lists_of(matrices[1])


def race_queries(graph: LiveGraph, by_user: Lists, by_item: Lists, askers: list[int]) -> None:
    def walk_live() -> None:
        for seed, user in enumerate(askers):
            graph.view().salsa(Side.USER, [user], [1.0], steps=STEPS, count=COUNT, seed=seed, reset=RESET)

    def walk_static() -> None:
        for seed, user in enumerate(askers):
            most_visited(*static_walk(by_user, by_item, user, seed), COUNT)

    title = f"{len(askers)} walks of {STEPS:,} steps"
    live, static = race({f"{title}, live graph": walk_live, f"{title}, static CSR": walk_static}).values()
    print(f"SALSA takes {live / static:.2f} times as long (target: 3): {len(askers) / live:,.0f} queries/s")


def main(edges: int = 20_000_000) -> None:
    warm_up()
    random = np.random.default_rng(0)
    users = power_law(random, edges // EDGES_A_USER, edges, exponent=0.6)
    items = power_law(random, edges // EDGES_AN_ITEM, edges, exponent=0.8)
    print(f"{edges:,} edges, {edges // EDGES_A_USER:,} users, {edges // EDGES_AN_ITEM:,} items, {SEGMENTS} segments")
    graph, by_user, by_item = race_inserts(users, items, random.integers(8, size=edges, dtype=np.uint8))
    race_queries(graph, by_user, by_item, random.choice(users, QUERIES).tolist())


if __name__ == "__main__":
    typer.run(main)
