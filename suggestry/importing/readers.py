"""Read any of the five formats into one shape: cells of text, and the line that each row came from."""

import csv
import gzip
import io
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, TypeVar

import fastavro
import msgspec
import polars as pl

from suggestry.errors import SuggestryError

MAX_ROW_CHARACTERS = 16_000_000
MAX_COLUMNS = 1_000
_ROWS_AT_A_TIME = 50_000

T = TypeVar("T")
Opener = Callable[[Path], IO[bytes]]
"""Opens a file for reading. The command line passes one that draws a progress bar."""


@dataclass(frozen=True)
class TextOptions:
    encoding: str = "utf-8-sig"
    skip_rows: int = 0


@dataclass(frozen=True)
class BrokenLine:
    line: int
    cause: str
    text: str


@dataclass
class Sheet:
    """A file's content. A cell is text or null, and a list or an object is its JSON text."""

    cells: pl.DataFrame
    lines: pl.Series
    """Where each row starts, from 1. In Parquet and Avro, the row's number."""
    broken: list[BrokenLine] = field(default_factory=list)


class _UnreadableError(Exception):
    pass


def read_sheet(path: Path, options: TextOptions, opener: Opener | None = None) -> Sheet:
    gzipped = path.suffix.lower() == ".gz"
    suffix = Path(path.stem if gzipped else path.name).suffix.lower()
    if suffix not in _READERS:
        raise SuggestryError(f"{path}: the name must end in one of {', '.join(_READERS)}, with or without .gz.")
    try:
        with opener(path) if opener else path.open("rb") as file:
            return _READERS[suffix](gzip.open(file) if gzipped else file, options)  # type: ignore[arg-type]
    except UnicodeError as error:
        raise SuggestryError(
            f"{path}: this is not {options.encoding.removesuffix('-sig')} text. "
            "Name its encoding, such as --encoding cp1252 or --encoding utf-16."
        ) from error
    except OSError as error:
        raise SuggestryError(f"{path}: {error.strerror or error}.") from error
    except (_UnreadableError, EOFError, zlib.error) as error:
        raise SuggestryError(f"{path}: {error}.") from error


def _lines(file: IO[bytes], options: TextOptions) -> Iterator[str]:
    text = io.TextIOWrapper(file, encoding=options.encoding, newline="")
    for number, line in enumerate(iter(partial(text.readline, MAX_ROW_CHARACTERS + 1), ""), 1):
        if len(line) > MAX_ROW_CHARACTERS:
            raise _UnreadableError(f"line {number} is longer than {MAX_ROW_CHARACTERS:,} characters")
        # Skipped lines are blanked, not dropped, so that line numbers stay those of the file.
        yield line if number > options.skip_rows else "\n"


def _read_delimited(file: IO[bytes], options: TextOptions) -> Sheet:
    broken: list[BrokenLine] = []
    rows = _delimited_rows(_lines(file, options), broken)
    _, header = next(rows, (0, []))
    named = {position: name.strip() for position, name in enumerate(header) if name.strip()}
    _limit_columns(len(header))
    if twice := [name for name in named.values() if list(named.values()).count(name) > 1]:
        raise _UnreadableError(f"the header names {twice[0]!r} twice")

    def frame(chunk: list[list[str]]) -> pl.DataFrame:
        columns = list(zip(*chunk, strict=False)) or [()] * len(header)
        cells = pl.DataFrame([pl.Series(name, columns[position], pl.String) for position, name in named.items()])
        return cells.select(pl.all().str.strip_chars())

    return _gather(rows, frame, broken)


def _delimited_rows(lines: Iterator[str], broken: list[BrokenLine]) -> Iterator[tuple[int, list[str]]]:
    """The header, and then each row that is as wide as it. Blank rows are passed over."""
    top = []
    for line in lines:
        top.append(line)
        if line.strip(",;\t\r\n "):
            break
    try:
        separator = csv.Sniffer().sniff("".join(top[-1:]), delimiters=",\t;").delimiter
    except csv.Error:  # A single column has no separator.
        separator = ","
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    reader = csv.reader(chain(top, lines), delimiter=separator, skipinitialspace=True, strict=True)
    width = 0
    while True:
        start = reader.line_num + 1
        try:
            row = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            # Where this row ends is unknown, so the rows after it cannot be trusted either.
            raise _UnreadableError(
                f'line {start} has a quotation mark that is not closed or not doubled ({error}). Write " as "" '
                "and put the whole value in quotation marks"
            ) from error
        if not "".join(row).strip():
            continue
        width = width or len(row)
        if len(row) < width or (len(row) > width and "".join(row[width:]).strip()):
            broken.append(BrokenLine(start, f"{len(row)} values where the header has {width}", separator.join(row)))
        else:
            yield start, row


