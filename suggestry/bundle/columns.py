"""Fast look-ups in Arrow columns, straight from their buffers. Arrow's scalars would dominate a request's time."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from suggestry.core.text import code_of

_MOST_BITS = 16


def _whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


class TextColumn:
    """A `large_string` column whose values are read as UTF-8 bytes or as text. A null reads as empty."""

    def __init__(self, column: "pa.ChunkedArray | pa.Array") -> None:
        array = _whole(column) if isinstance(column, pa.ChunkedArray) else column
        _, offsets, data = array.buffers()
        self._length = len(array)
        self._offsets = memoryview(offsets).cast("q")[array.offset :] if len(array) else memoryview(b"")
        self._data = memoryview(data or b"").cast("B")

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, row: int) -> bytes:
        return self._data[self._offsets[row] : self._offsets[row + 1]].tobytes()

    def text(self, row: int) -> str:
        return str(self._data[self._offsets[row] : self._offsets[row + 1]], "utf-8")


def indexed(part: pl.DataFrame) -> pl.DataFrame:
    """Add a hash index on the first column, for `IdColumn`: the ids' sorted hash codes, and the row of each."""
    codes = pl.Series([code_of(each) for each in part.to_series()], dtype=pl.UInt32)
    order = codes.to_numpy().argsort(kind="stable").astype(np.uint32)
    return part.with_columns(index_code=codes.gather(order), index_row=order)


class IdColumn(TextColumn):
    """The id column of an `indexed` table, which can find an id's row."""

    def __init__(self, part: pa.Table) -> None:
        super().__init__(part.column(0))
        self.forgotten: set[str] = set()
        """Ids of erased users, which `find` treats as absent."""
        self._codes, self._rows = (
            np.ascontiguousarray(part[name].to_numpy()).data for name in ("index_code", "index_row")
        )
        self._shift = 32 - min(len(self).bit_length(), _MOST_BITS)
        firsts = np.arange(0, 2**32, 2**self._shift).astype(np.uint32)
        self._starts = np.append(np.searchsorted(self._codes, firsts), len(self)).astype(np.uint32).data
        """For each prefix of a hash code, where its codes start. This narrows the binary search to a few rows."""

    def find(self, text: str) -> int | None:
        for row in self.rows_with_code(code_of(text)):
            if self.text(row) == text:
                return None if text in self.forgotten else row
        return None

    def rows_with_code(self, code: int) -> Iterable[int]:
        end = self._starts[(code >> self._shift) + 1]
        start = bisect_left(self._codes, code, self._starts[code >> self._shift], end)
        return self._rows[start : bisect_right(self._codes, code, start, end)]


class ListColumn:
    """A column of large lists of numbers, each as a read-only view."""

    def __init__(self, column: pa.ChunkedArray) -> None:
        array = _whole(column)
        self.offsets, self.values = np.ascontiguousarray(array.offsets.to_numpy()), array.values.to_numpy()
        self._offsets, self._empty = self.offsets.data, self.values[:0]

    def __getitem__(self, row: int) -> NDArray[Any]:
        start, end = self._offsets[row], self._offsets[row + 1]
        values: NDArray[Any] = self.values[start:end] if end > start else self._empty
        return values


class TextListColumn:
    """A column of large lists of large strings."""

    def __init__(self, column: pa.ChunkedArray) -> None:
        array = _whole(column)
        self._offsets, self._texts = np.ascontiguousarray(array.offsets.to_numpy()).data, TextColumn(array.values)

    def __getitem__(self, row: int) -> list[str]:
        return [self._texts.text(each) for each in range(self._offsets[row], self._offsets[row + 1])]
