"""What is computed for each cut: its snapshot, each model's candidates, and the ranker's examples."""

import inspect
from collections.abc import Mapping

import dagster as dg
import polars as pl

from assets.computed import partitioned_assets
from assets.metadata import columns
from assets.partitions import CUTS
from suggestry.artifacts.nodes import EXAMPLES, SNAPSHOTS, filtered
from suggestry.data.tables import TABLES, TIME
from suggestry.models.base import CANDIDATES, ChosenModel


def model_assets(models: Mapping[str, ChosenModel]) -> dg.AssetsDefinition:
    events = filtered("events")
    snapshots = dg.AssetSpec(
        SNAPSHOTS,
        description="One row per user and item that they had seen before the cut. `serve` has all the data.",
        group_name="models",
        kinds={"parquet"},
        deps=[filtered(table) for table in TABLES],
        metadata=columns(
            {"user": pl.Int32(), "item": pl.Int32(), "first": TIME, "last": TIME, "liked": pl.Boolean()},
            {
                "user": [(events, "user_id")],
                "item": [(events, "item_id"), (filtered("items"), "canonical_id")],
                "first": [(events, "timestamp")],
                "last": [(events, "timestamp")],
                "liked": [(events, "event"), (events, "rating")],
            },
        ),
    )
    examples = dg.AssetSpec(
        EXAMPLES,
        description="One row per sampled candidate, with every model's features and whether it was read after the cut.",
        group_name="models",
        kinds={"arrow"},
        deps=[SNAPSHOTS, *models],
        metadata=columns(
            {"user": pl.Int32(), "read": pl.Boolean()}, {"user": [(SNAPSHOTS, "user")], "read": [(SNAPSHOTS, "liked")]}
        ),
    )
    return partitioned_assets(CUTS, [snapshots, *(_model(name, each) for name, each in models.items()), examples])


def _model(name: str, chosen: ChosenModel) -> dg.AssetSpec:
    summary = (inspect.getdoc(chosen.model) or "").partition(">>>")[0].strip()
    lineage = {"user": [(SNAPSHOTS, "user")], "item": [(SNAPSHOTS, "item")], "score": [(SNAPSHOTS, "liked")]}
    return dg.AssetSpec(
        name,
        description=f"One row per user and candidate item, best first. {summary}",
        group_name="models",
        kinds={"parquet"},
        deps=[SNAPSHOTS],
        metadata=columns(CANDIDATES, lineage),
    )
