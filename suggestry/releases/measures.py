"""Measurements of a set of lists, and of the data behind them."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property

import numpy as np
import polars as pl

from suggestry.data.history import daily_activity
from suggestry.data.kinds import INTEREST
from suggestry.data.snapshot import ANYONE, Snapshot

TOP = 10
_DAY = timedelta(days=1)


@dataclass(frozen=True)
class Lists:
    """Lists under inspection, with what they are measured against."""

    rows: pl.DataFrame
    """`user_id`, `item_id` and `score`, each user's best first."""
    snapshot: Snapshot
    capacity: pl.DataFrame
    """For each `user_id`, how many items there were to find."""
    final: bool = True
    """False for one model's candidates."""

    @cached_property
    def numbered(self) -> pl.DataFrame:
        snapshot, rows = self.snapshot, self.rows
        return pl.DataFrame([snapshot.user_numbers(rows["user_id"]), snapshot.item_numbers(rows["item_id"])])

    @cached_property
    def known(self) -> pl.DataFrame:
        """The rows whose user and item exist, with the `work` that each item is a record of."""
        known = self.numbered.drop_nulls()
        return known.with_columns(work=self.snapshot.works[known["item"].to_numpy()])

    @cached_property
    def lengths(self) -> pl.DataFrame:
        """Each real user's `capacity`, and the `length` of their list."""
        lengths = self.rows.group_by("user_id").len("length")
        return self.capacity.filter(pl.col("user_id") != ANYONE).join(lengths, on="user_id", how="left").fill_null(0)

    @cached_property
    def tops(self) -> pl.DataFrame:
        """The top tens of users who have a history. Newcomers get the same lists by design."""
        has_history = pl.Series(np.diff(self.snapshot.likes.indptr) > 0)
        return self.known.filter(has_history.gather(self.known["user"])).group_by("user").head(TOP)

    def already_read(self) -> int:
        if self.known.is_empty():
            return 0
        return int(self.snapshot.excluded[self.known["user"].to_numpy(), self.known["work"].to_numpy()].sum())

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


def table_sizes(snapshot: Snapshot) -> dict[str, int]:
    events = int(snapshot.log["event"].is_in(INTEREST).sum())
    tables = {"items": snapshot.items, "users": snapshot.users, "follows": snapshot.follows}
    return {"events": events} | {name: rows.height for name, rows in tables.items()}


@dataclass(frozen=True)
class DailyVolume:
    events: dict[date, int]
    last_complete_day: date | None

    @classmethod
    def of(cls, snapshot: Snapshot) -> "DailyVolume":
        """A day is complete once the data has gone on to the next, or to the end of the data."""
        events = dict(daily_activity(snapshot.log).select("day", "events").iter_rows())
        if snapshot.now is None:
            return cls(events, None)
        return cls(events, max([snapshot.now.date() - _DAY, *(day for day in events if day + _DAY in events)]))

    def usual(self, day: date) -> int:
        """The quietest of the last four such weekdays or, in a site's first week, of the days so far."""
        first = min(self.events)
        for earlier in ([day - 7 * weeks * _DAY for weeks in range(1, 5)], [day - days * _DAY for days in range(1, 7)]):
            if counts := [self.events.get(each, 0) for each in earlier if each >= first]:
                return min(counts)
        return 0

    def complete_days_after(self, day: date, most: int = 7) -> list[date]:
        last = self.last_complete_day or day
        return [last - back * _DAY for back in range(min((last - day).days, most))]
