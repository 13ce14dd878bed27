"""CSV and TSV. DuckDB sniffs them but does not split them, because it cannot say which line a row came from."""

import csv
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import IO

import polars as pl
import pyarrow as pa

from suggestry.core.chunks import in_chunks
from suggestry.ingest.sheets import (
    MAX_ROW_CHARACTERS,
    ROWS_AT_A_TIME,
    BrokenLine,
    Sheet,
    TextOptions,
    UnreadableError,
    limit_columns,
    read_lines,
)
from suggestry.ingest.sniffing import Dialect, sniff

_values, _value = pl.col("values"), pl.element()


def read_delimited(file: IO[bytes], options: TextOptions) -> Sheet:
    chunks = (pl.Series(chunk, dtype=pl.String) for chunk in in_chunks(read_lines(file, options), ROWS_AT_A_TIME))
    lines = pl.concat([pl.Series(dtype=pl.String), *chunks])
    if lines.head(1).str.contains("\0").any():
        raise UnicodeError  # UTF-16 can pass for UTF-8.
    dialect = sniff(lines, options)
    lines = lines[dialect.title_lines :]
    split = _split_plain if _is_plain(lines, dialect) else _split_quoted
    rows = (chunk.filter(_values.list.join("").str.contains(r"\S")) for chunk in split(lines, dialect))
    return _sheet((chunk for chunk in rows if chunk.height), dialect.separator, options.columns)


def read_tab_separated(file: IO[bytes], options: TextOptions) -> Sheet:
    return read_delimited(file, replace(options, separator=options.separator or "\t"))


def _is_plain(lines: pl.Series, dialect: Dialect) -> bool:
    """Databases write TSV with no quoting, so where each line is a whole row a quotation mark is just text."""
    if len(separator := dialect.separator) > 1 or not lines.str.contains(dialect.quote, literal=True).any():
        return True
    return separator == "\t" and lines.filter(lines.str.contains(r"\S")).str.count_matches("\t").n_unique() == 1


def _split_plain(lines: pl.Series, dialect: Dialect) -> Iterator[pl.DataFrame]:
    """The `line` that each row starts on, and its `values`."""
    quote = dialect.quote
    inside = _value.str.extract(f"^{quote}((?:[^{quote}]|{quote * 2})*){quote}$")
    unquoted = inside.str.replace_all(quote * 2, quote, literal=True).fill_null(_value)
    numbered = lines.to_frame("values").with_row_index("line", dialect.title_lines + 1)
    for chunk in numbered.iter_slices(ROWS_AT_A_TIME):
        rows = chunk.with_columns(_values.str.strip_chars_end("\r\n").str.split(dialect.separator))
        has_quotes = chunk["values"].str.contains(quote, literal=True).any()
        yield rows.with_columns(_values.list.eval(unquoted)) if has_quotes else rows


def _split_quoted(lines: pl.Series, dialect: Dialect) -> Iterator[pl.DataFrame]:
    if dialect.backslashes:
        lines = lines.str.replace_many(["\\\\", "\\" + dialect.quote], ["\\", dialect.quote * 2])
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    reader = csv.reader(lines, delimiter=dialect.separator, quotechar=dialect.quote, skipinitialspace=True, strict=True)
    first = dialect.title_lines + 1

    def rows() -> Iterator[tuple[int, tuple[str, ...]]]:
        start = first
        try:
            for values in reader:
                yield start, tuple(values)
                start = first + reader.line_num
        except csv.Error as error:
            # Where this row ends is unknown, so the rows after it cannot be trusted either.
            raise UnreadableError(
                f'line {start} has a quotation mark that is not closed or not doubled ({error}). Write " as "" '
                'and put the whole value in quotation tombstones or, if the file writes it as \\", pass --backslashes'
            ) from error

    for chunk in in_chunks(rows(), ROWS_AT_A_TIME):
        values = pa.array([row for _, row in chunk], pa.large_list(pa.large_string()))
        yield pl.DataFrame({"line": [line for line, _ in chunk], "values": pl.Series(values)})


def _sheet(chunks: Iterator[pl.DataFrame], separator: str, columns: tuple[str, ...]) -> Sheet:
    if (top := next(chunks, None)) is None:
        return Sheet(pl.DataFrame(), pl.Series(dtype=pl.Int64))
    header_line, header = (None, columns) if columns else top.row(0)
    limit_columns(width := len(header))
    named = {position: name.strip() for position, name in enumerate(header) if name.strip()}
    if twice := [name for name in named.values() if list(named.values()).count(name) > 1]:
        raise UnreadableError(
            f"the header names {twice[0]!r} twice. If the file has no header, name its columns with --columns"
        )

    is_whole = (_values.list.len() >= width) & ~_values.list.slice(width).list.join("").str.contains(r"\S")
    # PostgreSQL and MySQL write \N where there is no value.
    cells = [_values.list.get(position).str.strip_chars().replace("\\N", "") for position in named]
    frames, lines, broken = [], [], []
    for chunk in chain([top if columns else top[1:]], chunks):
        whole = chunk.select(is_whole).to_series()
        for line, values in chunk.filter(~whole).iter_rows():
            cause = f"{len(values)} values where {'--columns' if columns else 'the header'} has {width}"
            cause += f" (split at {separator!r}, which --separator changes)"
            broken.append(BrokenLine(line, cause, separator.join(values)))
        rows = chunk.filter(whole)
        frames.append(rows.select(**dict(zip(named.values(), cells, strict=True))))
        lines.append(rows["line"].cast(pl.Int64))
    return Sheet(pl.concat(frames), pl.concat(lines), broken, header_line, separator)
