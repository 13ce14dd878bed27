"""What the clients show a reader: articles with their reasons, and the side of the newsfeed."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self
from urllib.parse import quote

import msgspec

from suggestry.bundle.cards import WholeItem
from suggestry.clients.tokens import Showing
from suggestry.live.catalogue import UnknownItemError
from suggestry.recommend import people
from suggestry.recommend.query import Query
from suggestry.recommend.responses import ListOf, ServedList, with_cards
from suggestry.service.lists import notifications, serve
from suggestry.service.worker import Worker

_AUTHORS_NAMED = 3
_EXCERPT_CHARACTERS = 280
_WEB_URL = re.compile(r"https?://[^/\\?#\s][^\x00-\x1f\x7f]*", re.IGNORECASE)
_NOTIFICATIONS, _PEOPLE = 3, 4


@dataclass(frozen=True)
class Article:
    title: str
    byline: str
    origin: str
    text: str
    tags: list[str]
    language: str | None
    url: str | None
    """The item's URL, if it is safe to link to."""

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
    """The URL in ASCII, if it is an absolute http(s) URL.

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


@dataclass(frozen=True)
class Suggestion:
    article: Article
    reason: str
    showing: Showing


@dataclass(frozen=True)
class Suggestions:
    entries: list[Suggestion]
    showing: Showing
    """The claim for the list as a whole."""
    next_cursor: str | None

    @classmethod
    def of(cls, worker: Worker, query: Query, found: ServedList) -> Self:
        entries = []
        for entry in with_cards(found).recommendations:
            with suppress(UnknownItemError):  # It has been taken down this instant.
                item = worker.item(entry.resource.id)
                entries.append(Suggestion(Article.of(item), entry.reason.text, _showing(found, query, item.id)))
        return cls(entries, _showing(found, query), found.next_cursor)


@dataclass(frozen=True)
class SidebarEntry:
    name: str
    reason: str
    showing: Showing | None
    """The claim for an item. A person has none, and their name is their id."""


@dataclass(frozen=True)
class Sidebar:
    notifications: list[SidebarEntry]
    to_follow: list[SidebarEntry]

    @classmethod
    async def of(cls, worker: Worker, query: Query) -> Self:
        notified = await serve(worker, notifications(worker), replace(query, limit=_NOTIFICATIONS))
        suggested = await serve(worker, people.who_to_follow, replace(query, limit=_PEOPLE))
        return cls(_sidebar_entries(notified, query), _sidebar_entries(suggested, query))


def _sidebar_entries(found: ServedList, query: Query) -> list[SidebarEntry]:
    page = msgspec.json.decode(msgspec.json.encode(found), type=ListOf[dict[str, Any]])
    entries = []
    for entry in page.recommendations:
        card = entry.resource
        showing = _showing(found, query, card["id"]) if "title" in card else None
        entries.append(SidebarEntry(card.get("title") or card["id"], entry.reason.text, showing))
    return entries


def _showing(found: ServedList, query: Query, item_id: str | None = None) -> Showing:
    assert query.user_id
    return Showing(query.user_id, found.trace_token, query.client, query.device, item_id)
