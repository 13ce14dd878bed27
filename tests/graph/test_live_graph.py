"""The live graph against a dictionary of lists, and its algorithms against dense matrices."""

from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from threading import Semaphore

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from suggestry.graph import segments as kernels
from suggestry.graph import view as reading
from suggestry.graph.live_graph import LiveGraph, Side, warm_up

VERTICES = [0, 1, 2, 3, 1 << 14, 1 << 30, 2**31 - 1]
vertices = st.sampled_from(VERTICES)
batches = st.lists(st.lists(st.tuples(vertices, vertices, st.integers(0, 7)), max_size=25), max_size=8)
seeded = settings(max_examples=60, deadline=None, derandomize=True, database=None)


def graph_of(edges, segment_edges=16, segments=100):
    graph = LiveGraph(segment_edges, segments)
    graph.add(*np.reshape(edges, (-1, 3)).T)
    return graph


def kept(edges, segment_edges, segments):
    begun = -(-len(edges) // segment_edges)
    return edges[max(begun - segments, 0) * segment_edges :]


def pairs(others_and_kinds):
    return list(zip(*(column.tolist() for column in others_and_kinds), strict=True))


def dense(found, size):
    assert pairs((-found.scores, found.vertices)) == sorted(pairs((-found.scores, found.vertices)))
    return np.bincount(found.vertices, found.scores, minlength=size)


def shares(matrix):
    return matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1)


def matrix_of(edges):
    matrix = np.zeros((12, 15))
    np.add.at(matrix, (edges[:, 0], edges[:, 1]), 1)
    return matrix


@pytest.fixture
def edges():
    return np.random.default_rng(0).integers([12, 15, 8], size=(75, 3))


@seeded
@given(batches, st.integers(1, 40), st.integers(1, 4))
def test_every_view_stays_equal_to_a_dictionary(batches, segment_edges, segments):
    graph, history, views = LiveGraph(segment_edges, segments), [], []
    for batch in batches:
        graph.add(*np.reshape(batch, (-1, 3)).T)
        history = history + batch
        views.append((graph.view(), kept(history, segment_edges, segments)))
    for view, edges in views:
        model = defaultdict(list)
        for user, item, kind in edges:
            model[Side.USER, user].append((item, kind))
            model[Side.ITEM, item].append((user, kind))
        assert view.edges == len(edges)
        for side in Side:
            for vertex in [*VERTICES, 99, -1, 1 << 32]:
                expected = model[side, vertex]
                assert view.degree(side, vertex) == len(expected)
                assert pairs(view.edges_of(side, vertex)) == expected
                assert pairs(view.edges_of(side, vertex, newest=3)) == expected[-3:]
                assert set(pairs(view.sample(side, vertex, 1000, seed=1))) == set(expected)


@seeded
@given(batches, st.lists(vertices, max_size=6), st.lists(vertices, max_size=6), st.integers(0, 255))
def test_social_proof_equals_a_scan(batches, users, items, mask):
    edges = [edge for batch in batches for edge in batch]
    expected = {
        (items.index(item), user, kind)
        for user, item, kind in edges
        if user in users and item in items and mask >> kind & 1
    }
    assert graph_of(edges).view().social_proof(users, items, mask) == sorted(expected)


@pytest.mark.parametrize("degree", [1, 2, 3, 5, 9, 257, 512])
def test_a_segment_has_room_for_any_spread_of_degrees(degree):
    owners = np.arange(512) // degree
    graph = graph_of(np.column_stack([owners, owners, owners % 8]), segment_edges=512)
    assert graph.view().by_item.pool[0] < len(graph.view().by_item.pool)
    assert [graph.view().degree(Side.ITEM, owner) for owner in np.unique(owners)] == np.bincount(owners).tolist()


def test_memory_follows_edges_and_not_vertex_numbers():
    graph, sizes = LiveGraph(100, 3), set()
    for start in range(0, 2**31 - 300, 2**27):
        fresh = np.arange(start, start + 300)
        graph.add(fresh, fresh, fresh % 8)
        sizes.add(graph.nbytes)
    assert len(sizes) == 1
    assert sizes.pop() < 300 * 50


