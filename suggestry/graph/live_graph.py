"""The newest edges between users and items, in memory. A `View` of them has the recommenders.

After GraphJet (Sharma and others, VLDB 2016): time-ordered segments, one writer, any number of readers, no locks.

>>> graph = LiveGraph()
>>> graph.add(users=[1, 2, 2], items=[10, 10, 20], kinds=[0, 0, 3])
>>> found = graph.view().salsa(Side.USER, [1], [1.0], steps=1000, count=5, seed=0)
>>> found.vertices.tolist(), found.via.tolist()
([10, 20], [-1, 10])
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from suggestry.graph import kernels
from suggestry.graph.segments import INDEX, OpenSegment, SealedSegment, Segment
from suggestry.graph.view import Found, Side, View, as_numbers

__all__ = ["Found", "LiveGraph", "Side", "View", "warm_up"]

_MOST_SEGMENT_EDGES = 1 << 28
"""This limit keeps every position in a segment within 31 bits."""


class LiveGraph:
    """A bipartite graph of up to `segments` segments of `segment_edges` edges.

    When all are full, the oldest is dropped.

    Users and items are numbered separately, from 0 to 2**31 - 1, and an edge has a kind from 0 to 7.
    """

    def __init__(self, segment_edges: int = 1 << 18, segments: int = 8) -> None:
        if not 1 <= segment_edges <= _MOST_SEGMENT_EDGES or segments < 1:
            raise ValueError(f"A live graph needs one segment or more, each of 1 to {_MOST_SEGMENT_EDGES:,} edges.")
        self._segment_edges, self._most_sealed = segment_edges, segments - 1
        self._open_after(())
        self._publish()

    @property
    def nbytes(self) -> int:
        """The memory in use, counting the open segment's full capacity."""
        return sum(segment.nbytes for segment in self._segments)

    def add(self, users: ArrayLike, items: ArrayLike, kinds: ArrayLike) -> None:
        """Add edges, oldest first. One thread at a time may call this, and a view shows all of a call or none."""
        users, items, kinds = as_numbers(users), as_numbers(items), as_numbers(kinds)
        if not len(users) == len(items) == len(kinds):
            raise ValueError("Each edge needs one user, one item and one kind.")
        if not kernels.are_edges(users, items, kinds):
            raise ValueError("Vertices must be from 0 to 2**31 - 1, and kinds from 0 to 7.")
        start = 0
        while start < len(users):
            if self._open.edges == self._segment_edges:
                sealed = (*self._segments[:-1], SealedSegment(self._open))
                self._open_after(sealed[max(len(sealed) - self._most_sealed, 0) :])
            end = start + self._segment_edges - self._open.edges
            self._open.append(users[start:end], items[start:end], kinds[start:end])
            start = end
        self._publish()

    def view(self) -> View:
        """A read-only view of the graph as of the last `add`. It copies nothing."""
        return self._view

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._list_segments()
        self._publish()

    def _open_after(self, sealed: tuple[Segment, ...]) -> None:
        self._open = OpenSegment(self._segment_edges)
        self._segments = (*sealed, self._open)
        self._list_segments()

    def _list_segments(self) -> None:
        self._directory = np.empty((2, len(self._segments)), INDEX)
        for column, segment in enumerate(self._segments):
            self._directory[:, column] = segment.sides

    def _publish(self) -> None:
        edges = (len(self._segments) - 1) * self._segment_edges + self._open.edges
        self._view = View(self._segments, self._directory, edges)


def warm_up() -> None:
    """Compile or load every kernel. Each is only ever called with one set of types, so no later call compiles."""
    graph = LiveGraph(segment_edges=2, segments=2)
    graph.add([0, 0, 1], [0, 1, 1], [0, 0, 0])
    view = graph.view()
    view.salsa(Side.USER, [0], [1.0], steps=1, count=1, seed=0)
    view.subgraph_salsa([0], [1.0], count=1)
    view.similar(Side.ITEM, 0, count=1, samples=1, seed=0)
    view.social_proof([0], [0], kinds_mask=1)
