"""An experiment with its result, as the API, the command and the console give it."""

from datetime import datetime
from typing import Any, Literal, Self

import msgspec
from msgspec.structs import asdict

from suggestry.analytics.experiments.definition import GOALS, Goal
from suggestry.analytics.experiments.results import LiftInterval, Result, VariantResult
from suggestry.analytics.experiments.store import Adoption, StartedExperiment
from suggestry.recommend.rules.actions import Rule


class VariantReport(VariantResult, frozen=True, kw_only=True):
    share: float
    baseline: Literal["most_read"] | None
    settings: dict[str, Any]
    rules: list[Rule] | dict[str, Rule]


class ExperimentSummary(msgspec.Struct, frozen=True):
    id: str
    client: str
    goal: Goal
    started: datetime
    started_by: str
    stopped: datetime | None
    stopped_by: str | None
    adopted: Adoption | None

    @classmethod
    def of(cls, each: StartedExperiment) -> Self:
        client, goal = each.experiment.client, each.experiment.goal
        return cls(each.id, client, goal, each.started, each.started_by, each.stopped, each.stopped_by, each.adopted)


class ExperimentReport(ExperimentSummary, frozen=True):
    winner: str | None
    verdict: str
    """The result, in a sentence."""
    warnings: list[str]
    broken_split: bool
    final: bool
    """Whether counting has ended."""
    counted_at: datetime
    control: str
    variants: dict[str, VariantReport]


def report_of(started: StartedExperiment, result: Result) -> ExperimentReport:
    variants = started.experiment.variants
    return ExperimentReport(
        **asdict(ExperimentSummary.of(started)),
        winner=result.winner,
        verdict=_verdict(started, result),
        warnings=_warnings(started, result),
        broken_split=result.broken_split,
        final=bool(started.final),
        counted_at=result.counted_at,
        control=started.experiment.control,
        variants={name: VariantReport(**asdict(result.variants[name]), **asdict(variants[name])) for name in variants},
    )


def describe_lift(lift: LiftInterval | None) -> str:
    """
    >>> describe_lift(LiftInterval(0.1, -0.021, 0.235)), describe_lift(LiftInterval(None, 2, None))
    ('+10.0% (-2.1% to +23.5%)', '+200.0% or more')
    """
    if not lift:
        return "too early to say"
    if lift.estimate is None:
        return f"{lift.low:+.1%} or more"
    high = "or more" if lift.high is None else f"to {lift.high:+.1%}"
    return f"{lift.estimate:+.1%} ({lift.low:+.1%} {high})"


def _verdict(started: StartedExperiment, result: Result) -> str:
    if result.broken_split:
        return "No winner can be named, because the split is broken."
    if result.winner:
        rate = GOALS[started.experiment.goal][1].replace("_", " ")
        return f"The winner is {result.winner}: its {rate} is higher than any other's, beyond chance."
    if started.stopped or started.final:
        return "There is no winner: no variant beat all of the others beyond chance."
    if not any(each.readers for each in result.variants.values()):
        client = started.experiment.client
        return f"No reader with an id has had a list for the client {client} yet, of a kind that the variants change."
    return "There is no winner yet: no variant beats all of the others beyond chance."


def _warnings(started: StartedExperiment, result: Result) -> list[str]:
    warnings, readers = [], sum(each.readers for each in result.variants.values())
    goal = started.experiment.goal
    if result.broken_split:
        found = (
            f"{name} has {each.readers / readers:.1%} of the readers and should have {share:.1%}"
            for (name, each), share in zip(result.variants.items(), started.experiment.shares, strict=True)
        )
        warnings.append(
            f"The split is broken: {'; '.join(found)}. That is beyond chance, so one variant's lists are failing, "
            "being cached or going unrecorded, and the rates cannot be compared."
        )
    if started.stopped and result.winner and not started.adopted:
        winner = started.experiment.variants[result.winner]
        if winner.baseline or winner.settings or winner.rules:
            warnings.append(f"Readers do not get the winner, {result.winner}, until it is adopted.")
    if started.final and not started.stopped:
        warnings.append(
            f"Counting ended on {result.counted_at:%Y-%m-%d}, when the first traces were about to expire. "
            "Readers are still split until the experiment is stopped."
        )
    if readers >= 100 and not any(each.clicks for each in result.variants.values()):
        warnings.append("No click has been counted. A `click` event must carry its list's `trace_token`.")
    elif readers >= 100 and goal == "finish" and not any(each.finishes for each in result.variants.values()):
        warnings.append("No finish has been counted. A `finish` event must follow its reader's click on the item.")
    return warnings
