"""The stages of a request for items: retrieve and rank, boost, adjust, page, and explain.

`Request` is the two before them, context and eligibility, and `service.lists` the one after, the trace.
"""

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass

from suggestry.recommend.adjustments.boosts import boosted
from suggestry.recommend.candidates import Candidates, Row
from suggestry.recommend.lockstep import take_turns
from suggestry.recommend.paging import PINNED, fill_page
from suggestry.recommend.reasons import put_in_words
from suggestry.recommend.request import Request
from suggestry.recommend.responses import Page, PageEntry, Reason
from suggestry.recommend.social_proof import add_social_proof

Adjustment = Callable[[Request, Candidates], Awaitable[Candidates]]

_EDITORS_CHOICE = Reason("pin", "Chosen by the editors")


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
    takes_boosts: bool = True

    async def __call__(self, request: Request) -> Page:
        found = await self.retrieve(request)
        await take_turns()
        if self.takes_boosts:
            found = boosted(request, found)
        for adjust in self.adjustments:
            found = await adjust(request, found)
        query, last_visit = request.query, []
        if self.varies and query.user_id and request.client.vary_visits and not query.cursor:
            last_visit = await request.services.last_visit(query.user_id, query.client, request.visit)
        filling = (boosted(request, each) if self.takes_boosts else each for each in self.filling(request))
        rows, has_more = fill_page(request, found, filling, last_visit, repeats_titles=self.repeats_titles)
        await take_turns()
        entries = self._entries(request, rows)
        await take_turns()
        add_social_proof(request, [item for item, _, _ in rows], entries)
        fallback = bool(rows) and not any(map(request.eligible.item, found.items.data))
        return Page(self.name, entries, has_more, fallback)

    def _entries(self, request: Request, rows: list[Row]) -> list[PageEntry]:
        policy, records, id_and_card, entries = request.policy, request.records, request.live.catalogue.id_and_card, []
        for item, code, evidence in rows:
            item_id, card = id_and_card(record := item if records is None else records.item(item))
            if policy and code == PINNED:
                entries.append(PageEntry(item_id, card, _EDITORS_CHOICE, False, policy.pins[item].rule_id))
            else:
                boost = policy.strongest_boost(record) if policy and self.takes_boosts else None
                entries.append(PageEntry(item_id, card, put_in_words(request, item, code, evidence), False, boost))
        return entries
