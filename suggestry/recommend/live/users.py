"""What each user has done since the release. Visitors are forgotten in the end, so that memory levels off."""

from collections import OrderedDict
from itertools import takewhile
from math import nan
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from suggestry.bundle.parts.readers import Reader
from suggestry.core.arrays import Floats, Indices
from suggestry.core.times import DAY, VISIT_SECONDS
from suggestry.data.kinds import DISMISS, SAVING, UNDISMISS
from suggestry.data.opinions import UNSEEN, in_favour, is_liked
from suggestry.data.tables import METADATA_PREFIX
from suggestry.recommend.activity.pull import NOBODY
from suggestry.recommend.activity.reads import NO_READ
from suggestry.recommend.live.follow_graph import FollowGraph

MOST_VISITORS, IDLE_DAYS = 100_000, 14
MOST_IMPRESSIONS, _MOST_SHOWN = 1_000_000, 300
"""The impressions that are remembered: in all, at about 160 bytes each, and for one user."""
PROFILE_COLUMNS = ("discipline", "interests", "language")
"""The standard columns of a user that the service holds. It also holds the site's own."""


class Dismissal(msgspec.Struct, gc=False):
    """A user's dismissals of one item, kept apart from their other opinions of it so that they can be undone."""

    otherwise: int
    """Their opinion, had they never dismissed it."""
    latest: int = UNSEEN
    undone_until: int = UNSEEN
    public: set[int] | None = None
    """Their `public_since_withdrawal`, had they never dismissed it."""

    @property
    def stands(self) -> bool:
        return self.latest > self.undone_until

    @property
    def verdict(self) -> int:
        return max(self.latest, self.otherwise) if self.stands else self.otherwise


