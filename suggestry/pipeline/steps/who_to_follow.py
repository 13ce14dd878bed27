"""The follow graph -> whom each user should follow, and who is like them."""

from functools import partial

import polars as pl

from suggestry.core.arrays import Indices
from suggestry.data.audience import gets_people, numbers_in
from suggestry.data.cuts import SERVE
from suggestry.models.ease import Ease
from suggestry.pipeline.loading import (
    SNAPSHOT_PARTS,
    forget_snapshot,
    learned_parts,
    load_learned,
    load_snapshot,
    snapshot_in,
)
from suggestry.pipeline.sources import Models, load_ties
from suggestry.ranking.list_builder import ACTIVE, RANKED
from suggestry.ranking.rankers import parse_rankers, rankers_frame
from suggestry.ranking.who_to_follow.suggester import SIMILAR, People, Suggester, train
from suggestry.storage.artifacts.nodes import FOLLOW_RANKER, WHO_TO_FOLLOW
from suggestry.storage.artifacts.results import Inputs, Output, PerUser, ShardWork, shard_name

_LISTS, _SIMILAR, _RANKERS = "lists.parquet", "similar.parquet", "rankers.parquet"
_MOST_GROWTH = 2
"""A graph with more than this many times the follows that the ranker learnt from gets a ranker of its own."""


def train_ranker(inputs: Inputs, *, cut: str, models: Models) -> Output:
    """Learn to rank people from a cut's follows. The first part is empty if it has none."""
    follows = load_snapshot(inputs, cut).follows.height
    rankers = train(_load_people(inputs, cut, models)[0]) if follows else rankers_frame({}, "segment")
    return Output({_RANKERS: rankers, "learnt_from.parquet": pl.DataFrame({"follows": [follows]})})


def suggest(inputs: Inputs, *, models: Models) -> Output:
    if load_snapshot(inputs, SERVE).follows.is_empty():
        nothing = {shard_name(_LISTS, 0): RANKED.to_frame(), shard_name(_SIMILAR, 0): SIMILAR.to_frame()}
        return Output(nothing, {"stands_aside": "The site has no follows."})
    people, users = _load_people(inputs, SERVE, models)
    is_outgrown = people.follows.height > _MOST_GROWTH * inputs.read(FOLLOW_RANKER, "learnt_from").item()
    rankers, snapshot = train(people) if is_outgrown else inputs.read(FOLLOW_RANKER), people.as_items(people.follows)
    tables = {f"{name}.parquet": getattr(snapshot, name) for name in SNAPSHOT_PARTS}
    capacity = pl.DataFrame({"capacity": snapshot.available})
    return Output(
        {_RANKERS: rankers, "capacity.parquet": capacity, **tables, **learned_parts(Ease(snapshot).learned)},
        {
            "chosen": dict(rankers["segment", "name"].iter_rows()),
            "idle_models": parse_rankers(rankers)[ACTIVE].idle_models,
        },
        per_user=PerUser(len(users), partial(_suggester, models=models)),
    )


def _load_people(inputs: Inputs, cut: str, models: Models) -> tuple[People, Indices]:
    """The site's people, and the numbers of the users who get suggestions."""
    site, ties = load_snapshot(inputs, cut), load_ties(inputs, cut, models)
    forget_snapshot()
    return People.of(site, ties), numbers_in(gets_people(site))


def _suggester(inputs: Inputs, *, models: Models) -> ShardWork:
    people, users = _load_people(inputs, SERVE, models)
    rankers = parse_rankers(inputs.read(WHO_TO_FOLLOW, "rankers"))
    suggester = Suggester(people, snapshot_in(inputs, WHO_TO_FOLLOW), load_learned(inputs, WHO_TO_FOLLOW), rankers)
    return lambda places: dict(zip((_LISTS, _SIMILAR), suggester.suggest(users[places]), strict=True))
