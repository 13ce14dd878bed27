"""The manual gate: its asset check, and the job with which a reviewer decides."""

from typing import Literal

import dagster as dg

from assets.links import gate_links
from assets.runner import GATE
from resources.home import HomeResource
from suggestry.home import Home
from suggestry.releases.announcing import announce
from suggestry.releases.gate import Status, gate_state
from suggestry.releases.publishing import approve, reject

GATE_SPEC = dg.AssetCheckSpec(
    GATE.name,
    asset=GATE.asset_key,
    blocking=True,
    description="Every sanity check has passed, and a person has approved.",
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
        metadata={"candidate": current.candidate, **gate_links(current.candidate, current.live)},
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
    """Needed to reject, and to waive a check."""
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
    """Records the approval or rejection of a candidate. The links on validated_recommendations fill it in."""
    record_decision()
