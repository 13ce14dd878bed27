"""The stages of a request for items: retrieve and rank, adjust, page, and explain.

`Request` is the two before them, context and eligibility, and `service.lists` the one after, the trace.
"""

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass

from suggestry.recommend.candidates import Candidates
from suggestry.recommend.paging import fill_page
from suggestry.recommend.reasons import put_in_words
from suggestry.recommend.request import Request
from suggestry.recommend.responses import Page, PageEntry
from suggestry.recommend.social_proof import add_social_proof

Adjustment = Callable[[Request, Candidates], Awaitable[Candidates]]


@dataclass(frozen=True)
class Route:
    """What one kind of list is made of."""

    name: str
    """As traces and reports have it."""
    retrieve: Callable[[Request], Awaitable[Candidates]]
    """`ranking.ranked`, or one source that keeps its own order."""
    adjustments: tuple[Adjustment, ...] = ()
    filling: Callable[[Request], Iterator[Candidates]] = lambda request: iter(())
    """What takes the room that is left. A list that has nothing else is labelled a fallback."""
    varies: bool = False
    """Whether a user's first page differs from that of their last visit."""
    repeats_titles: bool = False

    async def __call__(self, request: Request) -> Page:
        found = await self.retrieve(request)
        for adjust in self.adjustments:
            found = await adjust(request, found)
        rows, has_more = fill_page(
            request, found, self.filling(request), varies=self.varies, repeats_titles=self.repeats_titles
        )
        card = request.live.catalogue.id_and_card
        entries = [PageEntry(*card(row[0]), put_in_words(request, *row)) for row in rows]
        add_social_proof(request, [item for item, _, _ in rows], entries)
        return Page(self.name, entries, has_more, fallback=bool(rows) and not request.eligible[found.items].any())
