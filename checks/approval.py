"""The manual gate: its asset check, and the job with which a reviewer decides."""

from typing import Literal

import dagster as dg

from assets.links import gate_links
from assets.runner import GATE
from resources.home import HomeResource
from suggestry.core.errors import SuggestryError
from suggestry.releases.announcing import announce
from suggestry.releases.gate import Status, gate_state
from suggestry.releases.publishing import approve, reject, vet_approval, vet_rejection
from suggestry.site.home import Home

GATE_SPEC = dg.AssetCheckSpec(
    GATE.name,
    asset=GATE.asset_key,
    blocking=True,
    description="No sanity check blocks the candidate, and a person has approved.",
)


def gate_result(home: Home) -> dg.AssetCheckResult:
    with home.state.read() as db:
        current = gate_state(db, home.settings)
    announce(home, current)
    return dg.AssetCheckResult(
        check_name=GATE.name,
        passed=current.status in (Status.APPROVED, Status.PUBLISHED),
        # Waiting is no fault, and publishing guards itself.
        severity=dg.AssetCheckSeverity.WARN
        if current.status is Status.AWAITING_APPROVAL
        else dg.AssetCheckSeverity.ERROR,
        description=current.summary,
        metadata={"candidate": current.candidate, **gate_links(current.candidate)},
    )


def show_gate(home: Home, instance: dg.DagsterInstance) -> None:
    """Bring the gate's check in the UI up to date, after a decision or a rollback."""
    result = gate_result(home)
    instance.report_runless_asset_event(
        dg.AssetCheckEvaluation(
            GATE.asset_key,
            GATE.name,
            passed=result.passed,
            severity=result.severity,
            description=result.description,
            metadata=result.metadata,
        )
    )


class DecisionConfig(dg.Config):
    candidate: str
    decision: Literal["approve", "reject"]
    reviewer: str
    why: str = ""
    """Needed to reject, to waive a check, and to overturn a rejection."""
    waive: list[str] = []  # noqa: RUF012 (pydantic copies defaults)
    compared_with: str | None = None
    """The live release that the review page showed."""


@dg.op
def record_decision(context: dg.OpExecutionContext, config: DecisionConfig, home: HomeResource) -> None:
    who, why = config.reviewer, config.why
    with home.open() as opened:
        if config.decision == "approve":
            approve(opened, config.candidate, who=who, why=why, waive=config.waive, compared_with=config.compared_with)
            context.log.info(f"Approved {config.candidate}. The sensor publish_when_approved makes it live.")
        else:
            reject(opened, config.candidate, who=who, why=why)
        show_gate(opened, context.instance)


@dg.job(name="decide")
def decide_job() -> None:
    """Records the approval or rejection of a candidate. The form on its review page runs this."""
    record_decision()


def decide(home: Home, instance: dg.DagsterInstance, config: DecisionConfig) -> None:
    """Run the job in this process. A decision that would be refused starts no run, so that it leaves no failed one."""
    candidate, who, why = config.candidate, config.reviewer, config.why
    with home.state.read() as db:
        if config.decision == "approve":
            vet_approval(db, home, candidate, who=who, why=why, waive=config.waive, compared_with=config.compared_with)
        else:
            vet_rejection(db, home, candidate, who=who, why=why)
    result = decide_job.execute_in_process(
        dg.RunConfig({record_decision.name: config}, loggers={"console": {"config": {"log_level": "CRITICAL"}}}),
        instance=instance,
        resources={"home": HomeResource(path=str(home.path))},
        raise_on_error=False,
    )
    if not result.success:
        raise SuggestryError(f"The decision's run failed. Its log, under Runs, says why: {result.run_id}.")
