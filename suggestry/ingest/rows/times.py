"""Read times in the ways that programs, databases and spreadsheets write them."""

from enum import StrEnum

import polars as pl

from suggestry.data.tables import TIME

SMALLEST_EPOCH_IN_MILLISECONDS = 1e11
"""As seconds this is the year 5138, and as milliseconds 1973."""


class DateOrder(StrEnum):
    DMY = "dmy"
    MDY = "mdy"
    YMD = "ymd"


_ISO_FORMATS = ("%FT%T%.f%#z", "%FT%T%.f", "%FT%R%#z", "%FT%R", "%F")
_BASIC_ISO_FORMATS = ("%Y%m%dT%H%M%S%.f%#z", "%Y%m%dT%H%M%S%.f", "%Y%m%d%H%M%S", "%Y%m%d")
_MONTHS = "JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER"
_MONTH_NUMBERS = {name[:size]: number for number, name in enumerate(_MONTHS.split(), 1) for size in (3, 4, 9)}

_WEEKDAY = r"^(?:(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? )?"
_CLOCK = (
    r"(?:(?:,? |T|:| AT )(?<hour>\d\d?)(?<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?) ?(?<half>[AP]M)?"
    r" ?(?:UTC|GMT|Z|\(UTC\))?(?:(?<zone>[+-]\d\d(?::?\d\d)?)(?: \(.*\))?)?)?$"
)
_DAY, _NAME, _YEAR = r"(?<day>\d\d?)(?:ST|ND|RD|TH)?", r"(?<month>[A-Z]{3,9})\.?", r"(?<year>\d{4}|\d\d)"
_PLAIN_DATES = (
    r"(?<year>\d{4})[-/.](?<month>\d\d?)[-/.](?<day>\d\d?)",
    rf"{_DAY}\.?[-/ ]?{_NAME},?[-/ ]?{_YEAR}",
    rf"{_NAME}[- ]{_DAY},?[- ]{_YEAR}",
)
_ORDERED_DATES = {
    DateOrder.DMY: rf"(?<day>\d\d?)[-/.] ?(?<month>\d\d?)[-/.] ?{_YEAR}",
    DateOrder.MDY: rf"(?<month>\d\d?)[-/.](?<day>\d\d?)[-/.]{_YEAR}",
    DateOrder.YMD: r"(?<year>\d\d)[-/.](?<month>\d\d)[-/.](?<day>\d\d)",
}

_text = pl.col("text")


def read_times(texts: pl.Series, order: DateOrder | None) -> pl.DataFrame:
    """Each text's `value`, or null, and whether it is null for being `ambiguous`."""
    times = pl.concat([_machine_times(chunk["text"]) for chunk in _slices(texts.to_frame("text"))])
    unread = texts.filter(times.is_null()).drop_nulls().unique()
    found = pl.DataFrame({"text": texts, "value": times.cast(TIME)}).with_columns(ambiguous=False)
    if unread.len():
        written = found.select(_text).join(_written_times(unread, order), "text", "left", maintain_order="left")
        found = found.with_columns(pl.col("value").fill_null(written["value"]), written["ambiguous"].fill_null(False))
    return found.select(pl.when(pl.col("value").dt.year().is_between(1, 9999)).then("value"), "ambiguous")


def doubtful_epochs(texts: pl.Series, times: pl.Series) -> pl.Series:
    """Which texts were read as epochs near 1970, and so may be dates in digits, such as 202403 or 250320240930.

    None is doubtful if the column also has an epoch from another time.
    """
    is_near = times.dt.year().is_between(1960, 1979).fill_null(False)
    if not is_near.any():
        return is_near
    is_epoch = (_epochs(texts.str.strip_chars()) == times).fill_null(False)
    return is_epoch & is_near & (not (is_epoch & ~is_near).any())


def _slices(texts: pl.DataFrame) -> list[pl.DataFrame]:
    """Each step makes a copy of the text, so a long column is read in parts."""
    return list(texts.iter_slices(500_000)) or [texts]


