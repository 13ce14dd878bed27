"""A page of a reader's recommendations, ready to be shown and reported on."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from msgspec.structs import replace

from suggestry.clients.articles import Article
from suggestry.clients.claims import Showing
from suggestry.live.catalogue import UnknownItemError
from suggestry.recommend.query import Query
from suggestry.recommend.responses import ServedList, with_cards
from suggestry.service.worker import Worker


@dataclass(frozen=True)
class Suggestion:
    article: Article
    reason: str
    showing: Showing


@dataclass(frozen=True)
class Suggestions:
    entries: list[Suggestion]
    showing: Showing
    """Of the list as a whole."""
    next_cursor: str | None

    @classmethod
    def of(cls, worker: Worker, query: Query, found: ServedList) -> Self:
        assert query.user_id
        showing, entries = Showing(query.user_id, found.trace_token, query.client, query.device), []
        for entry in with_cards(found).recommendations:
            with suppress(UnknownItemError):  # It has been taken down this instant.
                item = worker.item(entry.resource.id)
                entries.append(Suggestion(Article.of(item), entry.reason.text, replace(showing, item_id=item.id)))
        return cls(entries, showing, found.next_cursor)
