from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from suggestry.data.cuts import Cut, choose_cuts
from suggestry.data.filters import FILTERED
from suggestry.data.holdout import hold_out
from suggestry.data.snapshot import Snapshot
from suggestry.data.synthetic.site import generate_site
from suggestry.models.popular import Popular
from suggestry.models.registry import BUILT_IN, choose_model
from suggestry.ranking import idle_models, selection
from suggestry.ranking.compiled import CompiledNetwork
from suggestry.ranking.discounting import Discount, fit_discount
from suggestry.ranking.dithering import dither, unlike
from suggestry.ranking.examples import matched_examples
from suggestry.ranking.facts import facts_of, item_facts
from suggestry.ranking.learning import fit_logistic, fit_network
from suggestry.ranking.list_builder import ACTIVE, SEGMENTS, ListBuilder
from suggestry.ranking.pool import FittedModels
from suggestry.ranking.rankers import Blend, Network, Scaling
from suggestry.ranking.rules import RuleSettings
from suggestry.ranking.selection import BASELINE, BLEND, NETWORK, choose, select_rankers

END = datetime(2026, 1, 1, tzinfo=UTC)
CUT = Cut("train", END - timedelta(7), END)


@pytest.fixture(scope="module")
def tables():
    site = vars(generate_site(users=150, items=300, events=6000, days=30, end=END))
    return {name: pl.concat([FILTERED[name].to_frame(), rows], how="diagonal_relaxed") for name, rows in site.items()}


def sources_of(snapshot, names=BUILT_IN):
    models = {name: model(snapshot) for name in names if not (model := choose_model(name, {}).model).lacks(snapshot)}
    return FittedModels(snapshot, models, {name: model.candidates() for name, model in models.items()})


def everyone(snapshot):
    return np.arange(snapshot.shape[0], dtype=np.int32)


def features(held):
    sources, users = sources_of(held.snapshot), everyone(held.snapshot)
    pairs = sources.pool(users, sources.proposals(users))
    return held.snapshot.with_ids(pl.DataFrame({"user": pairs.user, "item": pairs.item, **sources.features(pairs)}))


@pytest.mark.parametrize("cut", [CUT, Cut("train", share=3)])
def test_changing_what_a_cut_holds_out_changes_no_feature(tables, cut):
    past, future = cut.divide(tables["events"])
    if cut.start:
        future = future.with_columns(
            pl.col("item_id").shuffle(0),
            pl.col("user_id").shuffle(1) + pl.Series(["", "new"]).sample(future.height, with_replacement=True, seed=0),
        )
    changed = tables | {"events": pl.concat([past, future[::2].with_columns(rating=99.0)])}
    before, after = hold_out(cut, tables, None, None), hold_out(cut, changed, None, None)
    assert not before.labels.equals(after.labels)
    assert features(before).width > 60
    assert features(before).equals(features(after))


def test_labels_are_new_to_the_user_and_could_have_been_recommended(tables):
    held = hold_out(CUT, tables, None, None)
    user, item = held.labels["user"].to_list(), held.labels["item"].to_list()
    assert len(user) > 100
    assert held.snapshot.excluded[user, item].sum() == 0
    assert held.snapshot.recommendable[item].all()
    assert held.snapshot.catalogue["appeared"].max() < CUT.start


def cuts_of(days, visits, every=1, undated=0):
    times = [END - timedelta(day) for day in reversed(range(0, days, every))]
    activity = pl.DataFrame({"newest": times, "events": visits, "visits": visits}).with_columns(
        day=pl.col("newest").dt.date()
    )
    return choose_cuts(activity, undated)[1:]


def test_cuts_suit_the_log():
    weekly = cuts_of(365, 100)
    assert [cut.start.date() for cut in weekly[:3]] == [date(2025, 12, 25), date(2025, 12, 15), date(2025, 12, 8)]
    assert (len(weekly), len(cuts_of(365, 50_000))) == (13, 4)
    assert {cut.end - cut.start for cut in cuts_of(20, 100)[1:]} == {timedelta(1)}
    assert cuts_of(5000, 1, every=2)[1].end - cuts_of(5000, 1, every=2)[1].start > timedelta(100)
    assert [cut.share for cut in cuts_of(2, 100)] == [cut.share for cut in cuts_of(99, 1, undated=500)] == [0, 1, 2, 3]


def test_an_event_from_1970_changes_no_cut():
    times = [datetime(1970, 1, 1, tzinfo=UTC), *(END - timedelta(day) for day in reversed(range(8)))]
    days = pl.DataFrame({"newest": times, "events": [1] + [500] * 8, "visits": 50}).with_columns(
        day=pl.col("newest").dt.date()
    )
    assert choose_cuts(days, 0) == choose_cuts(days[1:], 0)


@given(st.integers(5, 900), st.integers(1, 2000))
def test_no_training_cut_sees_the_period_that_is_evaluated(days, visits):
    evaluated, *training = cuts_of(days, visits)
    assert all(cut.end <= evaluated.start for cut in training)


