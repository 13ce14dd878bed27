import re
from dataclasses import replace

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from suggestry.analytics.evaluation import load_evaluation
from suggestry.analytics.evaluation_report import render_report
from suggestry.data.synthetic.site import generate_site
from suggestry.models.registry import BUILT_IN
from suggestry.pipeline.build import Build
from tests.helpers.service import in_process
from tests.helpers.site import Site, computed

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("evaluated"))
    library = generate_site(users=900, items=500, events=9000, days=7)
    for table, rows in vars(library).items():
        site.load(table, rows)
    site.load("items", "item_id,categories\n" + "".join(f"odd{number},1 < 2 & $x^$ 中\n" for number in range(50)))
    site.found = site("evaluate", "--json").json
    return site


def test_every_model_and_ranker_is_measured_for_new_and_active_users(evaluated):
    results = pl.DataFrame(evaluated.found["results"])
    rankers = {"network", "logistic", "wordpress logistic", "tag likelihood", "blend", "most read lately"}
    assert set(results["name"]) == {"final list", *BUILT_IN, *rankers} - {"semantic"}
    final = results.filter(name="final list")
    assert set(final["users"]) == {"all", "active", "new"}
    assert set(final.filter(k=100)["metric"]) == {"recall", "precision", "ndcg", "map", "coverage", "novelty"}
    assert final.drop_nulls().select(pl.col("value").is_between("low", "high").all()).item()


def test_the_final_list_beats_the_baseline_where_readers_have_tastes(evaluated):
    assert "The final list beats" in evaluated.found["verdict"]
    assert "chance" not in evaluated.found["verdict"]
    assert "MAP @100" in evaluated("evaluate").out


def test_the_served_lists_come_first_beside_most_read(evaluated):
    served, printed = evaluated.found["served"], evaluated("evaluate").out
    assert set(served["groups"]) == {"members", "visitors"}
    for shown in (printed, (evaluated.path / "evaluation.html").read_text()):
        assert shown.index("no candidate has been built") < shown.index(served["verdicts"]["members"])
        assert shown.index(served["verdicts"]["visitors"]) < shown.index(evaluated.found["verdict"])
        assert "half-life of" in shown
    groups = evaluated.found["groups"]
    assert groups["active"] + groups["new"] == groups["all"] > groups["active"] > 0


def test_evaluate_names_its_build_and_the_posts_that_wait(released, library):
    with in_process(released) as service:
        service.post("ada", library.items["item_id"][:2])
    shown = released("evaluate")
    assert f"the live release {released.live()}" in shown.out
    assert "since the last build: 2" in shown.err


def test_evaluate_takes_in_the_posts_of_a_home_that_has_no_build(site):
    with in_process(site) as service:
        service.post("ada", ["x", "y"])
    assert "no candidate has been built" in site("evaluate").out


def test_evaluating_makes_no_candidate(evaluated):
    assert {"validated_recommendations", "user_cf[serve]"} <= computed(evaluated("plan", "--json").json)


def test_the_report_has_its_plots_and_needs_nothing_else(evaluated):
    page = (evaluated.path / "evaluation.html").read_text()
    titles = re.findall("<figcaption>(.*?)</figcaption><svg", page)
    assert {"NDCG@20", "ROC", "Precision by threshold", "Recall by threshold", "wordpress logistic"} < set(titles)
    assert {"Users, by items liked", "Items in the commonest categories", "Missing values, in percent"} < set(titles)
    assert not re.search(r'<script|src=|href="[^#]', page)
    assert "1 &lt; 2 &amp; $x^$ 中" in page


def test_the_report_says_when_the_final_list_loses(evaluated):
    losing = {"users": 99, "final": [0.1, 0, 0.2], "baseline": [0.3, 0.2, 0.4], "lead": [-0.2, -0.3, -0.1]}
    assert "The final list loses to" in render_report(replace(load_evaluation(evaluated.home), headline=losing))


def test_with_too_little_data_the_blend_serves_and_tastes_still_differ(site):
    libraries = {"ann": "ab", "bo": "abc", "cy": "xy", "di": "xyz"}
    site.load("events", "user_id,item_id\n" + "".join(f"{u},{i}\n" for u, items in libraries.items() for i in items))
    tops = dict(site.lists("--candidate", site.run()["candidate"]).filter(rank=1)["user_id", "item_id"].rows())
    assert (tops["ann"], tops["cy"]) == ("c", "z")
    assert set(site("evaluate", "--json").json["rankers"].values()) == {"blend"}


def test_a_release_has_each_items_similar_items(released, library):
    released("export", "similar", path := released.folder / "similar.parquet")
    topic = dict(library.items.select("item_id", pl.col("tags").list.first()).rows())
    nearest = pl.read_parquet(path).filter(rank=1)["item_id", "similar_id"].rows()
    assert len(nearest) > 150
    assert all(item != other for item, other in nearest)
    assert sum(topic[item] == topic[other] for item, other in nearest) > 0.7 * len(nearest)


@settings(max_examples=8, suppress_health_check=[HealthCheck.too_slow])
@given(
    st.lists(
        st.tuples(
            st.integers(0, 3), st.integers(0, 5), st.sampled_from(["", 1, 2, 9]), st.sampled_from(["view", "dismiss"])
        ),
        max_size=12,
    ),
    st.sampled_from(["item_id\n0", "item_id,hidden\n0,true", "item_id,title,tags\n0,a b,t\n1,!,t\n9,,"]),
)
def test_any_tiny_site_builds(tmp_path_factory, reading, items):
    site = Site(tmp_path_factory.mktemp("tiny"))
    rows = "".join(f"{user},{item},{day and f'2024-01-0{day}'},{kind}\n" for user, item, day, kind in reading)
    site.load("events", f"user_id,item_id,timestamp,event\nfirst,0,2024-01-01,save\n{rows}")
    site.load("items", items)
    while due := (build := Build(site.home)).plan():
        for each in due:
            if each.ready:
                build.compute(each.node)
    assert "<h1>Evaluation" in render_report(load_evaluation(site.home))
