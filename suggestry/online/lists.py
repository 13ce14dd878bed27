"""The shape of every list."""

from typing import Generic, TypeVar

import msgspec

from suggestry.releases.cards import Card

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


class Entry(msgspec.Struct, Generic[Resource], gc=False):
    rank: int
    resource: Resource
    reason: Reason


class ListOf(msgspec.Struct, Generic[Resource]):
    trace_token: str
    release: str
    fallback: bool
    """The list's own source had nothing or has failed, so these are what anyone might get."""
    next_cursor: str | None
    recommendations: list[Entry[Resource]]


Listing = ListOf[msgspec.Raw]
"""Each item's `Card` is still the JSON that the release holds, so a response copies it and no more."""


def with_cards(listing: Listing) -> ListOf[Card]:
    return msgspec.json.decode(msgspec.json.encode(listing), type=ListOf[Card])