def test_wordpress_negatives_are_as_many_as_the_likes_and_from_the_same_blogs(tables):
    held = hold_out(CUT, tables, None, None)
    examples = matched_examples(sources_of(held.snapshot, ["likelihood"]), held.labels)
    likes, others = examples.filter("read"), examples.filter(read=False)
    assert likes.height == held.labels.height
    assert 0.7 * likes.height < others.height <= likes.height
    blog, tag = "likelihood.blog_likes_per_post", "likelihood.tag_likelihood"
    assert others[blog].mean() == pytest.approx(likes[blog].mean(), rel=0.1)
    assert others[tag].mean() < 0.6 * likes[tag].mean()


def test_the_network_learns_what_a_linear_model_cannot():
    """Readers of kind 1 pick the highest x, and readers of kind -1 the lowest."""
    random = np.random.default_rng(0)
    x, kind = random.normal(size=(2000, 10)).astype(np.float32), random.choice(np.float32([-1, 1]), (2000, 1))
    best = (x * kind).argmax(axis=1)
    rows = pl.DataFrame({"x": x.ravel(), "kind": kind.repeat(10)})
    read = pl.Series((np.arange(10) == best[:, None]).ravel())

    def accuracy(ranker):
        relevance = ranker.relevance({column.name: column.to_numpy() for column in rows}, rows.height)
        assert relevance.min() > 0
        return (relevance.reshape(-1, 10).argmax(axis=1) == best).mean()

    assert accuracy(fit_network(rows, read, pl.Series(np.arange(2000).repeat(10)))) > 0.95
    assert accuracy(fit_logistic(rows, read)) < 0.6


@pytest.mark.parametrize(
    ("users", "rival_hits", "winner"), [(200, 150, BASELINE), (200, 103, NETWORK), (10, 10, NETWORK)]
)
def test_a_rival_ships_when_its_lists_are_clearly_better(users, rival_hits, winner):
    def hitting(some):
        return pl.DataFrame({"user": list(some), "item": 0, "rank": 1})

    trials = {NETWORK: hitting(range(0, users, 2)), BLEND: hitting([0]), BASELINE: hitting(range(rival_hits))}
    chosen = choose(trials, hitting(range(users)).drop("rank"), pl.Series([ACTIVE] * users))
    assert list(chosen.values()) == [winner, BLEND, BLEND]


def held_out_with_models(change_items=lambda items: items):
    """Some models, and held-out reads, on a site that has enough items to fill its lists. `copy` repeats `ease`."""
    site = vars(generate_site(users=300, items=1000, events=9000, days=30, end=END))
    site["items"] = change_items(site["items"])
    tables = {name: pl.concat([FILTERED[name].to_frame(), rows], how="diagonal_relaxed") for name, rows in site.items()}
    held = hold_out(CUT, tables, None, None)
    models = sources_of(held.snapshot, ("user_cf", "ease", "content", "popular")).models
    return FittedModels(held.snapshot, {"copy": models["ease"], **models}), held.labels


def test_a_large_site_takes_no_candidates_from_a_model_that_its_lists_can_do_without(monkeypatch):
    def idle(sources, labels):
        return select_rankers({}, list, sources, labels, {"ease": 1}, RuleSettings()).idle_models

    dated, undated = held_out_with_models(), held_out_with_models(lambda items: items.drop("published"))
    monkeypatch.setattr(selection, "choose", lambda *_: dict.fromkeys(SEGMENTS, BLEND))
    monkeypatch.setattr(idle_models, "SAMPLED_USERS", 50)
    monkeypatch.setattr(Popular, "proposals", 100)  # No pool is short, whichever other model is idle.
    assert idle(*dated) == []
    monkeypatch.setattr(idle_models, "LARGE_SITE", 100)
    assert {"copy", "ease"} & set(idle(*dated)) == {"copy"}
    assert idle(*undated) == []


def test_an_idle_model_still_proposes_for_newcomers_and_for_short_lists():
    sources, _ = held_out_with_models()
    snapshot, chart_alone = sources.snapshot, FittedModels(sources.snapshot, {"popular": sources.models["popular"]})

    def lists(sources, *idle):
        rankers = dict.fromkeys(SEGMENTS, Blend(weights={"popular.score/best": 1}, idle_models=list(idle)))
        return ListBuilder(snapshot, RuleSettings()).lists(sources, everyone(snapshot), rankers)

    whole, without = lists(sources), lists(sources, "popular")
    is_new = ~pl.lit(pl.Series(snapshot.has_history)).gather("user")
    assert without.filter(is_new).equals(whole.filter(is_new))
    assert without.remove(is_new).filter(source="popular").height < whole.remove(is_new).filter(source="popular").height
    assert lists(chart_alone, "popular").equals(lists(chart_alone))


def final_list(events, items=None, ranker=None, names=("popular",), **rules):
    """What `me` gets from a site where earlier letters have more readers."""
    crowd = [{"user_id": f"u{user}", "item_id": item} for user in range(7) for item in "abcdef"[: user + 1]]
    events = pl.DataFrame([*crowd, {"user_id": "me", "item_id": "old"}, *events]).with_columns(timestamp=END)
    tables = {} if items is None else {"items": pl.DataFrame(items)}
    snapshot = Snapshot.of(events=events, max_age_days=rules.get("max_age_days"), **tables)
    rankers = dict.fromkeys(SEGMENTS, ranker or Blend(weights={"popular.score/best": 1}))
    lists = ListBuilder(snapshot, RuleSettings(**rules)).lists(sources_of(snapshot, names), everyone(snapshot), rankers)
    return "".join(snapshot.with_ids(lists).filter(user_id="me")["item_id"])


