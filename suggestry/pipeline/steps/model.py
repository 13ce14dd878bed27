"""A snapshot -> one model's candidates, and what it has learned."""

from dataclasses import replace
from functools import partial

import polars as pl

from suggestry.artifacts.nodes import EMBEDDINGS, Node
from suggestry.artifacts.results import Inputs, Output, PerUser, ShardWork, shard_name
from suggestry.data.cuts import SERVE
from suggestry.models.base import CANDIDATES, ChosenModel
from suggestry.pipeline.loading import learned_parts, load_model, load_snapshot, with_embeddings

_PART = "candidates.parquet"


def propose(inputs: Inputs, *, models: dict[str, ChosenModel]) -> Output:
    (node,), ((name, chosen),) = inputs.results.keys() - {EMBEDDINGS}, models.items()
    snapshot = load_snapshot(inputs, node.partition)
    if EMBEDDINGS in inputs.results:
        snapshot = replace(snapshot, catalogue=with_embeddings(snapshot.catalogue, inputs))
    if lacking := chosen.model.lacks(snapshot):
        return Output({shard_name(_PART, 0): CANDIDATES.to_frame()}, {"stands_aside": f"The site has no {lacking}."})
    model = chosen.model(snapshot, chosen.settings)
    parts = learned_parts(model.learned)
    if node.partition != SERVE:  # Its audience is a sample, which one shard holds.
        return Output(
            {shard_name(_PART, 0): model.candidates(inputs.read(node, "audience")["user"].to_numpy())} | parts
        )
    if model.steady:
        parts["capacity.parquet"] = pl.DataFrame({"capacity": model.capacity()})
    return Output(parts, per_user=PerUser(snapshot.shape[0], partial(_proposer, name=name, chosen=chosen)))


def _proposer(inputs: Inputs, *, name: str, chosen: ChosenModel) -> ShardWork:
    model = load_model(inputs, Node(name, SERVE), chosen)
    return lambda users: {_PART: model.candidates(users)}
