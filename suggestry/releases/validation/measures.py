"""Measurements of a set of lists, and what else the checks are given."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suggestry.core.arrays import Indices, Mask
from suggestry.core.matrices.rows import places, row_of_each_cell
from suggestry.data.snapshot import Snapshot
from suggestry.ingest.ledger import EventFiles
from suggestry.releases.validation.verdicts import Measures

TOP = 10
_SETTLING = timedelta(weeks=2)
"""A new site has no usual day until each weekday has come twice: its launch may be busy, and its weekend quiet."""
NO_EVENTS = "The check stands aside, since the site has no events that show interest yet."


@dataclass(frozen=True)
class Pairing:
    """The candidate's and the live release's lists, measured for the same readers and eligible items."""

    readers: int
    candidate: Mapping[str, float]
    """`users` with a list, mean `length`, distinct `items` in the top tens, and the `share` common to two top tens."""
    live: Mapping[str, float]
    reading_kept: float | None
    """Of a regular reader's history in the live release, the mean share that the candidate still has."""


@dataclass(frozen=True)
class Candidate:
    """What the checks know of a candidate, besides its lists."""

    snapshot: Snapshot
    headline: Measures = field(default_factory=lambda: {"users": 0})
    """The evaluation's figures for the nightly lists."""
    served: Measures = field(default_factory=dict)
    """The evaluation's figures for the served lists."""
    follows_reading: bool = True
    """Whether `live.enabled` is on."""
    pairing: Pairing | None = None
    """None if no release is live, or if its files cannot be read."""
    recipe: Measures = field(default_factory=dict)
    """The `settings` and the `code` that it was built with."""
    files: EventFiles = field(default_factory=EventFiles)
    is_blended: bool = False
    """Whether the fixed blend ranks the nightly lists, for want of a ranker that is learnt or does better."""

    @property
    def has_only_posts(self) -> bool:
        """Whether the site began with no log: all of its events are dated, and no file of past days is among them."""
        events: int = self.snapshot.summary["events"].item()
        return not self.files.have_past_days and self.snapshot.days["events"].sum() == events > 0

    def is_settling_on(self, day: date) -> bool:
        """Whether a day is in the first weeks of a site that began with no log."""
        return self.has_only_posts and day - self.snapshot.days["day"][0] < _SETTLING


class ListStatistics:
    """What the checks need to know of some lists, counted a shard at a time."""

    def __init__(
        self,
        shards: Iterable[pl.DataFrame],
        snapshot: Snapshot,
        capacity: NDArray[np.int64],
        candidate: Candidate | None = None,
        audience: Mask | None = None,
    ) -> None:
        """A shard has `user`, `item` and `score`, each user's best first. All of a user's rows are in one.

        `capacity` is how many items there were to find for each user. Only the final lists have a `candidate`. The
        `audience` is the users who should have a list, if not all should.
        """
        self.snapshot, self.candidate = snapshot, candidate
        self.rows = 0
        self.faults = Counter[str]()
        """Rows that are `unknown`, `not_finite`, `hidden`, `repeated` or `already_read`."""
        hidden = snapshot.catalogue["hidden"].to_numpy()
        self._hidden = hidden | hidden[snapshot.works]
        self._lengths, self._in_tops = (np.zeros(size, np.int64) for size in snapshot.shape)
        for rows in shards:
            self._count(rows)
        asked = np.ones(len(capacity), np.bool_) if audience is None else audience | (self._lengths > 0)
        self.is_partial = not asked[1:].all()
        self.lengths = pl.DataFrame({"capacity": capacity, "length": self._lengths})[1:].filter(asked[1:])
        """The `capacity` of each user in the audience, and the `length` of their list. User 0 is `ANYONE`."""

    @property
    def readers(self) -> int:
        """The number of users who have both a history and a list."""
        return int(np.count_nonzero(self._lengths[self.snapshot.has_history]))

    def coverage(self) -> int:
        return int(np.count_nonzero(self._in_tops))

    def sameness(self) -> float:
        """The share of one user's top ten that is expected in another's."""
        return sameness(self._in_tops, self.readers)

    def _count(self, rows: pl.DataFrame) -> None:
        snapshot, (users, items) = self.snapshot, self.snapshot.shape
        known = rows.select("user", "item").filter(
            pl.col("user").is_between(0, users, "left"), pl.col("item").is_between(0, items, "left")
        )
        if not known["user"].is_sorted():
            known = known.sort("user", maintain_order=True)
        user, item = (column.to_numpy() for column in known)
        firsts = (place := places(user)) == 0
        listed = user[firsts]
        self._lengths[listed] += np.diff(np.flatnonzero(firsts), append=len(user))
        # Newcomers get the same lists by design, so only the top tens of users who have a history count.
        top = np.flatnonzero(place < TOP)
        np.add.at(self._in_tops, item[top[snapshot.has_history[user[top]]]], 1)

        offered = np.sort(_pairs(user, snapshot.works[item]))
        theirs = snapshot.excluded[listed]
        excluded = _pairs(listed[row_of_each_cell(theirs)], theirs.indices)
        self.rows += rows.height
        self.faults.update(
            unknown=rows.height - known.height,
            not_finite=rows.height - int(rows["score"].is_finite().sum()),
            hidden=int(self._hidden[item].sum()),
            repeated=int((offered[1:] == offered[:-1]).sum()),
            already_read=int((offered.searchsorted(excluded, "right") - offered.searchsorted(excluded)).sum()),
        )


def _pairs(users: Indices, items: Indices) -> NDArray[np.int64]:
    return users.astype(np.int64) << 32 | items


def sameness(lists_with_item: NDArray[np.int64], lists: int) -> float:
    """The share of one list that is expected in another."""
    return float((lists_with_item * (lists_with_item - 1.0)).sum() / max((lists - 1) * lists_with_item.sum(), 1))


def fell(now: float, live: float | None, limit: float) -> bool:
    """Whether a figure is below the live one by more than the share `limit`."""
    return live is not None and now < live * (1 - limit)
