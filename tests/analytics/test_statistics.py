"""Simulated experiments, with heavy clickers and a daily look. docs/reference/experiments.md quotes the figures."""

from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

from suggestry.analytics.experiments.definition import Experiment, Variant
from suggestry.analytics.experiments.results import result_of
from suggestry.analytics.experiments.statistics import Comparison, is_split_broken

DAYS, ITEMS = 14, 10
CLICKERS = {"control": 120, "better": 220}


class Audience:
    """What each reader would have had and clicked by each day. Each run splits the same readers anew.

    They get 4 lists on average and click 2% of items, but a few come far more often, and one in 50 clicks 8 times more.
    """

    def __init__(self, readers, lift=0.0):
        self.rng = rng = np.random.default_rng(0)
        visits = rng.lognormal(-0.6, 1.1, readers) * 4 / DAYS
        keenness = rng.lognormal(-0.18, 0.6, readers) * np.where(rng.random(readers) < 0.02, 8, 1)
        lists = rng.poisson(visits, (DAYS, readers))
        lists[rng.integers(DAYS, size=readers), np.arange(readers)] += ~lists.any(axis=0)
        lifted = rng.binomial(ITEMS * lists, np.minimum(0.02 * (1 + lift) * keenness / keenness.mean(), 1))
        usual = rng.binomial(lifted, 1 / (1 + lift))
        days = zip(*(each.cumsum(axis=0, dtype=float) for each in (lists, usual, lifted)), strict=True)
        self.readers, self.days = (
            readers,
            [(np.flatnonzero(day[0]), *(each[day[0] > 0] for each in day)) for day in days],
        )

    def looks(self, shares):
        """The last variant is the one with the lift."""
        split = self.rng.choice(len(shares), self.readers, p=shares)
        for come, lists, usual, lifted in self.days:
            variant = split[come]
            clicks = np.where(variant == len(shares) - 1, lifted, usual)
            yield Comparison(len(shares), variant, ITEMS * lists, clicks)

    def first_winner(self, shares):
        return next((winner for look in self.looks(shares) if (winner := look.winner()) is not None), None)


@pytest.mark.parametrize(
    ("readers", "shares"), [(2_000, [0.5, 0.5]), (300, [0.5, 0.5]), (1_000, [0.9, 0.1]), (1_000, [0.4, 0.3, 0.3])]
)
def test_equal_variants_get_a_winner_in_at_most_one_run_in_twenty(readers, shares):
    audience = Audience(readers)
    assert np.mean([audience.first_winner(shares) is not None for _ in range(200)]) <= 0.05


@pytest.mark.parametrize(("lift", "readers"), [(0.1, 60_000), (0.2, 16_000), (0.5, 3_000)])
def test_a_true_lift_is_found_with_the_readers_that_the_manual_states(lift, readers):
    audience = Audience(readers, lift)
    winners = [audience.first_winner([0.5, 0.5]) for _ in range(100)]
    assert winners.count(1) >= 0.9 * len(winners)
    assert 0 not in winners


def test_the_interval_holds_the_true_lift_at_every_look():
    audience = Audience(2_000, lift=0.5)
    runs = ([look.lift(1, 0) for look in audience.looks([0.5, 0.5])] for _ in range(100))
    assert np.mean([all(lift.low <= 0.5 <= lift.high for lift in lifts) for lifts in runs]) >= 0.95


def comparison(*groups):
    """Of groups of readers: their variant, their number, and each one's lists and clicks."""
    variant, _, lists, clicks = np.repeat(groups, [each[1] for each in groups], axis=0).T
    return Comparison(variant.max() + 1, variant, ITEMS * lists, clicks)


@pytest.mark.parametrize("clicks", [0, 1_000_000])
def test_a_few_robots_decide_nothing(clicks):
    readers = [(variant, 500, 4, each) for variant in (0, 1) for each in (0, 2)]
    assert comparison(*readers, (1, 3, 100_000, clicks)).winner() is None


def test_a_control_with_no_clicks_loses_by_a_lift_with_no_upper_limit():
    found = comparison((0, 50, 1, 0), (1, 50, 1, 1))
    assert (found.winner(), found.lift(1, 0).high) == (1, np.inf)


def test_two_variants_that_both_beat_the_control_have_no_winner():
    found = comparison((0, 500, 4, 1), (1, 500, 4, 3), (2, 500, 4, 3))
    assert min(found.lift(1, 0).low, found.lift(2, 0).low) > 0
    assert found.winner() is None


def test_a_fair_split_is_seldom_called_broken_however_often_it_is_tested():
    runs = np.random.default_rng(0).multinomial(100, [0.9, 0.1], (200, 30)).cumsum(axis=1)
    assert np.mean([any(is_split_broken(day, [0.9, 0.1]) for day in run) for run in runs]) <= 0.01


@pytest.mark.parametrize(("variant", "clicks"), [("control", 0), ("control", 4_000), ("better", 0)])
def test_one_visitor_who_asks_for_many_long_lists_does_not_hide_a_winner(variant, clicks):
    readers = [(name, 1, 5, int(n < clickers)) for name, clickers in CLICKERS.items() for n in range(400)]
    totals = pl.DataFrame(
        [*readers, (variant, 40, 4_000, clicks)], ["variant", "lists", "served", "clicks"], orient="row"
    )
    experiment = Experiment(variants={name: Variant(0.5) for name in CLICKERS})
    assert (
        result_of(
            experiment, totals.with_columns(saves=0, finishes=0, conversions=0, returns=0), datetime.now(UTC)
        ).winner
        == "better"
    )
