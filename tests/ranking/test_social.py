"""The algorithms of the follow graph, each against a plain version."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from suggestry.data.snapshot import Snapshot
from suggestry.graph import trust
from suggestry.graph.magic_recs import MagicRecs
from suggestry.graph.real_graph import tie_strengths
from suggestry.models.ease import Ease
from suggestry.ranking.rankers import parse_rankers
from suggestry.ranking.who_to_follow.suggester import People, Suggester, train

END = datetime(2026, 1, 1, tzinfo=UTC)


def random_ties(seed, size=12):
    random = np.random.default_rng(seed)
    ties = random.random((size, size)) * (random.random((size, size)) < 0.3)
    ties[0, 1], ties[-1] = 1, 0
    return ties


def graph(dense):
    ties = sparse.csr_array(dense)
    return trust.graph_of(ties.indptr, ties.indices, trust.running_totals(ties.indptr, ties.data))


def as_vector(rows, size=12):
    return np.bincount(rows.vertices[: rows.starts[1]], rows.scores[: rows.starts[1]], size)


@pytest.mark.parametrize("seed", range(5))
def test_monte_carlo_pagerank_converges_to_the_exact_one(seed):
    ties = random_ties(seed)
    totals = ties.sum(axis=1, keepdims=True)
    start = ties[0] / totals[0]
    step = np.where(totals > 0, trust.RESET * start + (1 - trust.RESET) * ties / np.maximum(totals, 1e-9), start)
    exact = start @ np.linalg.matrix_power(step, 200)

    def error(steps):
        return np.abs(
            as_vector(trust.circles(graph(ties), graph(ties[:1]), np.uint32([seed]), steps, 12)) - exact
        ).max()

    assert error(1_000_000) < 0.002 < error(20)


def test_walks_too_few_to_share_out_are_right_on_average():
    ties = np.zeros((40, 40))
    ties[0, 1:] = np.arange(1, 40)
    first_hops, seeds = graph(np.repeat(ties[:1], 5000, axis=0)), np.random.default_rng(0).integers(2**32, size=5000)
    found = trust.circles(graph(ties), first_hops, seeds.astype(np.uint32), 20, 40)
    used = slice(found.starts[-1])
    mean = np.bincount(found.vertices[used], found.scores[used], 40) / 5000
    assert mean == pytest.approx(ties[0] / ties.sum(), abs=0.003)


@pytest.mark.parametrize("seed", range(5))
def test_salsa_on_a_circle_equals_the_matrix_form(seed):
    ties = random_ties(seed)
    circle = trust.circles(graph(ties), graph(ties[:1]), np.uint32([0]), 1000, 6)
    shares = as_vector(circle)
    edges = (ties > 0) * (shares > 0)[:, None]
    forth, back = edges / np.maximum(edges.sum(axis=1, keepdims=True), 1), (edges / np.maximum(edges.sum(axis=0), 1)).T
    hubs = shares
    for _ in range(3):
        authorities = hubs @ forth
        hubs = trust.RESET * shares + (1 - trust.RESET) * authorities @ back
    found = trust.salsa(graph(ties), circle, 12)
    assert as_vector(found[0]) == pytest.approx(hubs, abs=1e-5)
    assert as_vector(found[1]) == pytest.approx(authorities, abs=1e-5)


users = st.integers(0, 6)


@given(
    st.sets(st.tuples(users, users)),
    st.lists(st.tuples(users, st.sampled_from("xyz"), st.integers(0, 4)), max_size=40),
    st.integers(1, 3),
)
def test_magic_recs_equals_brute_force(follows, stream, needed):
    def followers(actor):
        return np.array(sorted(user for user, followed in follows if followed == actor), np.int32)

    magic, history, moment = MagicRecs(followers, needed, window_seconds=5), [], 0
    found, expected = {}, {}
    for actor, target, pause in stream:
        moment += pause
        history.append((actor, target, moment))
        trigger = magic.act(actor, target, moment)
        for user, actors in trigger.recipients() if trigger else ():
            found.setdefault((user, target), (moment, set(actors)))
        for user in followers(actor).tolist():
            actors = {
                who for who, what, then in history if what == target and moment - then <= 5 and (user, who) in follows
            }
            if len(actors) >= needed:
                expected.setdefault((user, target), (moment, actors))
    assert found == expected


def test_tie_strengths_are_learnt_from_what_precedes_an_act():
    """Everyone follows two authors and has acted on both. Only those who comment come back."""
    rows = []
    for user in map(str, range(60)):
        rows += [(user, "by-friend", "comment", END - timedelta(days)) for days in (80, 60, 40, 10)]
        rows += [(user, "by-idol", "view", END - timedelta(days)) for days in range(30, 80, 5)]
    snapshot = Snapshot.of(
        events=pl.DataFrame(rows, ["user_id", "item_id", "event", "timestamp"], orient="row"),
        items=pl.DataFrame({"item_id": ["by-friend", "by-idol"], "author_ids": [["friend"], ["idol"]]}),
        follows=pl.DataFrame(
            [(str(user), each) for user in range(60) for each in ("friend", "idol")],
            ["user_id", "followed_id"],
            orient="row",
        ),
    )
    reader, friend, idol = snapshot.user_numbers(pl.Series(["7", "friend", "idol"]))
    strengths = tie_strengths(snapshot)
    assert strengths[reader, friend] > 0.9 > 0.1 > strengths[reader, idol] > 0


def test_whom_to_follow():
    follows = [("me", "pal"), ("fan", "me"), ("pal", "pals-pal"), ("far", "away")]
    reading = [(user, item) for user in ("loner", "far") for item in "xyz"] + [("me", "x")]
    site = Snapshot.of(
        follows=pl.DataFrame(follows, ["user_id", "followed_id"], orient="row"),
        events=pl.DataFrame(reading, ["user_id", "item_id"], orient="row"),
    )
    people = People.of(site, tie_strengths(site))
    graph = people.as_items(people.follows)
    suggester = Suggester(people, graph, Ease(graph).learned, parse_rankers(train(people)))
    lists = graph.with_ids(suggester.suggest(np.arange(site.shape[0], dtype=np.int32))[0])
    assert lists.filter(user_id="me")["item_id", "reason"].rows()[:2] == [
        ("fan", "follows_you"),
        ("pals-pal", "followed_by"),
    ]
    assert "far" in lists.filter(user_id="loner", reason="reads_alike")["item_id"]
    assert lists.filter(user_id="me", reason="reads_alike").is_empty()
    assert not any(user == other or (user, other) in follows for user, other in lists["user_id", "item_id"].rows())
