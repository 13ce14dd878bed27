"""A release, and all that the log has said since it was built."""

import logging
import sqlite3
from dataclasses import dataclass, field
from typing import Any

from suggestry.data.kinds import GLANCES, IMPRESSIONS, INTEREST, WITHDRAWALS, meanings
from suggestry.online.catalogue import Catalogue
from suggestry.online.log import Entry, Event, Takedown, Update, decode_entry
from suggestry.ranking.rules import Rules
from suggestry.releases.release import Release

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class Lately:
    """What one user has done since the release. Items are the numbers of their works."""

    seen: dict[int, bool] = field(default_factory=dict)
    """Whether they like each, oldest first."""
    shown: dict[int, tuple[int, float, object]] = field(default_factory=dict)
    """How many times each was shown to them, when it last was, and on what occasion."""
    profile: dict[str, Any] = field(default_factory=dict)


class Live:
    """For one thread at a time. Its memory grows with the log since the release, and starts afresh at the next."""

    def __init__(self, release: Release) -> None:
        self.release = release
        self.catalogue = Catalogue(release)
        self.rules = Rules(release.settings.rules, self.catalogue.facts)
        self.users: dict[str, Lately] = {}
        self.offset: int = release.manifest.facts["log_offset"]
        self._kinds, self._middle_rating = meanings(release.settings.event_names), release.settings.middle_rating

    def catch_up(self, db: sqlite3.Connection) -> None:
        """Apply every entry that has been committed."""
        for offset, received, entry in db.execute(
            "SELECT id, received, entry FROM log WHERE id > ? ORDER BY id", (self.offset,)
        ):
            self.offset = offset
            try:
                self._apply(decode_entry(entry), received / 1e6)
            except Exception as error:  # The log is replayed at every start, so one entry must not stop the service.
                logger.error("Entry %s of the log was passed over: %s", offset, type(error).__name__)

    def _apply(self, entry: Entry, received: float) -> None:
        match entry:
            case Event():
                self._apply_event(entry)
            case Update(table="items"):
                self.catalogue.update(entry.id, entry.columns, received)
            case Update():
                profile = {name: value for name, value in entry.columns.items() if name in ("discipline", "interests")}
                self._lately(entry.id).profile.update(profile)
            case Takedown():
                self.catalogue.update(entry.item_id, {"hidden": entry.hidden}, received)

    def _apply_event(self, event: Event) -> None:
        kind = self._kinds.get(event.event.lower())
        if event.item_id is None or not (kind in INTEREST or kind in WITHDRAWALS or kind in IMPRESSIONS):
            return
        moment, user = event.timestamp / 1e6, self._lately(event.user_id)
        number = self.catalogue.admit(event.item_id, moment)
        work = int(self.catalogue.facts.work[number])
        if kind in IMPRESSIONS:
            # `displayed` and `in_view` of one list are one showing.
            times, last, occasion = user.shown.get(work, (0, moment, None))
            now = event.trace_token or int(moment)
            user.shown[work] = (times + (now != occasion), max(last, moment), now)
        else:
            low = event.rating is not None and self._middle_rating is not None and event.rating < self._middle_rating
            liked_before = user.seen.pop(work, True)
            user.seen[work] = not low and kind not in WITHDRAWALS and (liked_before or kind not in GLANCES)

    def _lately(self, user_id: str) -> Lately:
        return self.users.get(user_id) or self.users.setdefault(user_id, Lately())
