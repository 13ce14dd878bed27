"""Tell the team that a candidate is blocked or awaits approval."""

from suggestry.core.hashing import hash_value
from suggestry.releases.gate import GateState, Status
from suggestry.site.home import Home
from suggestry.storage.notices import notify


def announce(home: Home, current: GateState) -> None:
    """Send a notice of the gate's state, unless the same one has been sent."""
    still_checking = any(verdict.missing for verdict in current.verdicts)
    if current.status in (Status.BLOCKED, Status.AWAITING_APPROVAL) and not still_checking:
        settings = home.settings.notices
        text = f"{current.summary}\nReview it at {settings.ui_url.rstrip('/')}/review/{current.candidate}"
        notify(home.state, settings, hash_value([current.summary, current.live]), text)
