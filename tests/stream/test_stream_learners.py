"""Each learner against a plain version, and on planted answers."""

from collections import defaultdict

import numpy as np
import polars as pl
import pytest

from suggestry.stream.learners.brismf import first_factor
from tests.helpers.queries import events_of, planted, replayed, standard

LEARNERS = [["baseline"], ["brismf"], ["habits"], ["brismf", "habits"]]


class PlainBrismf:
    def __init__(self, factors):
        self.factors, self.users, self.items = factors, {}, {}

    def step(self, user, item, rating, _):
        stranger = {"count": 0, "bias": 0, "vector": np.zeros(self.factors)}
        p, q = self.users.get(user, stranger), self.items.get(item, stranger)
        predicted = p["bias"] + q["bias"] + p["vector"] @ q["vector"]
        error, energy = rating - predicted, p["vector"] @ p["vector"] + q["vector"] @ q["vector"]
        for side, (known, name, least) in enumerate([(self.users, user, 0.03), (self.items, item, 0.01)]):
            noise = [first_factor(2 * (len(known) + 1) + side, 2 + each) for each in range(self.factors)]
            own = known.setdefault(name, stranger | {"vector": np.array(noise)})
            own["count"] += 1
            own["bias"] += max(1 / (own["count"] + 3), least) * error
        p, q, rate = self.users[user], self.items[item], 0.2 / (1 + 0.2 * energy)
        p["vector"], q["vector"] = (
            own["vector"] + rate * error * other["vector"] - 0.2 * 0.02 * own["vector"]
            for own, other in ((p, q), (q, p))
        )
        return predicted


class PlainHabits:
    """A Kalman filter over bias, mood, agreement, mainstream and quality, which keeps one covariance between steps."""

    def __init__(self):
        self.shared, self.items = np.zeros(4), defaultdict(lambda: (0, 0.2))
        self.users = defaultdict(lambda: (np.zeros(4), np.diag([0.15, 0.1, 0.1, 0.1]), [], -np.inf))

    def step(self, user, item, rating, seconds):
        (terms, doubts, rated, last), (own_quality, quality_doubt) = self.users[user], self.items[item]
        mean, doubt = np.append(terms, own_quality), np.pad(doubts, (0, 1)) + np.diag([0, 0, 0, 0, quality_doubt])
        if seconds - last > 3600:
            mean[1], doubt[0, 1], doubt[1, 0], doubt[1, 1] = 0, 0, 0, 0.1
        fame = 1 - quality_doubt / 0.2
        quality = own_quality + self.shared[1] * (fame - 0.5)
        better, more_famous = np.array([quality, fame]) - np.mean(rated or [(0, 0)], axis=0)
        crowding, seasoned = (mean[0] + mean[1] + quality) ** 2, len(rated) / (len(rated) + 4)
        slopes = np.array([1, 1, better, more_famous, 1 + mean[2]])
        predicted = self.shared @ [1, 0, seasoned, crowding] + quality + slopes[:4] @ mean[:4]

        gain = doubt @ slopes / (slopes @ doubt @ slopes + 0.6)
        self.shared += 0.001 * (rating - predicted) * np.array([1, fame - 0.5, seasoned, crowding / (1 + crowding)])
        fading, kept = np.array([1, 0.9, 1, 1, 1]), np.eye(5)
        kept[0, 1] = kept[1, 0] = 1
        mean = (mean + gain * (rating - predicted)) * fading
        doubt = (doubt - np.outer(gain, slopes @ doubt)) * kept * np.outer(fading, fading)
        doubt += np.diag([0.0003, 0.1 * (1 - 0.9**2), 0, 0, 0.0003])
        self.users[user] = (mean[:4], doubt[:4, :4], [*rated, (quality, fame)], seconds)
        self.items[item] = (mean[4], doubt[4, 4])
        return predicted


def plain_loop(events, names):
    plain = {"baseline": PlainBrismf(0), "brismf": PlainBrismf(10), "habits": PlainHabits()}
    weights, seen = np.full(len(names), 1 / len(names)), []
    for user, item, rating, time in events["user_id", "item_id", "rating", "timestamp"].rows():
        before, seen = seen or [0], [*seen, rating]
        standard_rating = (rating - np.mean(seen)) / (np.std(seen) or 1)
        opinions = np.array([plain[name].step(user, item, standard_rating, time.timestamp()) for name in names])
        yield np.clip(np.mean(before) + np.std(before) * (weights @ opinions), min(before), max(before))
        if len(names) > 1:
            weights += 0.003 * (standard_rating - weights @ opinions) * opinions / (1 + opinions @ opinions)


