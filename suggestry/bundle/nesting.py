"""From a row per recommendation to a row per list, a shard at a time, since flat rows take five times the memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
import pyarrow as pa

_REASON = ["source", "reason", "evidence"]


def nest(owners: pl.Series, **columns: pl.Series) -> pl.DataFrame:
    """Each run of equal owners as one row, with a list for each column.

    >>> nest(pl.Series("user", [4, 4, 7]), items=pl.Series([1, 2, 3])).rows()
    [(4, [1, 2]), (7, [3])]
    """
    sizes, distinct = owners.rle().struct.unnest()
    offsets = pl.concat([pl.Series([0]), sizes.cast(pl.Int64).cum_sum()]).to_numpy()
    lists = (pl.Series(name, pa.LargeListArray.from_arrays(offsets, each.to_arrow())) for name, each in columns.items())
    return pl.DataFrame([distinct.alias(owners.name), *lists])


def by_number(lists: pl.DataFrame, size: int) -> list[pl.Series]:
    """The columns of lists, with a row for each of `size` owners, from rows in order of the first column.

    It copies no values, as a join would.

    >>> by_number(pl.DataFrame({"user": [1], "items": [[7, 8]]}), 3)[0].to_list()
    [[], [7, 8], []]
    """
    owners, *columns = lists.rechunk()
    spread = []
    for column in columns:
        sizes = np.zeros(size + 1, np.int64)
        sizes[owners.to_numpy() + 1] = column.list.len()
        spread.append(
            pl.Series(column.name, pa.LargeListArray.from_arrays(sizes.cumsum(), column.to_arrow().flatten()))
        )
    return spread


@dataclass(frozen=True)
class Nested:
    lists: pl.DataFrame
    """Each owner's `reasons`, `items` and `scores`."""
    reasons: pl.DataFrame
    """The `source`, `reason` and `evidence` that those numbers stand for."""

    @classmethod
    def of(cls, rows: pl.DataFrame, owner: str) -> Self:
        """An owner's rows must be together."""
        reasons = rows.select(_REASON).unique()
        return cls(
            nest(rows[owner], reasons=_numbers(rows, reasons), items=rows["item"], scores=rows["score"]), reasons
        )


def number_reasons(shards: Sequence[Nested]) -> tuple[pl.DataFrame, list[pl.DataFrame]]:
    """One sorted table of the shards' reasons, and each shard's lists with numbers from that."""
    own = pl.concat(shard.reasons for shard in shards)
    reasons = own.unique().sort(_REASON)
    numbers, lists = _numbers(own, reasons), []
    for shard in shards:
        old = shard.lists["reasons"].to_arrow()
        new = pa.LargeListArray.from_arrays(old.offsets, numbers.gather(pl.Series(old.values)).to_arrow())
        lists.append(shard.lists.with_columns(reasons=pl.Series(new)))
        numbers = numbers[shard.reasons.height :]
    return reasons, lists


def _numbers(rows: pl.DataFrame, reasons: pl.DataFrame) -> pl.Series:
    numbered = reasons.with_row_index()
    return rows.select(_REASON).join(numbered, _REASON, "left", nulls_equal=True, maintain_order="left")["index"]
