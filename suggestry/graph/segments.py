"""The memory of the live graph: a run of consecutive edges, indexed by user and by item.

Each index finds a vertex in a hash table with linear probing, so its size follows the edges and not the vertices'
numbers. A key is the vertex's complement, which leaves zero for an empty slot.
"""

from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suggestry.graph import kernels
from suggestry.graph.kernels import ITEM, USER, Numbers

_ADDRESSES = ("table", "others", "kinds", "lists", "pool", "announced")
_COUNTS = ("slots", "vertices", "pooled")
INDEX = np.dtype([(field, np.int64) for field in _ADDRESSES + _COUNTS], align=True)
"""One side of one segment. It holds addresses, so that one small array hands any number of segments to a kernel."""


class Segment:
    """The owner of the arrays that `sides` points to. Code that reads through `sides` must keep the segment alive."""

    def __init__(self, edges: int) -> None:
        self.edges = edges
        self.sides = np.zeros(2, INDEX)
        self._arrays: dict[int, NDArray[Any]] = {}

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._arrays.values())

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Point `sides` at the unpickled arrays, which have new addresses."""
        vars(self).update(state, _arrays={})
        for side, field in product((USER, ITEM), _ADDRESSES):
            if address := int(self.sides[field][side]):
                self._attach(side, self.sides["slots"][side], **{field: state["_arrays"][address]})

    def _attach(self, side: int, slots: int, **arrays: NDArray[Any]) -> None:
        self.sides["slots"][side] = slots
        for field, array in arrays.items():
            self.sides[field][side] = array.ctypes.data
            self._arrays[array.ctypes.data] = array


class OpenSegment(Segment):
    """The newest segment, which one thread writes while any may read. It reserves 59 bytes for each edge of capacity.

    `others` and `kinds` are a log, in which an edge's place is its number. A vertex's edge numbers fill slices of 1, 2,
    4, ... cells of `pool`, each after a cell with the start of the slice before. `lists` has one word for each slot,
    `start of the last slice << 32 | degree`.

    Only that word is ever overwritten, so a reader can recover any earlier state by ignoring later edge numbers. The
    writer raises `announced` before it writes edges, so while that is unchanged there are none to ignore.
    """

    def __init__(self, capacity: int) -> None:
        super().__init__(edges=0)
        self.capacity = capacity
        # Not `np.empty`: unused cells go into checkpoints, and freed memory may hold an erased user's id.
        self._ends = np.zeros(capacity, np.int32), np.zeros(capacity, np.int32)
        kinds, announced = np.zeros(capacity, np.uint8), np.zeros(1, np.int64)
        slots = capacity * 5 // 4 + 1
        for side, other in ((USER, ITEM), (ITEM, USER)):
            self._attach(
                side,
                slots,
                table=np.zeros(slots, np.int32),
                lists=np.zeros(slots, np.int64),
                pool=np.zeros(capacity * 5 // 2, np.int32),  # At worst, 2 edges take 5 cells and 4 take 10.
                others=self._ends[other],
                kinds=kinds,
                announced=announced,
            )

    def append(self, users: Numbers, items: Numbers, kinds: Numbers) -> None:
        """The edges must be valid and must fit."""
        kernels.append(self.sides, self.edges, users, items, kinds)
        self.edges += len(users)

    def owners(self, side: int) -> NDArray[np.int32]:
        """Each edge's vertex on one side."""
        return self._ends[side][: self.edges]


class SealedSegment(Segment):
    """An open segment repacked without gaps, and never written again. It takes 10 bytes an edge and 12 a vertex.

    `table` has a key and a start for each slot. A vertex's edges run from there to the next slot's start, in `others`
    and `kinds`, oldest first.
    """

    def __init__(self, source: OpenSegment) -> None:
        super().__init__(source.edges)
        for side in (USER, ITEM):
            slots = int(source.sides["vertices"][side]) * 3 // 2 + 1
            self._attach(
                side,
                slots,
                table=np.zeros((slots + 1, 2), np.int32),
                others=np.empty(self.edges, np.int32),
                kinds=np.empty(self.edges, np.uint8),
            )
            kernels.seal(source.sides[side], self.sides[side], source.owners(side))
