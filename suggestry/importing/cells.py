"""Turn a column of text into typed values, and say what is wrong with those that will not turn."""

from collections.abc import Callable
from datetime import datetime, timedelta

import msgspec
import polars as pl

from suggestry.data.tables import TIME, Cell

MAX_ID_CHARACTERS = 1_000

_FLAGS = dict.fromkeys(["true", "t", "yes", "y", "1"], True) | dict.fromkeys(["false", "f", "no", "n", "0"], False)
_ISO_FORMATS = ("%FT%T%.f%#z", "%FT%T%.f", "%FT%R%#z", "%FT%R", "%F")
_BASIC_ISO_FORMATS = ("%Y%m%dT%H%M%S%.f%#z", "%Y%m%dT%H%M%S%.f", "%Y%m%d")
SMALLEST_EPOCH_IN_MILLISECONDS = 1e11
"""As seconds this is the year 5138, and as milliseconds 1973."""
_SPREADSHEET_DAYS = (20_000, 60_000)
"""The years 1954 to 2064. As epoch seconds, a whole column of these would lie within one day of 1970."""

_text = pl.col("text")
_value = pl.col("value")


def parse_column(cells: pl.Series, cell: Cell, now: datetime) -> pl.DataFrame:
    """Each cell's `value`, and the `problem` with it, if any. A blank cell is null and no problem."""
    blank = _text.str.strip_chars() == ""
    texts = cells.to_frame("text").select(pl.when(~blank).then(_text))
    parse, complaint = _PARSERS[cell]
    problems = [pl.when(_text.is_not_null() & _value.is_null()).then(pl.lit(complaint))]
    if cell is Cell.PAST_TIME:
        problems.append(pl.when(_value > now + timedelta(days=1)).then(pl.lit("is more than a day in the future")))
    if cell in (Cell.PAST_TIME, Cell.DATE):
        days = _text.cast(pl.Float64, strict=False).is_between(*_SPREADSHEET_DAYS)
        problems.append(pl.when(days & days.all()).then(pl.lit("is a spreadsheet's day number: format it as a date")))
    if cell is Cell.ID:
        rounded = _text.str.contains(r"^-?\d(\.\d+)?[eE]\+\d\d$")
        problems.append(pl.when(rounded).then(pl.lit("is a long number, rounded: export the column as text")))
    return texts.with_columns(value=parse(texts["text"])).select(_value, problem=pl.coalesce(problems))


def _ids(texts: pl.Series) -> pl.Series:
    return texts.set(texts.str.len_chars() > MAX_ID_CHARACTERS, None)


def _numbers(texts: pl.Series) -> pl.Series:
    numbers = texts.str.strip_chars().str.replace(r"^(-?\d+),(\d\d?)$", "$1.$2").cast(pl.Float64, strict=False)
    return numbers.set(~numbers.is_finite(), None)


def _flags(texts: pl.Series) -> pl.Series:
    return texts.str.strip_chars().str.to_lowercase().replace_strict(_FLAGS, default=None, return_dtype=pl.Boolean)


def _lists(texts: pl.Series) -> pl.Series:
    parts = texts.str.split("|")
    if texts.str.starts_with("[").any():
        parts = pl.Series([_split(each) for each in texts], dtype=pl.List(pl.String))
    return parts.list.eval(pl.element().str.strip_chars()).list.filter(pl.element() != "")


def _split(cell: str | None) -> list[str] | None:
    if cell is None:
        return None
    try:
        parts = msgspec.json.decode(cell, type=list[str | int | float | None])
    except msgspec.ValidationError:
        return None if cell.startswith(("[{", "[[")) else cell.split("|")
    except msgspec.DecodeError:
        return cell.split("|")
    return [str(part) for part in parts if part is not None]


def _times(texts: pl.Series) -> pl.Series:
    texts = texts.str.strip_chars().str.to_uppercase()
    iso = texts.str.replace(r"^(\S+) (\d)", "${1}T$2").str.replace(r" ?(UTC|GMT)$", "Z").str.replace(r" ([+-])", "$1")
    times = pl.repeat(None, texts.len(), dtype=TIME, eager=True)
    # The patterns keep 01-02-03 from being read as the year 1, and 20240131 as seconds.
    for pattern, formats in ((r"^\d{4}-", _ISO_FORMATS), (r"^(19|20)\d{6}(T|$)", _BASIC_ISO_FORMATS)):
        for spelling in formats:
            if (unread := times.is_null() & iso.str.contains(pattern)).any():
                read = iso.set(~unread, None).str.to_datetime(spelling, time_unit="us", time_zone="UTC", strict=False)
                times = times.fill_null(read)
    times = times.fill_null(_epochs(texts))
    return times.set(~times.dt.year().is_between(1, 9999), None)


def _epochs(texts: pl.Series) -> pl.Series:
    number = pl.when(_text.str.contains(r"^-?\d{1,14}(\.\d+)?$")).then(_text.cast(pl.Float64, strict=False))
    microseconds = number * pl.when(number.abs() < SMALLEST_EPOCH_IN_MILLISECONDS).then(1e6).otherwise(1e3)
    return texts.to_frame("text").select(microseconds.round().cast(pl.Int64).cast(TIME)).to_series()


def _dates(texts: pl.Series) -> pl.Series:
    """Times, where a bare year or month means its first day."""
    whole = texts.str.strip_chars().str.replace(r"^(\d{4})(\.0)?$", "$1-01").str.replace(r"^(\d{4}-\d\d)$", "$1-01")
    return _times(whole)


_NOT_A_TIME = "is not a time: write ISO 8601 (2024-03-31T09:30:00Z), or epoch seconds or milliseconds"
_PARSERS: dict[Cell, tuple[Callable[[pl.Series], pl.Series], str]] = {
    Cell.ID: (_ids, f"is longer than {MAX_ID_CHARACTERS:,} characters"),
    Cell.TEXT: (pl.Series.clone, ""),
    Cell.LIST: (_lists, "is not a list of texts"),
    Cell.NUMBER: (_numbers, "is not a finite number"),
    Cell.FLAG: (_flags, "is neither true nor false"),
    Cell.PAST_TIME: (_times, _NOT_A_TIME),
    Cell.DATE: (_dates, _NOT_A_TIME),
}
