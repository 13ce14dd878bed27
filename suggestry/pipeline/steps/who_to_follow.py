"""The follow graph -> whom each user should follow, and who is like them."""

from functools import partial

import polars as pl

from suggestry.core.arrays import Indices
from suggestry.data.audience import gets_people, numbers_in
from suggestry.data.cuts import SERVE
from suggestry.pipeline.loading import (
    SNAPSHOT_PARTS,
    forget_snapshot,
    learned_parts,
    load_learned,
    load_snapshot,
    snapshot_in,
)
from suggestry.pipeline.sources import Models, load_ties
from suggestry.ranking.list_builder import RANKED
from suggestry.ranking.rankers import parse_rankers, rankers_frame
from suggestry.ranking.who_to_follow.suggester import SIMILAR, FollowRankers, People, Suggester, train
from suggestry.storage.artifacts.nodes import WHO_TO_FOLLOW
from suggestry.storage.artifacts.results import Inputs, Output, PerUser, ShardWork, shard_name

_LISTS, _SIMILAR = "lists.parquet", "similar.parquet"


def suggest(inputs: Inputs, *, models: Models) -> Output:
    if load_snapshot(inputs, SERVE).follows.is_empty():
        nothing = {shard_name(_LISTS, 0): RANKED.to_frame(), shard_name(_SIMILAR, 0): SIMILAR.to_frame()}
        return Output(nothing, {"stands_aside": "The site has no follows."})
    people, users = _load_people(inputs, models)
    trained = train(people)
    parts = {
        "rankers": rankers_frame(trained.chosen, trained.rankers),
        "capacity": pl.DataFrame({"capacity": trained.snapshot.available}),
        **{name: getattr(trained.snapshot, name) for name in SNAPSHOT_PARTS},
    }
    return Output(
        {f"{name}.parquet": rows for name, rows in parts.items()} | learned_parts(trained.ease),
        {"chosen": trained.chosen},
        per_user=PerUser(len(users), partial(_suggester, models=models)),
    )


def _load_people(inputs: Inputs, models: Models) -> tuple[People, Indices]:
    """The site's people, and the numbers of the users who get suggestions."""
    site, ties = load_snapshot(inputs, SERVE), load_ties(inputs, SERVE, models)
    forget_snapshot()
    return People.of(site, ties), numbers_in(gets_people(site))


def _suggester(inputs: Inputs, *, models: Models) -> ShardWork:
    people, users = _load_people(inputs, models)
    trained = FollowRankers(
        snapshot_in(inputs, WHO_TO_FOLLOW),
        load_learned(inputs, WHO_TO_FOLLOW),
        inputs.results[WHO_TO_FOLLOW].facts["chosen"],
        parse_rankers(inputs.read(WHO_TO_FOLLOW, "rankers")),
    )
    suggester = Suggester(people, trained)
    return lambda places: dict(zip((_LISTS, _SIMILAR), suggester.suggest(users[places]), strict=True))
