"""Each cut's models, and the log after it -> the live ranker, and how its lists would have done."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from suggestry.bundle.part import Contents
from suggestry.bundle.release import Release
from suggestry.bundle.settings import DEFAULT_CLIENT, ClientSettings, LiveSettings, NotificationSettings, OnlineSettings
from suggestry.data.audience import gets_a_list
from suggestry.data.cuts import SERVE, Cut
from suggestry.data.filters import FILTERED
from suggestry.data.history import without_retries
from suggestry.models.base import ChosenModel
from suggestry.pipeline.loading import load_snapshot, with_embeddings
from suggestry.pipeline.memory import release_unused
from suggestry.pipeline.sources import load_models, provided_by
from suggestry.ranking.evaluation.served import served_quality
from suggestry.ranking.list_builder import ListBuilder
from suggestry.ranking.rankers import parse_rankers
from suggestry.ranking.rules import RuleSettings
from suggestry.recommend.replay.training import train
from suggestry.recommend.replay.trials import MOST_EVENTS, Period, with_trials
from suggestry.storage.artifacts.nodes import RANKER, SNAPSHOTS, Node, filtered
from suggestry.storage.artifacts.results import Inputs, Output

_MANY_ROWS = 1_000_000


def train_live_ranker(
    inputs: Inputs, *, cuts: Sequence[Cut], models: dict[str, ChosenModel], rules: RuleSettings, live: LiveSettings
) -> Output:
    """`cuts` are those that hold out a period, latest first."""
    found = train([partial(load_period, inputs, cut, models, rules, live) for cut in cuts], learn=live.enabled)
    _forget_replays(inputs)
    ranker = pl.DataFrame({"ranker": [found.ranker and found.ranker.model_dump_json()]}, {"ranker": pl.String})
    served = {"groups": served_quality(found.trials), "half_life_minutes": found.half_life_minutes}
    return Output(
        {"ranker.parquet": ranker, "trials.parquet": found.trials},
        {"learnt_from": found.lists if found.ranker else 0, "served": served},
    )


def load_period(
    inputs: Inputs, cut: Cut, models: dict[str, ChosenModel], rules: RuleSettings, live: LiveSettings
) -> Period:
    """Readers who have trials get the list that a release would store, by rankers that have not learnt from `eval`."""
    _forget_replays(inputs)
    snapshot = load_snapshot(inputs, cut.name)
    events = with_trials(_held_out(inputs, cut), snapshot)
    users = snapshot.user_numbers(events.filter("is_trial")["user_id"]).drop_nulls().to_numpy()
    users = np.union1d(users[(snapshot.has_history & gets_a_list(snapshot))[users]], [0]).astype(np.int32)
    fitted = load_models(inputs, cut.name, models)
    lists = ListBuilder(snapshot, rules).lists(fitted, users, parse_rankers(inputs.read(RANKER, "before_eval")))
    provided = provided_by(fitted, models)
    del fitted  # Packing needs the room.
    release_unused()
    settings = OnlineSettings(
        middle_rating=snapshot.summary["middle_rating"].item(),
        rules=rules,
        live=live,
        notifications=NotificationSettings(enabled=False),
        clients={DEFAULT_CLIENT: ClientSettings(dithering=1, vary_visits=False)},
        only_listed="unlisted" in inputs.results[Node(SNAPSHOTS, SERVE)].facts,
    )
    embedded = with_embeddings(snapshot.catalogue, inputs)
    contents = Contents(snapshot, [lists], provided.charts, provided.neighbours, settings, embedded=embedded)
    release = Release.in_memory(contents)
    return Period(release, events, with_embeddings(inputs.read(Node(filtered("items"))), inputs))


def _forget_replays(inputs: Inputs) -> None:
    """A replay's state has cycles, and holds a whole release. On a small site that is not worth the search for them."""
    release_unused(cycles=sum(part.rows for part in inputs.results[Node(SNAPSHOTS, SERVE)].parts.values()) > _MANY_ROWS)


def _held_out(inputs: Inputs, cut: Cut) -> pl.DataFrame:
    """From the days that the period touches, until there are enough events to replay."""
    found = [FILTERED["events"].to_frame()]
    for day in sorted(inputs.partitions_of(filtered("events")), key=lambda each: -len(each.facts["days"])):
        if any(map(cut.touches, day.facts["days"])) and sum(map(len, found)) < MOST_EVENTS:
            found.append(cut.divide(inputs.lake.read(day.main))[1])
    return without_retries(pl.concat(found))
