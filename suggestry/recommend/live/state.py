"""A release, and all that the log has said since it was built."""

import logging
import time
from bisect import bisect_left
from collections import deque
from typing import Any, NamedTuple

import numpy as np

from suggestry.bundle.parts.readers import Reader
from suggestry.bundle.release import Release
from suggestry.core.arrays import Indices
from suggestry.core.text import code_of
from suggestry.data.kinds import (
    ABOUT_AN_ITEM,
    CLICK,
    FINISH,
    IMPRESSIONS,
    INTEREST,
    PUBLIC_CODES,
    READS,
    SHARED_DEVICE,
    meanings,
)
from suggestry.data.languages import language_alone
from suggestry.data.opinions import NO_OPINION, UNSEEN, is_liked, opinion_of
from suggestry.data.tables import METADATA_PREFIX
from suggestry.graph.magic_recs import MagicRecs, Trigger
from suggestry.ranking.compiled import CompiledNetwork
from suggestry.recommend.activity.recent import Activity, interactions_of
from suggestry.recommend.live.catalogue import Catalogue
from suggestry.recommend.live.eligibility import Eligibility
from suggestry.recommend.live.follow_graph import FollowGraph
from suggestry.recommend.live.rates import CLICKED, FINISHED, OPENED, SHOWN, Rates
from suggestry.recommend.live.sign_ins import SignIns
from suggestry.recommend.live.users import UserActivity, Users
from suggestry.storage.databases import Direct
from suggestry.storage.eventlog.entries import (
    ControlChanged,
    Entry,
    Erase,
    Event,
    Follow,
    ImportedItem,
    Takedown,
    Update,
    decode_entry,
)
from suggestry.storage.eventlog.log import follow

ITEM, USER = "item", "user"
Target = tuple[str, str]
"""What a notification is about: `ITEM` or `USER`, and its id."""

_CODES = {kind: code for code, kind in enumerate(INTEREST)}
_ENTRIES_AT_A_TIME = 20_000
_NO_READER = Reader()

logger = logging.getLogger(__name__)


class Matches(NamedTuple):
    """The items that have every word of an interest."""

    best_first: Indices
    ascending: Indices
    released: Indices
    """The matches that the release's index gave."""
    revision: int
    """The revision of the new items' index when the matches were found."""

    def has_the_words(self, item: int) -> bool:
        """Whether an item has the interest's words. The others in `best_first` are only near it in meaning."""
        at = bisect_left(worded := self.ascending.data, item)
        return at < len(worded) and worded[at] == item


