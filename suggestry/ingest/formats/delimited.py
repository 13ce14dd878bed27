"""CSV and TSV. DuckDB sniffs them and `csv` splits them, because DuckDB cannot say which line a row came from."""

import csv
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import IO

import polars as pl
from more_itertools import chunked

from suggestry.ingest.formats.grids import Row, sheet_of_rows
from suggestry.ingest.formats.sheets import (
    MAX_ROW_CHARACTERS,
    ROWS_AT_A_TIME,
    Sheet,
    TextOptions,
    UnreadableError,
    read_lines,
)
from suggestry.ingest.formats.sniffing import Dialect, sniff

_UNIT_SEPARATOR = "\x1f"
"""Stands in for a separator of several characters, which `csv` does not take."""


def read_delimited(file: IO[bytes], options: TextOptions) -> Sheet:
    chunks = (pl.Series(chunk, dtype=pl.String) for chunk in chunked(read_lines(file, options), ROWS_AT_A_TIME))
    lines = pl.concat([pl.Series(dtype=pl.String), *chunks])
    if lines.head(1).str.contains("\0").any():
        raise UnicodeError  # UTF-16 can pass for UTF-8.
    dialect = sniff(lines, options)
    return sheet_of_rows(_split(lines[dialect.title_lines :], dialect), options, dialect.separator)


def read_tab_separated(file: IO[bytes], options: TextOptions) -> Sheet:
    return read_delimited(file, replace(options, separator=options.separator or "\t"))


def _split(lines: pl.Series, dialect: Dialect) -> Iterator[Row]:
    separator, quote = dialect.separator, dialect.quote
    if len(separator) > 1:
        lines, separator = lines.str.replace_all(separator, _UNIT_SEPARATOR, literal=True), _UNIT_SEPARATOR
    is_plain = _has_loose_quotes(lines, separator, quote)
    if dialect.backslashes and not is_plain and lines.str.contains(quote, literal=True).any():
        lines = lines.str.replace_many(["\\\\", "\\" + quote], ["\\", quote * 2])
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    reader = csv.reader(
        chain.from_iterable(lines[at : at + ROWS_AT_A_TIME].to_list() for at in range(0, len(lines), ROWS_AT_A_TIME)),
        delimiter=separator,
        quotechar=quote,
        quoting=csv.QUOTE_NONE if is_plain else csv.QUOTE_MINIMAL,
        skipinitialspace=separator != " ",
        strict=True,
    )
    start = first = dialect.title_lines + 1
    try:
        for values in reader:
            yield start, tuple(_unquoted(each, quote) for each in values) if is_plain else tuple(values)
            start = first + reader.line_num
    except csv.Error as error:
        # Where this row ends is unknown, so the rows after it cannot be trusted either.
        raise UnreadableError(
            f'line {start} has a quotation mark that is not closed or not doubled ({error}). Write " as "" '
            'and put the whole value in quotation marks or, if the file writes it as \\", pass --backslashes'
        ) from error


def _has_loose_quotes(lines: pl.Series, separator: str, quote: str) -> bool:
    """Databases write TSV with no quoting, so where each line is a whole row a quotation mark is just text."""
    if separator not in ("\t", _UNIT_SEPARATOR) or not lines.str.contains(quote, literal=True).any():
        return False
    return separator != "\t" or lines.filter(lines.str.contains(r"\S")).str.count_matches("\t").n_unique() == 1


def _unquoted(value: str, quote: str) -> str:
    is_quoted = len(value) > 1 and value[0] == value[-1] == quote and quote not in value[1:-1].replace(quote * 2, "")
    return value[1:-1].replace(quote * 2, quote) if is_quoted else value
