"""What every model in the registry must do."""

import tracemalloc
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from suggestry.core.matrices.rows import from_cells
from suggestry.data.snapshot import Snapshot
from suggestry.data.synthetic.site import generate_site
from suggestry.data.tables import ANYONE
from suggestry.models.base import CANDIDATES, Pairs
from suggestry.models.reasons import SENTENCES
from suggestry.models.registry import BUILT_IN, choose_model
from suggestry.pipeline.loading import learned_parts, load_learned
from suggestry.releases.validation.checks import CHECKS, checks_for_model
from suggestry.releases.validation.measures import ListStatistics
from suggestry.site.home import Home
from suggestry.site.settings.releases import Thresholds
from suggestry.storage.artifacts.nodes import Node
from suggestry.storage.artifacts.results import Inputs, Result

NOW = datetime(2024, 3, 1, tzinfo=UTC)


@pytest.fixture(params=BUILT_IN, scope="module")
def model(request):
    return choose_model(request.param, {}).model


@pytest.fixture(scope="module")
def tables():
    """More users than one block holds."""
    tables = vars(generate_site(users=1200, items=300, events=8000, days=20))
    vectors = np.random.default_rng(0).normal(size=(tables["items"].height, 8))
    return tables | {"items": tables["items"].with_columns(embedding=pl.Series(vectors.tolist()))}


@pytest.fixture(scope="module")
def fitted(model, tables):
    return model(Snapshot.of(**tables))


def through_the_lake(learned, folder):
    lake, node = Home(folder).lake, Node("model")
    parts = {name.removesuffix(".arrow"): lake.put(name, rows) for name, rows in learned_parts(learned).items()}
    return load_learned(Inputs(lake, {node: Result(parts)}), node)


def failures(model):
    lists = ListStatistics([model.candidates()], model.snapshot, model.capacity())
    names = checks_for_model(personal=model.personal, steady=model.steady)
    return [found.detail for name in names if not (found := CHECKS[name].judge(lists, {}, Thresholds())).passed]


def test_it_finds_a_planted_answer(model):
    """Two camps read their own topic. `me` has missed a friend's item on bees, and everyone has just read a hit."""
    rows = [("me", f"bees{item}", 9) for item in range(3)]
    rows += [
        (f"{topic}{user}", f"{topic}{item}", 9) for topic in ("bees", "stars") for user in range(8) for item in range(4)
    ]
    rows += [(f"visitor{user}", "hit", 0) for user in range(30)]
    events = pl.DataFrame(
        [(u, i, NOW - timedelta(ago)) for u, i, ago in rows], ["user_id", "item_id", "timestamp"], orient="row"
    )
    topics = events.select("item_id", title=pl.col("item_id").str.strip_chars("0123")).unique()
    wrote = pl.when(item_id="bees3").then(pl.lit(["friend"]))
    items = topics.with_columns(tags=pl.concat_list("title"), author_ids=wrote)
    items = items.with_columns(embedding=pl.concat_list(pl.col("title") == "bees", pl.col("title") == "stars"))
    follows = pl.DataFrame({"user_id": "me", "followed_id": ["bees0", "friend"]})
    found = model(
        Snapshot.of(events=events.with_columns(event=pl.lit("like")), items=items, follows=follows)
    ).recommend()
    assert found.filter(user_id="me")["item_id"][0] == ("bees3" if model.personal else "hit")


def test_it_stands_aside_on_an_empty_site(model):
    assert model.lacks(Snapshot.of())


def test_it_serves_no_users_and_unknown_ones(fitted):
    assert fitted.candidates(np.array([], np.int32)).schema == CANDIDATES
    assert fitted.recommend().filter(user_id=ANYONE).is_empty() is fitted.personal


def test_it_passes_its_checks_and_gives_known_reasons(fitted):
    rows = fitted.candidates()
    assert failures(fitted) == []
    assert rows.equals(rows.sort("user", "score", descending=[False, True], maintain_order=True))
    assert set() < set(rows["reason"]) <= set(SENTENCES)


def test_shuffled_rows_and_other_thread_counts_change_nothing(model, fitted, tables):
    shuffled = Snapshot.of(**{name: rows.sample(fraction=1, shuffle=True, seed=1) for name, rows in tables.items()})
    for threads in (1, 5):
        with patch("polars.thread_pool_size", return_value=threads):
            assert model(shuffled).candidates().equals(fitted.candidates())


