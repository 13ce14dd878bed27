"""CSV and TSV."""

import csv
import re
from collections.abc import Iterator
from itertools import chain
from typing import IO

import polars as pl

from suggestry.importing.sheets import (
    MAX_ROW_CHARACTERS,
    BrokenLine,
    Sheet,
    TextOptions,
    UnreadableError,
    gather,
    limit_columns,
    read_lines,
)

_WHOLLY_QUOTED = re.compile(r'"(?:[^"]|"")*+"')

Row = tuple[int, list[str]]
"""The line that it starts on, and its values."""


def read_delimited(file: IO[bytes], options: TextOptions) -> Sheet:
    lines, top = read_lines(file, options), [""]
    while not top[-1].strip(",;\t\r\n ") and (line := next(lines, None)):
        top.append(line)
    try:
        separator = "\t" if "\t" in top[-1] else csv.Sniffer().sniff(top[-1], delimiters=",;").delimiter
    except csv.Error:  # A single column has no separator.
        separator = ","
    every_line = chain(top[1:], lines)
    rows = _tab_separated(list(every_line)) if separator == "\t" else _quoted(every_line, separator)
    return _sheet((row for row in rows if "".join(row[1]).strip()), separator)


def _tab_separated(lines: list[str]) -> Iterator[Row]:
    """Databases write TSV with no quoting, so where each line is a whole row a quotation mark is just text."""
    if len({line.count("\t") for line in lines if line.strip()}) > 1:
        yield from _quoted(iter(lines), "\t")
        return
    for number, line in enumerate(lines, 1):
        values = line.rstrip("\r\n").split("\t")
        if '"' in line:
            values = [each[1:-1].replace('""', '"') if _WHOLLY_QUOTED.fullmatch(each) else each for each in values]
        yield number, values


def _quoted(lines: Iterator[str], separator: str) -> Iterator[Row]:
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), 1
    try:
        for values in reader:
            yield start, values
            start = reader.line_num + 1
    except csv.Error as error:
        # Where this row ends is unknown, so the rows after it cannot be trusted either.
        raise UnreadableError(
            f'line {start} has a quotation mark that is not closed or not doubled ({error}). Write " as "" '
            "and put the whole value in quotation marks"
        ) from error


def _sheet(rows: Iterator[Row], separator: str) -> Sheet:
    _, header = next(rows, (0, []))
    limit_columns(width := len(header))
    named = {position: name.strip() for position, name in enumerate(header) if name.strip()}
    if twice := [name for name in named.values() if list(named.values()).count(name) > 1]:
        raise UnreadableError(f"the header names {twice[0]!r} twice")
    broken: list[BrokenLine] = []

    def whole_rows() -> Iterator[Row]:
        for line, values in rows:
            if len(values) < width or (len(values) > width and "".join(values[width:]).strip()):
                broken.append(
                    BrokenLine(line, f"{len(values)} values where the header has {width}", separator.join(values))
                )
            else:
                yield line, values

    def frame(chunk: list[list[str]]) -> pl.DataFrame:
        columns = list(zip(*chunk, strict=False)) or [()] * width
        cells = pl.DataFrame([pl.Series(name, columns[position], pl.String) for position, name in named.items()])
        return cells.select(pl.all().str.strip_chars())

    return gather(whole_rows(), frame, broken)
