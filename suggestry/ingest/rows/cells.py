"""Parse a column of text into typed values, and say what is wrong with each cell that cannot be parsed."""

import ast
import csv
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta

import msgspec
import polars as pl

from suggestry.data.tables import MAX_POSITION, TIME, Cell
from suggestry.ingest.rows.markup import MAX_TAGS, plain_texts
from suggestry.ingest.rows.times import DateOrder, doubtful_epochs, read_times

MAX_ID_CHARACTERS = 1_000
MAX_DIMENSIONS = 16_384

_FLAGS = dict.fromkeys(["true", "t", "yes", "y", "1"], True) | dict.fromkeys(["false", "f", "no", "n", "0"], False)
_NO_VALUE = ["NULL", "null", "None", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NaT"]
"""What exports write for a missing number, flag or time. As an id or a title, each could be real."""
_NO_TIME = r"^\s*(0(\.0+)?|(0000-00-00|0001-01-01)([ T]00:00(:00(\.0+)?)?(Z|\+00(:?00)?)?)?)\s*$"
"""The zero of an epoch, of MySQL, and of Go and .NET."""
_SPREADSHEET_DAY = r"^\s*[2-5]\d{4}([.,]\d+)?\s*$"
"""A spreadsheet's number for a day in the years 1954 to 2064."""
_ROUNDED = r"^-?\d([.,]\d+)?[eE]\+\d{2,3}$"
_THOUSANDS_OR_DECIMALS = r"^\s*-?[1-9]\d{0,2},\d{3}\s*$"
_POSTGRES_ARRAY = re.compile(r'\{(?:[^{}"]|"(?:[^"\\]|\\.)*+")*+\}', re.DOTALL)

_IS_ROUNDED = "is a long number, rounded: export the column as text"
_TWO_NUMBERS = "is ambiguous, since its comma may mark thousands or decimals: write a decimal point, or no comma"
_DOUBTFUL_EPOCH = "may be a date in digits, or an epoch near 1970: write ISO 8601, such as 2024-03-31"
_NOT_A_TIME = "is not a time: write ISO 8601 (2024-03-31T09:30:00Z), or epoch seconds or milliseconds"
_NOT_A_LIST = "is not a list of texts"
_AMBIGUOUS = "is ambiguous: say which part comes first, with --date-order dmy, mdy or ymd"

_text = pl.col("text")
_value = pl.col("value")


def parse_column(
    cells: pl.Series, cell: Cell, now: datetime, date_order: DateOrder | None = None, list_separator: str | None = None
) -> pl.DataFrame:
    """Each cell's `value`, and the `problem` with it, if any. A blank cell is null and no problem."""
    if cell in (Cell.PAST_TIME, Cell.DATE):
        return _parse_times(cells, cell, now, date_order)
    texts = _texts(cells, cell)
    if cell.dtype == pl.List(pl.String):
        lists = split_lists(texts["text"], list_separator or _usual_separator(texts["text"], cell))
        lists = lists if cell is Cell.LIST else _plain_lists(lists)
        return _with_problems(texts.with_columns(value=lists), {_NOT_A_LIST: _text.is_not_null() & _value.is_null()})
    parse, complaint = _PARSERS[cell]
    problems = {_IS_ROUNDED: _text.str.contains(_ROUNDED)} if cell is Cell.ID else {}
    if cell is Cell.NUMBER:
        problems[_TWO_NUMBERS] = _text.str.contains(_THOUSANDS_OR_DECIMALS)
    problems[complaint] = _text.is_not_null() & _value.is_null()
    return _with_problems(texts.with_columns(value=parse(texts["text"])), problems)


def _usual_separator(texts: pl.Series, cell: Cell) -> str:
    """Labels are split at commas unless the column has bars. Names never are, since one may be `Field, Ann`."""
    return "," if cell is Cell.LABELS and not texts.str.contains(r"^[^\[{].*\|").any() else "|"


def _plain_lists(lists: pl.Series) -> pl.Series:
    distinct = lists.explode(empty_as_null=False).drop_nulls().unique()
    plain = plain_texts(distinct).fill_null(distinct)
    return lists if plain.equals(distinct) else lists.list.eval(pl.element().replace(distinct, plain))


def split_lists(texts: pl.Series, separator: str = "|") -> pl.Series:
    parts = texts.str.split(separator)
    if texts.str.contains(r"^[\[{]").any():
        parts = pl.Series([_split(each, separator) for each in texts], dtype=pl.List(pl.String))
    return parts.list.eval(pl.element().str.strip_chars()).list.filter(pl.element() != "")


def _texts(cells: pl.Series, cell: Cell) -> pl.DataFrame:
    cells = cells.dt.to_string("iso:strict") if cells.dtype == TIME else cells
    written = _text.str.contains(r"\S")
    if cell.dtype not in (pl.String, pl.List(pl.String)):
        written &= ~_text.is_in(_NO_VALUE)
    if cell.dtype == TIME:
        written &= ~_text.str.contains(_NO_TIME)
    if cell is Cell.VECTOR:
        written &= _text != "[]"
    return cells.to_frame("text").select(pl.when(written).then(_text))


def _with_problems(parsed: pl.DataFrame, problems: dict[str, pl.Expr]) -> pl.DataFrame:
    """Each value, with the first problem that applies to it. As an enum, a problem takes one byte a row."""
    kinds = pl.Enum(list(problems))
    first = pl.coalesce(pl.when(applies).then(pl.lit(problem, kinds)) for problem, applies in problems.items())
    return parsed.select(_value, problem=first)


def _parse_times(cells: pl.Series, cell: Cell, now: datetime, order: DateOrder | None) -> pl.DataFrame:
    late = {"is more than a day in the future": (_value > now + timedelta(days=1)) & (cell is Cell.PAST_TIME)}
    if cells.dtype == TIME:
        return _with_problems(cells.to_frame("value"), {_NOT_A_TIME: ~_value.dt.year().is_between(1, 9999)} | late)
    texts = _texts(cells, cell)
    whole = texts["text"]
    if cell is Cell.DATE:  # A bare year or month means its first day.
        whole = whole.str.strip_chars().str.replace(r"^(\d{4})(\.0)?$", "$1-01").str.replace(r"^(\d{4}-\d\d)$", "$1-01")
    times = read_times(whole, order)
    problems = {
        _AMBIGUOUS: pl.col("ambiguous"),
        "is a spreadsheet's day number: format it as a date": _text.str.contains(_SPREADSHEET_DAY),
        _IS_ROUNDED: _text.str.contains(_ROUNDED),
        _NOT_A_TIME: _text.is_not_null() & _value.is_null(),
        _DOUBTFUL_EPOCH: pl.lit(doubtful_epochs(whole, times["value"])),
    }
    return _with_problems(texts.hstack(times), problems | late)


def _ids(texts: pl.Series) -> pl.Series:
    return texts.set(texts.str.len_chars() > MAX_ID_CHARACTERS, None)


def _numbers(texts: pl.Series) -> pl.Series:
    numbers = texts.str.strip_chars().str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return numbers.set(~numbers.is_finite(), None)


def _positions(texts: pl.Series) -> pl.Series:
    numbers = texts.str.strip_chars().str.strip_suffix(".0").cast(pl.Int32, strict=False)
    return numbers.set(~numbers.is_between(1, MAX_POSITION), None)


def _vectors(texts: pl.Series) -> pl.Series:
    parts = texts.str.strip_chars("[]{} \n").str.replace_all(r"\s*[,|]\s*|\s+", ",").str.split(",")
    numbers = parts.cast(pl.List(pl.Float32), strict=False)
    are_finite = numbers.list.eval(pl.element().is_finite().fill_null(False)).list.all()
    return pl.select(pl.when(are_finite & (numbers.list.len() <= MAX_DIMENSIONS)).then(numbers)).to_series()


def _flags(texts: pl.Series) -> pl.Series:
    return texts.str.strip_chars().str.to_lowercase().replace_strict(_FLAGS, default=None, return_dtype=pl.Boolean)


def _split(cell: str | None, separator: str) -> list[str] | None:
    """A list as JSON, pandas or PostgreSQL writes it, or else text with separators."""
    if cell is None or (cell.startswith(('[{"', '{"')) and '":' in cell):
        return None
    if _POSTGRES_ARRAY.fullmatch(cell):
        with suppress(csv.Error):
            return next(csv.reader([cell[1:-1]], escapechar="\\"))
    with suppress(msgspec.DecodeError, ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        parts = ast.literal_eval(cell) if cell.startswith("['") else msgspec.json.decode(cell, type=list)
        nested = any(isinstance(part, list | dict) for part in parts)
        return None if nested else [str(part) for part in parts if part is not None]
    return cell.split("|" if separator == "," and "|" in cell else separator)


_PARSERS: dict[Cell, tuple[Callable[[pl.Series], pl.Series], str]] = {
    Cell.ID: (_ids, f"is longer than {MAX_ID_CHARACTERS:,} characters"),
    Cell.TEXT: (pl.Series.clone, ""),
    Cell.PROSE: (plain_texts, f"has more than {MAX_TAGS:,} HTML tags"),
    Cell.VECTOR: (_vectors, f"is not a list of up to {MAX_DIMENSIONS:,} finite numbers, such as [0.1, -0.3]"),
    Cell.NUMBER: (_numbers, "is not a finite number, such as 4.5"),
    Cell.POSITION: (_positions, f"is not a whole number from 1 to {MAX_POSITION:,}: a list's first item is at 1"),
    Cell.FLAG: (_flags, "is neither true nor false"),
}
