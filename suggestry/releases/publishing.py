"""Approve, reject and publish. Each reads the gate's state and acts on it in one transaction."""

from collections.abc import Sequence

import polars as pl
from sqlalchemy import Connection

from suggestry.bundle.manifests import load_manifest, verify_files
from suggestry.core.account import account_name
from suggestry.core.errors import BlockedError, SuggestryError
from suggestry.core.section import unknown
from suggestry.ingest.ledger import hidden_items
from suggestry.releases.gate import GateState, Status, blocking, describe_block, describe_pass, gate_state
from suggestry.releases.history import AUTOMATIC, Decision, History, list_decisions, record_decision, switch_to
from suggestry.site.home import Home
from suggestry.storage.artifacts.results import Result


def approve(
    home: Home,
    candidate: str,
    *,
    who: str | None = None,
    why: str = "",
    waive: Sequence[str] = (),
    compared_with: str | None = None,
    last_decision: int | None = None,
) -> Decision:
    """Record an approval, by default in this account's name.

    `compared_with` and `last_decision` are what the reviewer's page showed: the live release, and the id of the
    candidate's latest decision, or 0 for none. If either has changed since, the approval is refused.
    """
    with home.state.write() as db:
        current = _open_to_decision(db, home, candidate, who, last_decision)
        if compared_with and compared_with != current.live:
            raise SuggestryError(f"{compared_with} is no longer live. Review {candidate} beside {current.live}.")
        if current.status is Status.REJECTED and not (who and why.strip()):
            raise SuggestryError(f"{current.summary}\nTo overturn that, give your name and a reason (--by and --why).")
        _require_waivable(current, waive, why)
        require_publishable(db, home, current.manifest)
        if failed := blocking(current.verdicts, waive):
            can_waive = all(each.waivable for each in failed)
            hint = "\nIf that is as it should be, waive each by name and say why." if can_waive else ""
            raise BlockedError(f"Candidate {candidate} {describe_block(failed)}{hint}")
        who, live = who or account_name(), current.live
        return record_decision(db, candidate, approved=True, compared_with=live, who=who, why=why, waived=waive)


def reject(home: Home, candidate: str, *, who: str, why: str, last_decision: int | None = None) -> Decision:
    """Record a rejection. `last_decision` is as for `approve`."""
    if not why.strip():
        raise SuggestryError("Say why the candidate is rejected.")
    with home.state.write() as db:
        live = _open_to_decision(db, home, candidate, who, last_decision).live
        return record_decision(db, candidate, approved=False, compared_with=live, who=who, why=why)


def publish(home: Home) -> GateState:
    """Make the current candidate live, if no check blocks it and this very content is approved."""
    with home.lock():
        with home.state.read() as db:
            current = gate_state(db, home.settings)
        if current.status is Status.APPROVED:  # Outside the write transaction, so that posts do not wait.
            verify_files(home.lake, current.manifest)
        return _switch(home, verified=current.status is Status.APPROVED)


def _switch(home: Home, *, verified: bool) -> GateState:
    with home.state.write() as db:
        current = gate_state(db, home.settings)
        if current.status is Status.PUBLISHED:
            return current
        if current.status is not Status.APPROVED:
            refusal = BlockedError if current.status is Status.BLOCKED else SuggestryError
            raise refusal(f"Nothing was published. {current.summary}")
        if not verified:  # The approval came between the two transactions.
            verify_files(home.lake, current.manifest)
        require_publishable(db, home, current.manifest)
        why = f"It {describe_pass(current.verdicts)}."
        approval = current.approval or record_decision(
            db, current.candidate, approved=True, compared_with=current.live, who=AUTOMATIC, why=why
        )
        switch_to(db, current.candidate, current.verdicts, who=approval.who, why=approval.why, decision_id=approval.id)
        return gate_state(db, home.settings)


def _open_to_decision(
    db: Connection, home: Home, candidate: str, who: str | None, last_decision: int | None
) -> GateState:
    if who is not None and not who.strip():
        raise SuggestryError("Say who decides.")
    load_manifest(db, candidate)
    current = gate_state(db, home.settings)
    if candidate == current.live:
        raise SuggestryError(f"{candidate} is already live. `suggestry rollback` withdraws it.")
    if History.load(db).withdrawal(candidate):
        raise SuggestryError(f"{candidate} was withdrawn. Only `suggestry rollback {candidate}` brings it back.")
    if candidate != current.candidate:
        raise SuggestryError(f"A later build has replaced {candidate}. The candidate to review is {current.candidate}.")
    latest = next(iter(list_decisions(db, candidate=candidate)), None)
    if latest and last_decision not in (None, latest.id):
        act = "approved" if latest.approved else "rejected"
        raise SuggestryError(f"{latest.who} has {act} {candidate} since your page was loaded, so nothing was recorded.")
    return current


def _require_waivable(current: GateState, names: Sequence[str], why: str) -> None:
    verdicts = {verdict.name: verdict for verdict in current.verdicts}
    for name in names:
        if name not in verdicts:
            raise SuggestryError(f"Cannot waive an {unknown('check', name, list(verdicts))}.")
        if not (verdicts[name].waivable or verdicts[name].missing or verdicts[name].passed):
            raise BlockedError(f"{name} is an integrity check, which cannot be waived. {verdicts[name].detail}")
    if names and not why.strip():
        raise SuggestryError("Say why the check is waived.")


def require_publishable(db: Connection, home: Home, candidate: Result) -> None:
    """Refuse a candidate that a running build may replace, or that shows an item which has been hidden since."""
    if home.is_locked():
        raise SuggestryError(
            "A build or an import is under way, and nothing goes live until it ends. "
            "If it makes a new candidate, that one needs its own approval."
        )
    shown = home.lake.read(candidate.parts["items"]).filter(
        ~pl.col("hidden"), pl.col("item_id").is_in(list(hidden_items(db, home.lake)))
    )
    if shown.height:
        raise SuggestryError(
            f"{shown['item_id'][0]!r} was hidden after this candidate was built. `suggestry run` builds a new one."
        )
