"""An item, worded for a reader."""

import re
from dataclasses import dataclass
from typing import Self
from urllib.parse import quote

from suggestry.bundle.cards import WholeItem

_AUTHORS_NAMED = 3
_EXCERPT_CHARACTERS = 280
_WEB_URL = re.compile(r"https?://[^/\\?#\s][^\x00-\x1f\x7f]*", re.IGNORECASE)


@dataclass(frozen=True)
class Article:
    title: str
    byline: str
    origin: str
    text: str
    tags: list[str]
    language: str | None
    url: str | None
    """Safe to link to."""

    @classmethod
    def of(cls, item: WholeItem) -> Self:
        origin = " · ".join(filter(None, [item.source, f"{item.published:%b %Y}" if item.published else None]))
        title = " ".join((item.title or "").split()) or item.id
        return cls(title, _byline(item.authors), origin, item.text or "", item.tags, item.language, web_url(item.url))

    @property
    def excerpt(self) -> str:
        start = " ".join(self.text[:_EXCERPT_CHARACTERS].split())
        return start if len(self.text) <= _EXCERPT_CHARACTERS else start.rsplit(" ", 1)[0] + "…"


def web_url(url: str | None) -> str | None:
    """In ASCII, if it is an absolute http(s) URL.

    >>> web_url(" https://example.org/é?a=b c"), web_url("javascript:alert(1)"), web_url("//example.org")
    ('https://example.org/%C3%A9?a=b%20c', None, None)
    """
    found = _WEB_URL.fullmatch((url or "").strip())
    return quote(found[0], safe="%/:?#[]@!$&'()*+,;=") if found else None


def _byline(authors: list[str]) -> str:
    """
    >>> _byline(["Ada", "Bo", "Cy", "Di", "Ed"])
    'Ada, Bo, Cy and 2 more'
    """
    others = len(authors) - _AUTHORS_NAMED
    return ", ".join(authors) if others < 2 else f"{', '.join(authors[:_AUTHORS_NAMED])} and {others:,} more"
