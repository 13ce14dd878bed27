"""A snapshot -> one model's candidates, and what it has learned."""

import polars as pl

from suggestry.data.cuts import SERVE
from suggestry.models.base import CANDIDATES, ChosenModel
from suggestry.pipeline.inputs import Inputs, Output
from suggestry.pipeline.loading import learned_parts, load_snapshot


def propose(inputs: Inputs, *, models: dict[str, ChosenModel]) -> Output:
    (node,), (chosen,) = inputs.results, models.values()
    snapshot = load_snapshot(inputs, node.partition)
    if lacking := chosen.model.lacks(snapshot):
        return Output({"candidates.parquet": CANDIDATES.to_frame()}, {"stands_aside": f"The site has no {lacking}."})
    model = chosen.model(snapshot, chosen.settings)
    parts = {"candidates.parquet": model.candidates(inputs.read(node, "audience")["user"].to_numpy())}
    if node.partition == SERVE:
        parts["capacity.parquet"] = pl.DataFrame({"capacity": model.capacity()})
    return Output(parts | learned_parts(model.learned))
