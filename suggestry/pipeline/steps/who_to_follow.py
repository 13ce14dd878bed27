"""The follow graph -> whom each user should follow, and who is like them."""

from functools import partial

import polars as pl

from suggestry.artifacts.nodes import WHO_TO_FOLLOW
from suggestry.artifacts.results import Inputs, Output, PerUser, ShardWork, shard_name
from suggestry.data.audience import gets_people, numbers_in
from suggestry.data.cuts import SERVE
from suggestry.pipeline.loading import SNAPSHOT_PARTS, learned_parts, load_learned, load_snapshot, snapshot_in
from suggestry.pipeline.sources import Models, load_ties
from suggestry.ranking.list_builder import RANKED
from suggestry.ranking.rankers import parse_rankers, rankers_frame
from suggestry.who_to_follow.suggester import SIMILAR, FollowRankers, Suggester, train

_LISTS, _SIMILAR = "lists.parquet", "similar.parquet"


def suggest(inputs: Inputs, *, models: Models) -> Output:
    site = load_snapshot(inputs, SERVE)
    if site.follows.is_empty():
        nothing = {shard_name(_LISTS, 0): RANKED.to_frame(), shard_name(_SIMILAR, 0): SIMILAR.to_frame()}
        return Output(nothing, {"stands_aside": "The site has no follows."})
    trained = train(site, load_ties(inputs, SERVE, models))
    parts = {
        "rankers": rankers_frame(trained.chosen, trained.rankers),
        "capacity": pl.DataFrame({"capacity": trained.snapshot.available}),
        **{name: getattr(trained.snapshot, name) for name in SNAPSHOT_PARTS},
    }
    return Output(
        {f"{name}.parquet": rows for name, rows in parts.items()} | learned_parts(trained.ease),
        {"chosen": trained.chosen},
        per_user=PerUser(int(gets_people(site).sum()), partial(_suggester, models=models)),
    )


def _suggester(inputs: Inputs, *, models: Models) -> ShardWork:
    site = load_snapshot(inputs, SERVE)
    trained = FollowRankers(
        snapshot_in(inputs, WHO_TO_FOLLOW),
        load_learned(inputs, WHO_TO_FOLLOW),
        inputs.results[WHO_TO_FOLLOW].facts["chosen"],
        parse_rankers(inputs.read(WHO_TO_FOLLOW, "rankers")),
    )
    suggester, users = Suggester(site, load_ties(inputs, SERVE, models), trained), numbers_in(gets_people(site))
    return lambda places: dict(zip((_LISTS, _SIMILAR), suggester.suggest(users[places]), strict=True))
