"""Suggestry's verdicts, as the Checks tabs of the Dagster UI show them."""

from itertools import groupby
from typing import Any

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import AssetCheckEvaluationTargetMaterializationData

from assets.metadata import DATA_VERSION
from suggestry.data.cuts import SERVE
from suggestry.releases.gate import GateState
from suggestry.releases.validation.verdicts import Verdict
from suggestry.storage.artifacts.nodes import VALIDATED, WHO_TO_FOLLOW, Node


def latest_materialization(instance: dg.DagsterInstance, node: Node) -> dg.EventLogRecord | None:
    only = dg.AssetRecordsFilter(dg.AssetKey(node.asset), asset_partitions=[node.partition] if node.partition else None)
    return next(iter(instance.fetch_materializations(only, limit=1).records), None)


def data_version(record: dg.EventLogRecord) -> str | None:
    return (record.asset_materialization.tags or {}).get(DATA_VERSION) if record.asset_materialization else None


def evaluation(verdict: Verdict, target: dg.EventLogRecord | None) -> dg.AssetCheckEvaluation:
    """A verdict on the materialization that it judged."""
    return dg.AssetCheckEvaluation(
        dg.AssetKey(verdict.asset),
        verdict.check,
        passed=verdict.passed,
        severity=dg.AssetCheckSeverity.WARN if verdict.warns else dg.AssetCheckSeverity.ERROR,
        description=verdict.detail,
        metadata=verdict.measures,
        partition=_judged(verdict.asset).partition or None,
        target_materialization_data=AssetCheckEvaluationTargetMaterializationData(
            storage_id=target.storage_id, run_id=target.run_id, timestamp=target.timestamp
        )
        if target
        else None,
    )


def show_verdicts(instance: dg.DagsterInstance, current: GateState) -> bool:
    """Report each of the candidate's verdicts that the UI does not show yet. Returns whether there were any."""
    versions = {VALIDATED.asset: current.manifest.hash, **current.manifest.facts["made_from"]["models"]}
    unshown = []
    for asset, verdicts in groupby(current.verdicts, lambda verdict: verdict.asset):
        target = latest_materialization(instance, _judged(asset))
        if target and data_version(target) != versions.get(asset):
            continue  # It has been computed again since, and these verdicts are not about that.
        wanted = [evaluation(verdict, target) for verdict in verdicts]
        shown = instance.event_log_storage.get_latest_asset_check_execution_by_key(
            [each.asset_check_key for each in wanted]
        )
        for each in wanted:
            record = shown.get(each.asset_check_key)
            if not (record and record.status.name != "PLANNED" and _gist(record.evaluation) == _gist(each)):
                unshown.append(each)
    if unshown:
        _report(instance, unshown)
    return bool(unshown)


def _report(instance: dg.DagsterInstance, evaluations: list[dg.AssetCheckEvaluation]) -> None:
    """In a run of their own, because Dagster can store only one runless result for a partition's check, ever."""

    @dg.op(out={})
    def report_verdicts() -> Any:
        yield from evaluations

    @dg.job(name="show_checks")
    def job() -> None:
        report_verdicts()

    job.execute_in_process({"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}, instance=instance)


def _judged(asset: str) -> Node:
    return Node(asset) if Node(asset) in (VALIDATED, WHO_TO_FOLLOW) else Node(asset, SERVE)


def _gist(shown: dg.AssetCheckEvaluation | None) -> object:
    return shown and (shown.passed, shown.severity, shown.description, shown.target_materialization_data)
