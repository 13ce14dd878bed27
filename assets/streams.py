"""The error curves of continuous queries. They follow the traffic, so they are no part of a build."""

from typing import Any

import dagster as dg

from assets.metadata import columns, materialized
from resources.home import HomeResource
from suggestry.site.home import Home
from suggestry.storage.artifacts.nodes import raw
from suggestry.stream.accuracy import MEASURES
from suggestry.stream.curves import CURVES, STREAM_ERRORS, keep_curves

_EVENTS = raw("events")
_LINEAGE = {"timestamp": [(_EVENTS, "timestamp")]} | {
    measure: [(_EVENTS, column) for column in ("user_id", "item_id", "rating")] for measure in MEASURES
}


@dg.asset(
    name=STREAM_ERRORS.asset,
    description="One row per query in the settings, test of it and point in time, with the error up to then, from a "
    "replay of every event in the lake and the log.",
    group_name="analytics",
    kinds={"numba", "parquet"},
    deps=[_EVENTS],
    metadata=columns(CURVES, _LINEAGE),
)
def stream_errors(context: dg.AssetExecutionContext, home: HomeResource) -> dg.MaterializeResult[Any]:
    with home.open() as opened:
        return materialized(context, keep_curves(opened))


def stream_definitions(home: Home) -> dg.Definitions:
    if not home.settings.streams.queries:
        return dg.Definitions()
    job = dg.define_asset_job("replay_streams", [stream_errors], description="Records each query's error curve.")
    return dg.Definitions(assets=[stream_errors], jobs=[job])
