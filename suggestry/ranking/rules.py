"""The business rules. A build applies them to blocks of lists, and the service to one list on its way out."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import Field

from suggestry.section import Section

_DAY = 86_400

Numbers = NDArray[np.integer[Any]]


class RuleSettings(Section):
    max_age_days: float | None = Field(None, gt=0, le=365_000)
    """Since an item was published or, if that is unknown, first read."""
    max_per_source: int | None = Field(None, ge=1)
    max_per_author: int | None = Field(None, ge=1)
    """A list's further items from one source or author go below all of its others."""


def item_facts(catalogue: pl.DataFrame) -> pl.DataFrame:
    """What the rules need to know of each item of a snapshot, as numbers that have no nulls."""

    def numbered(lists: pl.Expr) -> pl.Series:
        values = catalogue.select(value=lists).with_row_index().explode("value")
        numbers = values.with_columns(pl.col("value").rank("dense").cast(pl.Int32))
        return numbers.group_by("index", maintain_order=True).agg(pl.col("value").drop_nulls())["value"]

    return catalogue.select(
        pl.col("recommendable").cast(pl.UInt8),
        (pl.col("published", "born").dt.epoch("ms") / 1000).fill_null(float("nan")),
        sources=numbered(pl.concat_list("source")),
        authors=numbered(pl.col("authors").list.unique(maintain_order=True)),
    )


@dataclass(frozen=True)
class _Groups:
    """Item i is in `members[starts[i]:starts[i + 1]]`."""

    starts: Numbers
    members: Numbers

    @classmethod
    def of(cls, lists: pa.ChunkedArray) -> Self:
        whole = lists.chunk(0) if lists.num_chunks == 1 else lists.combine_chunks()
        return cls(whole.offsets.to_numpy(), whole.values.to_numpy())

    def earlier(self, owners: Numbers, items: Numbers) -> Numbers:
        """For each row of some lists, the most rows above it in its list that share one of its groups."""
        counts = self.starts[items + 1] - self.starts[items]
        rows = np.repeat(np.arange(len(items)), counts)
        groups = self.members[np.arange(len(rows)) + np.repeat(self.starts[items] - counts.cumsum() + counts, counts)]
        keys = owners[rows].astype(np.int64) << 32 | groups
        order = np.argsort(keys, kind="stable")
        earlier = np.zeros(len(items), np.int64)
        np.maximum.at(earlier, rows[order], np.arange(len(rows)) - np.searchsorted(keys[order], keys[order]))
        return earlier


class Rules:
    def __init__(self, settings: RuleSettings, facts: pa.Table) -> None:
        """`facts` are `item_facts`. They are not copied, so they can stay in a memory map."""
        self._max_age_days = settings.max_age_days
        self._recommendable = facts["recommendable"].to_numpy().view(np.bool_)
        self._published, self._born = facts["published"].to_numpy(), facts["born"].to_numpy()
        caps = {"sources": settings.max_per_source, "authors": settings.max_per_author}
        self._caps = [(_Groups.of(facts[name]), cap) for name, cap in caps.items() if cap]

    def allow(self, items: Numbers, seen_or_own: NDArray[np.bool_], now: datetime | None) -> NDArray[np.bool_]:
        """Which items may be shown: those that are not read, the user's own, hidden, duplicates or too old."""
        allowed = self._recommendable[items] & ~seen_or_own
        if now and self._max_age_days:
            allowed &= ~self.older_than(items, self._max_age_days, now)
        return allowed

    def older_than(self, items: Numbers, days: float, now: datetime) -> NDArray[np.bool_]:
        return np.less(self._born[items], now.timestamp() - days * _DAY)

    def unpublished(self, items: Numbers, now: datetime) -> NDArray[np.bool_]:
        """Only the service can tell, because a build does not look at the clock."""
        return np.greater(self._published[items], now.timestamp())

    def spread(self, owners: Numbers, items: Numbers) -> Numbers:
        """An order of the rows that keeps the caps for as long as it can. Rows come by owner, best first."""
        if not self._caps:
            return np.arange(len(items))
        turn = np.max([groups.earlier(owners, items) // cap for groups, cap in self._caps], axis=0)
        return np.lexsort((turn, owners))
