"""The stages of a request for items: retrieve, adjust, page and explain. `Request` is its context and eligibility."""

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass

from suggestry.recommend.candidates import Candidates
from suggestry.recommend.paging import fill_page
from suggestry.recommend.reasons import put_in_words
from suggestry.recommend.request import Request
from suggestry.recommend.responses import Page, PageEntry
from suggestry.recommend.social_proof import add_social_proof

Source = Callable[[Request], Awaitable[Candidates]]
Adjustment = Callable[[Request, Candidates], Awaitable[Candidates]]
Filling = Callable[[Request], Iterator[Candidates]]


@dataclass(frozen=True)
class Route:
    """What one kind of list is made of."""

    name: str
    """As traces and reports have it."""
    source: Source
    adjustments: tuple[Adjustment, ...] = ()
    filling: Filling = lambda request: iter(())
    """What takes the room that is left. A list that has nothing else is labelled a fallback."""
    leading: Callable[[Request], Awaitable[Candidates | None]] | None = None
    """What goes before the source's candidates, if anything does."""
    shuffled: bool = False

    async def __call__(self, request: Request) -> Page:
        found = await self.source(request)
        for adjust in self.adjustments:
            found = await adjust(request, found)
        first = await self.leading(request) if self.leading else None

        def lists() -> Iterator[Candidates]:
            yield from (found,) if first is None else (first, found)
            yield from self.filling(request)

        rows, has_more, is_own = fill_page(request, lists(), shuffled=self.shuffled)
        card = request.live.catalogue.id_and_card
        entries = [PageEntry(*card(item), put_in_words(request, *reason)) for item, *reason in rows]
        add_social_proof(request, [item for item, _, _ in rows], entries)
        return Page(self.name, entries, has_more, fallback=bool(rows) and not is_own)
