"""Whom to follow, and the live graph's share of a list."""

import dagster as dg

from assets.computed import whole_asset
from assets.metadata import columns
from suggestry.artifacts.nodes import LIVE_MIX, RANKER, SNAPSHOTS, WHO_TO_FOLLOW
from suggestry.live.mixing import RESULTS
from suggestry.ranking.list_builder import RANKED


def social_assets() -> list[dg.AssetsDefinition]:
    people = [(SNAPSHOTS, "user")]
    who_to_follow = dg.AssetSpec(
        WHO_TO_FOLLOW.asset,
        description="One row per user and person to follow, in order: from follow-backs, friends of friends and SALSA "
        "on the circle of trust, ranked as items are.",
        group_name="release",
        kinds={"parquet"},
        deps=[SNAPSHOTS, "real_graph"],
        metadata=columns(RANKED, {"user": people, "item": people, "score": [("real_graph", "score")]}),
    )
    live_mix = dg.AssetSpec(
        LIVE_MIX.asset,
        description="One row per share of a list for the live graph, with its hit rate when `eval` is replayed.",
        group_name="release",
        kinds={"parquet"},
        deps=[SNAPSHOTS, RANKER.asset],
        metadata=columns(RESULTS, {"hit_rate": [(RANKER.asset, "ranker"), (SNAPSHOTS, "liked")]}),
    )
    return [whole_asset(who_to_follow), whole_asset(live_mix)]