class UserActivity(msgspec.Struct, gc=False):
    """One user's activity since the release. Items are the numbers of their works."""

    number: int = NOBODY
    last_read: int = NO_READ
    last_time: float = nan
    """The time of the user's latest interaction, which may be from before the release."""
    last_logged: float = 0
    """When the log last had an entry about the user."""
    seen: dict[int, int] = {}
    """The user's opinion of each item, including what the release knows of it. Oldest first."""
    over_quota: set[int] = set()
    """The items in `seen` that they have read only in events that were over quota."""
    shown: dict[int, tuple[int, float, object]] = {}
    """For each item: its number of impressions, the time of the last, and the list that the last was in."""
    public_since_withdrawal: dict[int, set[int]] = {}
    """For an item that they have withdrawn from, the public kinds of act since. Earlier ones no longer stand."""
    dismissals: dict[int, Dismissal] = {}
    """An item that is here and not in `seen` is unseen, whatever the release says."""
    saves: dict[int, int] = {}
    """For each item, the opinion that the user's latest `save` or `remove` of it gave."""
    profile: dict[str, Any] = {}
    """The columns that have been put or patched. The site's own have `METADATA_PREFIX`."""

    @property
    def has_acted(self) -> bool:
        return bool(self.seen or self.dismissals)

    def page_at(self, moment: float) -> int:
        """The item that they were last at, or -1 if their visit had ended by then."""
        return next(reversed(self.seen), -1) if moment - self.last_time <= VISIT_SECONDS else -1

    def note(self, released: Reader, item: int, kind: str, opinion: int) -> tuple[int, int]:
        """Take in an event, and give their verdict before and after. An item that is in `seen` needs no `released`."""
        if kind in SAVING:
            self.saves[item] = max(opinion, self.saves.get(item, opinion))
        if kind in (DISMISS, UNDISMISS) or item in self.dismissals or _dismissed_in(released, item):
            dismissal = self.dismissals[item] = self._dismissal(released, item)
            before = dismissal.verdict
            self._amend(dismissal, item, kind, opinion)
            after = dismissal.verdict
        else:
            before = self._verdict(released, item)
            after = max(before, opinion)
        self.seen.pop(item, None)
        if after != UNSEEN:
            self.seen[item] = after
        if not is_liked(after):
            self.public_since_withdrawal[item] = set()
        return before, after

    def still_seen(self, released: Reader) -> Indices:
        """The items that the release says the user has seen, less those with only a dismissal that is now undone."""
        if not (len(released.dismissed) and self.dismissals):
            return released.seen
        return released.seen[~np.isin(released.seen, list(self.dismissals.keys() - self.seen.keys()))]

    def saved(self, released: Reader) -> dict[int, int]:
        """Their opinion of each item that they have saved and not removed, unless they have turned against it."""
        verdicts = dict(zip(released.seen.tolist(), released.opinions.tolist(), strict=True)) | self.seen
        saves = self._all_saves(released).items()
        return {item: verdicts[item] for item, opinion in saves if is_liked(opinion) and is_liked(verdicts[item])}

    def take_over(self, released: Reader, visitor: "UserActivity", visitor_released: Reader) -> None:
        """Add a visitor's reading, as the latest."""
        for item in (*visitor_released.seen[::-1].tolist(), *visitor.dismissals, *visitor.seen):
            theirs = visitor._dismissal(visitor_released, item)
            for kind, opinion in (
                ("view", theirs.otherwise),
                (UNDISMISS, theirs.undone_until),
                (DISMISS, theirs.latest),
            ):
                if opinion != UNSEEN:
                    self.note(released, item, kind, opinion)
        for item, opinion in visitor._all_saves(visitor_released).items():
            self.saves[item] = max(opinion, self.saves.get(item, opinion))
        self.shown = dict([*(self.shown | visitor.shown).items()][-_MOST_SHOWN:])
        self.last_time = float(np.fmax(self.last_time, visitor.last_time))

    def _all_saves(self, released: Reader) -> dict[int, int]:
        """The release does not say when a save was, so it counts as made at the time of the verdict."""
        is_saved = np.isin(released.seen, released.saved)
        items, opinions = released.seen[is_saved], in_favour(released.opinions[is_saved])
        saves = dict(zip(items.tolist(), opinions.tolist(), strict=True))
        return saves | {item: max(opinion, saves.get(item, opinion)) for item, opinion in self.saves.items()}

    def _verdict(self, released: Reader, item: int) -> int:
        if item in self.seen:
            return self.seen[item]
        return released.opinion(item) if len(released.seen) else UNSEEN

    def _dismissal(self, released: Reader, item: int) -> Dismissal:
        """The user's current `Dismissal` of an item. If they have never dismissed it, that holds just their opinion."""
        if item in self.dismissals:
            return self.dismissals[item]
        if _dismissed_in(released, item):
            return Dismissal(int(released.otherwise[released.dismissed == item][0]), released.opinion(item))
        return Dismissal(self._verdict(released, item))

    def _amend(self, dismissal: Dismissal, item: int, kind: str, opinion: int) -> None:
        public, stood = self.public_since_withdrawal, dismissal.stands
        if kind == DISMISS:
            dismissal.latest = max(dismissal.latest, opinion)
        elif kind == UNDISMISS:
            dismissal.undone_until = max(dismissal.undone_until, opinion)
        else:
            dismissal.otherwise = max(dismissal.otherwise, opinion)
            dismissal.public = dismissal.public if is_liked(dismissal.otherwise) else set()
        if dismissal.stands and not stood:
            dismissal.public = public.get(item)
        elif stood and not dismissal.stands:
            since = public.pop(item, set())
            if dismissal.public is not None:
                public[item] = dismissal.public | since


def _dismissed_in(released: Reader, item: int) -> bool:
    return bool(len(released.dismissed)) and item in released.dismissed