def _read_json_lines(file: IO[bytes], options: TextOptions) -> Sheet:
    broken: list[BrokenLine] = []
    decoder = msgspec.json.Decoder(dict[str, Any])

    def records() -> Iterator[tuple[int, dict[str, Any]]]:
        for number, line in enumerate(_lines(file, options), 1):
            try:
                if line.strip():
                    yield number, decoder.decode(line)
            except (msgspec.DecodeError, RecursionError) as error:
                broken.append(BrokenLine(number, f"not one JSON object on one line ({error})", line.rstrip()))

    return _gather(records(), _frame_of_records, broken)


def _read_avro(file: IO[bytes], _: TextOptions) -> Sheet:
    try:
        records: Iterable[Any] = fastavro.reader(file)
        return _gather(enumerate(records, 1), _frame_of_records, [])
    except (ValueError, IndexError, AttributeError, TypeError) as error:
        raise _UnreadableError(f"this is not a whole Avro file of records ({error})") from error


def _read_parquet(file: IO[bytes], _: TextOptions) -> Sheet:
    try:
        typed = pl.read_parquet(file.read())
    except pl.exceptions.PolarsError as error:
        raise _UnreadableError(f"this is not a whole Parquet file ({error})") from error
    _limit_columns(typed.width)
    cells = pl.DataFrame([_column_as_text(column) for column in typed])
    return Sheet(cells, pl.int_range(1, typed.height + 1, eager=True))


def _column_as_text(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.Datetime):
        return column.dt.convert_time_zone("UTC").dt.to_string("iso:strict")
    if column.dtype == pl.String or column.dtype.is_integer():
        return column.cast(pl.String)
    return pl.Series(column.name, [_as_text(value) for value in column.to_list()], pl.String)


def _as_text(value: object) -> str | None:
    match value:
        case None | str():
            return value
        case float() if value != value:  # pandas writes a missing number as NaN,
            return None
        case float() if value.is_integer() and abs(value) < 2**53:  # and then the id 7 beside it as 7.0.
            return str(int(value))
        case bool() | list() | dict():
            return msgspec.json.encode(value).decode()
        case date():
            return value.isoformat()
        case bytes():
            return value.decode()
    return str(value)


def _frame_of_records(records: list[dict[str, Any]]) -> pl.DataFrame:
    names = dict.fromkeys(chain.from_iterable(records))
    _limit_columns(len(names))
    return pl.DataFrame([pl.Series(name, [_as_text(row.get(name)) for row in records], pl.String) for name in names])


def _gather(rows: Iterator[tuple[int, T]], frame: Callable[[list[T]], pl.DataFrame], broken: list[BrokenLine]) -> Sheet:
    """Convert rows a chunk at a time, so that few of them are Python objects at once."""
    frames, lines = [frame([])], [pl.Series([], dtype=pl.Int64)]
    names: set[str] = set()
    while chunk := list(islice(rows, _ROWS_AT_A_TIME)):
        lines.append(pl.Series([line for line, _ in chunk], dtype=pl.Int64))
        frames.append(frame([row for _, row in chunk]))
        names.update(frames[-1].columns)
        _limit_columns(len(names))
    return Sheet(pl.concat(frames, how="diagonal"), pl.concat(lines), broken)


def _limit_columns(count: int) -> None:
    if count > MAX_COLUMNS:
        raise _UnreadableError(f"it has more than {MAX_COLUMNS:,} columns")


_READERS: dict[str, Callable[[IO[bytes], TextOptions], Sheet]] = {
    ".csv": _read_delimited,
    ".tsv": _read_delimited,
    ".txt": _read_delimited,
    ".jsonl": _read_json_lines,
    ".ndjson": _read_json_lines,
    ".json": _read_json_lines,
    ".parquet": _read_parquet,
    ".avro": _read_avro,
}
