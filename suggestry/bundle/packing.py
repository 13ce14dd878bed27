"""Packing of recommendations into a row per list, a shard at a time: flat rows take five times the memory."""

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
class PackedLists:
    """One shard's lists, with its own numbering of reasons."""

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


def number_reasons(shards: Sequence[PackedLists]) -> tuple[pl.DataFrame, list[pl.DataFrame]]:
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


def unpack(lists: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    """A table that has a list in each row, as its first column, `item_id`, `rank` and `score`."""
    ranks = pl.int_ranges(1, pl.col("items").list.len() + 1, dtype=pl.Int32)
    flat = lists.select(pl.first(), "items", rank=ranks, score="scores").explode(
        "items", "rank", "score", empty_as_null=False
    )
    return flat.select(pl.first(), items["item_id"].gather(flat["items"]), "rank", "score")
