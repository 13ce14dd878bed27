"""Prune Dagster's run history, which Dagster itself keeps for ever."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice

import dagster as dg
from more_itertools import chunked

from resources.dagster_internals import delete_run
from suggestry.bundle.manifests import load_manifests
from suggestry.site.home import Home

_KEPT_FOR = timedelta(days=30)
_MOST_AT_A_TIME = 500
"""The most runs that one build deletes, so that a long history does not hold it up."""
_FINISHED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]


def prune_history(home: Home, instance: dg.DagsterInstance) -> None:
    """Delete old runs, except those that assembled a kept release or made what the UI shows as current."""
    old = instance.get_run_ids(dg.RunsFilter(statuses=_FINISHED, updated_before=datetime.now(UTC) - _KEPT_FOR))
    if not old:
        return
    with home.state.read() as db:
        needed = {manifest.facts.get("run") for manifest in load_manifests(db).values()}
    needed.update(_runs_behind_current_assets(instance))
    for run_id in islice((each for each in reversed(old) if each not in needed), _MOST_AT_A_TIME):
        delete_run(instance, run_id)


def _runs_behind_current_assets(instance: dg.DagsterInstance) -> Iterator[str]:
    """The runs with each partition's latest materialization. Without it, the UI would show the partition as missing."""
    for asset in instance.get_asset_keys():
        yield from (each.run_id for each in instance.fetch_materializations(asset, limit=1).records)
        latest = instance.get_latest_storage_id_by_partition(asset, dg.DagsterEventType.ASSET_MATERIALIZATION)
        for ids in chunked(latest.values(), 500):
            found = instance.fetch_materializations(dg.AssetRecordsFilter(asset, storage_ids=ids), limit=len(ids))
            yield from (each.run_id for each in found.records)