class Users:
    """A visitor is someone whom the release lacks, and who has only viewed things. The next build has them all."""

    def __init__(self, people: FollowGraph, users: Indices, reads: NDArray[np.int64], times: Floats) -> None:
        """The arrays are of the interactions that `Activity.recall` began with."""
        self._people = people
        self._members: dict[str, UserActivity] = {}
        self._visitors = OrderedDict[str, UserActivity]()
        """The visitors, starting with the one who has been idle longest."""
        self._shown = OrderedDict[int, tuple[UserActivity, int]]()
        """The users who have impressions, each with their number of items. The least recently shown come first."""
        self._impressions = 0
        self.edits = 0
        """How many edits of profiles there have been."""
        self._last_edits: dict[str, int] = {}
        """The number of each user's last edit, in order."""
        self._last_reads, self._last_times = (
            np.full(people.released_users, NO_READ),
            np.full(people.released_users, nan),
        )
        np.maximum.at(self._last_reads, users, reads)
        np.fmax.at(self._last_times, users, times)

    def get(self, user_id: str) -> UserActivity:
        """A user's activity, for reading only. Someone who has done nothing gets a blank that is not stored."""
        if found := self._members.get(user_id) or self._visitors.get(user_id):
            return found
        number = self._people.number(user_id) if user_id else None
        if number is None:
            return UserActivity()
        return UserActivity(number, self._last_reads.item(number), self._last_times.item(number))

    def admit(self, user_id: str, now: float, *, is_member: bool) -> UserActivity:
        """A user's stored activity, which the caller may change. A member never becomes a visitor again."""
        if user := self._members.get(user_id):
            return user
        user = self._visitors.pop(user_id, None) or self.get(user_id)
        user.number, user.last_logged = self._people.admit(user_id) if user.number == NOBODY else user.number, now
        if is_member or user.number < self._people.released_users:
            self._members[user_id] = user
        else:
            self._visitors[user_id] = user
            self._forget_idle(now)
        return user

    def edit_profile(self, user_id: str, columns: dict[str, Any], now: float) -> None:
        held = (name for name in columns if name in PROFILE_COLUMNS or name.startswith(METADATA_PREFIX))
        self.admit(user_id, now, is_member=True).profile.update({name: columns[name] for name in held})
        self.edits += 1
        self._last_edits.pop(user_id, None)
        self._last_edits[user_id] = self.edits

    def last_edit_of(self, user_id: str) -> int:
        """Its number, or 0 if their profile is as the release has it."""
        return self._last_edits.get(user_id, 0)

    def edited_since(self, edit: int) -> list[str]:
        return list(takewhile(lambda user_id: self._last_edits[user_id] > edit, reversed(self._last_edits)))

    def forget(self, user_id: str) -> None:
        """Forget a user. Their reads stay in the site's activity, but nothing leads from those to an id."""
        self._people.forget(user_id)
        self._last_edits.pop(user_id, None)
        for user in filter(None, (self._members.pop(user_id, None), self._visitors.pop(user_id, None))):
            self._uncount(user)

    def show(self, user: UserActivity, item: int, moment: float, occasion: object) -> None:
        """`displayed` and `in_view` of one list are one impression. The oldest impressions make room for it."""
        times, last, before = user.shown.pop(item, (0, moment, None))
        user.shown[item] = (times + (occasion != before), max(last, moment), occasion)
        if len(user.shown) > _MOST_SHOWN:
            del user.shown[next(iter(user.shown))]
        self._uncount(user)
        self._shown[user.number] = user, len(user.shown)
        self._impressions += len(user.shown)
        while self._impressions > MOST_IMPRESSIONS:
            idlest, _ = next(iter(self._shown.values()))
            self._uncount(idlest)
            idlest.shown = {}

    def _uncount(self, user: UserActivity) -> None:
        self._impressions -= self._shown.pop(user.number, (user, 0))[1]

    def _forget_idle(self, now: float) -> None:
        while True:
            user_id, idlest = next(iter(self._visitors.items()))
            if len(self._visitors) <= MOST_VISITORS and idlest.last_logged >= now - IDLE_DAYS * DAY:
                return
            self.forget(user_id)