def test_once_loaded_it_scores_its_candidates_as_it_proposed_them(model, fitted, tmp_path):
    rows = fitted.candidates().sort("user", "item")
    pairs = Pairs(
        np.arange(fitted.snapshot.shape[0], dtype=np.int32),
        from_cells(rows["user"], rows["item"], fitted.snapshot.shape),
    )
    loaded = model(fitted.snapshot, learned=through_the_lake(fitted.learned, tmp_path))
    assert loaded.candidates().equals(fitted.candidates())
    assert loaded.score(pairs)["score"] == pytest.approx(rows["score"].to_numpy(), rel=1e-4)
    assert all(np.isfinite(values).all() for values in (loaded.score(pairs) | loaded.traits(pairs)).values())


def test_any_arrays_can_be_learned(tmp_path):
    dense = {
        "cube": np.arange(24, dtype=np.float32).reshape(2, 3, 4).T,
        "flags": np.array([True, False]),
        "mean": np.array(0.5),
        "none": np.zeros((0, 3), np.int8),
    }
    loaded = through_the_lake(dense | {"sparse": sparse.coo_array(np.eye(2, 3))}, tmp_path)
    np.testing.assert_array_equal(loaded["sparse"].toarray(), np.eye(2, 3), strict=True)
    for name, array in dense.items():
        np.testing.assert_array_equal(loaded[name], array, strict=True)


def test_its_evidence_is_true(fitted, tables):
    snapshot, rows = fitted.snapshot, fitted.recommend(depth=3)
    items = {row["item_id"]: row for row in snapshot.catalogue.iter_rows(named=True)}
    liked = snapshot.with_ids(snapshot.liked).group_by("user_id").agg("item_id")
    libraries = {user: set(theirs) for user, theirs in liked.iter_rows()}
    facets = {"tag": "tags", "author": "authors", "source": "source", "category": "categories"}
    for user, item, _, reason, evidence in rows.gather_every(7).iter_rows():
        if reason in ("read_together", "similar"):
            assert evidence in libraries[user]
        if reason == "read_together":
            assert any({item, evidence} <= theirs for theirs in libraries.values())
        if reason in facets:
            assert evidence in items[item][facets[reason]]
            assert any(evidence in (items[read][facets[reason]] or "") for read in libraries[user])
        if reason == "tie":
            assert evidence in items[item]["author_ids"]
        if reason == "discipline":
            assert tables["users"].filter(user_id=user)["discipline"].item() == evidence


@settings(max_examples=15)
@given(
    st.lists(st.tuples(st.integers(0, 9), st.integers(0, 14), st.none() | st.integers(0, 20)), min_size=1, max_size=60)
)
def test_its_output_passes_the_default_checks_on_any_small_site(model, reading):
    rows = [(str(user), str(item), None if ago is None else NOW - timedelta(ago)) for user, item, ago in reading]
    schema = {"user_id": pl.String, "item_id": pl.String, "timestamp": pl.Datetime("us", "UTC")}
    items = pl.DataFrame([{"item_id": str(item), "tags": [f"t{item % 3}"], "hidden": item == 0} for item in range(9)])
    items = items.with_columns(author_ids=pl.concat_list("item_id"), embedding=pl.Series([[1.0, 0.5]] * 9))
    events = pl.DataFrame([*rows, ("0", "1", NOW)], schema, orient="row").with_columns(event=pl.lit("like"))
    follows = events.select("user_id", followed_id=(pl.col("item_id").cast(int) % 10).cast(str)).unique()
    snapshot = Snapshot.of(events=events, items=items, follows=follows)
    assert not model.lacks(snapshot)
    assert failures(model(snapshot)) == []


@pytest.mark.slow
def test_one_item_read_by_everyone_costs_linear_memory(model):
    def peak(users):
        ids = [str(user) for user in range(users)]
        events = pl.DataFrame({"user_id": ids * 2, "item_id": ["hit"] * users + ids, "timestamp": NOW})
        items = pl.DataFrame({"item_id": ["hit", *ids], "title": "the same words", "tags": [["same"]] * (users + 1)})
        items = items.with_columns(embedding=pl.lit([1.0]))
        follows = pl.DataFrame({"user_id": ids[1:], "followed_id": "0"})
        snapshot = Snapshot.of(events=events, items=items, follows=follows)
        tracemalloc.start()
        model(snapshot).candidates(depth=5)
        memory = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return memory

    peak(10)
    assert peak(100_000) < 15 * peak(10_000)
