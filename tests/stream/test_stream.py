"""Queries on files: what each operator does, and what the plan refuses."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from suggestry.core.errors import SuggestryError
from suggestry.stream.operators.learning import Window
from suggestry.stream.run import Run
from tests.helpers.manual import blocks
from tests.helpers.queries import events_of, plan_of, planted, replayed, standard, table, through_sql

RANKED = "rank_every = 7"
IMPLICIT = "scale = [1, 5]\nnegatives = 2"


def requests_at(users, days):
    return events_of(users, users, np.zeros(len(users)), days)["user_id", "timestamp", "client"]


@pytest.mark.parametrize(
    ("query", "count"),
    [
        (standard(tested=RANKED), 200),
        (standard(days=20, split="hold_out", model=IMPLICIT, tested=RANKED), 200),
        (through_sql("SELECT *, sum(rating) OVER () AS total FROM input, range(2) LIMIT 2"), 30),
    ],
    ids=["interleaved", "held out under a window", "sql"],
)
def test_batches_of_one_and_of_ten_thousand_agree(tmp_path, query, count):
    events = planted(count, users=10)
    events = events[np.argsort(np.arange(count) + np.random.default_rng(0).exponential(12, count))]  # Some come late.
    query = query.replace('input = "tested"', 'input = "tested"\nevery = 3')
    (one, singly), (many, at_once) = (replayed(tmp_path, query, events, batch=size) for size in (1, 10_000))
    assert_frame_equal(singly, at_once, check_exact=True)
    assert_frame_equal(one.curves()["error"], many.curves()["error"], check_exact=True)
    assert one.summary() == many.summary()
    assert one.summary()["late"] > 0


@settings(max_examples=8)
@given(st.integers(0, 299), st.sampled_from([standard(), standard(days=10), standard(split="hold_out")]))
def test_no_rating_is_learnt_before_it_is_tested(tmp_path_factory, first_changed, query):
    folder, events = tmp_path_factory.mktemp("query"), planted(300, users=5, items=5)
    is_changed = pl.int_range(pl.len()) >= first_changed
    changed = events.with_columns(pl.when(is_changed).then(-pl.col("rating")).otherwise("rating").alias("rating"))
    before, after = (
        replayed(folder, query, each)[1].filter(pl.col("timestamp") <= events["timestamp"][first_changed])
        for each in (events, changed)
    )
    assert before["prediction"].equals(after["prediction"])


def test_rows_made_from_one_event_are_all_tested_before_any_is_learnt(tmp_path):
    _, tested = replayed(tmp_path, through_sql("SELECT input.* FROM input, range(2)"), planted(50))
    assert tested["prediction"][::2].equals(tested["prediction"][1::2])


def test_an_event_over_quota_reaches_no_query(tmp_path):
    _, tested = replayed(tmp_path, standard(), planted(50).with_columns(over_quota=pl.int_range(pl.len()) >= 30))
    assert tested.height == 30


def test_a_held_out_rating_is_never_learnt(tmp_path):
    events = planted(3_000)
    run, tested = replayed(tmp_path, standard(split="hold_out"), events)
    assert 250 < tested.height < 350
    assert sorted([*run.model.memory.frame()["rating"], *tested["rating"]]) == sorted(events["rating"])


def test_on_drift_the_windowed_model_recovers_sooner(tmp_path):
    generator, days = np.random.default_rng(0), np.linspace(0, 110, 11_000)
    users, items = generator.integers(0, 500, len(days)), generator.integers(0, 30, len(days))
    is_good = (items % 2 == 0) ^ (days >= 80)
    events = events_of(users, items, 2 + 2 * is_good + generator.normal(0, 0.3, len(days)), 15_000 + days)

    def days_to_recover(query):
        tested = replayed(tmp_path, query, events)[1].filter(pl.col("timestamp").dt.epoch("d") >= 15_080)
        daily = tested.group_by_dynamic("timestamp", every="1d").agg(
            (pl.col("prediction") - pl.col("rating")).abs().mean()
        )
        return [*(daily["prediction"] < 0.7), True].index(True)

    assert 0 < days_to_recover(standard(days=4)) < days_to_recover(standard()) - 3


def test_a_window_holds_only_its_ratings_and_their_model(tmp_path):
    events = events_of(np.arange(1_000) // 5, np.arange(1_000) // 9, np.arange(1_000) % 5, np.arange(1_000) / 10)
    windowed, _ = replayed(tmp_path, standard(days=8), events)
    # Boundaries are two days apart, and the last was on day 98.
    fresh, _ = replayed(tmp_path, standard(), events[901:])
    assert (len(windowed.model.memory), len(windowed.model.memory.users)) == (99, 20)
    assert_frame_equal(windowed.ask("199"), fresh.ask("199"), check_exact=True)


def test_a_late_event_is_tested_and_learnt_on_arrival_unless_its_window_has_passed(tmp_path):
    events = events_of(list("abcd"), list("wxyz"), [1, 2, 3, 4], [100, 99, 50, 100])
    run, tested = replayed(tmp_path, standard(days=8), events)
    assert (tested["user_id"].to_list(), run.model.memory.frame()["user_id"].to_list()) == (list("abcd"), list("abd"))
    assert (run.summary()["late"], run.summary()["expired"]) == (2, 1)


def test_each_request_meets_the_model_of_its_own_moment(tmp_path):
    events, days, query = planted(600), [15_020, 15_050.5, 15_108], standard(days=30)
    requests = requests_at(["3", "stranger", "3"], days)
    _, lists = replayed(tmp_path, query, events, "best", requests, batch=250)
    for request in requests.to_dicts():
        then, _ = replayed(tmp_path, query, events.filter(pl.col("timestamp") < request["timestamp"]))
        found = lists.filter(timestamp=request["timestamp"])
        assert found.height > 10
        assert_frame_equal(found, then.ask(**request).select(found.columns), check_exact=True)


def test_a_list_is_the_best_unrated_items_above_the_minimum(tmp_path):
    rated = [(user, item, 5 - item) for user in range(1, 9) for item in range(5)] + [(0, 0, 5)]
    events = events_of(*zip(*rated, strict=True), range(41))

    def listed(options):
        return replayed(tmp_path, standard(learners=["baseline"]).replace("k = 100", options), events)[0].ask("0")

    best = listed("k = 3")
    assert best["item_id", "rank"].rows() == [("1", 1), ("2", 2), ("3", 3)]
    assert_frame_equal(listed(f"min_score = {best['prediction'][1]}"), best[:2])


def test_the_measures_are_those_of_the_tested_rows(tmp_path):
    query = standard(tested="rank_every = 20").replace('input = "tested"', 'input = "tested"\nevery = 1\nk = 5')
    run, tested = replayed(tmp_path, query, planted(2_001, users=300))
    misses, ranks = (tested["prediction"] - tested["rating"]).to_numpy(), tested["rank"].drop_nulls()
    found, weights = run.summary()["tests"]["error"], 0.999 ** np.arange(2_001)[::-1]
    assert 30 < len(ranks) < 70, "only a liked item can be a hit"
    assert found["hit_rate"] == (ranks <= 5).mean()
    assert (found["rmse"], found["mae"]) == pytest.approx((np.sqrt(np.mean(misses**2)), np.abs(misses).mean()))
    assert found["moving_mae"] == pytest.approx(np.average(np.abs(misses), weights=weights))
    assert run.curves()["error"]["tests"].to_list() == [*range(4, 2_001, 4), 2_001]


def test_an_operator_that_feeds_several_runs_once(tmp_path, monkeypatch):
    taken, apply = [], Window.apply
    monkeypatch.setattr(Window, "apply", lambda self, rows, place: taken.append(len(rows)) or apply(self, rows, place))
    second = table("other", "train_model", "recent") + table("again", "predict_rating", "recent", 'model = "other"')
    _, again = replayed(tmp_path, standard(days=5) + second, planted(100), "again")
    assert sum(taken) == again.height == 100


def test_sql_selects_projects_and_joins(tmp_path):
    (tmp_path / "films.csv").write_text("id,weight\n007,2\n7,3\nx,\n")
    sql = "SELECT user_id, item_id, rating * weight::INT AS rating FROM input JOIN films ON id = item_id"
    sql += " WHERE rating > 1 AND user_id <> 'é;'; -- The end;"
    events = events_of(list("abcde"), ["007", "7", "7", "x", "y"], [2, 2, 1, 2, 2], range(5))
    _, tested = replayed(tmp_path, through_sql(sql, 'tables = { films = "films.csv" }'), events)
    assert tested.drop("prediction").rows() == [("a", "007", 4), ("b", "7", 6)]


@pytest.mark.parametrize(
    ("query", "named"),
    [
        (standard() + table("w", "windw", "ratings"), r"\[w\]: unknown operator 'windw'; the nearest is 'window'"),
        (standard() + table("w", "window", "split", "days = 1"), r"\[w\]: unknown input 'split'"),
        (standard() + table("w", "window", "ratings", "dayz = 1"), "unknown key 'dayz'; the nearest is 'days'"),
        (standard() + table("w", "window", "requests", "days = 1"), "must come from events"),
        (standard() + table("w", "window", "error", "days = 1"), "needs events as its input"),
        (standard() + table("a", "recommend", "b") + table("b", "recommend", "a"), "cycle: a -> b -> a"),
        (standard().replace('\ninput = "split.learning"', '\ninput = "tested"'), "cycle: .*tested.*"),
        (standard().replace('model = "model"', 'model = "modle"'), "unknown model 'modle'"),
        (standard(learners=["svd"]), "svd"),
        (standard(model="negatives = 1"), "give `scale`"),
        (standard(events="implied = { veiw = 1 }"), "the nearest is 'view'"),
        (standard().replace('input = "tested"', 'input = "ratings"'), r"\[error\] needs the column prediction"),
        (through_sql("SELECT user_id, item_id FROM input"), r"\[model\] needs the column rating"),
        (through_sql("SELECT stars FROM input"), r'\[shaped\]: its SQL has a mistake.*"stars"'),
        (through_sql("SELECT *, rating * 2 AS rating FROM input"), "two columns called rating.*REPLACE"),
        (through_sql("SELECT * REPLACE (epoch(timestamp) AS timestamp) FROM input"), "timestamp of type DOUBLE"),
        (through_sql("SELECT input.* FROM input, _batch"), "_batch does not exist"),
        (through_sql("FROM input", 'tables = { input = "a.csv" }'), "cannot be called input"),
        (through_sql("INSTALL httpfs"), "one SELECT"),
        (through_sql("SET enable_external_access = true; SELECT 1"), "one SELECT"),
        (through_sql("FROM read_avro('x.avro')"), "extension"),
        (through_sql("FROM read_text('query.toml')"), "disabled by configuration"),
        (standard() + table("f", "file", "best", 'path = "f.xls"'), "must end in one of"),
        ("", "one `events` operator"),
        ("days = 3", "must be a table"),
        ("a = " + "[" * 5_000, "not valid TOML"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_is_named_before_anything_runs(tmp_path, query, named):
    with pytest.raises(SuggestryError, match=named):
        Run(plan_of(tmp_path, query))


def test_the_command_replays_a_file_in_order_of_time(site):
    query = site("stream", "--template").out + table("out", "file", "tested", 'path = "out.csv"')
    rows = "b,x,4,2024-03-09\n=c,x,2,2024-03-05\n+a,x,3,2024-03-05\n"
    path, events = site.file(query, "q.toml"), site.file("userId,film,rating,timestamp\n" + rows * 2)
    assert "in the loop of model" in site("stream", path, "--plan").out
    assert not (site.folder / "out.csv").exists()
    found = site("stream", path, "--input", events, "--map", "item_id=film", "--json").json
    tested = pl.read_csv(site.folder / "out.csv")
    assert tested["user_id"].to_list() == ["'=c", "'+a", "b"]
    rmse = ((tested["prediction"] - tested["rating"]) ** 2).mean() ** 0.5
    assert list(found.items())[-2:] == [("events", 3), ("rmse", pytest.approx(rmse))]
    assert not site.path.exists()


def test_the_command_refuses_what_it_cannot_use_and_keeps_earlier_files(site):
    kept = site.file("user_id,item_id,rating\na,b,1\n", "out.csv")
    query = through_sql("SELECT *, user_id::INT AS number FROM input") + table(
        "out", "file", "tested", 'path = "out.csv"'
    )
    for events, cause in (
        (kept, "would overwrite"),
        (site.file("user_id,item_id,rating\n1,b,1\n1,c,good\n"), "line 3, column rating"),
        (site.file("user_id,item_id\n1,b\n"), "implied = "),
        (site.file("user_id,item_id,rating\nada,b,1\n"), "[shaped] failed on a row"),
    ):
        assert cause in site("stream", site.file(query, "q.toml"), "--input", events, status=1).err
    assert kept.read_text() == "user_id,item_id,rating\na,b,1\n"


def test_the_command_says_when_a_result_would_mean_nothing(site):
    events = site.file("user_id,item_id,rating\na,b,1\n")
    windowed = site.file(standard(days=5), "w.toml")
    assert "no rating has a time" in site("stream", windowed, "--input", events, status=1).err
    assert "--input" in site("stream", windowed, "--map", "item_id=film", status=2).err
    starved = site.file(through_sql("FROM input WHERE false"), "s.toml")
    assert "[model] holds no rating" in site("stream", starved, "--input", events).err


def test_the_commands_encoding_and_date_order_reach_its_other_files(site):
    site.file("user_id,timestamp\nzoë,03/04/2024\n".encode("cp1252"), "requests.csv")
    site.file("id\ncafé\n".encode("cp1252"), "films.csv")
    query = through_sql("SELECT input.* FROM input JOIN films ON id = item_id", 'tables = { films = "films.csv" }')
    query = query.replace('operator = "requests"', 'operator = "requests"\nfile = "requests.csv"')
    path = site.file(query + table("out", "file", "best", 'path = "out.csv"'), "q.toml")
    events = site.file("user_id,item_id,rating\na,café,1\n".encode("cp1252"))
    site("stream", path, "--input", events, "--encoding", "cp1252", "--date-order", "dmy")
    listed = pl.read_csv(site.folder / "out.csv").select("user_id", "item_id", pl.col("timestamp").str.head(10))
    assert listed.rows() == [("zoë", "café", "2024-04-03")]


def test_the_manuals_query_runs(site):
    site.file(
        "movieId,genres\n" + "".join(f"{item},{['Drama', 'Horror'][item % 2]}\n" for item in range(30)), "movies.csv"
    )
    site.file("user_id,timestamp\n3,2011-04-01\n", "requests.csv")
    planted(500).write_parquet(site.folder / "ratings.parquet")
    query = site.file(blocks("reference/streams.md", "toml")[0], "q.toml")
    assert site("stream", query, "--json").json["events"] == 500
    listed = pl.read_csv(site.folder / "lists.csv")
    assert listed.height > 0
    assert (listed["item_id"] % 2 == 0).all()
