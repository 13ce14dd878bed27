"""The live ranker is trained on what the service would have seen, and learns what the site's readers do."""

import random
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from suggestry.analytics.evaluation import load_evaluation
from suggestry.recommend import scoring
from suggestry.recommend.replay import read_examples
from tests.helpers.service import in_process
from tests.helpers.site import Site

START = datetime(2025, 12, 22, tzinfo=UTC)
DAYS, STORIES_A_DAY = 8, 10
LAST_DAY = START + timedelta(DAYS - 1)


def news_site():
    """Each day has its own stories. A visitor opens one, and then mostly the one that it leads to."""
    chance, events = random.Random(0), []
    items = [(f"{day}-{n}", f"word{n} day{day} story{day}x{n}") for day in range(DAYS) for n in range(STORIES_A_DAY)]
    for day in range(DAYS):
        for visit in range(100):
            user = f"member{visit}" if visit % 5 == 0 else f"visitor{day}-{visit}"
            story, time = chance.randrange(STORIES_A_DAY), START + timedelta(day, 800 * visit + 60)
            for step in range(3):
                kind = chance.choice(["view"] * 8 + ["like", "dismiss"])
                events.append((user, f"{day}-{story}", kind, time + timedelta(seconds=30 * step)))
                story = (story + 3) % STORIES_A_DAY if chance.random() < 0.9 else chance.randrange(STORIES_A_DAY)
    events.append(("closer", f"{DAYS - 1}-0", "view", START + timedelta(DAYS, microseconds=-1)))
    return (
        pl.DataFrame(items, ["item_id", "title"], orient="row"),
        pl.DataFrame(events, ["user_id", "item_id", "event", "timestamp"], orient="row"),
    )


def build(folder, items, events):
    site = Site(folder)
    site.configure("[clients.default]\ndithering = 1\nvary_visits = false\n")
    site.load("items", items.join(events, "item_id", "semi"))
    site.load("events", events)
    site.release()
    return site


def recording(module, patch):
    """By reader and moment, each candidate's features, whenever this module first asks for them."""
    found, featured = {}, scoring.featured

    def record(requests):
        for request, pool in zip(requests, pools := featured(requests), strict=True):
            ids = [request.live.catalogue.id_and_card(item)[0] for item in pool.items.tolist()]
            found.setdefault((request.query.user_id, request.now), dict(zip(ids, pool.features.T.copy(), strict=True)))
        return pools

    patch.setattr(module, "featured", record)
    return found


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        features = recording(read_examples, patch)
        site = build(tmp_path_factory.mktemp("whole"), *news_site())
    site.features = features
    return site


def test_features_in_training_are_those_at_serving_and_no_later_event_changes_them(whole, tmp_path, monkeypatch):
    """One site is built on the whole log. The other is built without the last day, which is then posted to it."""
    items, events = news_site()
    earlier = build(tmp_path, items, events.filter(pl.col("timestamp") < LAST_DAY))
    served, unknown = (
        recording(scoring, monkeypatch),
        dict(items.filter(pl.col("item_id").str.starts_with("7-")).rows()),
    )
    with in_process(earlier) as service:
        for user, item, kind, time in events.filter(pl.col("timestamp") >= LAST_DAY).head(120).rows():
            service.now = time.timestamp()
            service.mine(user)
            if item in unknown:
                service.set("items", item, title=unknown.pop(item))
            service.post(user, [item], kind, timestamp=service.now)

    # The two releases differ in what their nightly rankers had to learn from, and in the minute at which they end.
    compared = [not name.startswith(("release", "anyone")) for name in scoring.FEATURES]
    trials = served.keys() & whole.features.keys()
    assert len(trials) > 50
    for trial in trials:
        both = served[trial].keys() & whole.features[trial].keys()
        assert len(both) > 0.9 * len(whole.features[trial])
        ours, theirs = (np.array([each[trial][item][compared] for item in both]) for each in (served, whole.features))
        differing = np.array(scoring.FEATURES)[compared][~np.isclose(ours, theirs, atol=1e-5).all(axis=0)]
        assert differing.tolist() == []


def test_it_learns_what_is_read_next_and_beats_most_read_on_later_reads(whole):
    groups = load_evaluation(whole.home).served["groups"]
    assert groups.keys() == {"members", "visitors"}
    assert all(each["lead"][1] > 0.15 for each in groups.values())
    with in_process(whole) as service:
        service.now = (START + timedelta(DAYS, 60)).timestamp()
        assert [service.mine("stranger", item_id=f"7-{n}")[0] for n in range(7)] == [f"7-{n + 3}" for n in range(7)]


def test_a_story_that_is_read_more_than_any_in_training_leads(whole, tmp_path):
    with in_process(whole.copy(tmp_path)) as service:
        service.now = (START + timedelta(DAYS, 60)).timestamp()
        crowd = [{"user_id": f"crowd{number}", "item_id": "0-5", "event": "view"} for number in range(1000)]
        service.client.post("/v1/events", json=crowd).raise_for_status()
        assert set(service.mine("stranger", item_id="7-0")[:2]) == {"0-5", "7-3"}


@pytest.mark.slow
def test_a_young_log_is_replayed_too(tmp_path):
    items, events = news_site()
    within_a_day = events.with_columns(timestamp=START + (pl.col("timestamp") - START) / 9)
    evaluation = load_evaluation((site := build(tmp_path, items, within_a_day)).home)
    assert "by lot" in evaluation.held_out
    assert evaluation.served["groups"]["visitors"]["lead"][1] > 0
    assert site.run()["computed"] == []
