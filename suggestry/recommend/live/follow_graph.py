"""The release's follow graph, with every follow and unfollow since."""

from collections import defaultdict

import numpy as np

from suggestry.bundle.columns import IdColumn, ListColumn
from suggestry.bundle.release import Release
from suggestry.core.arrays import NO_ITEMS, Indices
from suggestry.core.text import code_of
from suggestry.graph import trust


class _Released:
    """The graph as the release has it."""

    def __init__(self, release: Release) -> None:
        self._release, part, reasons = release, release.parts["people"], release.parts["people_reasons"]
        self.ids = IdColumn(part)
        names = ("follows", "reach", "followers", "suggested", "reasons", "similar")
        self.lists = lists = {name: ListColumn(part[name]) for name in names}
        self.graph = trust.graph_of(lists["follows"].offsets, lists["follows"].values, lists["reach"].values)
        self.reasons = list(zip(reasons["source"].to_pylist(), reasons["text"].to_pylist(), strict=True))
        self.size = len(self.ids)

    def __reduce__(self) -> tuple[type, tuple[Release]]:
        return _Released, (self._release,)

    def of(self, column: str, user: int) -> Indices:
        return self.lists[column][user] if user < self.size else NO_ITEMS


class _Edges:
    """One direction of the graph. Each user's list is sorted, and never changed in place."""

    def __init__(self, released: _Released, column: str) -> None:
        self._released, self._column = released, column
        self._changes: dict[int, dict[int, bool]] = defaultdict(dict)
        self._merged: dict[int, Indices] = {}

    def __getitem__(self, user: int) -> Indices:
        others = self._merged.get(user)
        others = self.released(user) if others is None else others
        if changes := self._changes.get(user):
            kept = others[~np.isin(others, list(changes))]
            added = np.array(sorted(other for other, present in changes.items() if present), np.int32)
            others = self._merged[user] = np.insert(kept, kept.searchsorted(added), added)
            del self._changes[user]
        return others

    def has(self, user: int, other: int) -> bool:
        """Whether an edge exists. Unlike reading the whole list, this does not merge the changes."""
        if (present := self._changes.get(user, {}).get(other)) is not None:
            return present
        return other in self._merged.get(user, self.released(user))

    def released(self, user: int) -> Indices:
        return self._released.of(self._column, user)

    def set(self, user: int, other: int, *, present: bool) -> None:
        self._changes[user][other] = present


class FollowGraph:
    """Who follows whom, and everyone's number. A user whom the release does not have gets the next."""

    def __init__(self, release: Release) -> None:
        self._released = _Released(release)
        self.follows, self.followers = _Edges(self._released, "follows"), _Edges(self._released, "followers")
        self._next = self.released_users = self._released.size
        self._new_numbers: dict[str, int] = {}
        self._new_ids: dict[int, str] = {}
        self._erased: set[int] = set()

    def number(self, user_id: str) -> int | None:
        number = self._new_numbers.get(user_id)
        number = self._released.ids.find(user_id) if number is None else number
        return None if number in self._erased else number

    def admit(self, user_id: str) -> int:
        if (number := self.number(user_id)) is None:
            number = self._new_numbers[user_id] = self._next
            self._new_ids[number] = user_id
            self._next += 1
        return number

    def forget(self, user_id: str) -> None:
        if (user := self.number(user_id)) is None:
            return
        for followed in self.follows[user].tolist():
            self.set_follow(user, followed, present=False)
        for follower in self.followers[user].tolist():
            self.set_follow(follower, user, present=False)
        if user < self.released_users:
            self._erased.add(user)
        else:
            del self._new_ids[self._new_numbers.pop(user_id)]

    def user_id(self, user: int) -> str:
        """A user's id, which is empty if they have been forgotten."""
        if user >= self.released_users or user in self._erased:
            return self._new_ids.get(user, "")
        return self._released.ids.text(user)

    def set_follow(self, user: int, followed: int, *, present: bool) -> None:
        self.follows.set(user, followed, present=present)
        self.followers.set(followed, user, present=present)

    def suggested(self, user: int) -> list[tuple[int, str, str]]:
        """Whom the release suggests, each with the source and the text of its reason."""
        others, reasons = (self._released.of(column, user).tolist() for column in ("suggested", "reasons"))
        return [(other, *self._released.reasons[reason]) for other, reason in zip(others, reasons, strict=True)]

    def similar(self, user: int) -> list[int]:
        return list(self._released.of("similar", user).tolist())

    def hubs_and_authorities(self, follows: Indices, user_id: str) -> tuple[list[int], list[int]]:
        """SALSA for someone who follows these users. It reads only the release, so any thread may call it."""
        graph, known = self._released.graph, follows[follows < self.released_users]
        first_hops = trust.graph_of(np.array([0, len(known)]), known, np.arange(1, len(known) + 1))
        circle = trust.circles(graph, first_hops, np.array([code_of(user_id)], np.uint32), trust.STEPS, trust.CIRCLE)
        hubs, authorities = (
            rows.vertices[: rows.starts[-1]].tolist() for rows in trust.salsa(graph, circle, trust.CIRCLE)
        )
        return hubs, authorities
