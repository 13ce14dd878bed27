"""From each model's candidates to the live release."""

import inspect
from typing import Any

import dagster as dg
import polars as pl

from assets.links import gate_links
from assets.metadata import columns, materialized
from assets.partitions import CUTS
from resources.home import HomeResource
from suggestry.data.tables import TABLES
from suggestry.models.base import CANDIDATES, Model
from suggestry.pipeline.nodes import PUBLISHED, RANKED, VALIDATED, Node, filtered
from suggestry.ranking import blend
from suggestry.releases.manifests import candidate_id
from suggestry.releases.publishing import publish
from suggestry.settings import Settings

_LISTS = {
    "user_id": pl.String(),
    "reasons": pl.List(pl.UInt32),
    "items": pl.List(pl.Int32),
    "scores": pl.List(pl.Float32),
}


def recommendation_assets(settings: Settings) -> list[dg.AssetsDefinition]:
    models = [_candidates(name, chosen.model) for name, chosen in settings.models.items()]
    return [*models, _ranked(list(settings.models)), _validated(list(settings.models)), published_release]


def _candidates(name: str, model: type[Model[Any]]) -> dg.AssetsDefinition:
    summary = (inspect.getdoc(model) or "").partition(">>>")[0].strip()
    tables = [TABLES[table] for table in model.reads]
    ids = {
        column: [(filtered(table.name), column) for table in tables if column in table.required]
        for column in ("user_id", "item_id")
    }

    @dg.asset(
        name=name,
        description=f"One row per user and candidate item, best first. {summary}",
        kinds={"parquet"},
        partitions_def=CUTS,
        deps=[filtered(table) for table in model.reads],
        metadata=columns(CANDIDATES, ids | {"score": ids["user_id"] + ids["item_id"]}),
    )
    def candidates(context: dg.AssetExecutionContext, home: HomeResource) -> dg.MaterializeResult[Any]:
        with home.building() as build:
            return materialized(context, build.compute(Node(name, context.partition_key)))

    return candidates


def _ranked(models: list[str]) -> dg.AssetsDefinition:
    lineage = {column: [(model, column) for model in models] for column in CANDIDATES}

    @dg.asset(
        name=RANKED.asset,
        kinds={"parquet"},
        deps=models,
        metadata=columns(blend.RANKED, lineage | {"rank": lineage["score"]}),
    )
    def ranked(context: dg.AssetExecutionContext, home: HomeResource) -> dg.MaterializeResult[Any]:
        """One row per user and recommended item, in order, with the model that proposed it and its reason."""
        with home.building() as build:
            return materialized(context, build.compute(RANKED))

    return ranked


def _validated(models: list[str]) -> dg.AssetsDefinition:
    sources = {"user_id": "user_id", "reasons": "reason", "items": "item_id", "scores": "score"}

    @dg.asset(
        name=VALIDATED.asset,
        kinds={"arrow"},
        deps=[RANKED.asset, *models, *map(filtered, TABLES)],
        metadata=columns(_LISTS, {column: [(RANKED.asset, source)] for column, source in sources.items()}),
    )
    def validated(context: dg.AssetExecutionContext, home: HomeResource) -> dg.MaterializeResult[Any]:
        """The candidate for release: one row per user's list. Follow the links to review, approve or reject it."""
        with home.building() as build:
            result = build.compute(VALIDATED)
        candidate = candidate_id(result)
        return materialized(context, result, candidate=candidate, **gate_links(candidate))

    return validated


@dg.asset(
    name=PUBLISHED.asset,
    kinds={"arrow"},
    deps=[VALIDATED.asset],
    metadata=columns(_LISTS, {column: [(VALIDATED.asset, column)] for column in _LISTS}),
)
def published_release(context: dg.AssetExecutionContext, home: HomeResource) -> dg.MaterializeResult[Any]:
    """The release that the API serves: one row per user's list. It refuses a candidate that has not passed the gate."""
    with home.open() as opened:
        live = publish(opened)
    return materialized(context, live.manifest, release=live.candidate)


def show_rollback(instance: dg.DagsterInstance, live: str, withdrawn: str) -> None:
    """A rollback is no run, but the UI should still name the release that is live."""
    shown = {"release": live, "withdrawn": withdrawn}
    instance.report_runless_asset_event(dg.AssetMaterialization(PUBLISHED.asset, "A rollback.", shown))
