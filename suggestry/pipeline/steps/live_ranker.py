"""The replayed examples -> the live ranker's two models, and how its lists would have done."""

from collections.abc import Sequence

import polars as pl

from suggestry.bundle.settings import LiveSettings
from suggestry.models.base import ChosenModel
from suggestry.pipeline.loading import load_snapshot
from suggestry.pipeline.steps.live_examples import forget_replay, load_period, period_events
from suggestry.ranking.evaluation.served import TRIALS, served_quality
from suggestry.ranking.rankers import parse_rankers
from suggestry.ranking.rules import RuleSettings
from suggestry.recommend.replay import training
from suggestry.recommend.replay.read_examples import with_read_trials
from suggestry.storage.artifacts.nodes import IMPRESSION_EXAMPLES, RANKER, READ_EXAMPLES, Node
from suggestry.storage.artifacts.results import Inputs, Output

_MOST_SCORED = 3_000
_LEARNT_FIRST = 0.6
"""The share of the latest period's trials that is learnt and not scored, if earlier periods have too few."""


def train_live_ranker(
    inputs: Inputs, *, cuts: Sequence[str], models: dict[str, ChosenModel], rules: RuleSettings, live: LiveSettings
) -> Output:
    """`cuts` come latest first. That one is scored by a ranker and a baseline that are chosen on earlier reads."""
    reads = training.latest_lists(inputs.read(Node(READ_EXAMPLES, cut)) for cut in cuts)
    places = pl.concat(inputs.read(Node(READ_EXAMPLES, cut), "baseline") for cut in cuts)
    events = with_read_trials(period_events(inputs, cuts[0]), load_snapshot(inputs, cuts[0]), _MOST_SCORED)
    trials, half_life = TRIALS.to_frame(), training.best_half_life(places)
    if len(times := events.drop_nulls("trial")["timestamp"].dt.epoch("us") / 1e6):
        has_enough = reads.filter(pl.col("moment") < times[0])["list"].n_unique() >= training.FEWEST_LISTS
        since = times[0 if has_enough else int(_LEARNT_FIRST * (len(times) - 1))]
        is_earlier = pl.col("moment") < since
        half_life = training.best_half_life(places.filter(is_earlier))
        nightly = parse_rankers(inputs.read(RANKER, "before_eval"))
        period = load_period(inputs, cuts[0], events, models, rules, live, nightly)
        period.release.settings.ranker = training.fit_next_read(reads.filter(is_earlier))
        period.release.settings.most_read_minutes = half_life
        trials = training.served_trials(period, since)
        del period
        forget_replay(inputs, cuts[0])

    ranker = training.fit_next_read(reads)
    shown = training.latest_lists(inputs.read(Node(IMPRESSION_EXAMPLES, cut)) for cut in cuts)
    click_model, latest = training.fit_clicks(shown, ranker)
    fitted = {"ranker": [ranker and ranker.model_dump_json()], "click_model": [click_model.model_dump_json()]}
    return Output(
        {
            "ranker.parquet": pl.DataFrame(fitted, dict.fromkeys(fitted, pl.String)),
            "trials.parquet": trials,
            "latest_impressions.arrow": latest,
        },
        {
            "learnt_from": reads["list"].n_unique() if ranker else 0,
            "lists_with_a_click": shown["list"].n_unique(),
            "served": {"groups": served_quality(trials), "half_life_minutes": half_life},
        },
    )
