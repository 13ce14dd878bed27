"""A snapshot -> what one model has learned, and its candidates for the cut's audience."""

from dataclasses import replace

import polars as pl

from suggestry.data.cuts import SERVE
from suggestry.models.base import CANDIDATES, ChosenModel
from suggestry.pipeline.loading import learned_parts, load_snapshot, with_embeddings
from suggestry.storage.artifacts.results import Inputs, Output

_PART = "candidates.parquet"


def propose(inputs: Inputs, *, models: dict[str, ChosenModel]) -> Output:
    """Fit a model, and list candidates for a sample of users. For `serve`, only the checks read those."""
    (node,), (chosen,) = inputs.results, models.values()
    snapshot = load_snapshot(inputs, node.partition)
    if chosen.model.uses_embeddings:
        snapshot = replace(snapshot, catalogue=with_embeddings(snapshot.catalogue, inputs, node.partition))
    if lacking := chosen.model.lacks(snapshot):
        return Output({_PART: CANDIDATES.to_frame()}, {"stands_aside": f"The site has no {lacking}."})
    model = chosen.model(snapshot, chosen.settings)
    parts = {_PART: model.candidates(inputs.read(node, "audience")["user"].to_numpy()), **learned_parts(model.learned)}
    if node.partition == SERVE and model.steady:
        parts["capacity.parquet"] = pl.DataFrame({"capacity": model.capacity()})
    return Output(parts)
