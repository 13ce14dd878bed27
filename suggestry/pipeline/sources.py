"""Load every model of a cut, for the steps that rank."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import polars as pl

from suggestry.artifacts.nodes import Node
from suggestry.artifacts.results import Inputs
from suggestry.core.arrays import Indices
from suggestry.data.snapshot import Snapshot
from suggestry.matrices.products import POSTINGS
from suggestry.matrices.rows import Matrix, lengths
from suggestry.models.base import ChosenModel
from suggestry.models.popular import Popular
from suggestry.pipeline.loading import load_learned, load_snapshot
from suggestry.ranking.pool import FittedModels


def load_models(inputs: Inputs, cut: str, models: Mapping[str, ChosenModel]) -> FittedModels:
    """Without their candidates."""
    snapshot = load_snapshot(inputs, cut)
    active = {
        name: chosen.model(snapshot, chosen.settings, load_learned(inputs, Node(name, cut)))
        for name, chosen in models.items()
        if "stands_aside" not in inputs.results[Node(name, cut)].facts
    }
    return FittedModels(snapshot, active)


def with_candidates(sources: FittedModels, inputs: Inputs, cut: str, users: Indices | None = None) -> FittedModels:
    """Those for these users, at least, or for all."""
    found = {name: inputs.read_users(Node(name, cut), "candidates", users) for name in sources.models}
    return replace(sources, candidates=found)


def load_sources(inputs: Inputs, cut: str, models: Mapping[str, ChosenModel]) -> FittedModels:
    return with_candidates(load_models(inputs, cut, models), inputs, cut)


def charts_of(sources: FittedModels) -> pl.DataFrame:
    """`popular`, `popular:<discipline>` in lower case, `trending`, and `rest`: every other item, most read first."""
    snapshot, popular = sources.snapshot, cast(Popular, sources.models["popular"]).charts()
    in_discipline = pl.col("discipline").is_not_null()
    unlisted = snapshot.recommendable.copy()
    unlisted[popular.filter(~in_discipline)["item"].to_numpy()] = False
    rest = pl.DataFrame({"item": np.flatnonzero(unlisted), "score": lengths(snapshot.readers)[unlisted] + 1})
    charts = [
        popular.with_columns(
            chart=pl.concat_str(
                pl.lit("popular"), pl.col("discipline").str.to_lowercase(), separator=":", ignore_nulls=True
            ),
            source=pl.lit("popular"),
            reason=pl.when(in_discipline).then(pl.lit("discipline")).otherwise(pl.lit("popular")),
            evidence="discipline",
        ),
        rest.sort("score", "item", descending=[True, False]).with_columns(
            chart=pl.lit("rest"), source=pl.lit("catalogue"), reason=pl.lit("catalogue")
        ),
    ]
    if trending := sources.models.get("trending"):
        anyone = trending.candidates(np.zeros(1, np.int32), POSTINGS)
        charts.append(anyone.with_columns(chart=pl.lit("trending"), source=pl.lit("trending")))
    found = pl.concat([chart.cast({"item": pl.Int32, "score": pl.Float32}) for chart in charts], how="diagonal")
    return found.unique(["chart", "item"], keep="first", maintain_order=True)


@dataclass(frozen=True)
class Provided:
    """What a release takes from a cut's models, besides their candidates."""

    snapshot: Snapshot
    charts: pl.DataFrame
    neighbours: Matrix
    ties: Matrix | None


def load_provided(inputs: Inputs, cut: str, models: Mapping[str, ChosenModel]) -> Provided:
    fitted, near, ties = load_models(inputs, cut, models), Node("similar_items", cut), Node("real_graph", cut)
    neighbours = load_learned(inputs, near)["neighbours"]
    return Provided(fitted.snapshot, charts_of(fitted), neighbours, load_learned(inputs, ties).get("strengths"))
