"""Measurements of a set of lists, and of the data behind them."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suggestry.data.snapshot import Snapshot
from suggestry.matrices.rows import values_at

TOP = 10
_DAY = timedelta(days=1)


@dataclass(frozen=True)
class Lists:
    """Lists under inspection, with what they are measured against."""

    rows: pl.DataFrame
    """`user`, `item` and `score`, each user's best first."""
    snapshot: Snapshot
    capacity: NDArray[np.int64]
    """For each user, how many items there were to find."""
    evaluation: Mapping[str, Any] | None = None
    """For the final lists, `comparison.headline`. None for one model's candidates."""

    @cached_property
    def known(self) -> pl.DataFrame:
        """The rows whose user and item exist, with the `work` that each item is a record of."""
        users, items = self.snapshot.shape
        known = self.rows.select("user", "item").filter(
            pl.col("user").is_between(0, users, "left"), pl.col("item").is_between(0, items, "left")
        )
        return known.with_columns(work=self.snapshot.works[known["item"].to_numpy()])

    @cached_property
    def lengths(self) -> pl.DataFrame:
        """Each real user's `capacity`, and the `length` of their list. User 0 is `ANYONE`."""
        lengths = np.bincount(self.known["user"].to_numpy(), minlength=len(self.capacity))
        return pl.DataFrame({"capacity": self.capacity, "length": lengths})[1:]

    @cached_property
    def tops(self) -> pl.DataFrame:
        """The top tens of users who have a history. Newcomers get the same lists by design."""
        return self.known.filter(self.snapshot.has_history[self.known["user"].to_numpy()]).group_by("user").head(TOP)

    def already_read(self) -> int:
        return int(np.count_nonzero(values_at(self.snapshot.excluded, self.known["user"], self.known["work"])))

    def repeated(self) -> int:
        return self.known.height - self.known.select(pl.col("user").cast(pl.Int64) * 2**32 + pl.col("work")).n_unique()

    def hidden(self) -> int:
        hidden = self.snapshot.catalogue["hidden"]
        return int((hidden.gather(self.known["item"]) | hidden.gather(self.known["work"])).sum())

    def unknown(self) -> int:
        return self.rows.height - self.known.height

    def not_finite(self) -> int:
        return self.rows.height - int(self.rows["score"].is_finite().sum())

    def coverage(self) -> int:
        return self.tops["item"].n_unique()

    def sameness(self) -> float:
        """The share of one user's top ten that is expected in another's."""
        users = self.tops["user"].n_unique()
        lists_with_item = np.bincount(self.tops["item"].to_numpy()).astype(np.float64)
        return float((lists_with_item * (lists_with_item - 1)).sum() / max((users - 1) * self.tops.height, 1))


@dataclass(frozen=True)
class DailyVolume:
    events: dict[date, int]
    last_complete_day: date | None

    @classmethod
    def of(cls, snapshot: Snapshot) -> "DailyVolume":
        """A day is complete once the data has gone on to the next, or to the end of the data."""
        events = dict(snapshot.days.select("day", "events").iter_rows())
        if snapshot.now is None:
            return cls(events, None)
        return cls(events, max([snapshot.now.date() - _DAY, *(day for day in events if day + _DAY in events)]))

    def usual(self, day: date) -> int:
        """The quietest of the last four such weekdays or, in a site's first week, of the days so far."""
        first = next(iter(self.events))
        for earlier in ([day - 7 * weeks * _DAY for weeks in range(1, 5)], [day - days * _DAY for days in range(1, 7)]):
            if counts := [self.events.get(each, 0) for each in earlier if each >= first]:
                return min(counts)
        return 0

    def complete_days_after(self, day: date) -> list[date]:
        last = self.last_complete_day or day
        return [day + (1 + later) * _DAY for later in range((last - day).days)]
