"""A page of a reader's recommendations, ready to be shown and reported on."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from msgspec.structs import replace

from suggestry.clients.articles import Article
from suggestry.clients.claims import Showing
from suggestry.online import listing
from suggestry.online.asks import Ask
from suggestry.online.lists import Listing, with_cards
from suggestry.online.worker import Worker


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
    def of(cls, worker: Worker, ask: Ask, found: Listing) -> Self:
        assert ask.user_id
        showing, entries = Showing(ask.user_id, found.trace_token, ask.client, ask.device), []
        for entry in with_cards(found).recommendations:
            with suppress(listing.UnknownItemError):  # It has been taken down this instant.
                item = listing.item(worker, entry.resource.id)
                entries.append(Suggestion(Article.of(item), entry.reason.text, replace(showing, item_id=item.id)))
        return cls(entries, showing, found.next_cursor)
