"""The live graph's memory: segments of consecutive edges, indexed by vertex, and the compiled loops that use them.

Each segment finds a vertex in a hash table with linear probing, so its size follows the edges and not the vertices'
numbers. A key is the vertex's complement, which leaves zero for an empty slot.

The compiled loops hold the GIL, so a reader in another thread never meets an edge that is half written.
"""

from typing import NamedTuple, Self

import numpy as np
from numba import njit
from numpy.typing import NDArray

from suggestry.core.arrays import Floats, Indices, Mask
from suggestry.core.matrices.tallies import in_loops

Numbers = NDArray[np.int64]
Kinds = NDArray[np.uint8]

_KEY, _START, _DEGREE = range(3)
"""The columns of a hash table. A sealed one has no `_DEGREE`, since each list ends where the next one starts."""
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Index(NamedTuple):
    """Every segment's edges by user, or by item. Only the last segment is open for writing, and the others are sealed.

    The open segment reserves 36 bytes for each edge. A sealed one takes 5 bytes an edge and 12 a vertex.
    """

    others: Indices
    """A row for each segment, oldest first, with each edge's other vertex.

    The open segment's edges are in order of arrival, and a sealed one's are grouped by vertex.
    """
    kinds: Kinds
    """Each edge's kind, laid out as `others`."""
    sealed_tables: Indices
    """The sealed segments' hash tables, end to end. Each has a last row that holds only a start."""
    table_starts: Numbers
    open_table: Indices
    pool: Indices
    """For each vertex of the open segment, the places of its edges in `others`. Cell 0 counts the cells in use."""

    @classmethod
    def empty(cls, segment_edges: int) -> Self:
        # Not `np.empty`: unused cells go into checkpoints, and freed memory may hold an erased user's id.
        return cls(
            others=np.zeros((1, segment_edges), np.int32),
            kinds=np.zeros((1, segment_edges), np.uint8),
            sealed_tables=np.zeros((0, 2), np.int32),
            table_starts=np.zeros(1, np.int64),
            open_table=np.zeros((segment_edges * 5 // 4 + 1, 3), np.int32),
            pool=np.zeros(4 * segment_edges + 1, np.int32),
        )

    def sealed(self, most_segments: int) -> Self:
        """A copy in which the full open segment is sealed and a new one is open. The oldest may be dropped for it."""
        table, others, kinds = _seal(self, self.open_table[self.open_table[:, _KEY] != 0, _KEY])
        new, dropped = self.empty(len(others)), max(len(self.others) + 1 - most_segments, 0)
        starts = np.append(self.table_starts, self.table_starts[-1] + len(table))[dropped:]
        return new._replace(
            others=np.stack([*self.others[:-1], others, *new.others][dropped:]),
            kinds=np.stack([*self.kinds[:-1], kinds, *new.kinds][dropped:]),
            sealed_tables=np.concatenate([self.sealed_tables, table])[starts[0] :].copy(),
            table_starts=starts - starts[0],
        )


@njit(cache=True)
def append(index: Index, first: int, vertices: Numbers, others: Numbers, kinds: Numbers) -> None:
    """Add edges to an open segment that has `first` edges, and room for these."""
    table, pool = index.open_table, index.pool
    for each, vertex in enumerate(vertices):
        slot = _slot(table, 0, len(table), vertex)
        start, degree = table[slot, _START], table[slot, _DEGREE]
        if not degree & (degree - 1):  # A list is full at each power of two, and moves to a place twice as long.
            for rank in range(degree):
                pool[pool[0] + 1 + rank] = pool[start + rank]
            start, pool[0] = pool[0] + 1, pool[0] + max(2 * degree, 1)
        pool[start + degree] = first + each
        table[slot, _KEY], table[slot, _START], table[slot, _DEGREE] = ~vertex, start, degree + 1
        index.others[-1, first + each], index.kinds[-1, first + each] = others[each], kinds[each]


@njit(cache=True)
def _seal(index: Index, keys: Indices) -> tuple[Indices, Indices, Kinds]:
    """The open segment, whose table has these keys, repacked without gaps: its hash table, `others` and `kinds`."""
    slots, size, source, end = len(keys) * 3 // 2 + 1, index.others.shape[1], index.open_table, 0
    table, others, kinds = np.zeros((slots + 1, 2), np.int32), np.empty(size, np.int32), np.empty(size, np.uint8)
    for key in keys:
        table[_slot(table, 0, slots, ~key), _KEY] = key
    for slot in range(slots + 1):
        table[slot, _START] = end
        if table[slot, _KEY]:
            old = _slot(source, 0, len(source), ~table[slot, _KEY])
            for cell in range(source[old, _START], source[old, _START] + source[old, _DEGREE]):
                others[end], kinds[end] = index.others[-1, index.pool[cell]], index.kinds[-1, index.pool[cell]]
                end += 1
    return table, others, kinds


@njit(cache=True)
def degrees(index: Index, visible: int, vertices: Numbers) -> Numbers:
    """The number of each vertex's edges. Like every reader, it sees only the open segment's first `visible` edges."""
    spans, found = np.empty((len(index.others), 2), np.int64), np.empty(len(vertices), np.int64)
    for place, vertex in enumerate(vertices):
        found[place] = _locate(index, visible, vertex, spans)
    return found


@njit(cache=True)
def gather(
    index: Index, visible: int, vertices: Numbers, counts: Numbers, drawn: Mask, seed: int
) -> tuple[Indices, Kinds]:
    """`counts` edges of each vertex in turn: random ones where `drawn` is set, and elsewhere its newest, in order.

    A vertex must have the edges asked of it: one to draw from, or as many as its count.
    """
    others, kinds = np.empty(counts.sum(), np.int32), np.empty(counts.sum(), np.uint8)
    spans, end, stream = np.empty((len(index.others), 2), np.int64), 0, _mix(np.uint64(seed))
    for place, vertex in enumerate(vertices):
        degree, end = _locate(index, visible, vertex, spans), end + counts[place]
        for cell in range(end - counts[place], end):
            rank = int(_uniform(stream, cell) * degree) if drawn[place] else degree - (end - cell)
            others[cell], kinds[cell] = _edge(index, spans, rank)
    return others, kinds


@njit(cache=True)
def walk(
    by_user: Index,
    by_item: Index,
    visible: int,
    from_items: bool,
    seeds: Numbers,
    weights: Floats,
    steps: int,
    reset: float,
    seed: int,
) -> tuple[Indices, Indices]:
    """SALSA's random walk. Returns each step's visited item, and the seed item or seed user's item that it left, or -1.

    Seeds without edges or weight are passed over, and with none left there are no steps. Resets cut the walk into
    independent trips, which advance together so that their cache misses overlap. A step's random numbers depend on
    its place alone, so the result is that of taking the steps in order.
    """
    ceilings, total = np.empty(len(seeds)), 0.0
    for place, degree in enumerate(degrees(by_item if from_items else by_user, visible, seeds)):
        total += weights[place] if degree and weights[place] > 0 else 0
        ceilings[place] = total
    steps, stream, trips = steps if 0 < total < np.inf else 0, _mix(np.uint64(seed)), 0
    visits, via, goes_on = np.empty(steps, np.int32), np.empty(steps, np.int32), np.zeros(steps + 1, np.bool_)
    taking, at = np.empty(steps, np.int64), np.empty(steps, np.int64)  # Each trip's current step, and its vertex.
    for step in range(steps):
        goes_on[step] = step > 0 and _uniform(stream, 4 * step) >= reset
        if not goes_on[step]:
            at[trips] = seeds[np.searchsorted(ceilings, _uniform(stream, 4 * step + 1) * total, "right")]
            taking[trips], trips = step, trips + 1
    depth = 0 if from_items else -1  # Zero for the step that leaves a seed item, or an item of a seed user.
    while trips:
        users = at[:trips] if depth < 0 else _hop(by_item, visible, at[:trips], taking, stream, np.int64(2))
        items, trips = _hop(by_user, visible, users, taking, stream, np.int64(3)), 0
        for trip, item in enumerate(items):
            step = taking[trip]
            visits[step], via[step] = item, at[trip] if depth == 0 and item != at[trip] else -1
            taking[trips], at[trips] = step + 1, item
            trips += goes_on[step + 1]
        depth += 1
    return visits, via


@njit(cache=True)
def _hop(index: Index, visible: int, at: Numbers, steps: Numbers, stream: np.uint64, draw: np.int64) -> Numbers:
    """Follow one random edge from each vertex. `draw` picks which of its step's random numbers to use."""
    spans, reached = np.empty((len(at), len(index.others), 2), np.int64), np.empty(len(at), np.int64)
    for trip, vertex in enumerate(at):
        reached[trip] = _uniform(stream, 4 * steps[trip] + draw) * _locate(index, visible, vertex, spans[trip])
    for trip in range(len(at)):
        reached[trip] = _edge(index, spans[trip], reached[trip])[0]
    return reached


@in_loops
def _slot(table: Indices, first: int, end: int, vertex: int) -> int:
    """The vertex's slot, or the empty one that it would take, in the table between these rows. None is ever full."""
    hashed = np.uint64(vertex) * _GOLDEN >> np.uint64(32)
    slot = first + int(np.int64(hashed * np.uint64(end - first) >> np.uint64(32)))
    while (table[slot, _KEY] != ~vertex) & (table[slot, _KEY] != 0):
        slot = slot + 1 if slot + 1 < end else first
    return slot


@in_loops
def _locate(index: Index, visible: int, vertex: int, spans: Numbers) -> int:
    """Return a vertex's degree, and fill `spans` with the start and the length of its list in each segment."""
    tables, table_starts, table, pool, degree = index.sealed_tables, index.table_starts, index.open_table, index.pool, 0
    for segment in range(len(spans) - 1):
        slot = _slot(tables, table_starts[segment], table_starts[segment + 1] - 1, vertex)
        spans[segment, 0], spans[segment, 1] = tables[slot, _START], tables[slot + 1, _START] - tables[slot, _START]
        degree += spans[segment, 1]
    slot = _slot(table, 0, len(table), vertex)
    start, length = np.int64(table[slot, _START]), np.int64(table[slot, _DEGREE])
    while (length > 0) & (pool[start + length - 1] >= visible):  # These edges came after the reader's view.
        length -= 1
    spans[-1, 0], spans[-1, 1] = start, length
    return int(degree + length)


@in_loops
def _edge(index: Index, spans: Numbers, rank: int) -> tuple[int, int]:
    """The other vertex and the kind of one edge, counting from the oldest of the vertex that `spans` describes."""
    segment = 0
    while rank >= spans[segment, 1]:
        rank -= spans[segment, 1]
        segment += 1
    place = spans[segment, 0] + rank
    if segment == len(spans) - 1:
        place = index.pool[place]
    return index.others[segment, place], index.kinds[segment, place]


@njit(cache=True)
def _uniform(stream: np.uint64, draw: int) -> float:
    """The random number in [0, 1) at position `draw` of a stream. It is SplitMix64, which needs no state."""
    return float(np.int64(_mix(stream + np.uint64(draw) * _GOLDEN) >> np.uint64(11))) * 2.0**-53


@njit(cache=True)
def _mix(bits: np.uint64) -> np.uint64:
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)
