"""Measurements of a set of lists, and of the data behind them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suggestry.core.arrays import Indices
from suggestry.data.activity import without_strays
from suggestry.data.snapshot import Snapshot
from suggestry.matrices.rows import places, row_of_each_cell

TOP = 10
_DAY = timedelta(days=1)

Headline = Mapping[str, Any]
"""The main figures of an evaluation, from `comparison.headline`."""


class ListStatistics:
    """What the checks need to know of some lists, counted a shard at a time."""

    def __init__(
        self,
        shards: Iterable[pl.DataFrame],
        snapshot: Snapshot,
        capacity: NDArray[np.int64],
        evaluation: Headline | None = None,
    ) -> None:
        """A shard has `user`, `item` and `score`, each user's best first. All of a user's rows are in one.

        `capacity` is how many items there were to find for each user. Only the final lists have an `evaluation`.
        """
        self.snapshot, self.evaluation = snapshot, evaluation
        self.rows = 0
        self.faults = Counter[str]()
        """Rows that are `unknown`, `not_finite`, `hidden`, `repeated` or `already_read`."""
        hidden = snapshot.catalogue["hidden"].to_numpy()
        self._hidden = hidden | hidden[snapshot.works]
        self._lengths, self._in_tops = (np.zeros(size, np.int64) for size in snapshot.shape)
        for rows in shards:
            self._count(rows)
        self.lengths = pl.DataFrame({"capacity": capacity, "length": self._lengths})[1:]
        """Each real user's `capacity`, and the `length` of their list. User 0 is `ANYONE`."""

    def coverage(self) -> int:
        return int(np.count_nonzero(self._in_tops))

    def sameness(self) -> float:
        """The share of one user's top ten that is expected in another's."""
        users, lists_with_item = np.count_nonzero(self._lengths[self.snapshot.has_history]), self._in_tops
        return float((lists_with_item * (lists_with_item - 1.0)).sum() / max((users - 1) * lists_with_item.sum(), 1))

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


@dataclass(frozen=True)
class DailyVolume:
    events: dict[date, int]
    first_day: date
    """When the site really began. Stray dates before it are no measure of a usual day."""
    last_complete_day: date | None

    @classmethod
    def of(cls, snapshot: Snapshot) -> "DailyVolume":
        """Events by day. A day is complete once the data has gone on to the next, or to its own end."""
        events = dict(snapshot.days.select("day", "events").iter_rows())
        if snapshot.now is None:
            return cls(events, date.max, None)
        complete = [snapshot.now.date() - _DAY, *(day for day in events if day + _DAY in events)]
        return cls(events, without_strays(snapshot.days, snapshot.now)["day"][0], max(complete))

    def usual(self, day: date) -> int:
        """The quietest of the last four such weekdays or, in a site's first week, of the days so far."""
        for earlier in ([day - 7 * weeks * _DAY for weeks in range(1, 5)], [day - days * _DAY for days in range(1, 7)]):
            if counts := [self.events.get(each, 0) for each in earlier if each >= self.first_day]:
                return min(counts)
        return 0

    def complete_days_after(self, day: date) -> list[date]:
        last = self.last_complete_day or day
        return [day + (1 + later) * _DAY for later in range((last - day).days)]
