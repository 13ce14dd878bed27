"""A release, and all that the log has said since it was built."""

import logging
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from suggestry.bundle.release import Reader, Release
from suggestry.core.arrays import Indices
from suggestry.data.kinds import ABOUT_AN_ITEM, IMPRESSIONS, INTEREST, PUBLIC_CODES, meanings
from suggestry.data.opinions import NO_OPINION, is_liked, opinion_of
from suggestry.eventlog.entries import Entry, Erase, Event, Follow, Takedown, Update, decode_entry
from suggestry.eventlog.log import follow
from suggestry.graph.magic_recs import MagicRecs, Trigger
from suggestry.live.catalogue import Catalogue
from suggestry.live.eligibility import Eligibility
from suggestry.live.follow_graph import FollowGraph
from suggestry.live.pulse import Pulse
from suggestry.ranking.rules import Rules
from suggestry.storage.databases import Direct

ITEM, USER = "item", "user"
Target = tuple[str, str]
"""What a notification is about: `ITEM` or `USER`, and its id."""

_CODES = {kind: code for code, kind in enumerate(INTEREST)}
_ACTS_AT_A_TIME = 50_000

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class UserActivity:
    """What one user has done since the release. Items are the numbers of their works."""

    number: int = -1
    seen: dict[int, int] = field(default_factory=dict)
    """Their opinion of each, counting what the release knows. Oldest first."""
    shown: dict[int, tuple[int, float, object]] = field(default_factory=dict)
    """How many times each was shown to them, when it last was, and on what occasion."""
    public_since_withdrawal: dict[int, set[int]] = field(default_factory=dict)
    """For an item that they have withdrawn from, the public kinds of act since. Earlier ones no longer stand."""
    profile: dict[str, Any] = field(default_factory=dict)

    def history(self, released: Reader) -> Iterator[tuple[int, bool]]:
        """All that they have seen, newest first, with whether they like it."""
        for item, opinion in reversed(self.seen.items()):
            yield item, is_liked(opinion)
        for item, opinion in zip(released.seen, released.opinions, strict=True):
            if item not in self.seen:
                yield int(item), is_liked(int(opinion))


NO_ACTIVITY = UserActivity()