def _machine_times(texts: pl.Series) -> pl.Series:
    """ISO 8601 and epochs."""
    texts = texts.str.strip_chars()
    iso = texts.str.replace(" ", "T", literal=True)
    times = pl.repeat(None, texts.len(), dtype=TIME, eager=True)
    # The patterns keep 01-02-03 from being read as the year 1, and 20240131 as seconds.
    for pattern, formats in ((r"^\d{4}-", _ISO_FORMATS), (r"^(19|20)\d{6}(T|$|\d{6}$)", _BASIC_ISO_FORMATS)):
        fits = iso.str.contains(pattern)
        for spelling in formats:
            if (unread := times.is_null() & fits).any():
                read = iso.set(~unread, None).str.to_datetime(
                    spelling, time_unit="us", time_zone="UTC", strict=False, cache=False
                )
                times = times.fill_null(read)
    return times.fill_null(_epochs(texts)) if times.has_nulls() else times


def _epochs(texts: pl.Series) -> pl.Series:
    number = pl.when(_text.str.contains(r"^-?(0|[1-9]\d{0,13})(\.\d+)?$")).then(_text.cast(pl.Float64, strict=False))
    scaled = number * pl.when(number.abs() < SMALLEST_EPOCH_IN_MILLISECONDS).then(1e6).otherwise(1e3)
    # With 16 digits it counts microseconds, and with 19 nanoseconds.
    exact = _text.str.extract(r"^(1\d{15})(?:\d{3})?$").cast(pl.Int64)
    return texts.to_frame("text").select(pl.coalesce(scaled.round().cast(pl.Int64), exact).cast(TIME)).to_series()


def _written_times(texts: pl.Series, order: DateOrder | None) -> pl.DataFrame:
    """A column settles its own order if only one order makes dates of all of it, as 25/03/2024 does."""
    tidy = texts.str.to_uppercase().str.replace_all(r"\s+", " ").str.strip_chars()
    plain = pl.repeat(None, texts.len(), dtype=TIME, eager=True)
    for date in _PLAIN_DATES:
        plain = plain.fill_null(_read(tidy.set(plain.is_not_null(), None), date))
    rest = tidy.set(plain.is_not_null(), None)
    readings = pl.DataFrame({each: _read(rest, _ORDERED_DATES[each]) for each in ([order] if order else DateOrder)})
    readable = readings.select(pl.coalesce(pl.all())).to_series().count()
    readings = readings.select([each.name for each in readings if each.count() == readable] or pl.all())
    earliest, latest = pl.min_horizontal(pl.all()), pl.max_horizontal(pl.all())
    value = pl.coalesce(plain, pl.when(earliest == latest).then(earliest))
    return readings.select(text=texts, value=value, ambiguous=earliest != latest)


def _read(texts: pl.Series, date: str) -> pl.Series:
    """Respell as ISO 8601 the texts that match, and read that."""
    year, month, hour = pl.col("year").cast(pl.Int32, strict=False), pl.col("month"), pl.col("hour")
    century = pl.when(pl.col("year").str.len_chars() > 2).then(0).when(year < 69).then(2000).otherwise(1900)
    hour, half = hour.fill_null("0").cast(pl.Int32, strict=False), pl.col("half")
    iso = pl.format(
        "{}-{}-{}T{}{}{}",
        year + century,
        month.replace({name: str(number) for name, number in _MONTH_NUMBERS.items()}),
        "day",
        pl.when(half.is_null()).then(hour).when(hour <= 12).then(hour % 12 + 12 * (half == "PM")),
        pl.col("rest").fill_null(":00").str.replace(",", "."),
        pl.col("zone").fill_null(""),
    )
    parts = (chunk["text"].str.extract_groups(_WEEKDAY + date + _CLOCK) for chunk in _slices(texts.to_frame("text")))
    return pl.concat([_machine_times(each.struct.unnest().select(iso).to_series()) for each in parts])
