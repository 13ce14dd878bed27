"""A reviewer's decision, from the review page or from the `decide` job."""

from typing import Literal

import dagster as dg

from assets.verdicts import show_gate
from resources.home import HomeResource
from suggestry.releases.publishing import approve, reject
from suggestry.site.home import Home


class DecisionConfig(dg.Config):
    candidate: str
    decision: Literal["approve", "reject"]
    reviewer: str
    why: str = ""
    """Needed to reject, to waive a check, and to overturn a rejection."""
    waive: list[str] = []  # noqa: RUF012 (pydantic copies defaults)
    compared_with: str | None = None
    """The live release that the review page showed."""
    last_decision: int | None = None
    """The id of the latest decision that the review page showed, or 0 if it showed none."""


def decide(home: Home, instance: dg.DagsterInstance, config: DecisionConfig) -> None:
    """Record a decision, and show it in the UI. The sensor `publish_when_approved` acts on an approval."""
    if config.decision == "approve":
        approve(
            home,
            config.candidate,
            who=config.reviewer,
            why=config.why,
            waive=config.waive,
            compared_with=config.compared_with,
            last_decision=config.last_decision,
        )
    else:
        reject(home, config.candidate, who=config.reviewer, why=config.why, last_decision=config.last_decision)
    show_gate(home, instance)


@dg.op
def record_decision(context: dg.OpExecutionContext, config: DecisionConfig, home: HomeResource) -> None:
    with home.open() as opened:
        decide(opened, context.instance, config)


@dg.job(name="decide")
def decide_job() -> None:
    """Records the approval or rejection of a candidate, as the form on its review page does."""
    record_decision()
