"""What the clients show a reader: articles and people with their reasons, and the side of the newsfeed."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self
from urllib.parse import quote

import msgspec

from suggestry.bundle.cards import WholeItem
from suggestry.delivery.lists import notifications, request_to_inspect, serve
from suggestry.delivery.portal.tokens import Showing
from suggestry.delivery.worker import Worker
from suggestry.recommend import people
from suggestry.recommend.live.catalogue import UnknownItemError
from suggestry.recommend.query import Query
from suggestry.recommend.responses import ListOf, Reason, ServedList
from suggestry.recommend.social_proof import people_you_follow

_AUTHORS_NAMED = 3
_EXCERPT_CHARACTERS = 280
_WEB_URL = re.compile(r"https?://[^/\\?#\s][^\x00-\x1f\x7f]*", re.IGNORECASE)
_NOTIFICATIONS, _PEOPLE = 3, 4


@dataclass(frozen=True)
class Article:
    id: str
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
        month = f"{item.published:%b}\N{NO-BREAK SPACE}{item.published.year}" if item.published else None
        origin = " · ".join(filter(None, [item.source, month]))
        title = " ".join((item.title or "").split()) or item.id
        byline, url = _byline(item.authors), web_url(item.url)
        return cls(item.id, title, byline, origin, item.text or "", item.tags, item.language, url)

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

    @classmethod
    def of(cls, item: WholeItem, reason: str, of_list: Showing, position: int | None = None) -> Self:
        return cls(Article.of(item), reason, msgspec.structs.replace(of_list, item_id=item.id, position=position))


@dataclass(frozen=True)
class Person:
    id: str
    reason: str
    is_followed: bool = False


@dataclass(frozen=True)
class Suggestions:
    """One page of a list."""

    entries: list[Suggestion | Person]
    showing: Showing
    """The claim for the list as a whole."""
    next_cursor: str | None

    @classmethod
    def of(cls, worker: Worker, query: Query, found: ServedList) -> Self:
        page = msgspec.json.decode(msgspec.json.encode(found), type=ListOf[dict[str, Any]])
        showing = showing_of(query, found.trace_token)
        entries: list[Suggestion | Person] = []
        for entry in page.recommendations:
            card, reason = entry.resource, with_names(entry.reason)
            if "title" not in card:
                entries.append(Person(card["id"], reason))
                continue
            with suppress(UnknownItemError):  # It has been taken down this instant.
                entries.append(Suggestion.of(worker.item(card["id"]), reason, showing, entry.rank))
        return cls(entries, showing, found.next_cursor)

    @property
    def articles(self) -> list[Suggestion]:
        return [each for each in self.entries if isinstance(each, Suggestion)]


@dataclass(frozen=True)
class Sidebar:
    notifications: Suggestions
    to_follow: Suggestions

    @classmethod
    async def of(cls, worker: Worker, query: Query) -> Self:
        notified = await serve(worker, notifications(worker), replace(query, limit=_NOTIFICATIONS))
        return cls(Suggestions.of(worker, query, notified), await whom_to_follow(worker, query))


@dataclass(frozen=True)
class IdleInterests:
    """The interests that bring a reader no articles, by cause."""

    unmatched: list[str] = field(default_factory=list)
    """No article has every word of these."""
    exhausted: list[str] = field(default_factory=list)
    """The reader has seen every match of these, or may not be shown it."""

    @classmethod
    async def of(cls, worker: Worker, query: Query) -> Self:
        """Both lists are empty if the search has failed, since nothing is then known."""
        request, idle = await request_to_inspect(worker, query), cls()
        for interest, matches in zip(request.interests, request.matches, strict=True):
            if not (request.degraded or request.eligible[matches.ascending].any()):
                (idle.exhausted if len(matches.ascending) else idle.unmatched).append(interest)
        return idle


async def whom_to_follow(worker: Worker, query: Query) -> Suggestions:
    return Suggestions.of(worker, query, await serve(worker, people.who_to_follow, replace(query, limit=_PEOPLE)))


def showing_of(query: Query, trace_token: str | None) -> Showing:
    assert query.user_id
    return Showing(query.user_id, trace_token, query.client, query.device)


def with_names(reason: Reason) -> str:
    """A reason's text, naming the people that it speaks of. Traces keep the text without them.

    >>> with_names(Reason("", "2 people you follow liked this", ["ada", "bo"]))
    'ada and bo, whom you follow, liked this'
    >>> with_names(Reason("", "5 people you follow liked this", ["ada", "bo", "cy"]))
    '5 people you follow liked this, among them ada, bo and cy'
    """
    if not reason.people:
        return reason.text
    *others, last = sorted(reason.people)
    names = f"{', '.join(others)} and {last}" if others else last
    if reason.text.startswith(all_named := people_you_follow(len(reason.people))):
        return f"{names}, whom you follow,{reason.text.removeprefix(all_named)}"
    return f"{reason.text}, among them {names}"