def test_sampling_is_uniform_across_uneven_segments():
    users = np.ones(250, int)
    users[[0, *range(100, 199), *range(200, 237)]] = 0  # Degrees 1 and 99 in sealed segments, and 37 in the open one.
    view = graph_of(np.column_stack([users, np.arange(250), users]), segment_edges=100).view()
    items, _ = view.sample(Side.USER, 0, 137 * 2000, seed=0)
    assert np.bincount(items, minlength=250) == pytest.approx(2000 * (users == 0), rel=0.1)


@pytest.mark.parametrize("reset", [0.1, 0.3, 1])
@pytest.mark.parametrize("side", Side)
def test_salsa_converges_to_the_stationary_distribution(edges, side, reset):
    to_items, to_users = shares(matrix_of(edges)), shares(matrix_of(edges).T)
    step = to_users @ to_items
    first = np.array([0.75, 0.25]) @ (to_items if side is Side.USER else step)[[2, 5]]
    exact = reset * first @ np.linalg.inv(np.eye(15) - (1 - reset) * step)
    view = graph_of(edges).view()
    found = view.salsa(side, [2, 99, 5, 7], [3, 50, 1, 0], steps=300_000, count=15, seed=0, reset=reset)
    assert dense(found, 15) == pytest.approx(exact, abs=0.003)


@pytest.mark.parametrize(
    ("side", "start", "via"),
    [(Side.USER, 0, {10: -1, 11: 10, 12: -1, 13: -1}), (Side.ITEM, 11, {10: 11, 11: -1, 12: 11, 13: -1})],
)
def test_via_is_a_seed_item_or_a_seed_users_item(side, start, via):
    chain = [(0, 10, 0), (1, 10, 0), (1, 11, 0), (2, 11, 0), (2, 12, 0), (3, 12, 0), (3, 13, 0)]
    found = graph_of(chain, segment_edges=3).view().salsa(side, [start], [1], steps=20_000, count=9, seed=0)
    assert dict(pairs((found.vertices, found.via))) == via


@seeded
@given(st.lists(st.tuples(vertices | st.integers(0, 2**31 - 1), st.integers(-1, 2)), max_size=60), st.integers(0, 20))
def test_visits_are_tallied_as_by_a_counter(steps, count):
    tallies, sources = Counter(item for item, _ in steps), {item: left for item, left in steps if left >= 0}
    best = sorted(tallies, key=lambda item: (-tallies[item], item))[:count]
    found = reading.most_visited(*np.array(steps, np.int32).reshape(-1, 2).T.copy(), count)
    assert pairs(found) == [(item, np.float32(tallies[item] / len(steps)), sources.get(item, -1)) for item in best]


def test_salsa_depends_on_the_seed_and_not_on_the_segments(edges):
    def walk(segment_edges, seed, count=15):
        view = graph_of(edges, segment_edges).view()
        return pairs(view.salsa(Side.USER, [2], [1], steps=200, count=count, seed=seed))

    assert walk(7, seed=2**64 - 1) == walk(100, seed=2**64 - 1) != walk(100, seed=2)
    assert walk(7, seed=2, count=4) == walk(7, seed=2)[:4]


@pytest.mark.parametrize(("rounds", "most_edges"), [(1, 100), (4, 100), (3, 2)])
def test_subgraph_salsa_equals_matrix_products(edges, rounds, most_edges):
    users = [1, 2, 5, 8]
    inside = matrix_of(np.concatenate([edges[edges[:, 0] == user][-most_edges:] for user in users]))[users]
    exact = (
        [0.1, 0.2, 0.3, 0.4] @ shares(inside) @ np.linalg.matrix_power(shares(inside.T) @ shares(inside), rounds - 1)
    )
    view = graph_of(edges).view()
    found = view.subgraph_salsa([*users, 99, 3], [1, 2, 3, 4, 5, 0], count=15, rounds=rounds, most_edges=most_edges)
    assert dense(found, 15) == pytest.approx(exact, abs=1e-6)


@pytest.mark.parametrize("side", Side)
def test_similar_is_the_cosine_with_enough_samples_and_unbiased_with_few(edges, side):
    matrix = np.minimum(matrix_of(edges), 1)
    view = graph_of([(user, item, 0) for user, item in np.argwhere(matrix)]).view()
    rows = matrix if side is Side.USER else matrix.T
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    exact = rows @ rows[2] * (np.arange(len(rows)) != 2)

    def estimate(samples, seed):
        return dense(view.similar(side, 2, count=15, samples=samples, seed=seed), len(rows))

    assert estimate(1000, seed=0) == pytest.approx(exact, abs=1e-6)
    assert np.mean([estimate(4, seed) for seed in range(3000)], axis=0) == pytest.approx(exact, abs=0.05)