def test_a_release_and_the_service_find_the_same_facts_of_an_item(tables):
    odd = pl.DataFrame({"item_id": ["bare", "odd"], "authors": [None, ["Maß", "MASS", "Bo"]], "source": [None, "É"]})
    for items in (odd[:1], pl.concat([tables["items"], odd], how="diagonal")):
        catalogue = Snapshot.of(items=items).catalogue
        facts = item_facts(catalogue)
        assert facts.equals(pl.DataFrame(map(facts_of, catalogue.iter_rows(named=True)), facts.schema))


def test_the_business_rules():
    assert final_list([]) == "abcdef"
    assert (
        final_list(
            [{"user_id": "me", "item_id": "a"}],
            [{"item_id": "b", "author_ids": ["me"]}, {"item_id": "c", "hidden": True}],
        )
        == "def"
    )
    assert final_list([], [{"item_id": "a", "published": END - timedelta(31)}], max_age_days=30) == "bcdef"
    assert final_list([], [{"item_id": item, "source": "one"} for item in "abcd"], max_per_source=2) == "abefcd"
    authors = {"a": ["Ann", "Bo"], "b": ["Bo"], "c": ["Cy"], "d": ["Di", "Ann"]}
    assert final_list([], {"item_id": list(authors), "authors": list(authors.values())}, max_per_author=1) == "acefbd"


def test_what_was_shown_and_passed_over_moves_down():
    assert final_list([{"user_id": "me", "item_id": "a", "event": "displayed"}]).index("a") == 3


def test_unread_items_are_rationed_by_a_ranker_that_has_never_met_one():
    """It prefers few readers, and the unread items are the letters from p on."""
    read = [{"user_id": "u0", "item_id": item} for item in "ghijklmno"]
    items = [{"item_id": item, "title": "bees"} for item in ["old", *"pqrs"]]

    def ranker(lowest):
        return Network(
            scaling=Scaling(names=["popular.readers"], low=[lowest], high=[9], mean=[0], spread=[1]), linear=[-1]
        )

    assert final_list(read, items, ranker(0), ("popular", "content")).startswith("pqrs")
    assert final_list(read, items, ranker(0.1), ("popular", "content")).index("p") == 9


def test_the_discount_is_fitted_from_the_log_or_else_the_default():
    random, truth, rows = np.random.default_rng(0), Discount(strength=1.2, recovery_days=14), []
    for user in range(6000):
        moment, gap = END, 0
        for times in range(5):
            rows.append((str(user), "displayed", moment))
            if random.random() < 0.3 * truth.factor(np.array(times), np.array(gap)):
                rows.append((str(user), "click", moment + timedelta(minutes=1)))
                break
            moment += timedelta(gap := int(random.choice([1, 5, 30])))
    events = pl.DataFrame(rows, ["user_id", "event", "timestamp"], orient="row").with_columns(item_id=pl.lit("x"))
    whole, thin = Snapshot.of(events=events), Snapshot.of(events=events.head(300))
    fitted = fit_discount(whole.impressions, whole.pairs)
    assert (fitted.strength, fitted.recovery_days) == (pytest.approx(1.2, abs=0.2), 14)
    assert fit_discount(thin.impressions, thin.pairs) == Discount()


def test_dithering_follows_its_formula():
    orders = np.array([dither(np.arange(1, 51), 2, str(seed)) for seed in range(4000)])
    assert (np.sort(orders) == np.arange(50)).all()
    assert (dither(np.arange(1, 51), 2, "0") == orders[0]).all()
    # P(ln 2 + noise < ln 1 + noise) = Φ(-ln 2 / sqrt(2 ln 2))
    assert (orders.argsort()[:, 1] < orders.argsort()[:, 0]).mean() == pytest.approx(0.278, abs=0.02)


@given(st.integers(2, 30), st.integers(1, 12))
def test_a_visit_never_repeats_the_last_ones_page(length, page):
    items = list(range(length))
    varied = unlike(items, items[:page], page)
    assert varied[:page] != items[:page]
    assert sorted(varied) == items


def test_a_compiled_network_scores_as_the_network_does():
    chance, names = np.random.default_rng(0), tuple("abcdefg")
    values = chance.normal(3, 2, (400, len(names))).astype(np.float32)
    features = pl.DataFrame(values, list(names)).drop("c")
    network = fit_network(features, pl.Series(np.arange(400) % 10 == 0), pl.Series(np.arange(400) // 10), units=8)
    values[:, 1] = 4  # As a reader's own features are.
    expected = network.relevance(dict(zip(names, 2 * values.T, strict=True)), len(values))
    found = CompiledNetwork(network).relevance(2 * values.T.copy(), names)
    np.testing.assert_allclose(found, expected / expected.max(), 1e-4)
