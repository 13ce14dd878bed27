"""The newest edges between users and items, in memory. A `View` of them has the recommenders.

After GraphJet (Sharma and others, VLDB 2016): time-ordered segments, one writer, and readers in any thread.

>>> graph = LiveGraph()
>>> graph.add(users=[1, 2, 2], items=[10, 10, 20], kinds=[0, 0, 3])
>>> found = graph.view().salsa(Side.USER, [1], [1.0], steps=1000, count=5, seed=0)
>>> found.vertices.tolist(), found.via.tolist()
([10, 20], [-1, 10])
"""

from numpy.typing import ArrayLike

from suggestry.graph.segments import Index, append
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
        self._segment_edges, self._segments = segment_edges, segments
        self._view = View(Index.empty(segment_edges), Index.empty(segment_edges), visible=0)

    @property
    def nbytes(self) -> int:
        """The memory in use, counting the open segment's full capacity."""
        return sum(array.nbytes for array in (*self._view.by_user, *self._view.by_item))

    def add(self, users: ArrayLike, items: ArrayLike, kinds: ArrayLike) -> None:
        """Add edges, oldest first. One thread at a time may call this, and a view shows all of a call or none."""
        users, items, kinds = as_numbers(users), as_numbers(items), as_numbers(kinds)
        if not len(users) == len(items) == len(kinds):
            raise ValueError("Each edge needs one user, one item and one kind.")
        if ((users | items) >> 31 | kinds >> 3).any():
            raise ValueError("Vertices must be from 0 to 2**31 - 1, and kinds from 0 to 7.")
        by_user, by_item, filled = self._view
        while len(users):
            if filled == self._segment_edges:
                by_user, by_item, filled = by_user.sealed(self._segments), by_item.sealed(self._segments), 0
            count = min(self._segment_edges - filled, len(users))
            append(by_user, filled, users[:count], items, kinds)
            append(by_item, filled, items[:count], users, kinds)
            users, items, kinds, filled = users[count:], items[count:], kinds[count:], filled + count
        self._view = View(by_user, by_item, filled)

    def view(self) -> View:
        """A read-only view of the graph as of the last `add`. It copies nothing."""
        return self._view


def warm_up() -> None:
    """Compile or load every kernel. Each is only ever called with one set of types, so no later call compiles."""
    graph = LiveGraph(segment_edges=2, segments=2)
    graph.add([0, 0, 1], [0, 1, 1], [0, 0, 0])
    view = graph.view()
    view.salsa(Side.USER, [0], [1.0], steps=1, count=1, seed=0)
    view.edges_of(Side.USER, 0)