class LiveState:
    """For one thread at a time. Its memory grows with the log since the release, and starts afresh at the next."""

    def __init__(self, release: Release, notified_until: int = 0) -> None:
        self.release, self._notified_until = release, notified_until
        self.catalogue = Catalogue(release)
        self.rules = Rules(release.settings.rules, self.catalogue.facts)
        self.eligibility = Eligibility(self.catalogue, release.settings.rules)
        self.users: dict[str, UserActivity] = {}
        self.offset: int = release.manifest.facts["log_offset"]
        self._kinds, self._middle_rating = meanings(release.settings.event_names), release.settings.middle_rating
        self.people = FollowGraph(release.parts["people"], release.parts["people_reasons"])
        self.pulse = Pulse(len(release.item_ids), release.settings.live.segments)
        self.triggers: deque[tuple[int, Trigger[Target]]] = deque(maxlen=20_000)
        """With their offsets, until the notifier takes them."""
        notices = release.settings.notifications
        self._magic = MagicRecs[Target](self.people.followers.__getitem__, notices.people, notices.window_hours * 3600)
        self._acts: list[tuple[int, int, int, float]] = []
        self._recall(notices.window_hours * 3600)

    def _recall(self, window: float) -> None:
        """Start from the acts that came just before the release."""
        users, items, kinds, moments = (np.array(column) for column in self.release.parts["recent"].columns)
        self.pulse.add(users, items, kinds, moments, live=False)
        followers, followed, times = (np.array(column) for column in self.release.parts["recent_follows"].columns)
        since = np.nanmax([0, *moments[-1:], *times[-1:]]) - window
        for act in np.flatnonzero((moments >= since) & np.isin(kinds, PUBLIC_CODES)).tolist():
            self._magic.remember(int(users[act]), (ITEM, self.catalogue.id_and_card(int(items[act]))[0]), moments[act])
        for act in np.flatnonzero(times >= since).tolist():
            self._magic.remember(int(followers[act]), (USER, self.people.user_id(followed[act])), times[act])

    def catch_up(self, db: Direct) -> None:
        """Apply every entry that has been committed."""
        for offset, received, entry in follow(db, self.offset):
            self.offset = offset
            try:
                self._apply(decode_entry(entry), received / 1e6)
            except Exception as error:  # The log is replayed at every start, so one entry must not stop the service.
                logger.error("Entry %s of the log was passed over: %s", offset, type(error).__name__)
            if len(self._acts) >= _ACTS_AT_A_TIME:
                self._add_acts()
        if self._acts:
            self._add_acts()

    def seen_or_written(self, user_id: str, released: Reader) -> Indices:
        """The items that are no news to a user."""
        since = [*self.users.get(user_id, NO_ACTIVITY).seen, *self.catalogue.written_by.get(user_id, ())]
        return self.catalogue.facts.work.take(np.concatenate([released.seen, released.own, np.array(since, np.int32)]))

    def profile(self, user_id: str) -> dict[str, object]:
        """A user's `discipline` and `interests`, as they are now."""
        reader = self.release.reader(user_id)
        known = {"discipline": reader.discipline, "interests": self.release.interests(reader)}
        known |= self.users.get(user_id, NO_ACTIVITY).profile
        return {"discipline": known["discipline"] or None, "interests": known["interests"] or []}

    def stands(self, user_id: str, item: int, kind: int | None = None) -> bool:
        """Whether a user's public act on an item, of this kind or of any, has not been taken back."""
        since = activity.public_since_withdrawal.get(item) if (activity := self.users.get(user_id)) else None
        return since is None or (bool(since) if kind is None else kind in since)

    def _add_acts(self) -> None:
        acts, self._acts = np.array(self._acts), []
        users, items = np.ascontiguousarray(acts[:, :2].T, np.int32)
        self.pulse.add(users, items, acts[:, 2].astype(np.uint8), acts[:, 3], live=True)

    def _apply(self, entry: Entry, received: float) -> None:
        match entry:
            case Event():
                self._apply_event(entry, received)
            case Update(table="items"):
                self.catalogue.update(entry.id, entry.columns, received)
            case Update():
                profile = {name: value for name, value in entry.columns.items() if name in ("discipline", "interests")}
                self._activity_of(entry.id).profile.update(profile)
            case Follow():
                user, followed = self.people.admit(entry.user_id), self.people.admit(entry.followed_id)
                if self.people.follows.has(user, followed) == entry.removed:  # Saying it again is no news.
                    self.people.set_follow(user, followed, present=not entry.removed)
                    self._tell(user, (USER, entry.followed_id), entry.timestamp / 1e6, stands=not entry.removed)
            case Takedown():
                self.catalogue.update(entry.item_id, {"hidden": entry.hidden}, received)
            case Erase() if entry.user_id:
                self._forget(entry.user_id, received)

    def _forget(self, user_id: str, moment: float) -> None:
        """Their edges stay in the live graph, but nothing leads from those to an id."""
        self.catalogue.forget_author(user_id, self.release.reader(user_id).own.tolist(), moment)
        self.release.forget(user_id)
        self.people.forget(user_id)
        self.users.pop(user_id, None)

    def _apply_event(self, event: Event, received: float) -> None:
        kind = self._kinds.get(event.event.lower())
        if event.item_id is None or kind is None or kind not in ABOUT_AN_ITEM:
            return
        moment, user = min(event.timestamp / 1e6, received), self._activity_of(event.user_id)
        number = self.catalogue.admit(event.item_id, moment)
        work = int(self.catalogue.facts.work[number])
        if kind in IMPRESSIONS:
            # `displayed` and `in_view` of one list are one showing.
            times, last, occasion = user.shown.get(work, (0, moment, None))
            now = event.trace_token or int(moment)
            user.shown[work] = (times + (now != occasion), max(last, moment), now)
        else:
            before = user.seen.pop(work) if work in user.seen else self.release.reader(event.user_id).opinion(work)
            opinion = opinion_of(kind, event.rating, event.timestamp, self._middle_rating)
            user.seen[work] = max(opinion, before or NO_OPINION)
            likes, is_repeat = is_liked(user.seen[work]), before is not None
            self.catalogue.count_reader(work, user.number, likes=likes)
            if not likes:
                user.public_since_withdrawal[work] = set()
                self._tell(user.number, (ITEM, self.catalogue.id_and_card(work)[0]), moment, stands=False)
            elif is_liked(opinion):  # Not a withdrawal that came late, and has been overruled.
                self._add_interest(user, work, _CODES[kind], moment, is_repeat=is_repeat)

    def _add_interest(self, user: UserActivity, work: int, kind: int, moment: float, *, is_repeat: bool) -> None:
        # One reader coming back again and again must not make an item hot.
        if kind in PUBLIC_CODES or not is_repeat:
            self._acts.append((user.number, work, kind, np.nan if is_repeat else moment))
        if kind in PUBLIC_CODES:
            if work in user.public_since_withdrawal:
                user.public_since_withdrawal[work].add(kind)
            self._tell(user.number, (ITEM, self.catalogue.id_and_card(work)[0]), moment, stands=True)

    def _tell(self, actor: int, target: Target, moment: float, *, stands: bool) -> None:
        if not stands:
            self._magic.retract(actor, target)
        elif self.offset <= self._notified_until:
            self._magic.remember(actor, target, moment)
        elif self.release.settings.notifications.enabled and (trigger := self._magic.act(actor, target, moment)):
            self.triggers.append((self.offset, trigger))

    def _activity_of(self, user_id: str) -> UserActivity:
        return self.users.get(user_id) or self.users.setdefault(user_id, UserActivity(self.people.admit(user_id)))
