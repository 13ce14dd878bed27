"""What the team hears of releases: candidates, long waits, automatic publications and rollbacks."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection, func, select

from suggestry.core.errors import SuggestryError
from suggestry.core.hashing import hash_value
from suggestry.pipeline.review import Review, review
from suggestry.releases.gate import GateState, Status, current_candidate, gate_state
from suggestry.releases.history import AUTOMATIC, History
from suggestry.site.home import Home
from suggestry.storage.notices import is_wanted, notify
from suggestry.storage.schema import decisions, manifests, switches

_SWITCH_IS_NEWS_FOR = timedelta(days=1)
_MOST_CHANGES = 12

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Notice:
    key: str
    """A notice with the same key is sent only once."""
    headline: str
    candidate: str
    compared_with: str | None


def announce(home: Home) -> None:
    """Send each notice that is due and has not been sent. Any that the webhook does not take is due again next time."""
    settings, now = home.settings.notices, datetime.now(UTC)
    if settings.webhook_url is None:
        return
    with home.state.read() as db:
        if not current_candidate(db):
            return
        current, patience = gate_state(db, home.settings), timedelta(hours=home.settings.releases.remind_after_hours)
        due = [*_of_switches(History.load(db), now), *_of_candidate(db, current, now, patience)]
    for notice in due:
        if is_wanted(home.state, settings, notice.key):
            link = f"Review it at {settings.ui_url.rstrip('/')}/review/{notice.candidate}"
            text = "\n".join([notice.headline, *_comparison(home, notice), link])
            if not notify(home.state, settings, notice.key, text):
                return


def _of_switches(history: History, now: datetime) -> Iterator[_Notice]:
    """Recent rollbacks and automatic publications, oldest first."""
    before = None
    for switch in reversed(history.switches):
        if now - switch.at < _SWITCH_IS_NEWS_FOR and (switch.withdraws or switch.who == AUTOMATIC):
            act = "was published automatically."
            if switch.withdraws:
                act = f"is live again, since {switch.who} rolled back from {switch.withdraws}."
            headline = f"{switch.release} {act} {switch.why}".strip()
            yield _Notice(f"switch:{switch.id}", headline, switch.release, before)
        before = switch.release


def _of_candidate(db: Connection, current: GateState, now: datetime, patience: timedelta) -> Iterator[_Notice]:
    """That the candidate is blocked or awaits approval, and one reminder if nobody decides.

    The wait counts from the first candidate since the last decision, because each daily build replaces the candidate.
    """
    still_checking = any(verdict.missing for verdict in current.verdicts)
    if still_checking or current.status not in (Status.BLOCKED, Status.AWAITING_APPROVAL):
        return
    yield _Notice(hash_value([current.summary, current.live]), current.summary, current.candidate, current.live)
    acts = (db.scalar(select(func.max(table.c.at))) for table in (decisions, switches))
    last_act = max(filter(None, acts), default=datetime.fromtimestamp(0, UTC))
    waited = now - (db.scalar(select(func.min(manifests.c.at)).where(manifests.c.at > last_act)) or last_act)
    if waited >= patience:
        served = f"Readers still get {current.live}." if current.live else "Nothing is live yet."
        headline = f"A release has waited {waited / timedelta(hours=1):,.0f} hours for a decision. {served}"
        yield _Notice(f"reminder:{last_act.timestamp()}", f"{headline}\n{current.summary}", current.candidate, None)


def _comparison(home: Home, notice: _Notice) -> list[str]:
    """The lines that say what changed and what that does to the lists. A notice goes without them if they fail."""
    try:
        return list(_describe(review(home, notice.candidate, notice.compared_with))) if notice.compared_with else []
    except SuggestryError as error:
        logger.warning("A notice could not say what has changed. %s", error)
        return []


def _describe(found: Review) -> Iterator[str]:
    if not found.changes:
        return
    lines = list(dict.fromkeys([*found.changes.settings, *found.changes.code, *found.changes.data]))
    yield "What changed:" if lines else "No data, settings or code changed."
    yield from (f"- {line}" for line in lines[:_MOST_CHANGES])
    if len(lines) > _MOST_CHANGES:
        yield f"- And {len(lines) - _MOST_CHANGES:,} more"
    yield "What it does to the lists:"
    for effect in found.effects:
        figures = " → ".join(filter(None, map(effect.show, (effect.live, effect.candidate))))
        yield f"- {effect.name}: {figures}" + (f" ({effect.trend})" if effect.trend else "")