@pytest.mark.parametrize("learners", LEARNERS, ids="+".join)
def test_the_compiled_loop_equals_a_plain_one(tmp_path, learners):
    events = planted(400, users=8, days=2)
    _, tested = replayed(tmp_path, standard(learners=learners), events)
    assert tested["prediction"].to_list() == pytest.approx(list(plain_loop(events, learners)), abs=1e-9)


@pytest.mark.parametrize("learners", LEARNERS, ids="+".join)
def test_no_learner_depends_on_the_scale(tmp_path, learners):
    events, query = planted(2_000), standard(learners=learners)
    _, small = replayed(tmp_path, query, events)
    _, large = replayed(tmp_path, query, events.with_columns(pl.col("rating") * 250 - 7_000))
    assert large["prediction"][1:].to_numpy() == pytest.approx(small["prediction"][1:].to_numpy() * 250 - 7_000)


def test_factors_find_tastes_that_biases_cannot_and_the_ensemble_follows_them(tmp_path):
    def error(*learners):
        return replayed(tmp_path, standard(learners=learners), planted(12_000))[0].summary()["tests"]["error"]

    assert error("baseline")["moving_rmse"] > 1
    assert error("brismf")["moving_rmse"] < 0.42
    assert error("brismf", "baseline")["moving_rmse"] < 0.42


def test_events_with_no_rating_teach_a_taste(tmp_path):
    saves = planted(6_000, users=100, items=120).filter(pl.col("rating") > 3)
    saves = saves.with_columns(event=pl.lit("SAVE"), rating=pl.lit(None, pl.Float64))
    query = standard(events="implied = { save = 1 }", model="scale = [0, 1]\nnegatives = 3", tested="rank_every = 3")
    run, _ = replayed(tmp_path, query, saves)
    own_camp = [int(item) % 2 == user % 2 for user in range(50) for item in run.ask(str(user))["item_id"][:5]]
    assert np.mean(own_camp) > 0.9
    assert run.summary()["tests"]["error"]["moving_hit_rate"] > 1.3 * 10 / 95, "a third better than chance"


def test_a_wild_rating_does_not_spoil_the_model(tmp_path):
    events = planted(6_000)
    wild = events_of(["0", "1"], ["0", "1"], [1e9, 1e300], [15_050] * 2)
    run, tested = replayed(tmp_path, standard(), pl.concat([events[:3_000], wild, events[3_000:]]))
    assert (tested["prediction"] - tested["rating"])[-1_000:].std() < 0.5
    assert run.summary()["unrated"] == 1
    assert run.summary()["rmse"] == pytest.approx(replayed(tmp_path, standard(), events)[0].summary()["rmse"], rel=0.1)


@pytest.mark.parametrize("split", ["interleaved", "hold_out"])
def test_a_rating_off_the_models_scale_is_tested_as_its_end(tmp_path, split):
    def rmse(rating):
        events = pl.concat([events_of(range(30), range(30), [rating] * 30, [15_000] * 30), planted(300)])
        return replayed(tmp_path, standard(model="scale = [1, 5]", split=split), events)[0].summary()["rmse"]

    assert rmse(4500) == rmse(5)


def test_a_rating_off_the_sites_scale_is_left_out_of_files_and_replays(site):
    site.configure("[events]\nrating_scale = [1, 5]")
    query, events = site.file(standard(), "query.toml"), planted(50).with_columns(pl.col("rating").clip(1, 5))
    wild = site.file(pl.concat([events, events_of(["0"], ["0"], [4500], [15_050])]))
    site("import", "events", wild)
    expected = site("stream", query, "--input", site.file(events), "--json").json["rmse"]
    for options in (["--input", wild], []):
        summary = site("stream", query, *options, "--json").json
        assert (summary["rmse"], summary["unrated"]) == (expected, 1)


def test_predictions_keep_to_a_stated_scale(tmp_path):
    _, tested = replayed(tmp_path, standard(model="scale = [2.5, 3.5]"), planted(3_000))
    assert (tested["prediction"][0], tested["prediction"].min(), tested["prediction"].max()) == (3, 2.5, 3.5)
