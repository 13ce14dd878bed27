"""Packing of recommendations into a row per list, a shard at a time: flat rows take five times the memory."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

_REASON = ["source", "reason", "evidence"]
_VALUES_AT_A_TIME = 2**20


def nest(owners: pl.Series, **columns: pl.Series) -> pl.DataFrame:
    """Group consecutive rows with the same owner into one row, with a list for each column.

    >>> nest(pl.Series("user", [4, 4, 7]), items=pl.Series([1, 2, 3])).rows()
    [(4, [1, 2]), (7, [3])]
    """
    sizes, distinct = owners.rle().struct.unnest()
    offsets = pl.concat([pl.Series([0]), sizes.cast(pl.Int64).cum_sum()]).to_numpy()
    lists = (pl.Series(name, pa.LargeListArray.from_arrays(offsets, each.to_arrow())) for name, each in columns.items())
    return pl.DataFrame([distinct.alias(owners.name), *lists])


def by_number(lists: pl.DataFrame, size: int) -> list[pl.Series]:
    """Expand lists to one row for each owner from 0 to `size` - 1. The first column has the owners, sorted.

    Unlike a join, it does not copy the lists' values.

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


class ListPacker:
    """Builds list columns from shards. Its buffers grow in place, since lists can be most of a build's memory."""

    def __init__(self, owner: str, shards: Iterable[pl.DataFrame], **columns: str) -> None:
        """`columns` maps each list column's name to its source in the shards. An owner's rows must be consecutive."""
        self._buffers = {name: bytearray() for name in columns}
        runs = []
        for rows in shards:
            runs.append(rows[owner].rle().struct.unnest())
            self._types = {name: rows[source].to_numpy().dtype for name, source in columns.items()}
            for name, source in columns.items():
                self._buffers[name] += rows[source].to_numpy().tobytes()
        sizes, owners = pl.concat(runs, rechunk=True)
        self._owners, self._offsets = owners.alias(owner), np.append(0, sizes.cast(pl.Int64).to_numpy().cumsum())

    def values(self, name: str) -> NDArray[Any]:
        """All of a column's values, which may be changed in place."""
        return np.frombuffer(self._buffers[name], self._types[name])

    def lists(self) -> pl.DataFrame:
        """One row per owner, with a list for each column, as `nest` returns."""
        columns = {name: pa.LargeListArray.from_arrays(self._offsets, self.values(name)) for name in self._buffers}
        return pl.DataFrame([self._owners, *(pl.Series(name, lists) for name, lists in columns.items())])


def pack(**tables: Iterable[pl.DataFrame]) -> tuple[pl.DataFrame, list[pl.DataFrame]]:
    """Pack tables of recommendations into lists that share one sorted table of reasons.

    Each keyword names the owner column of its shards. Returns the reasons and, for each keyword, a frame with the owner
    and lists of `reasons` (as row numbers), `items` and `scores`.
    """
    known = pl.Schema(dict.fromkeys(_REASON, pl.String)).to_frame()

    def numbered(shards: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """Number the reasons in the order in which they come. They are sorted below, once all have been seen."""
        nonlocal known
        for rows in shards:
            # Each join reads all known reasons, so it takes at least as many rows, or the time would be quadratic.
            while rows.height < known.height and (shard := next(shards, None)) is not None:
                rows = rows.vstack(shard)
            new = rows.select(_REASON).unique().join(known, _REASON, "anti", nulls_equal=True)
            known = pl.concat([known, new], rechunk=True)
            yield rows.with_columns(number=_numbers(rows, known))

    packers = [
        ListPacker(owner, numbered(iter(shards)), reasons="number", items="item", scores="score")
        for owner, shards in tables.items()
    ]
    reasons = known.sort(_REASON)
    sorted_numbers = _numbers(known, reasons).to_numpy()
    for numbers in (packer.values("reasons") for packer in packers):
        for some in np.array_split(numbers, 1 + len(numbers) // _VALUES_AT_A_TIME):
            some[:] = sorted_numbers[some]
    return reasons, [packer.lists() for packer in packers]


def _numbers(rows: pl.DataFrame, reasons: pl.DataFrame) -> pl.Series:
    numbered = reasons.with_row_index()
    return rows.select(_REASON).join(numbered, _REASON, "left", nulls_equal=True, maintain_order="left")["index"]


def unpack(lists: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    """Flatten a table of lists into rows of its first column, `item_id`, `rank` and `score`."""
    ranks = pl.int_ranges(1, pl.col("items").list.len() + 1, dtype=pl.Int32)
    flat = lists.select(pl.first(), "items", rank=ranks, score="scores").explode(
        "items", "rank", "score", empty_as_null=False
    )
    return flat.select(pl.first(), items["item_id"].gather(flat["items"]), "rank", "score")
