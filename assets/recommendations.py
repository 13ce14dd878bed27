"""The asset for the live release."""

from typing import Any

import dagster as dg

from assets.descriptions import LISTS
from assets.metadata import columns, materialized
from resources.home import HomeResource
from suggestry.artifacts.nodes import (
    PUBLISHED,
    VALIDATED,
)
from suggestry.releases.publishing import publish


@dg.asset(
    name=PUBLISHED.asset,
    group_name="release",
    kinds={"arrow"},
    deps=[VALIDATED.asset],
    metadata=columns(LISTS, {column: [(VALIDATED.asset, column)] for column in LISTS}),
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