@pytest.mark.parametrize("known", [[], [(1, 1, 0)]])
def test_nothing_is_found_from_nowhere(known):
    view = graph_of(known).view()
    results = [
        view.salsa(Side.USER, [7], [1], steps=10, count=5, seed=0),
        view.salsa(Side.ITEM, [], [], steps=10, count=5, seed=0),
        view.subgraph_salsa([7], [1], count=5),
        view.similar(Side.ITEM, 7, count=5, samples=10, seed=0),
        view.similar(Side.ITEM, 1, count=5, samples=0, seed=0),
    ]
    assert [pairs(found) for found in results] == [[]] * 5


@pytest.mark.parametrize(
    "batch",
    [([0, -1], [0, 0], [0, 0]), ([0], [2**31], [0]), ([0], [0], [8]), ([0, 1], [0], [0]), ([0.5], [0], [0]), (0, 0, 0)],
)
def test_a_bad_batch_is_refused_whole(batch):
    graph = LiveGraph(4, 2)
    with pytest.raises(ValueError, match="kind"):
        graph.add(*batch)
    graph.add([1], [1], [1])
    assert (graph.view().edges, graph.view().degree(Side.USER, 0)) == (1, 0)


def test_bad_sizes_are_refused(edges):
    view = graph_of(edges).view()
    with pytest.raises(ValueError, match="segment"):
        LiveGraph(segment_edges=0)
    with pytest.raises(ValueError, match="negative"):
        view.edges_of(Side.USER, 2, newest=-1)
    with pytest.raises(ValueError, match="weight"):
        view.salsa(Side.USER, [1, 2], [1], steps=10, count=5, seed=0)


def test_nothing_compiles_after_the_warm_up(edges):
    def compiled():
        return [len(getattr(each, "signatures", ())) for module in (kernels, reading) for each in vars(module).values()]

    warm_up()
    before, frozen = compiled(), edges.astype(np.int32)
    frozen.flags.writeable = False
    view, few = graph_of(frozen, segments=1).view(), np.int32(3)
    view.sample(Side.ITEM, frozen[-1, 1], few, np.uint64(1))
    view.edges_of(Side.USER, frozen[-1, 0], few)
    view.salsa(Side.ITEM, frozen[:, 1], frozen[:, 2], steps=few, count=few, seed=-1, reset=1)
    view.subgraph_salsa(frozen[:, 0], np.ones(75, np.float32), count=few, rounds=few, most_edges=few)
    view.similar(Side.USER, frozen[-1, 0], count=few, samples=few, seed=few)
    view.social_proof(frozen[:, 0], frozen[:, 1], 255)
    assert compiled() == before


def test_readers_never_see_a_torn_state():
    """Edge n joins user n % 5 to item n, so the newest edge that a view shows says what all the others must be."""
    size, segments, batch, total, users = 20_000, 3, 1_500, 300_000, 5
    graph, checks = LiveGraph(size, segments), Semaphore(0)

    def add(start):
        numbers = np.arange(start, start + batch)
        graph.add(numbers % users, numbers, numbers % 8)

    def read():
        ends = {0}
        while max(ends) < total:
            view = graph.view()
            checks.release()  # Lets the writer add a batch while this view is read.
            end = int(view.edges_of(Side.USER, users - 1, newest=1)[0][0]) + 1
            expected = kept(np.arange(end), size, segments)
            assert (end % batch, view.edges) == (0, len(expected))
            items, kinds = view.edges_of(Side.USER, 0)
            assert np.array_equal(items, expected[::users])
            assert np.array_equal(kinds, items % 8)
            assert [view.degree(Side.ITEM, item) for item in (expected[0] - 1, end - 1, end)] == [0, 1, 0]
            assert np.isin(view.salsa(Side.USER, [0], [1], steps=500, count=500, seed=end).vertices, items).all()
            ends.add(end)
        return len(ends)

    add(0)
    with ThreadPoolExecutor(2) as pool:
        readers = [pool.submit(read) for _ in range(2)]
        for reader in readers:
            reader.add_done_callback(lambda _: checks.release(total))  # A failed reader must not stall the writer.
        for start in range(batch, total, batch):
            checks.acquire()
            add(start)
        assert sum(reader.result() for reader in readers) > 4
