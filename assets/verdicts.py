"""Suggestry's verdicts and the gate's state, as the Checks tabs of the Dagster UI show them."""

from itertools import groupby

import dagster as dg

from assets.metadata import DATA_VERSION, gate_links
from resources.dagster_internals import check_target, shown_checks
from suggestry.data.cuts import SERVE
from suggestry.pipeline.notices import announce
from suggestry.releases.gate import GateState, Status, gate_state
from suggestry.releases.validation.verdicts import Verdict
from suggestry.site.home import Home
from suggestry.storage.artifacts.nodes import VALIDATED, WHO_TO_FOLLOW, Node

GATE = dg.AssetCheckKey(dg.AssetKey(VALIDATED.asset), "approval")


def gate_verdict(current: GateState) -> Verdict:
    """The gate as one more check. Awaiting approval is no fault, so it only warns."""
    return Verdict(
        VALIDATED.asset,
        GATE.name,
        passed=current.status in (Status.APPROVED, Status.PUBLISHED),
        detail=current.summary,
        measures={"candidate": current.candidate, **gate_links(current.candidate)},
        warns=current.status is Status.AWAITING_APPROVAL,
    )


def latest_materialization(instance: dg.DagsterInstance, node: Node) -> dg.EventLogRecord | None:
    """A node's latest materialization. With no partition, that is the latest of any of its asset's partitions."""
    only = dg.AssetRecordsFilter(dg.AssetKey(node.asset), asset_partitions=[node.partition] if node.partition else None)
    return next(iter(instance.fetch_materializations(only, limit=1).records), None)


def data_version(record: dg.EventLogRecord) -> str | None:
    return (record.asset_materialization.tags or {}).get(DATA_VERSION) if record.asset_materialization else None


def evaluation(verdict: Verdict, target: dg.EventLogRecord | None) -> dg.AssetCheckEvaluation:
    """A verdict as Dagster's event. The UI shows it for as long as `target` is the asset's latest materialization."""
    return dg.AssetCheckEvaluation(
        dg.AssetKey(verdict.asset),
        verdict.check,
        passed=verdict.passed,
        severity=dg.AssetCheckSeverity.WARN if verdict.warns else dg.AssetCheckSeverity.ERROR,
        description=verdict.detail,
        metadata=verdict.measures,
        blocking=verdict.name == GATE.name,
        target_materialization_data=check_target(target) if target else None,
    )


def show_gate(home: Home, instance: dg.DagsterInstance) -> None:
    """Bring the UI and the team up to date, after a decision or a rollback."""
    with home.state.read() as db:
        current = gate_state(db, home.settings)
    show_verdicts(instance, current)
    announce(home)


def show_verdicts(instance: dg.DagsterInstance, current: GateState) -> None:
    """Report each of the candidate's verdicts that the UI does not show yet."""
    versions = {VALIDATED.asset: current.manifest.hash, **current.manifest.facts["made_from"]["models"]}
    wanted = []
    for asset, verdicts in groupby([gate_verdict(current), *current.verdicts], lambda verdict: verdict.asset):
        judged = Node(asset) if Node(asset) in (VALIDATED, WHO_TO_FOLLOW) else Node(asset, SERVE)
        latest = latest_materialization(instance, judged)
        if not latest or data_version(latest) == versions.get(asset):  # Otherwise it has been computed again since.
            target = latest_materialization(instance, Node(asset))
            wanted += [evaluation(verdict, target) for verdict in verdicts]
    keys = [each.asset_check_key for each in wanted]
    shown = {each.asset_check_key: _visible(each) for each in shown_checks(instance, keys)}
    unshown = [each for each in wanted if shown.get(each.asset_check_key) != _visible(each)]
    for each in unshown:
        instance.report_runless_asset_event(each)


def _visible(result: dg.AssetCheckEvaluation) -> object:
    return result.passed, result.severity, result.description, result.target_materialization_data
