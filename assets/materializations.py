"""Log a step's materializations. There may be thousands of days, which Dagster would store one at a time."""

import logging
import time
from collections.abc import Iterable
from itertools import groupby

import dagster as dg
from dagster._core.events import StepMaterializationData
from more_itertools import chunked

from suggestry.pipeline.graph import BY_DAY

_PER_BATCH = 500


def log_materializations(context: dg.AssetExecutionContext, events: Iterable[dg.AssetMaterialization]) -> None:
    for asset, alike in groupby(sorted(events, key=_asset), _asset):
        if asset in BY_DAY:
            for batch in chunked(alike, _PER_BATCH):
                context.instance.event_log_storage.store_event_batch([_entry(context, event) for event in batch])
        else:
            for event in alike:
                context.log_event(event)


def _asset(event: dg.AssetMaterialization) -> str:
    return event.asset_key.to_user_string()


def _entry(context: dg.AssetExecutionContext, materialization: dg.AssetMaterialization) -> dg.EventLogEntry:
    """What `context.log_event` would store."""
    step, job = context.get_step_execution_context().step, context.job_name
    event = dg.DagsterEvent(
        dg.DagsterEventType.ASSET_MATERIALIZATION.value,
        job,
        step_handle=step.handle,
        node_handle=step.node_handle,
        step_kind_value=step.kind.value,
        event_specific_data=StepMaterializationData(materialization),
        message=f"Materialized value {materialization.label}.",
    )
    return dg.EventLogEntry(None, logging.DEBUG, "", context.run.run_id, time.time(), step.key, job, event)  # type: ignore[no-untyped-call]
