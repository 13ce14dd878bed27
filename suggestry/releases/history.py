"""The record of releases: decisions, publications and rollbacks, and which release is live."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Self

from sqlalchemy import Connection, select

from suggestry.bundle.manifests import load_manifest, load_manifests, verify_files
from suggestry.core.errors import SuggestryError
from suggestry.releases.validation.verdicts import Verdict
from suggestry.site.home import Home
from suggestry.storage.schema import decisions, switches

AUTOMATIC = "automatic"
"""Who approved a release that went live by itself."""


@dataclass(frozen=True)
class Switch:
    """A change of the live release: a publication, which uses up an approval, or a rollback, which withdraws one."""

    id: int
    release: str
    decision_id: int | None
    verdicts: list[Verdict]
    """The checks as they stood when the release was published."""
    withdraws: str | None
    who: str
    why: str
    at: datetime


@dataclass(frozen=True)
class History:
    switches: list[Switch]
    """Every switch, newest first."""

    @classmethod
    def load(cls, db: Connection) -> Self:
        rows = db.execute(select(switches).order_by(switches.c.id.desc())).mappings()
        return cls([Switch(**{**row, "verdicts": [Verdict(**each) for each in row["verdicts"]]}) for row in rows])

    @property
    def live(self) -> Switch | None:
        return self.switches[0] if self.switches else None

    @property
    def live_id(self) -> str | None:
        return self.live.release if self.live else None

    def releases(self) -> list[str]:
        """The ids of published releases, the most recently live first."""
        return list(dict.fromkeys(switch.release for switch in self.switches))

    def publication(self, release: str) -> Switch | None:
        return next((each for each in self.switches if each.release == release and not each.withdraws), None)

    def withdrawal(self, release: str) -> Switch | None:
        """The rollback that withdrew a release, unless a person has brought it back since."""
        last = next((each for each in self.switches if release in (each.release, each.withdraws)), None)
        return last if last and last.withdraws == release else None


def live_release(db: Connection) -> str | None:
    return db.execute(select(switches.c.release).order_by(switches.c.id.desc()).limit(1)).scalar()


def switch_to(
    db: Connection,
    release: str,
    verdicts: Sequence[Verdict],
    *,
    who: str,
    why: str,
    decision_id: int | None = None,
    withdraws: str | None = None,
) -> None:
    """Move the live pointer. The caller has checked, in the same transaction, that it may."""
    row = {"release": release, "decision_id": decision_id, "withdraws": withdraws, "who": who, "why": why}
    db.execute(switches.insert(), row | {"verdicts": [asdict(verdict) for verdict in verdicts]})


def roll_back(home: Home, release: str | None = None, *, who: str, why: str = "") -> tuple[str, str]:
    """Withdraw the live release for an earlier one: by default, the last that was not itself withdrawn.

    Returns the release that is now live and the one withdrawn. It does not wait for a build.
    """
    with home.state.read() as db:
        history = History.load(db)
        release = release or _last_not_withdrawn(history, load_manifests(db))
        manifest = load_manifest(db, release)
    if release == history.live_id:
        raise SuggestryError(f"{release} is already live.")
    if not (publication := history.publication(release)):
        raise SuggestryError(f"{release} has never been live, so it needs `suggestry approve`.")
    verify_files(home.lake, manifest)  # Outside the write transaction, so that posts do not wait.
    with home.state.write() as db:
        if History.load(db) != history:
            raise SuggestryError(f"{live_release(db)} has just been made live. If it should go too, roll back again.")
        load_manifest(db, release)  # It may have been pruned meanwhile.
        switch_to(db, release, publication.verdicts, who=who, why=why, withdraws=history.live_id)
    return release, history.switches[0].release


def _last_not_withdrawn(history: History, kept: Collection[str]) -> str:
    if history.live is None:
        raise SuggestryError("Nothing has been published yet.")
    if not (earlier := [each for each in history.releases()[1:] if each in kept and not history.withdrawal(each)]):
        raise SuggestryError("There is no earlier release to go back to.")
    return earlier[0]


@dataclass(frozen=True)
class Decision:
    id: int
    candidate: str
    approved: bool
    compared_with: str | None
    """The release that was live when the decision was made."""
    waived: list[str]
    who: str
    why: str
    at: datetime


def record_decision(
    db: Connection,
    candidate: str,
    *,
    approved: bool,
    compared_with: str | None,
    who: str,
    why: str,
    waived: Sequence[str] = (),
) -> Decision:
    row = {"candidate": candidate, "approved": approved, "compared_with": compared_with, "waived": list(waived)}
    stored = db.execute(decisions.insert().returning(decisions), row | {"who": who, "why": why}).mappings().one()
    return Decision(**stored)


def list_decisions(db: Connection, **only: str) -> list[Decision]:
    """The decisions, newest first."""
    rows = db.execute(select(decisions).filter_by(**only).order_by(decisions.c.id.desc())).mappings()
    return [Decision(**row) for row in rows]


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
    """Every release, and every decision and rollback, newest first."""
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
