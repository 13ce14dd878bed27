"""The follow graph -> whom each user should follow, and who is like them."""

import polars as pl

from suggestry.artifacts.nodes import WHO_TO_FOLLOW, Node
from suggestry.artifacts.results import Inputs, Output, PerUser, ShardWork, shard_name
from suggestry.core.arrays import Indices
from suggestry.data.cuts import SERVE
from suggestry.matrices.blas import one_blas_thread
from suggestry.matrices.rows import Matrix
from suggestry.pipeline.loading import SNAPSHOT_PARTS, learned_parts, load_learned, load_snapshot, snapshot_in
from suggestry.ranking.list_builder import RANKED
from suggestry.ranking.rankers import parse_rankers, rankers_frame
from suggestry.who_to_follow.suggester import SIMILAR, Suggester, Trained, train

_LISTS, _SIMILAR = "lists.parquet", "similar.parquet"


@one_blas_thread()
def suggest(inputs: Inputs) -> Output:
    site = load_snapshot(inputs, SERVE)
    if site.follows.is_empty():
        nothing = {shard_name(_LISTS, 0): RANKED.to_frame(), shard_name(_SIMILAR, 0): SIMILAR.to_frame()}
        return Output(nothing, {"stands_aside": "The site has no follows."})
    trained = train(site, _strengths(inputs))
    parts = {
        "rankers": rankers_frame(trained.chosen, trained.rankers),
        "capacity": pl.DataFrame({"capacity": trained.snapshot.available}),
        **{name: getattr(trained.snapshot, name) for name in SNAPSHOT_PARTS},
    }
    return Output(
        {f"{name}.parquet": rows for name, rows in parts.items()} | learned_parts(trained.ease),
        {"chosen": trained.chosen},
        per_user=PerUser(site.shape[0], _suggester),
    )


def _suggester(inputs: Inputs) -> ShardWork:
    site = load_snapshot(inputs, SERVE)
    trained = Trained(
        snapshot_in(inputs, WHO_TO_FOLLOW),
        load_learned(inputs, WHO_TO_FOLLOW),
        inputs.results[WHO_TO_FOLLOW].facts["chosen"],
        parse_rankers(inputs.read(WHO_TO_FOLLOW, "rankers")),
    )
    suggester = Suggester(site, _strengths(inputs), trained)

    def work(users: Indices) -> dict[str, pl.DataFrame]:
        return dict(zip((_LISTS, _SIMILAR), suggester.suggest(users), strict=True))

    return work


def _strengths(inputs: Inputs) -> Matrix:
    return load_learned(inputs, Node("real_graph", SERVE))["strengths"]
