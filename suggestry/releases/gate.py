"""The release gate: the current candidate's status, from its verdicts and decisions."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import Connection

from suggestry.bundle.manifests import candidate_id
from suggestry.core.errors import SuggestryError
from suggestry.core.hashing import hash_value
from suggestry.models.base import Model
from suggestry.releases.history import Decision, History, list_decisions
from suggestry.releases.validation import checks, pairing
from suggestry.releases.validation.measures import NO_EVENTS
from suggestry.releases.validation.verdicts import Verdict, load_verdicts
from suggestry.site.settings import Settings
from suggestry.storage.artifacts.code import hash_code
from suggestry.storage.artifacts.nodes import EVALUATION, SNAPSHOTS, VALIDATED
from suggestry.storage.artifacts.records import load_records
from suggestry.storage.artifacts.results import Result

_NOT_RUN = "Not run against the live release with the present thresholds. `suggestry run` does that."


class Status(StrEnum):
    BLOCKED = "blocked"
    AWAITING_APPROVAL = "awaiting_approval"
    REJECTED = "rejected"
    APPROVED = "approved"
    """Nothing blocks it, but it has not been published yet."""
    PUBLISHED = "published"


@dataclass(frozen=True)
class GateState:
    candidate: str
    manifest: Result
    live: str | None
    status: Status
    summary: str
    verdicts: list[Verdict]
    approval: Decision | None = None
    """A person's approval that can still be used."""


def current_candidate(db: Connection) -> Result | None:
    record = load_records(db, asset=VALIDATED.asset).get(VALIDATED)
    return record.result if record else None


def gate_state(db: Connection, settings: Settings) -> GateState:
    if not (manifest := current_candidate(db)):
        raise SuggestryError("There is no candidate yet. `suggestry run` builds one.")
    candidate, history = candidate_id(manifest), History.load(db)
    live = history.live_id
    if history.live and live == candidate:
        return GateState(candidate, manifest, live, Status.PUBLISHED, f"{candidate} is live.", history.live.verdicts)

    verdicts = list(_verdicts(db, manifest, live, settings))
    decision = next(iter(list_decisions(db, candidate=candidate)), None)
    approval = decision if decision and _can_be_used(decision, history) else None
    if withdrawal := history.withdrawal(candidate):
        status, summary = Status.REJECTED, f"was withdrawn by {withdrawal.who} in a rollback."
    elif decision and not decision.approved:
        status, summary = Status.REJECTED, f"was rejected by {decision.who}: {decision.why}"
    elif failed := blocking(verdicts, approval.waived if approval else ()):
        status, summary = Status.BLOCKED, describe_block(failed)
    elif approval or settings.releases.approval == "automatic":
        status, summary = Status.APPROVED, "is approved."
    else:
        status, summary = Status.AWAITING_APPROVAL, f"{describe_pass(verdicts)} and awaits approval."
    return GateState(candidate, manifest, live, status, f"Candidate {candidate} {summary}", verdicts, approval)


def blocking(verdicts: list[Verdict], waived: Collection[str]) -> list[Verdict]:
    return [each for each in verdicts if each.blocks and not (each.waivable and each.name in waived)]


def describe_pass(verdicts: list[Verdict]) -> str:
    warnings = sum(each.warns for each in verdicts)
    passed = f"passed with {warnings} warning{'s' * (warnings != 1)}" if warnings else "passed every check"
    return passed + " (those that need events stand aside)" * any(each.detail == NO_EVENTS for each in verdicts)


def describe_block(failed: list[Verdict]) -> str:
    lines = [f"- {each.name}: {each.detail}" for each in failed if not each.missing]
    if missing := [each.name for each in failed if each.missing]:
        named = missing[0] if len(missing) == 1 else f"{len(missing)} checks"
        lines.append(f"- {named}: {_NOT_RUN}")
    return "\n".join(["is blocked:", *lines])


def required_checks(asset: str, settings: Settings) -> list[str]:
    if asset == VALIDATED.asset:
        return list(checks.CHECKS)
    model = settings.models[asset].model if asset in settings.models else Model
    return checks.checks_for_model(personal=model.personal, steady=model.steady)


def verdict_key(asset: str, content: list[str], live: str | None, settings: Settings) -> str:
    """The key of stored verdicts. It changes with the content, the live release, the checks' code or the thresholds."""
    return hash_value([asset, content, live, hash_code(checks.__name__, pairing.__name__), settings.checks])


def latest_key(asset: str, content: list[str]) -> str:
    """The key of the verdicts that were last reached on some content, whatever it was compared with."""
    return hash_value([asset, content])


def latest_verdicts(db: Connection, manifest: Result) -> list[Verdict]:
    """The last verdicts on a candidate, for the review of an earlier build. The gate does not use them."""
    keys = (latest_key(asset, content) for asset, content in _checked_content(manifest).items())
    return [verdict for key in keys for verdict in load_verdicts(db, key).values()]


def _checked_content(manifest: Result) -> dict[str, list[str]]:
    """Each asset that is checked, with the hashes of what its checks read."""
    made_from = manifest.facts["made_from"]
    snapshot = made_from[SNAPSHOTS]
    subjects = {VALIDATED.asset: [snapshot, manifest.hash, made_from[EVALUATION.asset]]}
    return subjects | {model: [snapshot, output] for model, output in made_from["models"].items()}


def _verdicts(db: Connection, manifest: Result, live: str | None, settings: Settings) -> Iterator[Verdict]:
    for asset, content in _checked_content(manifest).items():
        found = load_verdicts(db, verdict_key(asset, content, live, settings))
        for check in required_checks(asset, settings):
            yield found.get(check) or Verdict(asset, check, passed=False, detail=_NOT_RUN, missing=True)


def _can_be_used(decision: Decision, history: History) -> bool:
    """An approval is used once, and only while the release that the reviewer compared with is live."""
    unused = all(switch.decision_id != decision.id for switch in history.switches)
    return decision.approved and unused and decision.compared_with == history.live_id
