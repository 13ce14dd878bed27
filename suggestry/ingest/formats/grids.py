"""Rows of values, from delimited text or a workbook, become columns under the names in their header."""

from collections.abc import Iterator
from itertools import chain

import polars as pl
import pyarrow as pa
from more_itertools import chunked

from suggestry.ingest.formats.sheets import (
    ROWS_AT_A_TIME,
    BrokenLine,
    Sheet,
    TextOptions,
    UnreadableError,
    limit_columns,
)

Row = tuple[int, tuple[str, ...]]
"""The line that a row starts on, and its values."""

_MOST_TITLE_ROWS = 100
_values = pl.col("values")


def sheet_of_rows(rows: Iterator[Row], options: TextOptions, separator: str | None = None) -> Sheet:
    """Find the header, and make columns of the rows below it. A workbook has no separator, and may have short rows."""
    chunks = (chunk for chunk in map(_frame, chunked(rows, ROWS_AT_A_TIME)) if chunk.height)
    if (top := next(chunks, None)) is None:
        return Sheet(pl.DataFrame(), pl.Series(dtype=pl.Int64))
    header_line, header = None, options.columns
    if not header:
        place = _place_of_header(top["values"].head(_MOST_TITLE_ROWS).to_list(), options)
        (header_line, header), top = top.row(place), top[place + 1 :]
    limit_columns(width := len(header))
    named = {position: name.strip() for position, name in enumerate(header) if name.strip()}
    if twice := [name for name in named.values() if list(named.values()).count(name) > 1]:
        raise UnreadableError(
            f"the header names {twice[0]!r} twice. If the file has no header, name its columns with --columns"
        )

    is_whole = ~_values.list.slice(width).list.join("").str.contains(r"\S")
    is_whole &= _values.list.len() >= (width if separator else 0)
    # PostgreSQL and MySQL write \N where there is no value.
    cells = [_values.list.get(at, null_on_oob=True).fill_null("").str.strip_chars().replace("\\N", "") for at in named]
    advice = f" (split at {separator!r}, which --separator changes)" if separator else ""
    frames, lines, broken = [], [], []
    for chunk in chain([top], chunks):
        whole = chunk.select(is_whole).to_series()
        for line, values in chunk.filter(~whole).iter_rows():
            cause = f"{len(values)} values where {'--columns' if options.columns else 'the header'} has {width}{advice}"
            broken.append(BrokenLine(line, cause, (separator or ",").join(values)))
        kept = chunk.filter(whole)
        frames.append(kept.select(**dict(zip(named.values(), cells, strict=True))))
        lines.append(kept["line"])
    return Sheet(pl.concat(frames), pl.concat(lines), broken, header_line, separator)


def _frame(rows: list[Row]) -> pl.DataFrame:
    """The rows that are not blank, each as its `line` and `values`."""
    values = pa.array([row for _, row in rows], pa.large_list(pa.large_string()))
    frame = pl.DataFrame({"line": [line for line, _ in rows], "values": pl.Series(values)})
    return frame.filter(_values.list.join("").str.contains(r"\S"))


def _place_of_header(rows: list[list[str]], options: TextOptions) -> int:
    """The position of the header: the first row that has the required columns and is wider than any above it."""
    widest = 0
    for place, row in enumerate(rows):
        names = [name.strip() for name in row if name.strip()]
        if len(names) > widest and options.is_header(names):
            return place
        widest = max(widest, len(names))
    return 0
