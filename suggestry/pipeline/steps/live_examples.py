"""A cut's models, and the log after it -> the examples that the live ranker learns from."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from suggestry.bundle.part import Contents
from suggestry.bundle.release import Release
from suggestry.bundle.settings import DEFAULT_CLIENT, ClientSettings, LiveSettings, NotificationSettings, OnlineSettings
from suggestry.data.audience import gets_a_list
from suggestry.data.kinds import IS_IMPRESSION
from suggestry.models.base import ChosenModel
from suggestry.pipeline.loading import load_snapshot, with_embeddings
from suggestry.pipeline.memory import release_unused
from suggestry.pipeline.sources import load_models, provided_by
from suggestry.ranking.list_builder import SEGMENTS, ListBuilder
from suggestry.ranking.rankers import Ranker
from suggestry.ranking.rules import RuleSettings
from suggestry.ranking.selection import blend_of
from suggestry.recommend.replay.impression_examples import (
    IMPRESSION_EXAMPLES,
    clicked_lists,
    gather_impressions,
    with_list_trials,
)
from suggestry.recommend.replay.read_examples import BASELINE_PLACES, READ_EXAMPLES, gather_reads, with_read_trials
from suggestry.recommend.replay.trials import Period
from suggestry.storage.artifacts.nodes import SNAPSHOTS, Node
from suggestry.storage.artifacts.results import Inputs, Output

_MOST_READS = 8_000
_MANY_ROWS = 1_000_000


def reads(
    inputs: Inputs, *, cut: str, models: dict[str, ChosenModel], rules: RuleSettings, live: LiveSettings
) -> Output:
    events = with_read_trials(period_events(inputs, cut), load_snapshot(inputs, cut), _MOST_READS)
    examples, places = READ_EXAMPLES.to_frame(), BASELINE_PLACES.to_frame()
    if events["trial"].count():
        examples, places = gather_reads(load_period(inputs, cut, events, models, rules, live))
        forget_replay(inputs, cut)
    return Output({"examples.arrow": examples, "baseline.parquet": places}, {"lists": examples["list"].n_unique()})


def impressions(
    inputs: Inputs, *, cut: str, models: dict[str, ChosenModel], rules: RuleSettings, live: LiveSettings
) -> Output:
    events, examples = period_events(inputs, cut), IMPRESSION_EXAMPLES.to_frame()
    if live.enabled and (lists := clicked_lists(events)).height:
        trials = with_list_trials(events, lists)
        examples = gather_impressions(load_period(inputs, cut, trials, models, rules, live), lists)
        forget_replay(inputs, cut)
    facts = {"impressions": events.filter(IS_IMPRESSION).height, "lists_with_a_click": examples["list"].n_unique()}
    return Output({"examples.arrow": examples}, facts)


def period_events(inputs: Inputs, cut: str) -> pl.DataFrame:
    return inputs.read(Node(SNAPSHOTS, cut), "period_events")


def load_period(
    inputs: Inputs,
    cut: str,
    events: pl.DataFrame,
    models: dict[str, ChosenModel],
    rules: RuleSettings,
    live: LiveSettings,
    rankers: Mapping[str, Ranker] | None = None,
) -> Period:
    """The release at a cut, with a nightly list for each reader who has a trial in these events.

    By default the blend orders those lists. A learnt ranker changes with every build, and the examples would too.
    """
    snapshot, taken = load_snapshot(inputs, cut), Node(SNAPSHOTS, cut)
    users = snapshot.user_numbers(events.drop_nulls("trial")["user_id"]).drop_nulls().to_numpy()
    users = np.union1d(users[(snapshot.has_history & gets_a_list(snapshot))[users]], [0]).astype(np.int32)
    fitted, blend = (
        load_models(inputs, cut, models),
        blend_of({name: each.model.weight for name, each in models.items()}),
    )
    lists = ListBuilder(snapshot, rules).lists(fitted, users, rankers or dict.fromkeys(SEGMENTS, blend))
    provided = provided_by(fitted, models)
    del fitted  # Packing needs the room.
    release_unused()
    if not events.select(IS_IMPRESSION.any()).item():  # Unaided reads are predicted without click rates.
        snapshot = replace(snapshot, feedback=snapshot.feedback.filter("is_click"))
    settings = OnlineSettings(
        middle_rating=snapshot.summary["middle_rating"].item(),
        rules=rules,
        live=live,
        notifications=NotificationSettings(enabled=False),
        clients={DEFAULT_CLIENT: ClientSettings(dithering=1, vary_visits=False)},
        only_listed=inputs.results[taken].facts["only_listed"],
    )
    embedded = with_embeddings(snapshot.catalogue, inputs, cut)
    contents = Contents(snapshot, [lists], provided.charts, provided.neighbours, settings, embedded=embedded)
    new_items = with_embeddings(inputs.read(taken, "period_items"), inputs, cut)
    return Period(Release.in_memory(contents), events, new_items)


def forget_replay(inputs: Inputs, cut: str) -> None:
    """Free a replay's state, which has cycles and holds a whole release. On a small site that is not worth the time."""
    release_unused(cycles=sum(part.rows for part in inputs.results[Node(SNAPSHOTS, cut)].parts.values()) > _MANY_ROWS)
