"""The fields that feeds write in many ways: dates, authors, pictures, and text with shortcodes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cache
from typing import Any

import polars as pl
from more_itertools import unique_everseen
from selectolax.lexbor import LexborHTMLParser

from suggestry.data.tables import Cell
from suggestry.ingest.rows.cells import parse_column
from suggestry.ingest.rows.markup import MAX_TAGS

_LANGUAGES = ("en", "de", "es", "fr", "it", "nl", "pt")
"""Dates are tried in these besides the feed's language, since a server may be set to another."""
_MOST_IN_WORDS = 5_000
"""dateparser takes milliseconds for each date, so a feed could otherwise hold up a poll for minutes."""
_WEEKDAY = re.compile(r"^[^\W\d]+\.?,\s*")
_NO_DATE = re.compile(r"[a-z]\s-?000[01]\s|^000[01]-|^1970-01-01[T ]00:00|\b0?1 Jan 1970 00:00")
_AMBIGUOUS = re.compile(r"\b(IST|AST)\b|\b\d\d?[-/.]\d\d?[-/.]\d\d|^[\d.,\s]+$|.{80}")
"""A zone's name that several zones share, digits in an unknown order, or too much text to be a date."""

_EMAIL = re.compile(r"[<(]?(?<![^\s<(])[^\s<>()@]+@[^\s<>()@]+[>)]?")
_NO_PICTURE = re.compile(r"gravatar\.com/|/avatars?/|/emoji/|/smilies/|feedburner\.com/|/_/stat\?|^data:")
_SMALLEST_PICTURE = 100

_SHORTCODE = re.compile(r"\[/?(?P<name>[a-zA-Z][\w-]*)(?P<attributes>\s[^\[\]]*)?/?\]")
_KNOWN_SHORTCODE = re.compile(r"(caption|gallery|embed|audio|video|playlist)$|(et_pb|vc|fusion|av|su|cs|wp)_")
_NO_PROSE = re.compile(r"\[(embed|vc_raw_html|vc_raw_js)\b[^\[\]]*\][^\[]*")


def read_dates(texts: Sequence[str], language: str) -> tuple[list[datetime | None], list[str]]:
    """Each text's time, and the texts that cannot be read. A placeholder, such as the year 1, is no time.

    >>> read_dates(["gio, 12 nov 2026 08:30 CEST", "soon"], "en")[0][0].isoformat()
    '2026-11-12T06:30:00+00:00'
    """
    texts = ["" if _NO_DATE.search(text) else _WEEKDAY.sub("", text) for text in texts]
    parsed = parse_column(pl.Series(texts, dtype=pl.String), Cell.DATE, datetime.now(UTC))
    is_unread = parsed["problem"].is_not_null()
    times = parsed.select(pl.when(~is_unread).then("value")).to_series().to_list()
    for row in is_unread.arg_true().head(_MOST_IN_WORDS):
        times[row] = _in_words(texts[row], language)
    return times, [text for text, time in zip(texts, times, strict=True) if text and not time]


def _in_words(text: str, language: str) -> datetime | None:
    """Read a date with a named zone, or a month in another language."""
    return None if _AMBIGUOUS.search(text) else _date_parser(language[:2].lower()).get_date_data(text).date_obj


@cache
def _date_parser(language: str) -> Any:
    from dateparser.data import language_order  # Only now, since it is slow to load.
    from dateparser.date import DateDataParser

    languages = unique_everseen(each for each in ("en", language, *_LANGUAGES) if each in language_order)
    strictly = {"STRICT_PARSING": True, "PARSERS": ["absolute-time"]}
    in_utc = {"TIMEZONE": "UTC", "TO_TIMEZONE": "UTC", "RETURN_AS_TIMEZONE_AWARE": True}
    return DateDataParser(list(languages), use_given_order=True, settings=strictly | in_utc)


def author_names(given: Iterable[str]) -> list[str]:
    """Each name once, without e-mail addresses.

    >>> author_names(["ann@quay.example (Ann Reed)", "Ann Reed <ann@quay.example>", "bo@quay.example", "Cy (editor)"])
    ['Ann Reed', 'Cy (editor)']
    """
    names = (re.sub(r'^[("](.*)[)"]$', r"\1", _EMAIL.sub("", each).strip()) for each in given)
    return list(unique_everseen(filter(None, names), key=str.casefold))


def width_of(attributes: Any) -> int | None:
    width = attributes.get("width") or ""
    return int(width) if width.isdecimal() and len(width) < 6 else None


def is_picture(url: str | None, width: int | None = None) -> bool:
    """Whether an image could illustrate an article, as an avatar, an icon or a tracking pixel could not."""
    return bool(url and not _NO_PICTURE.search(url)) and (width is None or width >= _SMALLEST_PICTURE)


def pictures_in(markup: str) -> Iterator[str]:
    if "<img" in markup and markup.count("<") <= MAX_TAGS:
        for image in LexborHTMLParser(markup).css("img"):
            url = image.attributes.get("data-src") or image.attributes.get("src") or ""
            if is_picture(url, width_of(image.attributes)):
                yield url


def without_shortcodes(text: str) -> str:
    """Remove WordPress's shortcodes: those that are known, have attributes, or are closed later.

    >>> without_shortcodes('[row][button size="2"]Their [sic] bread[/row]').strip()
    'Their [sic] bread'
    """
    closed = set(re.findall(r"\[/([\w-]+)\]", text))

    def replacement(found: re.Match[str]) -> str:
        has_attributes = re.match(r"\s+[\w-]+=", found["attributes"] or "")
        return " " if has_attributes or found["name"] in closed or _KNOWN_SHORTCODE.match(found["name"]) else found[0]

    return _SHORTCODE.sub(replacement, _NO_PROSE.sub(" ", text))
