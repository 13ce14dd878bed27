"""MagicRecs: when k of the people whom a user follows act on one target within a window, tell that user."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from suggestry.core.arrays import NO_ITEMS, Indices

MOST_ACTORS = 200
"""How many of a target's latest actors are kept. This bounds the cost of an action on a very popular target."""

TargetT = TypeVar("TargetT", bound=Hashable)


@dataclass
class _RecentActors:
    actors: dict[int, float] = field(default_factory=dict)
    """The time of each actor's last action, in order of arrival."""
    notified: Indices = field(default_factory=NO_ITEMS.copy)


@dataclass(frozen=True)
class Trigger(Generic[TargetT]):
    """An action that may bring some of the actor's followers up to k actors, with the data needed to find them."""

    target: TargetT
    moment: float
    actors: list[int]
    """The one who has just acted comes first."""
    followers: list[Indices]
    """Each actor's followers, sorted."""
    needed: int
    _recent: _RecentActors

    def recipients(self) -> Iterator[tuple[int, list[int]]]:
        """Each user to notify for the first time, with the actors whom they follow. Call it on triggers in order.

        It intersects sorted lists, at a cost of the shorter one's length times the logarithm of the longer's.
        """
        audience = self.followers[0]
        shared = [_positions_of(audience, others) for others in self.followers[1:]]
        counts = np.bincount(np.concatenate([np.zeros(0, np.intp), *shared]), minlength=len(audience)) + 1
        counts[_positions_of(audience, self._recent.notified)] = 0
        due = counts >= self.needed
        people = {int(position): self.actors[:1] for position in np.flatnonzero(due)}
        for actor, positions in zip(self.actors[1:], shared, strict=True):
            for position in positions[due[positions]].tolist():
                people[position].append(actor)
        self._recent.notified = np.union1d(self._recent.notified, audience[due]) if people else self._recent.notified
        return ((int(audience[position]), actors) for position, actors in people.items())


class MagicRecs(Generic[TargetT]):
    def __init__(self, followers_of: Callable[[int], Indices], needed: int, window_seconds: float) -> None:
        self._followers_of, self._needed, self._window = followers_of, needed, window_seconds
        self._targets: OrderedDict[TargetT, _RecentActors] = OrderedDict()

    def act(self, actor: int, target: TargetT, moment: float) -> Trigger[TargetT] | None:
        recent = self.remember(actor, target, moment)
        others = [each for each, then in recent.actors.items() if each != actor and abs(moment - then) <= self._window]
        if len(others) + 1 < self._needed or not len(self._followers_of(actor)):
            return None
        actors = [actor, *others]
        return Trigger(target, moment, actors, [self._followers_of(each) for each in actors], self._needed, recent)

    def remember(self, actor: int, target: TargetT, moment: float) -> _RecentActors:
        """Record an action without triggering. Targets with no action within the window are forgotten."""
        while (
            self._targets and max(next(iter(self._targets.values())).actors.values(), default=0) < moment - self._window
        ):
            self._targets.popitem(last=False)
        recent = self._targets.setdefault(target, _RecentActors())
        self._targets.move_to_end(target)
        recent.actors[actor] = max(recent.actors.pop(actor, moment), moment)
        if len(recent.actors) > MOST_ACTORS:
            del recent.actors[next(iter(recent.actors))]
        return recent

    def retract(self, actor: int, target: TargetT) -> None:
        if target in self._targets:
            self._targets[target].actors.pop(actor, None)


def _positions_of(users: Indices, others: Indices) -> NDArray[np.intp]:
    """The positions in `users` of the values that are also in `others`. Both arrays are sorted."""
    if not len(users) or not len(others):
        return np.zeros(0, np.intp)
    if len(others) < len(users):
        positions = np.minimum(users.searchsorted(others), len(users) - 1)
        return np.asarray(positions[users[positions] == others])
    return np.flatnonzero(others[np.minimum(others.searchsorted(users), len(others) - 1)] == users)