class LiveState:
    """What a worker serves from, for one thread at a time. It depends only on the release and the log."""

    def __init__(self, release: Release) -> None:
        self.release, settings = release, release.settings
        self.offset, self.notified_until = release.log_offset, 0
        self.controls_offset = 0
        """The offset of the last change to an editor's rule or an experiment."""
        self.last_edit = 0
        """The offset of the last change to an item or a control, or of the last erasure."""
        self.last_blank = 0
        """The offset of the last entry that an erasure or a withdrawal had blanked by the time it was read."""
        self.catalogue, self.people = Catalogue(release), FollowGraph(release)
        self.eligibility = Eligibility(self.catalogue, settings.rules)
        self.activity = Activity(self.catalogue.room, settings.live.segments)
        self.rates = Rates(self.catalogue)
        self.ranker = CompiledNetwork(settings.ranker) if settings.ranker and settings.live.enabled else None
        self.matches: dict[str, Matches] = {}
        """The matching items of each interest that a recent request had."""
        self.erased: list[str] = []
        self.triggers: deque[tuple[int, Trigger[Target]]] = deque(maxlen=20_000)
        """MagicRecs' triggers with their log offsets, until the notifier takes them."""
        self._kinds, window = meanings(settings.event_names), settings.notifications.window_hours * 3600
        self._magic = MagicRecs[Target](self.people.followers.__getitem__, settings.notifications.people, window)

        users, items, kinds, times = (np.array(column) for column in release.parts["recent"].columns)
        times = np.minimum(times, time.time())  # A read from a fast clock would otherwise outweigh all others.
        kept = slice(None if settings.live.enabled else 0)
        feedback = release.parts["feedback"][kept]
        caused = feedback.filter(feedback["is_click"].to_numpy() & feedback["is_traced"].to_numpy())
        pairs = np.array(caused["user"]), np.array(caused["item"])
        acts = interactions_of(users[kept], items[kept], kinds[kept], times[kept], pairs)
        reads = self.activity.recall(acts, kinds[kept])
        self.rates.recall(acts, kinds[kept] == _CODES[FINISH], feedback)
        self.sign_ins = SignIns(release)
        self.users = Users(self.people, users[kept], reads, times[kept])
        followers, followed, follow_times = (np.array(column) for column in release.parts["recent_follows"].columns)
        since = np.nanmax([0, *times[-1:], *follow_times[-1:]]) - window
        for act in np.flatnonzero((times >= since) & np.isin(kinds, PUBLIC_CODES)).tolist():
            self._magic.remember(int(users[act]), (ITEM, self.catalogue.id_and_card(int(items[act]))[0]), times[act])
        for act in np.flatnonzero(follow_times >= since).tolist():
            self._magic.remember(int(followers[act]), (USER, self.people.user_id(followed[act])), follow_times[act])

    def catch_up(self, db: Direct) -> None:
        """Apply every entry that has been committed."""
        start = self.offset
        for offset, received, entry in follow(db, start):
            self.offset = offset
            try:
                self.apply(decode_entry(entry), received / 1e6)
            except Exception as error:  # The log is replayed at every start, so one entry must not stop the service.
                logger.error("Entry %s of the log was passed over: %s", offset, type(error).__name__)
            if not offset % _ENTRIES_AT_A_TIME:
                self.settle()
        if self.offset > start:
            self.settle()

    def apply(self, entry: Entry, received: float) -> None:
        """Apply one entry of the log. No request may be made until `settle` has been called."""
        match entry:
            case Event():
                self._apply_event(entry, received)
            case Update(table="items"):
                self._update_item(entry.id, entry.columns, received)
            case Update():
                self.users.edit_profile(entry.id, entry.columns, received)
            case Follow():
                ends = (entry.user_id, entry.followed_id)
                user, followed = (self.users.admit(each, received, is_member=True).number for each in ends)
                if self.people.follows.has(user, followed) == entry.removed:  # A repeated follow changes nothing.
                    self.people.set_follow(user, followed, present=not entry.removed)
                    self._update_magic_recs(
                        user, (USER, entry.followed_id), entry.timestamp / 1e6, stands=not entry.removed
                    )
            case Takedown():
                self._update_item(entry.item_id, {"hidden": entry.hidden}, received)
            case ImportedItem():
                self._update_item(entry.item_id, entry.columns, received)
            case ControlChanged():
                self.controls_offset = self.last_edit = self.offset
            case Erase() if entry.user_id:
                self.last_edit = self.offset
                self.catalogue.forget_author(entry.user_id, self.release.reader(entry.user_id).own.tolist(), received)
                for each in (entry.user_id, *self.sign_ins.forget(entry.user_id)):
                    self.release.forget(each)
                    self.users.forget(each)
                    self.erased.append(each)
            case Erase():
                self.last_blank = self.offset

    def settle(self) -> None:
        """Bring the site's activity up to the entries that have been applied, all at once."""
        self.activity.make_room(self.catalogue.room)
        self.activity.flush()
        self.rates.flush()

    def seen_or_written(self, user_id: str, released: Reader, since: UserActivity) -> Indices:
        """The items that a user has seen or written."""
        records, others = since.still_seen(released), [*since.seen, *self.catalogue.written_by.get(user_id, ())]
        if others or len(released.own):
            records = np.concatenate([records, released.own, np.array(others, np.int32)])
        return self.catalogue.facts.work.take(records)

    def stated(self, released: Reader, since: UserActivity, column: str) -> Any:
        """A user's `discipline`, `interests` or `language`, as it is now. A language has no region or script."""
        if column == "language":
            tag = since.profile.get(column, released.language)
            return tag and language_alone(tag)
        if column in since.profile:
            return since.profile[column]
        return self.release.interests(released) if column == "interests" else getattr(released, column)

    def profile(self, user_id: str) -> dict[str, object]:
        user = self.release.reader(user_id), self.users.get(user_id)
        return {
            "discipline": self.stated(*user, "discipline") or None,
            "interests": self.stated(*user, "interests") or [],
        }

    def own_columns(self, user_id: str) -> dict[str, str | None]:
        """A user's values in the site's own columns. They are no part of `profile`, which readers' pages show."""
        edits = self.users.get(user_id).profile
        own = {name.removeprefix(METADATA_PREFIX): edits[name] for name in edits if name.startswith(METADATA_PREFIX)}
        return self.release.own_columns(user_id) | own

    def stands(self, user_id: str, item: int, kind: int | None = None) -> bool:
        """Whether a user's public act on an item, of this kind or of any, has not been taken back."""
        since = self.users.get(user_id).public_since_withdrawal.get(item)
        return since is None or (bool(since) if kind is None else kind in since)

    def _update_item(self, item_id: str, columns: dict[str, Any], received: float) -> None:
        self.rates.flush()  # Earlier impressions are judged by the item as it was, however the log is batched.
        self.last_edit = self.offset
        self.catalogue.update(item_id, columns, received)

    def _apply_event(self, event: Event, received: float) -> None:
        kind, catalogue = self._kinds.get(event.event.lower()), self.catalogue
        if event.visitor_id and kind == SHARED_DEVICE:
            self.sign_ins.share(event.visitor_id, event.timestamp)
        elif event.visitor_id and event.visitor_id != event.user_id:
            self._sign_in(event.user_id, event.visitor_id, event.timestamp, received)
        if event.item_id is None or kind is None or kind not in ABOUT_AN_ITEM:
            return
        if not catalogue.has_room_for(item_id := catalogue.meant_by(event.item_id)):
            return
        moment = min(event.timestamp / 1e6, received)
        reader_id = self.sign_ins.reader_of(event.user_id, event.timestamp)
        user = self.users.admit(reader_id, received, is_member=kind not in READS and kind not in IMPRESSIONS)
        number = catalogue.admit(item_id, moment)
        work = catalogue.facts.work.item(number)
        # A device keeps a copy of what is read under its id, since its own lists draw on nothing else.
        device = self.users.admit(event.user_id, received, is_member=False) if reader_id != event.user_id else None
        if kind in IMPRESSIONS:
            for each in filter(None, (user, device)):
                self.users.show(each, work, moment, event.trace_token or int(moment))
            if self.release.settings.live.enabled and not event.over_quota:
                place = user.page_at(moment), event.position or 0, code_of(event.client or "")
                self.rates.record(SHOWN, user.number, work, moment, *place)
            return
        moves = next(reversed(user.seen), None) != work
        is_released = user.number < self.people.released_users
        needs_release = is_released and work not in user.seen and self.release.may_have_seen(reader_id, work)
        opinion = opinion_of(kind, event.rating, event.timestamp, self.release.settings.middle_rating)
        before, after = user.note(self.release.reader(reader_id) if needs_release else _NO_READER, work, kind, opinion)
        if device:
            device.note(_NO_READER, work, kind, opinion)
            device.last_time = moment
        if event.over_quota:  # It is in the reader's own history by now, and must bear on nobody else's lists.
            user.last_time = moment
            if before == UNSEEN:
                user.over_quota.add(work)
            return
        if work in user.over_quota:  # To the site's activity, this is their first read of it.
            user.over_quota.remove(work)
            before, moves = UNSEEN, True
        catalogue.count_reader(work, user.number, likes=(likes := is_liked(after)))
        if not likes:
            self._update_magic_recs(user.number, (ITEM, catalogue.id_and_card(work)[0]), moment, stands=False)
        elif is_liked(opinion):  # Neither an undoing, nor a withdrawal that came late and has been overruled.
            if self.release.settings.live.enabled:
                is_first, is_traced = before == UNSEEN, event.trace_token is not None
                act = user.number, work, moment, is_first, before <= NO_OPINION < opinion, is_first and is_traced
                user.last_read = self.activity.record(act, _CODES[kind], user.last_read, moves=moves)
                rated = OPENED * is_first + CLICKED * (is_traced or kind == CLICK) + FINISHED * (kind == FINISH)
                self.rates.record(rated, user.number, work, moment)
                user.last_time = moment
            if _CODES[kind] in PUBLIC_CODES:
                user.public_since_withdrawal.get(work, set()).add(_CODES[kind])
                self._update_magic_recs(user.number, (ITEM, catalogue.id_and_card(work)[0]), moment, stands=True)

    def _sign_in(self, user_id: str, visitor_id: str, timestamp: int, received: float) -> None:
        released = self.release.reader(user_id)
        has_read = bool(len(released.seen) or self.users.get(user_id).has_acted)
        if self.sign_ins.sign_in(user_id, visitor_id, timestamp, has_read=has_read):
            user = self.users.admit(user_id, received, is_member=True)
            user.take_over(released, self.users.get(visitor_id), self.release.reader(visitor_id))

    def _update_magic_recs(self, actor: int, target: Target, moment: float, *, stands: bool) -> None:
        if not stands:
            self._magic.retract(actor, target)
        elif self.offset <= self.notified_until:
            self._magic.remember(actor, target, moment)
        elif self.release.settings.notifications.enabled and (trigger := self._magic.act(actor, target, moment)):
            self.triggers.append((self.offset, trigger))
