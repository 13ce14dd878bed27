"""The release's follow graph, with every follow and unfollow since."""

from collections import defaultdict

import numpy as np
import pyarrow as pa

from suggestry.bundle.columns import IdColumn, ListColumn
from suggestry.core.arrays import NO_ITEMS, Indices
from suggestry.core.text import code_of
from suggestry.graph import trust


class _Edges:
    """One direction of the graph. Each user's list is sorted, and never changed in place."""

    def __init__(self, released: ListColumn, users: int) -> None:
        self._released, self._users = released, users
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
        """Unlike the whole list, this costs no merge."""
        if (present := self._changes.get(user, {}).get(other)) is not None:
            return present
        return other in self._merged.get(user, self.released(user))

    def released(self, user: int) -> Indices:
        return self._released[user] if user < self._users else NO_ITEMS

    def set(self, user: int, other: int, *, present: bool) -> None:
        self._changes[user][other] = present


class FollowGraph:
    """A user whom the release does not have gets the next number."""

    def __init__(self, part: pa.Table, reasons: pa.Table) -> None:
        self._ids, self._new_ids = IdColumn(part), list[str]()
        self._new_numbers: dict[str, int] = {}
        self._erased: set[int] = set()
        lists = {
            name: ListColumn(part[name])
            for name in ("follows", "reach", "followers", "suggested", "reasons", "similar")
        }
        self.follows, self.followers = (_Edges(lists[name], len(self._ids)) for name in ("follows", "followers"))
        self._graph = trust.graph_of(lists["follows"].offsets, lists["follows"].values, lists["reach"].values)
        self._suggested, self._reasons, self._similar = lists["suggested"], lists["reasons"], lists["similar"]
        self._why = list(zip(reasons["source"].to_pylist(), reasons["text"].to_pylist(), strict=True))

    def number(self, user_id: str) -> int | None:
        number = self._new_numbers.get(user_id)
        return self._ids.find(user_id) if number is None else number

    def admit(self, user_id: str) -> int:
        if (number := self.number(user_id)) is None:
            number = self._new_numbers[user_id] = len(self._ids) + len(self._new_ids)
            self._new_ids.append(user_id)
        return number

    def forget(self, user_id: str) -> None:
        if (user := self.number(user_id)) is None:
            return
        for followed in self.follows[user].tolist():
            self.set_follow(user, followed, present=False)
        for follower in self.followers[user].tolist():
            self.set_follow(follower, user, present=False)
        self._erased.add(user)
        self._ids.forgotten.add(user_id)
        self._new_numbers.pop(user_id, None)

    def user_id(self, user: int) -> str:
        """Empty for someone who has been erased."""
        if user in self._erased:
            return ""
        return self._ids.text(user) if user < len(self._ids) else self._new_ids[user - len(self._ids)]

    def set_follow(self, user: int, followed: int, *, present: bool) -> None:
        self.follows.set(user, followed, present=present)
        self.followers.set(followed, user, present=present)

    def suggested(self, user: int) -> list[tuple[int, str, str]]:
        """Whom the release suggests, each with the source and the text of its reason."""
        rows = (
            zip(self._suggested[user].tolist(), self._reasons[user].tolist(), strict=True)
            if user < len(self._ids)
            else ()
        )
        return [(other, *self._why[reason]) for other, reason in rows]

    def similar(self, user: int) -> list[int]:
        return list(self._similar[user].tolist()) if user < len(self._ids) else []

    def hubs_and_authorities(self, follows: Indices, user_id: str) -> tuple[list[int], list[int]]:
        """SALSA for someone who follows these. It reads only the release, so any thread may call it."""
        known = follows[follows < len(self._ids)]
        first_hops = trust.graph_of(np.array([0, len(known)]), known, np.arange(1, len(known) + 1))
        circle = trust.circles(
            self._graph, first_hops, np.array([code_of(user_id)], np.uint32), trust.STEPS, trust.CIRCLE
        )
        hubs, authorities = (
            rows.vertices[: rows.starts[-1]].tolist() for rows in trust.salsa(self._graph, circle, trust.CIRCLE)
        )
        return hubs, authorities
