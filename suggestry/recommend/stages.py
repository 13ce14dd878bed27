"""The stages of a request for items: retrieve and rank, boost, adjust, page, and explain.

`Request` holds the context and the eligible items. A worker fetches what must be awaited before these stages, and
traces the page after them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from suggestry.recommend.adjustments.boosts import boosted
from suggestry.recommend.candidates import Candidates, Row
from suggestry.recommend.paging import PINNED, fill_page
from suggestry.recommend.reasons import put_in_words
from suggestry.recommend.request import Request, Search
from suggestry.recommend.responses import Page, PageEntry, Reason
from suggestry.recommend.scoring import rank
from suggestry.recommend.social_proof import add_social_proof

Adjustment = Callable[[Request, Candidates], Candidates]

_EDITORS_CHOICE = Reason("pin", "Chosen by the editors")


@dataclass(frozen=True, eq=False)
class Route:
    """What one kind of list is made of."""

    name: str
    """The route's name in traces and reports."""
    source: Callable[[Request], Candidates] | None = None
    """One source that keeps its own order. Without it, the live ranker orders the candidates of all its sources."""
    adjustments: tuple[Adjustment, ...] = ()
    filling: Callable[[Request], Iterator[Candidates]] = lambda request: iter(())
    """The items that take any room left on the page. A list that has nothing else is labelled a fallback."""
    searches: Callable[[Request], Sequence[Search]] = lambda request: ()
    """What must be fetched from the search index first."""
    is_personal: bool = False
    """Whether the list is a user's own, which takes the client's continuous queries and differs from visit to visit."""
    repeats_titles: bool = False
    takes_boosts: bool = True


def make_pages(jobs: Sequence[tuple[Route, Request]]) -> list[Page]:
    """A page for each request.

    All requests take one stage before any takes the next, because a stage costs a third less while its code is in the
    processor's cache.
    """
    routes, requests = zip(*jobs, strict=True)
    ranked = iter(rank([request for route, request in jobs if not route.source]))
    found = [route.source(request) if route.source else next(ranked) for route, request in jobs]
    found = list(map(_adjust, routes, requests, found))
    filled = list(map(_fill, routes, requests, found))
    return list(map(_explain, routes, requests, found, filled))


def make_page(route: Route, request: Request) -> Page:
    return make_pages([(route, request)])[0]


def _adjust(route: Route, request: Request, found: Candidates) -> Candidates:
    if route.takes_boosts:
        found = boosted(request, found)
    for adjust in route.adjustments:
        found = adjust(request, found)
    return found


def _fill(route: Route, request: Request, found: Candidates) -> tuple[list[Row], bool]:
    filling = (boosted(request, each) if route.takes_boosts else each for each in route.filling(request))
    return fill_page(request, found, filling, repeats_titles=route.repeats_titles)


def _explain(route: Route, request: Request, found: Candidates, filled: tuple[list[Row], bool]) -> Page:
    (rows, has_more), entries = filled, []
    policy, records, id_and_card = request.policy, request.records, request.live.catalogue.id_and_card
    for item, code, evidence in rows:
        item_id, card = id_and_card(record := item if records is None else records.item(item))
        if policy and code == PINNED:
            entries.append(PageEntry(item_id, card, _EDITORS_CHOICE, False, policy.pins[item].rule_id))
        else:
            boost = policy.strongest_boost(record) if policy and route.takes_boosts else None
            entries.append(PageEntry(item_id, card, put_in_words(request, item, code, evidence), False, boost))
    add_social_proof(request, [item for item, _, _ in rows], entries)
    is_only_filling = bool(rows) and not any(map(request.eligible.item, found.items.data))
    return Page(route.name, entries, has_more, is_only_filling or request.degraded)
