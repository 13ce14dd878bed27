"""The asset for the live release, and the job that publishes."""

from typing import Any

import dagster as dg

from assets.descriptions import LISTS
from assets.lineage import lineage
from assets.metadata import DATA_VERSION, columns, result_metadata
from resources.home import HomeResource
from suggestry.ingest.ledger import list_imports
from suggestry.releases.gate import Status, gate_state
from suggestry.releases.publishing import publish
from suggestry.storage.artifacts.nodes import PUBLISHED, VALIDATED

# No Materialize button, so that "Materialize all" ends at the gate: Dagster fails a backfill that skips an asset.
published_release = dg.AssetSpec(
    PUBLISHED.asset,
    description="The release that the API serves: one row per user's list. Approving a candidate updates it.",
    group_name="release",
    kinds={"arrow"},
    deps=[VALIDATED.asset],
    metadata=columns(LISTS, {column: [(VALIDATED.asset, column)] for column in LISTS}),
)


@dg.op
def make_live(context: dg.OpExecutionContext, home: HomeResource) -> None:
    with home.open() as opened:
        with opened.state.read() as db:
            current, imports = gate_state(db, opened.settings), {each.id: each for each in list_imports(db)}
        if current.status is Status.AWAITING_APPROVAL:
            context.log.info(f"Nothing was published. {current.summary}")
            return
        live = publish(opened)
    shown = {"release": live.candidate, **lineage(context.instance, live.manifest, imports)}
    shown |= result_metadata(published_release.metadata, live.manifest)
    context.log_event(dg.AssetMaterialization(PUBLISHED.asset, metadata=shown, tags={DATA_VERSION: live.manifest.hash}))


@dg.job(name="publish")
def publish_job() -> None:
    """Makes the current candidate live, if it has passed every check and is approved."""
    make_live()


def show_rollback(instance: dg.DagsterInstance, live: str, withdrawn: str) -> None:
    """A rollback is no run, but the UI should still show the release that is live, with its own lineage."""
    events = (
        each.asset_materialization for each in instance.fetch_materializations(published_release.key, 1000).records
    )
    earlier = next(
        (each for each in events if each and each.metadata.get("release") == dg.MetadataValue.text(live)), None
    )
    shown: dict[str, Any] = {**(earlier.metadata if earlier else {}), "release": live, "withdrawn": withdrawn}
    instance.report_runless_asset_event(
        dg.AssetMaterialization(PUBLISHED.asset, "A rollback.", shown, tags=earlier.tags if earlier else None)
    )
