"""CSV and TSV. DuckDB sniffs them and `csv` splits them, because DuckDB cannot say which line a row came from."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import duckdb
import polars as pl
from more_itertools import chunked

from suggestry.core.duck import confined_duckdb
from suggestry.ingest.formats.grids import Row, sheet_of_rows
from suggestry.ingest.formats.sheets import (
    MAX_ROW_CHARACTERS,
    ROWS_AT_A_TIME,
    Sheet,
    TextOptions,
    UnreadableError,
    read_lines,
)

_UNIT_SEPARATOR = "\x1f"
"""Stands in for a separator of several characters, which `csv` does not take."""
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 10_000


@dataclass(frozen=True)
class Dialect:
    separator: str
    backslashes: bool = False
    """Whether a quotation mark inside a value has a backslash before it, and so is not doubled."""
    title_lines: int = 0
    quote: str = '"'


def read_delimited(file: IO[bytes], options: TextOptions) -> Sheet:
    chunks = (pl.Series(chunk, dtype=pl.String) for chunk in chunked(read_lines(file, options), ROWS_AT_A_TIME))
    lines = pl.concat([pl.Series(dtype=pl.String), *chunks])
    if lines.head(1).str.contains("\0").any():
        raise UnicodeError  # UTF-16 can pass for UTF-8.
    dialect = _sniff(lines, options)
    return sheet_of_rows(_split(lines[dialect.title_lines :], dialect), options, dialect.separator)


def read_tab_separated(file: IO[bytes], options: TextOptions) -> Sheet:
    return read_delimited(file, replace(options, separator=options.separator or "\t"))


def _sniff(lines: pl.Series, options: TextOptions) -> Dialect:
    """Ask DuckDB how the text is laid out."""
    head = lines.head((options.skip_rows or 0) + _SAMPLE_LINES).str.strip_chars_end("\r\n")
    written = (head.str.strip_chars() != "").arg_true()
    sample = head.gather(written).str.head(_SAMPLE_CHARACTERS)
    if sample.is_empty():
        return Dialect(",")
    given = [options.separator] if options.separator else []
    with TemporaryDirectory() as folder, confined_duckdb(Path(folder)) as duck:
        (path := Path(folder, "sample.csv")).write_text("\n".join(sample) + "\n", encoding="utf-8")

        def ask(*, ignore_errors: bool) -> tuple[Any, ...]:
            query = f"""
                SELECT Delimiter, Quote, Escape = '\\', SkipRows, len(Columns) FROM sniff_csv(
                    ?, all_varchar = true, comment = '', ignore_errors = {ignore_errors}{", delim = ?" * len(given)}
                )"""
            return duck.execute(query, [str(path), *given]).fetchall()[0]

        # The sniffer sees a title only if every row is whole. A bad row makes it fail, find a single column, or
        # take all that comes before for the title.
        with suppress(duckdb.Error):
            separator, quote, backslashes, skipped, width = ask(ignore_errors=False)
            if width > 1 and skipped < sample.len() / 2:
                may_have_title = options.skip_rows is None and not options.columns
                title_lines = written[skipped] if may_have_title else 0
                # Titles may begin and end with apostrophes, but a line begins with one only where they are quotes.
                quote = "'" if quote == sample[-1][0] == "'" else '"'
                return Dialect(options.separator or separator, options.backslashes or backslashes, title_lines, quote)
        try:
            return Dialect(options.separator or ask(ignore_errors=True)[0], options.backslashes)
        except duckdb.Error as error:
            raise UnreadableError("its separator cannot be told. Name it, such as --separator ';'") from error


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
    """Whether quotation marks are plain text. Databases write TSV unquoted, and then each line is a whole row."""
    if separator not in ("\t", _UNIT_SEPARATOR) or not lines.str.contains(quote, literal=True).any():
        return False
    return separator != "\t" or lines.filter(lines.str.contains(r"\S")).str.count_matches("\t").n_unique() == 1


def _unquoted(value: str, quote: str) -> str:
    is_quoted = len(value) > 1 and value[0] == value[-1] == quote and quote not in value[1:-1].replace(quote * 2, "")
    return value[1:-1].replace(quote * 2, quote) if is_quoted else value
