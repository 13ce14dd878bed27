"""Compiled loops that write and read the live graph's segments. `segments.py` describes their layout.

A `directory` has a row for each side and a column for each segment, oldest first. The last segment is the open one,
and a reader sees its first `visible` edges. Any number may be asked about: one that is no vertex has no edges.

Numba's cache is not invalidated by changes to other files, so all code that knows the layout is here.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from suggestry.core.matrices.prefetching import prefetch

Numbers = NDArray[np.int64]
Vertices = NDArray[np.int32]
Kinds = NDArray[np.uint8]
Weights = NDArray[np.float64]
Indexes = NDArray[np.void]
Index = Any  # One record of `segments.INDEX`.

USER, ITEM = 0, 1
_LOW_BITS = 0xFFFFFFFF
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_OPEN_STRIDE, _SEALED_STRIDE = 1, 2
"""The distance, in array cells, between consecutive keys of an open or a sealed hash table."""
_EDGES_AHEAD, _LOOKUPS_AHEAD = 16, 3
"""How far ahead a loop prefetches: in edges for the writer, and in vertices for a reader."""

# These intrinsics add the raw pointers and atomic loads and stores that Numba lacks. Addresses are unchecked, so the
# caller must keep the arrays alive.
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


def _pointer_to(element: Any) -> Callable[..., Any]:
    def cast(_typing: Any, address: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

        return types.CPointer(element)(types.int64), emit  # type: ignore[no-untyped-call]

    return _intrinsic(cast)


uint8s, int32s, int64s = _pointer_to(types.uint8), _pointer_to(types.int32), _pointer_to(types.int64)


@_intrinsic
def publish(_typing: Any, pointer: Any, place: Any, value: Any) -> Any:
    """`pointer[place] = value` with release ordering: a thread that sees the value also sees all earlier writes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        cell = builder.gep(arguments[0], [arguments[1]])
        builder.store_atomic(arguments[2], cell, "release", pointer.dtype.bitwidth // 8)

    return types.void(pointer, types.int64, pointer.dtype), emit


@_intrinsic
def observe(_typing: Any, pointer: Any, place: Any) -> Any:
    """`pointer[place]`, read atomically with acquire ordering."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(builder.gep(arguments[0], [arguments[1]]), "acquire", pointer.dtype.bitwidth // 8)

    return pointer.dtype(pointer, types.int64), emit


@_intrinsic
def top_bit(_typing: Any, number: Any) -> Any:
    """The largest power of two that is at most a positive number."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.lshr(arguments[0].type(1 << 63), builder.ctlz(arguments[0], cgutils.true_bit))

    return types.int64(types.int64), emit


@njit(cache=True, nogil=True)
def are_edges(users: Numbers, items: Numbers, kinds: Numbers) -> bool:
    """Whether every vertex fits in 31 bits and every kind in 3."""
    excess = 0
    for edge in range(len(users)):
        excess |= (users[edge] | items[edge]) >> 31 | kinds[edge] >> 3
    return excess == 0


@njit(cache=True, nogil=True)
def append(sides: Indexes, first: int, users: Numbers, items: Numbers, kinds: Numbers) -> None:
    """Add edges to an open segment that has `first` edges and room for these. Only the writer thread may call it."""
    by_user, by_item = sides[USER], sides[ITEM]
    publish(int64s(by_user.announced), 0, first + len(users))
    for edge in range(len(users)):
        int32s(by_user.others)[first + edge] = items[edge]
        int32s(by_item.others)[first + edge] = users[edge]
        uint8s(by_user.kinds)[first + edge] = kinds[edge]
    _list_edges(by_user, first, users)
    _list_edges(by_item, first, items)


@njit(cache=True, nogil=True)
def seal(source: Index, target: Index, owners: Vertices) -> None:
    """Repack one side of a full segment into an empty sealed index. `owners` is each edge's vertex on that side."""
    keys, lists, table = int32s(source.table), int64s(source.lists), int32s(target.table)
    taken, count = np.empty(source.vertices + 1, np.int32), 0
    for slot in range(source.slots):
        taken[count] = slot
        count += keys[slot] != 0  # An `if` here would often be mispredicted.
    for place in range(count):
        key = keys[taken[place]]
        slot = _slot(target, _SEALED_STRIDE, ~key)
        table[2 * slot], table[2 * slot + 1] = key, lists[taken[place]] & _LOW_BITS
    end = 0
    for slot in range(target.slots + 1):
        end += table[2 * slot + 1]
        table[2 * slot + 1] = end
    # Each list is filled backwards, so its end offset finishes as its start offset.
    for edge in range(len(owners) - 1, -1, -1):
        prefetch(table, 2 * _home(target, owners[max(edge - _EDGES_AHEAD, 0)]))
        cell = 2 * _slot(target, _SEALED_STRIDE, owners[edge]) + 1
        place = table[cell] - 1
        table[cell] = place
        int32s(target.others)[place] = int32s(source.others)[edge]
        uint8s(target.kinds)[place] = uint8s(source.kinds)[edge]


@njit(cache=True, nogil=True)
def degrees(directory: Indexes, visible: int, side: int, vertices: Numbers) -> Numbers:
    indexes, spans, found = directory[side], _new_spans(directory[side]), np.empty(len(vertices), np.int64)
    for place in range(len(vertices)):
        _prefetch_slots(indexes, vertices[min(place + _LOOKUPS_AHEAD, len(vertices) - 1)])
        found[place] = _locate(indexes, visible, vertices[place], spans)
    return found


@njit(cache=True, nogil=True)
def gather(
    directory: Indexes, visible: int, side: int, vertices: Numbers, counts: Numbers, drawn: NDArray[np.bool_], seed: int
) -> tuple[Vertices, Kinds]:
    """`counts` edges of each vertex in turn: random ones where `drawn` is set, and elsewhere its newest, in order.

    A vertex must have the edges asked of it: one to draw from, or as many as its count.
    """
    total = 0
    for count in counts:
        total += count
    others, kinds = np.empty(total, np.int32), np.empty(total, np.uint8)
    indexes, spans, end, stream = directory[side], _new_spans(directory[side]), 0, _mix(np.uint64(seed))
    for place in range(len(vertices)):
        degree = _locate(indexes, visible, vertices[place], spans)
        start, end = end, end + counts[place]
        if drawn[place]:
            for cell in range(start, end):
                segment, rank = _choose(spans, int(_uniform(stream, cell) * degree))
                others[cell], kinds[cell] = _edge(indexes, spans, segment, rank)
        else:
            cell = end
            for segment in range(len(indexes) - 1, -1, -1):
                count = min(spans[segment, 0], cell - start)
                cell, skipped = cell - count, spans[segment, 0] - count
                if segment == len(indexes) - 1:
                    for rank in range(count):
                        others[cell + rank], kinds[cell + rank] = _edge(indexes, spans, segment, skipped + rank)
                else:  # A plain copy, which unsigned places let the compiler vectorise.
                    index, first = indexes[segment], spans[segment, 1] + skipped
                    sealed_others, sealed_kinds = int32s(index.others), uint8s(index.kinds)
                    for rank in range(count):
                        others[np.uint64(cell + rank)] = sealed_others[first + rank]
                        kinds[np.uint64(cell + rank)] = sealed_kinds[first + rank]
    return others, kinds


@njit(cache=True, nogil=True)
def walk(
    directory: Indexes, visible: int, side: int, seeds: Numbers, weights: Weights, steps: int, reset: float, seed: int
) -> tuple[Vertices, Vertices]:
    """SALSA's random walk. Returns each step's visited item, and the seed item or seed user's item that it left, or -1.

    Seeds without edges or weight are passed over, and with none left there are no steps. Resets cut the walk into
    independent trips, which advance together so that their cache misses overlap. A step's random numbers depend on
    its place alone, so the result is that of taking the steps in order.
    """
    starts, ceilings = _usable_seeds(directory, visible, side, seeds, weights)
    steps = steps if len(starts) else 0
    visits, via, stream = np.empty(steps, np.int32), np.full(steps, -1, np.int32), _mix(np.uint64(seed))
    # For each trip under way: the step that it is taking, the vertex that it is at, and the item that it came from.
    taking, at, left = np.empty(steps, np.int64), np.empty(steps, np.int64), np.empty(steps, np.int64)
    goes_on, trips = np.zeros(steps + 1, np.bool_), 0
    for step in range(steps):
        goes_on[step] = (step > 0) & (_uniform(stream, 4 * step) >= reset)
        taking[trips] = step
        trips += not goes_on[step]
    for trip in range(trips):
        bound = _uniform(stream, 4 * taking[trip] + 1) * ceilings[-1]
        at[trip] = left[trip] = starts[_first_above(ceilings, 0, len(starts) - 1, bound)]
    depth = 0 if side == ITEM else -1  # Zero for the step that leaves a seed item, or an item of a seed user.
    while trips:
        if depth >= 0:
            _hop(directory[ITEM], visible, at[:trips], taking, stream, np.int64(2))
        # With a plain literal, Numba would compile `_hop` a second time.
        _hop(directory[USER], visible, at[:trips], taking, stream, np.int64(3))
        remaining = 0
        for trip in range(trips):
            step, item = taking[trip], at[trip]
            visits[step] = item
            if depth == 0 and left[trip] != item:
                via[step] = left[trip]
            taking[remaining], at[remaining], left[remaining] = step + 1, item, item
            remaining += goes_on[step + 1]
        trips, depth = remaining, depth + 1
    return visits, via


@njit(cache=True, nogil=True)
def _usable_seeds(
    directory: Indexes, visible: int, side: int, seeds: Numbers, weights: Weights
) -> tuple[Numbers, Weights]:
    """The seeds that have edges and weight, and the running total of their weights."""
    starts, ceilings, count, total = np.empty(len(seeds), np.int64), np.empty(len(seeds)), 0, 0.0
    seed_degrees = degrees(directory, visible, side, seeds)
    for place in range(len(seeds)):
        if seed_degrees[place] > 0 and weights[place] > 0:
            total += weights[place]
            starts[count], ceilings[count] = seeds[place], total
            count += 1
    return starts[:count], ceilings[:count]


@njit(cache=True, nogil=True)
def _hop(indexes: Indexes, visible: int, at: Numbers, steps: Numbers, stream: np.uint64, draw: np.int64) -> None:
    """Move each vertex in `at` along one random edge. `draw` picks which of the step's random numbers to use."""
    spans, located, degree = _new_spans(indexes), -1, 0
    for trip in range(len(at)):
        if at[trip] != located:
            _prefetch_slots(indexes, at[min(trip + _LOOKUPS_AHEAD, len(at) - 1)])
            located, degree = at[trip], _locate(indexes, visible, at[trip], spans)
        segment, rank = _choose(spans, int(_uniform(stream, 4 * steps[trip] + draw) * degree))
        at[trip] = indexes[segment].others + 4 * _place(indexes, spans, segment, rank)
        prefetch(int32s(at[trip]), 0)
    # The loop above left addresses in `at`, so that its memory loads could overlap. Now read the vertices from them.
    for trip in range(len(at)):
        at[trip] = int32s(at[trip])[0]


@njit(cache=True, nogil=True)
def _list_edges(index: Index, first: int, owners: Numbers) -> None:
    """Append the edges numbered from `first` to their vertices' lists. Each is written before its list is published."""
    keys, lists, pool = int32s(index.table), int64s(index.lists), int32s(index.pool)
    for edge in range(len(owners)):
        coming = _home(index, owners[min(edge + _EDGES_AHEAD, len(owners) - 1)])
        prefetch(keys, coming)
        prefetch(lists, coming)
        slot = _slot(index, _OPEN_STRIDE, owners[edge])
        start, degree = lists[slot] >> 32, (lists[slot] & _LOW_BITS) + 1
        if degree == 1:
            publish(keys, slot, ~owners[edge])
            index.vertices += 1
        size = top_bit(degree)
        if degree == size:
            pool[index.pooled], start = start, index.pooled + 1
            index.pooled = start + size
        pool[start + degree - size] = first + edge
        publish(lists, slot, start << 32 | degree)


@njit(cache=True, nogil=True, forceinline=True)
def _home(index: Index, vertex: int) -> int:
    """The slot at which the search for a vertex starts: Fibonacci hashing, scaled to the table."""
    half = np.uint64(32)
    return int(np.int64((np.uint64(vertex) * _GOLDEN >> half) * np.uint64(index.slots) >> half))


@njit(cache=True, nogil=True, forceinline=True)
def _slot(index: Index, stride: int, vertex: int) -> int:
    """The vertex's slot, or the empty one that it would take. No table is ever full."""
    table, slot = int32s(index.table), _home(index, vertex)
    while True:
        key = table[stride * slot]
        if (key == ~vertex) | (key == 0):
            return slot
        slot = slot + 1 if slot + 1 < index.slots else 0


@njit(cache=True, nogil=True)
def _new_spans(indexes: Indexes) -> Numbers:
    """Scratch space: for each segment, one vertex's degree there and the start of its list or its last slice."""
    return np.empty((len(indexes), 2), np.int64)


@njit(cache=True, nogil=True, forceinline=True)
def _prefetch_slots(indexes: Indexes, vertex: int) -> None:
    last = len(indexes) - 1
    for segment in range(last):
        prefetch(int32s(indexes[segment].table), 2 * _home(indexes[segment], vertex))
    prefetch(int32s(indexes[last].table), _home(indexes[last], vertex))
    prefetch(int64s(indexes[last].lists), _home(indexes[last], vertex))


@njit(cache=True, nogil=True, forceinline=True)
def _locate(indexes: Indexes, visible: int, vertex: int, spans: Numbers) -> int:
    """Fill `spans` for a vertex and return its degree."""
    last = len(indexes) - 1
    degree, start = _open_span(indexes[last], visible, vertex)
    spans[last, 0], spans[last, 1] = degree, start
    for segment in range(last):
        table, cell = int32s(indexes[segment].table), 2 * _slot(indexes[segment], _SEALED_STRIDE, vertex) + 1
        spans[segment, 0], spans[segment, 1] = table[cell + 2] - table[cell], table[cell]
        degree += spans[segment, 0]
    return degree


@njit(cache=True, nogil=True, forceinline=True)
def _open_span(index: Index, visible: int, vertex: int) -> tuple[int, int]:
    """A vertex's degree and last slice as they were when the open segment had `visible` edges."""
    slot, pool = _slot(index, _OPEN_STRIDE, vertex), int32s(index.pool)
    # The writer may give this slot to another vertex meanwhile. That vertex's edges are all newer than `visible`, so
    # the code below drops them.
    state = observe(int64s(index.lists), slot)
    start, degree = state >> 32, state & _LOW_BITS
    if observe(int64s(index.announced), 0) == visible:
        return degree, start
    while degree > 0 and pool[start] >= visible:
        start, degree = pool[start - 1], top_bit(degree) - 1
    if degree == 0:
        return 0, 0
    size = top_bit(degree)
    return size - 1 + _first_above(pool, start, start + degree - size + 1, visible - 1) - start, start


@njit(cache=True, nogil=True, forceinline=True)
def _choose(spans: Numbers, rank: int) -> tuple[int, int]:
    """Map a rank among all of a vertex's edges to a segment, and to a rank within that segment."""
    segment = 0
    while rank >= spans[segment, 0]:
        rank -= spans[segment, 0]
        segment += 1
    return segment, rank


@njit(cache=True, nogil=True, forceinline=True)
def _place(indexes: Indexes, spans: Numbers, segment: int, rank: int) -> int:
    """The position, in a segment's `others` and `kinds`, of this rank's edge of the vertex that `spans` describes."""
    index, start = indexes[segment], spans[segment, 1]
    place = start + rank
    if segment == len(indexes) - 1:
        pool, size = int32s(index.pool), top_bit(spans[segment, 0])
        while size > rank + 1:  # Slices double, so a random edge is under two links away on average.
            start, size = pool[start - 1], size >> 1
        place = pool[start + rank + 1 - size]
    return int(place)


@njit(cache=True, nogil=True, forceinline=True)
def _edge(indexes: Indexes, spans: Numbers, segment: int, rank: int) -> tuple[int, int]:
    place = _place(indexes, spans, segment, rank)
    return int32s(indexes[segment].others)[place], uint8s(indexes[segment].kinds)[place]


@njit(cache=True, nogil=True, forceinline=True)
def _first_above(ascending: Any, low: int, high: int, bound: float) -> int:
    """The first place from `low` whose value exceeds `bound`, or `high` if none before it does."""
    while low < high:
        middle = (low + high) >> 1
        low, high = (low, middle) if ascending[middle] > bound else (middle + 1, high)
    return low


@njit(cache=True, nogil=True)
def _uniform(stream: np.uint64, draw: int) -> float:
    """The random number in [0, 1) at position `draw` of a stream. It is SplitMix64, which needs no state."""
    return float(np.int64(_mix(stream + np.uint64(draw) * _GOLDEN) >> np.uint64(11))) * 2.0**-53


@njit(cache=True, nogil=True)
def _mix(bits: np.uint64) -> np.uint64:
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)
