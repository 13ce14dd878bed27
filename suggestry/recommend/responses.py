"""The shape of every list: as a route makes it, and as the API sends it."""

from collections.abc import Iterable
from typing import Generic, NamedTuple, Self, TypeVar
from urllib.parse import quote

import msgspec

from suggestry.bundle.cards import Card
from suggestry.core.text import key_of
from suggestry.recommend.query import Query

MOST_NAMED = 3

Resource = TypeVar("Resource")


class Reason(msgspec.Struct, gc=False, omit_defaults=True):
    source: str
    text: str
    people: list[str] = []
    """Up to `MOST_NAMED` of the followed users whom the text speaks of."""


class Person(msgspec.Struct):
    id: str
    href: str


class PageEntry(msgspec.Struct, gc=False):
    """An item or a person, with its card as JSON."""

    id: str
    card: bytes
    reason: Reason
    is_person: bool = False
    rule: str | None = None
    """The id of the rule that pinned or boosted it."""

    @classmethod
    def of_person(cls, user_id: str, reason: Reason) -> Self:
        card = msgspec.json.encode(Person(user_id, f"/v1/users/{quote(user_id, safe='')}"))
        return cls(user_id, card, reason, is_person=True)

    @property
    def key(self) -> int:
        """The entry's key in a cursor. A person and an item may have the same id."""
        return key_of(self.id) ^ self.is_person


class Page(NamedTuple):
    """What a route gives, before it is traced."""

    route: str
    entries: list[PageEntry]
    has_more: bool
    fallback: bool


def page_of(route: str, query: Query, entries: Iterable[PageEntry], *, fallback: bool = False) -> Page:
    """The next page of entries that need no more filtering."""
    found, size, has_more = query.next_page((entry.key, entry) for entry in entries)
    return Page(route, list(found.values())[:size], has_more, fallback and bool(found))


class Recommendation(msgspec.Struct, Generic[Resource], gc=False):
    rank: int
    resource: Resource
    reason: Reason


class ListOf(msgspec.Struct, Generic[Resource], omit_defaults=True):
    trace_token: str
    release: str
    fallback: bool
    """The list's own source had nothing or has failed, so these are what anyone might get."""
    next_cursor: str | None
    recommendations: list[Recommendation[Resource]]
    variant: str | None = None
    """Only a list that is in an experiment has one."""


ServedList = ListOf[msgspec.Raw]
"""Each item's `Card` is still the JSON that the release holds, so a response copies it and no more."""


def with_cards(served: ServedList) -> ListOf[Card]:
    return msgspec.json.decode(msgspec.json.encode(served), type=ListOf[Card])
