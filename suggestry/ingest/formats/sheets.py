"""The one shape that every format is read into: cells of text, and the line that each row came from."""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import IO, TypeVar

import polars as pl
from more_itertools import chunked

MAX_ROW_CHARACTERS = 16_000_000
MAX_COLUMNS = 1_000
ROWS_AT_A_TIME = 50_000
"""Rows are converted in chunks of this size, so that few are Python objects at once."""
LINES_IN_A_PART = 2**40
"""In a sheet that joins many files, the lines of the nth file are numbered from n times this."""

T = TypeVar("T")


@dataclass(frozen=True)
class TextOptions:
    """How to read a text file. DuckDB's sniffer settles what is left as `None`."""

    encoding: str = "utf-8-sig"
    skip_rows: int | None = None
    separator: str | None = None
    columns: tuple[str, ...] = ()
    """The names, for a file that has no header."""
    backslashes: bool = False
    sheet: str | None = None
    """The sheet to read, in a workbook."""
    suffix: str | None = None
    """The suffix, such as `.csv`, that gives the format in place of the file's own."""
    is_header: Callable[[list[str]], bool] = lambda names: True
    """Whether a row has the required columns."""


@dataclass(frozen=True)
class BrokenLine:
    line: int
    cause: str
    text: str


@dataclass
class Sheet:
    """A file's content.

    A cell is text (JSON, for a list or an object), or null if its object lacks the key. Parquet's times stay times.
    """

    cells: pl.DataFrame
    lines: pl.Series
    """Where each row starts, from 1. In JSON, Parquet and Avro, the row's number."""
    broken: list[BrokenLine] = field(default_factory=list)
    header_line: int | None = None
    """The header's line, in delimited text or a workbook."""
    separator: str | None = None
    """Set only for delimited text, whose cells do not say whether they are missing, or are numbers."""
    parts: list[str] = field(default_factory=list)
    """The files that it was read from."""
    absent_keys: frozenset[str] = frozenset()
    """The keys that a condition or a query names and no record has, which were taken for NULL."""

    def filter(self, wanted: pl.Series) -> "Sheet":
        return replace(self, cells=self.cells.filter(wanted), lines=self.lines.filter(wanted))


class UnreadableError(Exception):
    """A file cannot be read. The message is the cause, which the caller prints after the file's name."""


def read_lines(file: IO[bytes], options: TextOptions) -> Iterator[str]:
    with io.TextIOWrapper(file, encoding=options.encoding, newline="") as text:
        skipped = options.skip_rows or 0
        for number, line in enumerate(iter(partial(text.readline, MAX_ROW_CHARACTERS + 1), ""), 1):
            if len(line) > MAX_ROW_CHARACTERS:
                raise UnreadableError(f"line {number} is longer than {MAX_ROW_CHARACTERS:,} characters")
            # Skipped lines are blanked, not dropped, so that line numbers stay those of the file.
            yield line if number > skipped else "\n"


def gather(rows: Iterator[tuple[int, T]], frame: Callable[[list[T]], pl.DataFrame], broken: list[BrokenLine]) -> Sheet:
    frames, lines = [frame([])], [pl.Series([], dtype=pl.Int64)]
    names: set[str] = set()
    for chunk in chunked(rows, ROWS_AT_A_TIME):
        lines.append(pl.Series([line for line, _ in chunk], dtype=pl.Int64))
        frames.append(frame([row for _, row in chunk]))
        names.update(frames[-1].columns)
        limit_columns(len(names))
    return Sheet(pl.concat(frames, how="diagonal"), pl.concat(lines), broken)


def limit_columns(count: int) -> None:
    if count > MAX_COLUMNS:
        raise UnreadableError(f"it has more than {MAX_COLUMNS:,} columns")
