"""From the ranker to the live release."""

from typing import Any

import dagster as dg
import polars as pl

from assets.computed import whole_asset
from assets.links import EVALUATION_PAGE, gate_links
from assets.metadata import columns, outcome
from resources.home import HomeResource
from suggestry.artifacts.nodes import (
    EVALUATION,
    EXAMPLES,
    LIVE_MIX,
    PUBLISHED,
    RANKED,
    RANKER,
    SEARCH,
    SNAPSHOTS,
    VALIDATED,
    WHO_TO_FOLLOW,
    filtered,
)
from suggestry.artifacts.results import Result
from suggestry.bundle.manifests import candidate_id
from suggestry.evaluation.comparison import RESULTS
from suggestry.models.base import CANDIDATES
from suggestry.ranking import list_builder
from suggestry.releases.publishing import publish
from suggestry.search.index import SEARCHED

_LISTS = {
    "user_id": pl.String(),
    "reasons": pl.List(pl.UInt32),
    "items": pl.List(pl.Int32),
    "scores": pl.List(pl.Float32),
}


def recommendation_assets(models: list[str]) -> list[dg.AssetsDefinition]:
    fitted = [SNAPSHOTS, *models]
    proposed = {column: [(model, column) for model in models] for column in CANDIDATES}
    scored = [*proposed["score"], (RANKER.asset, "ranker")]
    packed = {"user_id": "user", "reasons": "reason", "items": "item", "scores": "score"}
    ranker = dg.AssetSpec(
        RANKER.asset,
        description="One row per segment of users, with the ranker that did best for it on the `eval` cut.",
        group_name="release",
        kinds={"parquet"},
        deps=[EXAMPLES, *fitted],
        metadata=columns(dict.fromkeys(["segment", "name", "ranker"], pl.String()), {"ranker": [(EXAMPLES, "read")]}),
    )
    evaluation = dg.AssetSpec(
        EVALUATION.asset,
        description="One row per list, group of users, metric and cut-off, on held-out data. `report` has the plots.",
        group_name="release",
        kinds={"parquet"},
        deps=[RANKER.asset, *fitted],
        metadata=columns(RESULTS, {"value": scored}),
    )
    ranked = dg.AssetSpec(
        RANKED.asset,
        description="One row per user and recommended item, in order, with the model that proposed it and its reason.",
        group_name="release",
        kinds={"parquet"},
        deps=[RANKER.asset, *fitted],
        metadata=columns(list_builder.RANKED, proposed | {"rank": scored, "score": scored}),
    )
    search = dg.AssetSpec(
        SEARCH.asset,
        description="One row per file of a LanceDB table that has a full-text index of the items.",
        group_name="release",
        kinds={"lancedb"},
        deps=[filtered("items")],
        metadata=columns(
            {"path": pl.String(), "content": pl.Binary()}, {"content": [(filtered("items"), name) for name in SEARCHED]}
        ),
    )
    validated = dg.AssetSpec(
        VALIDATED.asset,
        description="The candidate for release: one row per user's list. Its links review, approve or reject it.",
        group_name="release",
        kinds={"arrow"},
        deps=[RANKED.asset, EVALUATION.asset, SEARCH.asset, WHO_TO_FOLLOW.asset, LIVE_MIX.asset, *fitted],
        metadata=columns(_LISTS, {column: [(RANKED.asset, source)] for column, source in packed.items()}),
    )
    return [
        whole_asset(ranker),
        whole_asset(evaluation, lambda _: {"report": dg.MetadataValue.url(EVALUATION_PAGE)}),
        whole_asset(ranked),
        whole_asset(search),
        whole_asset(validated, _candidate_links),
        published_release,
    ]


def _candidate_links(manifest: Result) -> dict[str, Any]:
    return {"candidate": candidate_id(manifest), **gate_links(candidate_id(manifest))}


@dg.asset(
    name=PUBLISHED.asset,
    group_name="release",
    kinds={"arrow"},
    deps=[VALIDATED.asset],
    metadata=columns(_LISTS, {column: [(VALIDATED.asset, column)] for column in _LISTS}),
)
def published_release(context: dg.AssetExecutionContext, home: HomeResource) -> dg.MaterializeResult[Any]:
    """The release that the API serves: one row per user's list. It refuses a candidate that has not passed the gate."""
    with home.open() as opened:
        live = publish(opened)
    shown = {"release": live.candidate} | outcome(context, PUBLISHED.asset, live.manifest)
    return dg.MaterializeResult(metadata=shown, data_version=dg.DataVersion(live.manifest.hash))


def show_rollback(instance: dg.DagsterInstance, live: str, withdrawn: str) -> None:
    """A rollback is no run, but the UI should still name the release that is live."""
    shown = {"release": live, "withdrawn": withdrawn}
    instance.report_runless_asset_event(dg.AssetMaterialization(PUBLISHED.asset, "A rollback.", shown))
