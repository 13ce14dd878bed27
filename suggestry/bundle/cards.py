"""Items as the API shows them."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Self
from urllib.parse import quote

import msgspec


class Card(msgspec.Struct):
    """An item as a list shows it."""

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
    image: str | None

    @classmethod
    def of(cls, item: Mapping[str, Any]) -> Self:
        """From a row of the filtered items."""
        fields = {
            **item,
            **{name: item[name] or [] for name in ("authors", "tags", "categories")},
            "id": item["item_id"],
            "href": f"/v1/items/{quote(item['item_id'], safe='')}",
            "metadata": msgspec.json.decode(item["metadata"] or "{}"),
        }
        return cls(*(fields[name] for name in cls.__struct_fields__))


class WholeItem(Card):
    text: str | None
    author_ids: list[str] | None
    canonical_id: str | None
