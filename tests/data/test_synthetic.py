import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta, timezone

import polars as pl
import pytest

from suggestry.data.synthetic.site import generate_site

END = datetime(2026, 1, 1, tzinfo=UTC)


@pytest.fixture(scope="module")
def site():
    return generate_site()


@pytest.fixture(scope="module", params=[{}, {"users": 30, "items": 60, "events": 900, "days": 1}], ids=["demo", "tiny"])
def any_site(request):
    return generate_site(**request.param)


@pytest.fixture(scope="module")
def reads(site):
    return (
        site.events.join(site.users, on="user_id")
        .join(site.items, on="item_id")
        .with_columns(on_topic=pl.col("interests").list.contains(pl.col("tags").list.first()))
    )


def test_the_seed_decides_the_frames_whatever_the_thread_count(site):
    script = f"from {generate_site.__module__} import *\nfor t in vars(generate_site()).values(): print(t.write_json())"
    env = os.environ | {"POLARS_MAX_THREADS": "7", "PYTHONUTF8": "1"}
    output = subprocess.check_output([sys.executable, "-c", script], env=env, encoding="utf-8")
    same = output.splitlines() == [table.write_json() for table in vars(site).values()]
    assert same
    assert not generate_site(seed=1).events.equals(site.events)


def test_sizes_are_as_asked(site):
    assert site.users["user_id"].n_unique() == site.users.height == 600
    assert site.items["item_id"].n_unique() == site.items.height == 2000
    assert site.events.height == pytest.approx(30_000, rel=0.03)
    assert site.events["user_id"].n_unique() == pytest.approx(570, abs=3)
    assert site.items["canonical_id"].count() == 20
    assert site.items["hidden"].sum() == 5


def test_the_smallest_site_has_the_same_columns(site):
    smallest = generate_site(users=1, items=20, events=0, days=1)
    assert [table.schema for table in vars(smallest).values()] == [table.schema for table in vars(site).values()]


@pytest.mark.parametrize("size", [{"users": 0}, {"items": 19}, {"days": 0}, {"events": -1}])
def test_impossible_sizes_are_refused(size):
    with pytest.raises(ValueError, match="at least"):
        generate_site(**size)


def test_every_reference_resolves(any_site):
    events, items, users, follows = vars(any_site).values()
    authors = {user for ids in items["author_ids"] for user in ids}
    assert authors
    assert {*events["user_id"], *follows["user_id"], *follows["followed_id"], *authors} <= set(users["user_id"])
    assert set(events["item_id"]) <= set(items["item_id"])
    assert set(items["canonical_id"].drop_nulls()) <= set(items.filter(pl.col("canonical_id").is_null())["item_id"])


def test_nothing_is_read_before_it_is_published(any_site):
    events = any_site.events.join(any_site.items, on="item_id")
    assert (events["timestamp"] >= events["published"]).all()


def test_events_stay_in_the_window():
    end = datetime(2020, 5, 17, 9, 41, tzinfo=timezone(timedelta(hours=2)))
    times = generate_site(days=2, end=end).events["timestamp"]
    assert times.dtype == pl.Datetime("us", "UTC")
    assert end - timedelta(days=2) <= times.min() < times.max() < end


def test_daily_volume_is_steady(site):
    daily = site.events["timestamp"].dt.date().value_counts()["count"]
    assert len(daily) == 45
    assert daily.max() < 1.8 * daily.min()


def test_titles_are_filled_in_and_nearly_all_distinct(site):
    assert site.items["title"].n_unique() > 0.92 * site.items.height
    assert not (site.items["title"] + site.items["text"] + site.items["source"]).str.contains("[{}]").any()


def test_readers_keep_to_their_topics_and_rate_them_higher(reads):
    assert reads["on_topic"].mean() > 0.8
    assert set(reads["rating"].drop_nulls()) == {1, 2, 3, 4, 5}
    assert reads.filter(on_topic=True)["rating"].mean() > reads.filter(on_topic=False)["rating"].mean() + 1


@pytest.mark.parametrize("column", ["user_id", "item_id"])
def test_the_top_tenth_accounts_for_much_of_the_activity(site, column):
    counts = site.events[column].value_counts()["count"]
    assert counts.top_k(len(counts) // 10).sum() > 0.3 * counts.sum()


def test_feedback_on_a_list_follows_its_display(site):
    traced = site.events.drop_nulls("trace_token")
    assert set(traced["event"]) == {"displayed", "in_view", "click", "dismiss"}
    first = traced.sort("timestamp").unique(["trace_token", "user_id", "item_id"], keep="first")
    assert set(first["event"]) == {"displayed"}


def test_a_few_papers_trend_in_the_last_days(site):
    recent = pl.col("timestamp") >= END - timedelta(days=3)
    counts = site.events.group_by("item_id").agg(recent=recent.sum(), earlier=(~recent).sum())
    assert 3 <= counts.filter(pl.col("recent") > 40, pl.col("recent") > 3 * pl.col("earlier")).height <= 6


def test_follows_are_distinct_mostly_within_a_discipline_and_sometimes_mutual(site):
    pairs = set(site.follows.select("user_id", "followed_id").rows())
    discipline = dict(site.users.select("user_id", "discipline").rows())
    assert len(pairs) == site.follows.height
    assert all(a != b for a, b in pairs)
    assert sum(discipline[a] == discipline[b] for a, b in pairs) > 0.75 * len(pairs)
    assert sum((b, a) in pairs for a, b in pairs) > 0.1 * len(pairs)
