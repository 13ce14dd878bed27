"""What each user has done since the release. Visitors are forgotten in the end, so that memory levels off."""

from collections import OrderedDict
from collections.abc import Iterator
from math import nan
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from suggestry.activity.heat import NOBODY
from suggestry.activity.reads import NO_READ
from suggestry.bundle.parts.readers import Reader
from suggestry.core.arrays import Floats, Indices
from suggestry.core.times import DAY
from suggestry.data.opinions import is_liked
from suggestry.live.follow_graph import FollowGraph
from suggestry.live.sign_ins import SignIns

MOST_VISITORS, IDLE_DAYS = 100_000, 14
MOST_SHOWINGS, _MOST_SHOWN = 1_000_000, 300
"""The showings that are remembered: in all, at about 160 bytes each, and for one user."""


class UserActivity(msgspec.Struct, gc=False):
    """One user's activity since the release. Items are the numbers of their works."""

    number: int = NOBODY
    last_read: int = NO_READ
    last_time: float = nan
    """Of their latest interaction, which may be from before the release."""
    heard: float = 0
    """When the log last named them."""
    seen: dict[int, int] = {}
    """Their opinion of each, counting what the release knows. Oldest first."""
    shown: dict[int, tuple[int, float, object]] = {}
    """How many times each was shown to them, when it last was, and on what occasion."""
    public_since_withdrawal: dict[int, set[int]] = {}
    """For an item that they have withdrawn from, the public kinds of act since. Earlier ones no longer stand."""
    profile: dict[str, Any] = {}

    def history(self, released: Reader) -> Iterator[tuple[int, bool]]:
        """All that they have seen, newest first, with whether they like it."""
        for item, opinion in reversed(self.seen.items()):
            yield item, is_liked(opinion)
        for item, opinion in zip(released.seen, released.opinions, strict=True):
            if item not in self.seen:
                yield int(item), is_liked(int(opinion))

    def take_over(self, released: Reader, visitor: "UserActivity", visitor_released: Reader) -> None:
        """Add a visitor's reading, as the latest."""
        earlier = zip(visitor_released.seen[::-1].tolist(), visitor_released.opinions[::-1].tolist(), strict=True)
        own = dict(zip(released.seen.tolist(), released.opinions.tolist(), strict=True))
        for item, opinion in (*earlier, *visitor.seen.items()):
            self.seen[item] = max(opinion, self.seen.pop(item, own.get(item, opinion)))
        self.shown = dict([*(self.shown | visitor.shown).items()][-_MOST_SHOWN:])
        self.last_time = float(np.fmax(self.last_time, visitor.last_time))


class Users:
    """A visitor is someone whom the release lacks, and who has only viewed things. The next build has them all."""

    def __init__(
        self, people: FollowGraph, sign_ins: SignIns, users: Indices, reads: NDArray[np.int64], times: Floats
    ) -> None:
        """The arrays are of the interactions that `Activity.recall` began with."""
        self._people, self._sign_ins = people, sign_ins
        self._members: dict[str, UserActivity] = {}
        self._visitors = OrderedDict[str, UserActivity]()
        """The longest idle first."""
        self._shown = OrderedDict[int, tuple[UserActivity, int]]()
        """By number, those who have been shown something, and how much. The longest ago first."""
        self._showings = 0
        self._last_reads, self._last_times = (
            np.full(people.released_users, NO_READ),
            np.full(people.released_users, nan),
        )
        np.maximum.at(self._last_reads, users, reads)
        np.fmax.at(self._last_times, users, times)

    def first_id(self, user_id: str) -> str:
        """The id under which a reader was first seen: their device's, if they had read nothing before signing in."""
        return self._sign_ins.first_id(user_id)

    def get(self, user_id: str) -> UserActivity:
        """To look at. Someone who has done nothing is not stored."""
        if found := self._members.get(user_id) or self._visitors.get(user_id):
            return found
        number = self._people.number(user_id) if user_id else None
        if number is None:
            return UserActivity()
        return UserActivity(number, self._last_reads.item(number), self._last_times.item(number))

    def admit(self, user_id: str, now: float, *, is_member: bool) -> UserActivity:
        """To change. Once a member, someone stays one."""
        if user := self._members.get(user_id):
            return user
        user = self._visitors.pop(user_id, None) or self.get(user_id)
        user.number, user.heard = self._people.admit(user_id) if user.number == NOBODY else user.number, now
        if is_member or user.number < self._people.released_users:
            self._members[user_id] = user
        else:
            self._visitors[user_id] = user
            self._forget_idle(now)
        return user

    def forget(self, user_id: str) -> None:
        """Their reads stay in the site's activity, but nothing leads from those to an id."""
        self._people.forget(user_id)
        for user in filter(None, (self._members.pop(user_id, None), self._visitors.pop(user_id, None))):
            self._uncount(user)

    def show(self, user: UserActivity, item: int, moment: float, occasion: object) -> None:
        """`displayed` and `in_view` on one occasion are one showing. The oldest showings make room for it."""
        times, last, before = user.shown.pop(item, (0, moment, None))
        user.shown[item] = (times + (occasion != before), max(last, moment), occasion)
        if len(user.shown) > _MOST_SHOWN:
            del user.shown[next(iter(user.shown))]
        self._uncount(user)
        self._shown[user.number] = user, len(user.shown)
        self._showings += len(user.shown)
        while self._showings > MOST_SHOWINGS:
            idlest, _ = next(iter(self._shown.values()))
            self._uncount(idlest)
            idlest.shown = {}

    def _uncount(self, user: UserActivity) -> None:
        self._showings -= self._shown.pop(user.number, (user, 0))[1]

    def _forget_idle(self, now: float) -> None:
        while True:
            user_id, idlest = next(iter(self._visitors.items()))
            if len(self._visitors) <= MOST_VISITORS and idlest.heard >= now - IDLE_DAYS * DAY:
                return
            self.forget(user_id)
