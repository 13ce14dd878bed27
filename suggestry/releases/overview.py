"""Every release, and who did what to it."""

from dataclasses import dataclass
from datetime import datetime

from suggestry.bundle.manifests import load_manifests
from suggestry.home import Home
from suggestry.releases.decisions import Decision, list_decisions
from suggestry.releases.history import History


@dataclass(frozen=True)
class ReleaseSummary:
    id: str
    status: str
    """`live`, `kept` for a rollback, `withdrawn` or `pruned`."""
    published_at: datetime
    approved_by: str


@dataclass(frozen=True)
class AuditEntry:
    at: datetime
    who: str
    act: str
    why: str


@dataclass(frozen=True)
class Overview:
    live: str | None
    releases: list[ReleaseSummary]
    history: list[AuditEntry]


def overview(home: Home) -> Overview:
    """Both lists are newest first."""
    with home.state.read() as db:
        history, decisions, kept = History.load(db), list_decisions(db), load_manifests(db)
    live = history.live_id

    def status(release: str) -> str:
        if release not in kept:
            return "pruned"
        return "live" if release == live else "withdrawn" if history.withdrawal(release) else "kept"

    publications = filter(None, map(history.publication, history.releases()))
    releases = [ReleaseSummary(each.release, status(each.release), each.at, each.who) for each in publications]
    acts = [AuditEntry(each.at, each.who, _describe(each), each.why) for each in decisions] + [
        AuditEntry(each.at, each.who, f"rolled back from {each.withdraws} to {each.release}", each.why)
        for each in history.switches
        if each.withdraws
    ]
    return Overview(live, releases, sorted(acts, key=lambda act: act.at, reverse=True))


def _describe(decision: Decision) -> str:
    waived = f", waiving {', '.join(decision.waived)}" if decision.waived else ""
    return f"{'approved' if decision.approved else 'rejected'} {decision.candidate}{waived}"
