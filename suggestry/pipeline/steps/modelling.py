"""A snapshot -> one model's candidates."""

from typing import Any

import polars as pl

from suggestry.models.base import CANDIDATES, Model
from suggestry.pipeline.inputs import Inputs, Output
from suggestry.pipeline.snapshots import RatingScale, load_snapshot, require_interest
from suggestry.section import Section


def propose(inputs: Inputs, *, model: type[Model[Any]], settings: Section, rating_scale: RatingScale) -> Output:
    snapshot = load_snapshot(inputs, rating_scale)
    if "events" in model.reads:
        require_interest(inputs, snapshot)
    capacity = snapshot.user_ids.to_frame().with_columns(capacity=pl.lit(0, pl.Int64))
    if lacking := model.lacks(snapshot):
        parts = {"candidates.parquet": CANDIDATES.to_frame(), "capacity.parquet": capacity}
        return Output(parts, {"stands_aside": f"The site has no {lacking}."})
    fitted = model(snapshot, settings)
    capacity = capacity.with_columns(capacity=fitted.capacity())
    return Output({"candidates.parquet": fitted.recommend(), "capacity.parquet": capacity})
