"""The shapes of responses."""

import secrets
from datetime import datetime
from typing import Any, Self

from msgspec import Struct

from serving.paths import item_href
from suggestry.releases.release import Item, Recommendation


class Resource(Struct):
    id: str
    href: str
    title: str | None
    authors: list[str]
    tags: list[str]
    categories: list[str]
    source: str | None
    language: str | None
    published: datetime | None
    url: str | None
    metadata: dict[str, str | None]
    """The site's own columns."""

    @classmethod
    def of(cls, item: Item) -> Self:
        lists = {name: item[name] or [] for name in ("authors", "tags", "categories")}
        fields: dict[str, Any] = item | lists | {"id": item["item_id"], "href": item_href(item["item_id"])}
        return cls(*(fields[name] for name in cls.__struct_fields__))


class WholeResource(Resource):
    text: str | None
    canonical_id: str | None


class Reason(Struct):
    source: str
    text: str


class Entry(Struct):
    rank: int
    resource: Resource
    reason: Reason


class RecommendationList(Struct):
    trace_token: str
    release: str
    fallback: bool
    """True if the release does not know the user, who therefore gets what any visitor would."""
    next_cursor: str | None
    recommendations: list[Entry]

    @classmethod
    def of(cls, found: list[Recommendation], release: str, *, fallback: bool) -> Self:
        entries = [
            Entry(rank, Resource.of(each.item), Reason(each.source, each.reason)) for rank, each in enumerate(found, 1)
        ]
        return cls(secrets.token_urlsafe(8), release, fallback, None, entries)
