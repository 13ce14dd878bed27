"""Reading the live graph: its edges, and the recommenders that run on them."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray

from suggestry.core.arrays import Floats, Indices, Mask, Scores
from suggestry.core.matrices.selection import largest_keys, sort_key, split_key
from suggestry.core.matrices.tallies import find, insert, new_table
from suggestry.graph import segments
from suggestry.graph.segments import Index, Kinds, Numbers

_SEED_BITS = (1 << 63) - 1
_LEAST_FAN_OUT = 8
"""The fewest samples that `similar` spends on each neighbour, since finding a vertex costs as much as several draws."""


class Side(IntEnum):
    USER = 0
    ITEM = 1

    @property
    def other(self) -> "Side":
        return Side.ITEM if self is Side.USER else Side.USER


class Found(NamedTuple):
    """Vertices, best first, with ties in order of number. Only `salsa` fills `via`; elsewhere it is -1."""

    vertices: Indices
    scores: Scores
    via: Indices


class View(NamedTuple):
    """The graph as it was after one `add`, for any thread. It keeps its segments in memory while it lives.

    A look-up costs one hash probe in each segment. Repeated edges all count. An unknown vertex has no edges.
    """

    by_user: Index
    by_item: Index
    visible: int
    """How many edges the open segment had."""

    @property
    def edges(self) -> int:
        return self.by_user.others[:-1].size + self.visible

    def degree(self, side: Side, vertex: int) -> int:
        """The number of a vertex's edges. It costs one look-up."""
        return int(self._degrees(side, np.array([vertex], np.int64))[0])

    def edges_of(self, side: Side, vertex: int, newest: int | None = None) -> tuple[Indices, Kinds]:
        """The neighbours and kinds of a vertex's edges, or of only the `newest`, oldest first.

        The cost is linear in those.
        """
        vertices = np.array([vertex], np.int64)
        counts = self._degrees(side, vertices)
        return self._gather(side, vertices, counts if newest is None else np.minimum(counts, _size(newest)))

    def sample(self, side: Side, vertex: int, count: int, seed: int) -> tuple[Indices, Kinds]:
        """`count` of a vertex's edges, drawn uniformly with replacement, or none if it has none."""
        vertices = np.array([vertex], np.int64)
        drawn = self._degrees(side, vertices) > 0
        return self._gather(side, vertices, drawn * _size(count), drawn, seed)

    def salsa(
        self, side: Side, seeds: ArrayLike, weights: ArrayLike, *, steps: int, count: int, seed: int, reset: float = 0.3
    ) -> Found:
        """Items by their share of a random walk's visits. Costs a look-up for each seed and up to two for each step.

        A step goes from an item through one of its users to one of that user's items, which it visits. With chance
        `reset` it starts instead from a seed, chosen by weight among those with edges. Seeds and their items are not
        left out. `via` is the last seed item, or item just reached from a seed user, from which a step led to the
        result: never the result itself, and -1 if there was none.
        """
        seeds, weights = _weighted(seeds, weights)
        visits, via = segments.walk(*self, side == Side.ITEM, seeds, weights, _size(steps), float(reset), _seed(seed))
        return Found(*most_visited(visits, via, _size(count)))

    def subgraph_salsa(
        self, users: ArrayLike, weights: ArrayLike, *, count: int, rounds: int = 3, most_edges: int = 100
    ) -> Found:
        """SALSA on only these users' edges. It scores their items by share of the weight.

        Only each user's newest `most_edges` are used. More `rounds` favour the items that many of the users share, over
        those of the heaviest users. The cost is the edges used times the rounds.
        """
        users, weights = _weighted(users, weights)
        degrees = np.minimum(self._degrees(Side.USER, users), _size(most_edges))
        usable = (degrees > 0) & (weights > 0)
        users, weights, degrees = users[usable], weights[usable], degrees[usable]
        ends, _ = self._gather(Side.USER, users, degrees)
        items, places, item_degrees = np.unique(ends, return_inverse=True, return_counts=True)
        owners, held, shares = np.repeat(np.arange(len(users)), degrees), weights / weights.sum(), np.zeros(len(items))
        for _ in range(_size(rounds)):
            shares = np.bincount(places, (held / degrees)[owners]).astype(np.float64)
            held = np.bincount(owners, (shares / item_degrees)[places])
        return _best(items, shares, count)

    def similar(self, side: Side, vertex: int, *, count: int, samples: int, seed: int) -> Found:
        """Similar vertices on the same side, by `two-edge paths between them / sqrt(product of their degrees)`.

        That is their cosine if no edge is repeated; repeats can take it above 1. At most `samples` paths are followed,
        which give an unbiased estimate, and the exact figure where they are enough for all.
        """
        first_hops = min(_size(samples), max(samples // _LEAST_FAN_OUT, 1))
        middles, stands_for = self._spread(side, np.array([vertex], np.int64), np.ones(1), first_hops, seed)
        second_hops = samples // max(len(middles), 1)
        ends, paths = self._spread(side.other, middles.astype(np.int64), stands_for, second_hops, seed + 1)
        elsewhere = ends != vertex
        others, places = np.unique(ends[elsewhere], return_inverse=True)
        lengths = np.sqrt(self._degrees(side, others.astype(np.int64)) * self.degree(side, vertex))
        return _best(others, np.bincount(places, paths[elsewhere]) / lengths, count)

    def social_proof(self, users: ArrayLike, items: ArrayLike, kinds_mask: int) -> list[tuple[int, int, int]]:
        """Each distinct (position in `items`, user, kind) of the edges between them, in that order.

        A kind counts if bit `1 << kind` of the mask is set. An item listed twice has its first position. Costs a
        look-up for each vertex, and a scan of the users' edges or of the items', whichever are fewer.
        """
        users, items = as_numbers(users), as_numbers(items)
        listed = items.tolist()
        users.sort()
        items.sort()
        user_degrees, item_degrees = self._degrees(Side.USER, users), self._degrees(Side.ITEM, items)
        if sum(user_degrees.tolist()) < sum(item_degrees.tolist()):
            who, what, kinds = self._edges_between(Side.USER, users, user_degrees, items)
        else:
            what, who, kinds = self._edges_between(Side.ITEM, items, item_degrees, users)
        edges = zip(what.tolist(), who.tolist(), kinds.tolist(), strict=True)
        return sorted({(listed.index(item), user, kind) for item, user, kind in edges if kinds_mask >> kind & 1})

    def _index(self, side: Side) -> Index:
        return self.by_user if side == Side.USER else self.by_item

    def _degrees(self, side: Side, vertices: Numbers) -> Numbers:
        return segments.degrees(self._index(side), self.visible, vertices)

    def _gather(
        self, side: Side, vertices: Numbers, counts: Numbers, drawn: Mask | None = None, seed: int = 0
    ) -> tuple[Indices, Kinds]:
        drawn = np.zeros(len(vertices), np.bool_) if drawn is None else drawn
        return segments.gather(self._index(side), self.visible, vertices, counts, drawn, _seed(seed))

    def _spread(self, side: Side, vertices: Numbers, weights: Floats, most: int, seed: int) -> tuple[Indices, Floats]:
        """Each vertex's neighbours, or a sample of `most`, with its weight scaled up to make good the sampling."""
        degrees = self._degrees(side, vertices)
        counts = np.minimum(degrees, most)
        others, _ = self._gather(side, vertices, counts, degrees > most, seed)
        return others, np.repeat(weights * degrees / np.maximum(counts, 1), counts)

    def _edges_between(
        self, side: Side, vertices: Numbers, degrees: Numbers, wanted: Numbers
    ) -> tuple[NDArray[Any], NDArray[Any], Kinds]:
        """Both ends and the kind of every edge from `vertices` to `wanted`, which ascends."""
        others, kinds = self._gather(side, vertices, degrees)
        places = np.flatnonzero(wanted.take(wanted.searchsorted(others), mode="clip") == others)
        owners = vertices[degrees.cumsum().searchsorted(places, "right")]
        return owners, others[places], kinds[places]


@njit(cache=True)
def most_visited(visits: Indices, via: Indices, count: int) -> tuple[Indices, Scores, Indices]:
    """The `count` most visited items, each with its share of the visits and its last `via` that is not -1."""
    table, items = new_table(len(visits))
    tallies, sources, found = np.zeros(len(visits), np.uint32), np.full(len(visits), -1, np.int32), 0
    for step, item in enumerate(visits):
        at, found = insert(table, items, found, item)
        tallies[at] += 1
        sources[at] = via[step] if via[step] >= 0 else sources[at]
    keys, count = np.empty(found, np.uint64), min(count, found)
    for row in range(found):
        keys[row] = sort_key(tallies[row], items[row])
    best, shares, best_via = np.empty(count, np.int32), np.empty(count, np.float32), np.empty(count, np.int32)
    for rank, key in enumerate(largest_keys(keys, count, count)[::-1]):
        tally, best[rank] = split_key(key)
        shares[rank], best_via[rank] = tally / len(visits), sources[find(table, items, best[rank])]
    return best, shares, best_via


def _best(vertices: Indices, scores: NDArray[np.floating[Any]], count: int) -> Found:
    """The `count` vertices with the highest scores. `vertices` must ascend."""
    rounded = scores.astype(np.float32)
    best = np.argsort(-rounded, kind="stable")[: _size(count)]
    return Found(vertices[best], rounded[best], np.full(len(best), -1, np.int32))


def as_numbers(values: ArrayLike) -> Numbers:
    """An int64 copy, since Numba would compile again for a read-only or strided array."""
    array = np.asarray(values)
    if array.ndim != 1 or (array.dtype.kind not in "iu" and len(array)):
        raise ValueError("Vertices and kinds must be flat arrays of integers.")
    return array.astype(np.int64)


def _weighted(seeds: ArrayLike, weights: ArrayLike) -> tuple[Numbers, Floats]:
    seeds, weights = as_numbers(seeds), np.array(weights, np.float64)
    if seeds.shape != weights.shape:
        raise ValueError("Each seed needs one weight.")
    return seeds, weights


def _size(number: int) -> int:
    if number < 0:
        raise ValueError(f"A count cannot be negative, and {number} is.")
    return int(number)


def _seed(seed: int) -> int:
    return int(seed) & _SEED_BITS
