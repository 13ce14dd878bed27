"""The daily totals behind `suggestry report`. They follow the traffic, so they are no part of a build."""

from typing import Any

import dagster as dg

from assets.metadata import columns, materialized
from resources.home import HomeResource
from suggestry.analytics.dimensions import FEEDBACK
from suggestry.analytics.totals import CLICK_THROUGH, TOTALS, keep_totals
from suggestry.storage.artifacts.nodes import PUBLISHED, raw

_EVENTS = raw("events")
_LINEAGE = {
    "source": [(PUBLISHED.asset, "reasons")],
    "position": [(PUBLISHED.asset, "items")],
    "served": [(PUBLISHED.asset, "items")],
    **{count: [(_EVENTS, column) for column in ("trace_token", "item_id", "event")] for count in FEEDBACK},
}


@dg.asset(
    name=CLICK_THROUGH.asset,
    description="One row per day, client, device, route, source, position and release, with how many items were "
    "served, displayed, in view, clicked, saved and finished, and led to a conversion. "
    "A day's rows outlive its traces.",
    group_name="analytics",
    kinds={"duckdb", "parquet"},
    deps=[_EVENTS, PUBLISHED.asset],
    metadata=columns(TOTALS, _LINEAGE),
)
def click_through(context: dg.AssetExecutionContext, home: HomeResource) -> dg.MaterializeResult[Any]:
    with home.open() as opened:
        return materialized(context, keep_totals(opened))


click_through_job = dg.define_asset_job(
    "keep_click_through", [click_through], description="Adds the latest traffic and feedback to the daily totals."
)
