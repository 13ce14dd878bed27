"""Approve, reject and publish. Each reads the gate's state and acts on it in one transaction."""

from collections.abc import Sequence

import polars as pl
from sqlalchemy import Connection

from suggestry.artifacts.results import Result
from suggestry.bundle.manifests import load_manifest, verify_files
from suggestry.errors import BlockedError, SuggestryError
from suggestry.home import Home
from suggestry.ingest.ledger import hidden_items
from suggestry.releases.gate import GateState, Status, blocking, describe_block, gate_state
from suggestry.releases.history import Decision, History, record_decision, switch_to
from suggestry.section import unknown
from suggestry.storage.lake import Lake


def approve(
    home: Home, candidate: str, *, who: str, why: str = "", waive: Sequence[str] = (), compared_with: str | None = None
) -> Decision:
    """Record an approval. `compared_with` is the live release that the reviewer saw, if that is known."""
    with home.state.write() as db:
        current = _open_to_decision(db, home, candidate)
        if compared_with and compared_with != current.live:
            raise SuggestryError(f"{compared_with} is no longer live. Review {candidate} beside {current.live}.")
        _require_waivable(current, waive, why)
        require_takedowns_honoured(db, home.lake, current.manifest)
        if failed := blocking(current.verdicts, waive):
            can_waive = all(each.waivable for each in failed)
            hint = "\nIf that is as it should be, waive each by name and say why." if can_waive else ""
            raise BlockedError(f"Candidate {candidate} {describe_block(failed)}{hint}")
        return record_decision(db, candidate, approved=True, compared_with=current.live, who=who, why=why, waived=waive)


def reject(home: Home, candidate: str, *, who: str, why: str) -> Decision:
    if not why.strip():
        raise SuggestryError("Say why the candidate is rejected.")
    with home.state.write() as db:
        current = _open_to_decision(db, home, candidate)
        return record_decision(db, candidate, approved=False, compared_with=current.live, who=who, why=why)


def publish(home: Home) -> GateState:
    """Make the current candidate live, if every check has passed and this very content is approved."""
    with home.lock():
        with home.state.read() as db:
            current = gate_state(db, home.settings)
        if current.status is Status.APPROVED:  # Outside the transaction, which posts wait for.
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
        if not verified:  # It was approved this instant.
            verify_files(home.lake, current.manifest)
        require_takedowns_honoured(db, home.lake, current.manifest)
        approval = current.approval or record_decision(
            db, current.candidate, approved=True, compared_with=current.live, who="automatic", why="Every check passed."
        )
        switch_to(db, current.candidate, current.verdicts, who=approval.who, why=approval.why, decision_id=approval.id)
        return gate_state(db, home.settings)


def _open_to_decision(db: Connection, home: Home, candidate: str) -> GateState:
    load_manifest(db, candidate)
    current = gate_state(db, home.settings)
    if candidate == current.live:
        raise SuggestryError(f"{candidate} is already live. `suggestry rollback` withdraws it.")
    if History.load(db).withdrawal(candidate):
        raise SuggestryError(f"{candidate} was withdrawn. Only `suggestry rollback {candidate}` brings it back.")
    if candidate != current.candidate:
        raise SuggestryError(f"A later build has replaced {candidate}. The candidate to review is {current.candidate}.")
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


def require_takedowns_honoured(db: Connection, lake: Lake, candidate: Result) -> None:
    shown = lake.read(candidate.parts["items"]).filter(
        ~pl.col("hidden"), pl.col("item_id").is_in(list(hidden_items(db, lake)))
    )
    if shown.height:
        raise SuggestryError(
            f"{shown['item_id'][0]!r} was hidden after this candidate was built. `suggestry run` builds a new one."
        )
