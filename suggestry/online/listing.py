"""Every list that the service gives: which sources it draws on, in which order."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice

from suggestry.data.opinions import is_liked
from suggestry.data.tables import ANYONE
from suggestry.errors import SuggestryError
from suggestry.online import lanes, picks, predicted
from suggestry.online.asks import MAX_DEPTH, Ask
from suggestry.online.lists import Listing
from suggestry.online.live import NOTHING_LATELY, Live
from suggestry.online.picks import Picks
from suggestry.online.requests import Request
from suggestry.online.traces import PERSONAL
from suggestry.online.worker import Worker
from suggestry.releases.cards import WholeItem
from suggestry.text import interest_terms, search_terms

_RECENT_LIKES = 5
_MOST_INTERESTS = 10
_HITS_PER_INTEREST = 100
_HITS, _HITS_WHEN_NARROW = MAX_DEPTH + 100, 5_000


class UnknownItemError(SuggestryError):
    def __init__(self) -> None:
        super().__init__("There is no such item.")


async def recommendations(worker: Worker, ask: Ask) -> Listing:
    """The release's list for `ask.user_id`, with what follows from their first reading or new interests since."""
    request = Request(worker, ask, await worker.current_together())
    live, reader, profile = request.live, request.reader, request.lately.profile
    listed = live.release.lists.get(ask.user_id or ANYONE)
    own = picks.from_release(live, listed) if listed else picks.NOTHING
    if request.client.rerank_by:
        own = await predicted.reranked(request, request.client.rerank_by, own)
    interests = profile.get("interests") or []
    if retyped := "interests" in profile and interests != live.release.interests(reader):
        own = picks.without_interests(own, set(live.release.interests(reader)).difference(interests))
    if request.lately.seen and not reader.liked.any() and (liked := _recent_likes(request)):
        own = _before(await _similar(request, liked), own)
    if retyped:
        matches = await _matching(request, interests)
        own = picks.woven(own, matches, range(0, 60, 2)) if reader.liked.any() else _before(matches, own)
    if live.catalogue.fresh:
        own = picks.woven(own, _fresh_picks(request))
    active = any(map(is_liked, request.lately.seen.values()))
    own = _with_live(
        request,
        own,
        lambda: lanes.walked(live, _recent_likes(request), request.now, request.visit, active=active),
        hot=bool(len(own.items)),
    )
    discipline = profile.get("discipline", reader.discipline)
    sources = chain([own], _for_anyone(live, discipline))
    if request.client.stream:
        sources = chain([await predicted.from_query(request, request.client.stream)], sources)
    return request.answer(PERSONAL, sources, request.shuffle(ask.user_id or ""))


async def for_visit(worker: Worker, item_ids: Sequence[str], ask: Ask) -> Listing:
    """For someone of whom nothing is known but the items that they have just looked at."""
    request = Request(worker, ask)
    catalogue = request.live.catalogue
    works = [int(catalogue.facts.work[number]) for each in item_ids if (number := catalogue.number(each)) is not None]
    request.bar(works)
    similar = await _similar(request, list(dict.fromkeys(works)))
    similar = _with_live(
        request,
        similar,
        lambda: lanes.walked(request.live, works[::-1], request.now, request.visit, active=True),
    )
    sources = chain([similar], _for_anyone(request.live, None))
    return request.answer("visit", sources, request.shuffle(" ".join(item_ids)))


async def similar_items(worker: Worker, item_id: str, ask: Ask) -> Listing:
    request = Request(worker, ask)
    work = int(request.live.catalogue.facts.work[_visible(request.live, item_id)])
    request.bar([work])
    similar = await _similar(request, [work])
    similar = _with_live(request, similar, lambda: lanes.read_alongside(request.live, work))
    return request.answer("similar", chain([similar], picks.popular(request.live)))


def popular(worker: Worker, ask: Ask) -> Listing:
    request = Request(worker, ask)
    request.degraded = bool(ask.discipline and not picks.discipline_chart(request.live, ask.discipline))
    return request.answer("popular", picks.popular(request.live, ask.discipline))


def trending(worker: Worker, ask: Ask) -> Listing:
    request = Request(worker, ask)
    live = request.live
    rising = picks.within_discipline(live, next(picks.charts(live, "trending"), picks.NOTHING), ask.discipline)
    return request.answer("trending", chain([rising], picks.popular(live, ask.discipline)))


async def search(worker: Worker, query: str, ask: Ask) -> Listing:
    """Only what matches, so the list may be short."""
    request = Request(worker, replace(ask, archive=True))
    live, terms = request.live, search_terms(query)
    hits = await request.hits(terms, _HITS_WHEN_NARROW if ask.is_narrow else _HITS)
    found = picks.within_discipline(live, picks.searched(picks.relevance(live, terms, hits, "search")), ask.discipline)
    if request.degraded:
        return request.answer("search", chain([found], picks.popular(live, ask.discipline)))
    return request.answer("search", [found])


def item(worker: Worker, item_id: str) -> WholeItem:
    live = worker.current().live
    return WholeItem.of(live.catalogue.item(_visible(live, item_id)))


def profile(worker: Worker, user_id: str) -> dict[str, object]:
    """A user's `discipline` and `interests`, as they are now."""
    live = worker.current().live
    reader = live.release.reader(user_id)
    known = {"discipline": reader.discipline, "interests": live.release.interests(reader)}
    known |= live.users.get(user_id, NOTHING_LATELY).profile
    return {"discipline": known["discipline"] or None, "interests": known["interests"] or []}


def _visible(live: Live, item_id: str) -> int:
    catalogue = live.catalogue
    number = catalogue.number(item_id)
    if number is None or not catalogue.is_visible(number):
        raise UnknownItemError
    return number


def _for_anyone(live: Live, discipline: str | None) -> Iterable[Picks]:
    if not discipline and (listed := live.release.lists.get(ANYONE)):
        yield picks.from_release(live, listed)
    yield from picks.popular(live, discipline)


def _recent_likes(request: Request) -> list[int]:
    """Newest first."""
    history = request.lately.history(request.reader)
    return list(islice((item for item, liked in history if liked), _RECENT_LIKES))


def _before(first: Picks, second: Picks) -> Picks:
    return picks.woven(second, first, range(len(first.items)))


async def _similar(request: Request, items: list[int]) -> Picks:
    """An item that is new since the release is looked for by its title and tags."""
    live, searched = request.live, {}
    for seed in [each for each in items if live.catalogue.is_new(each)][:_RECENT_LIKES]:
        terms = live.catalogue.headline_terms(seed)
        hits = await request.hits(terms, _HITS_PER_INTEREST)
        searched[seed] = {item: score / 2 for item, score in picks.relevance(live, terms, hits, "similar").items()}
    return picks.similar_to(live, items, searched)


async def _matching(request: Request, interests: list[str]) -> Picks:
    matches = {}
    for interest in interests[:_MOST_INTERESTS]:
        terms = interest_terms(interest)
        hits = await request.hits(terms, _HITS_PER_INTEREST)
        matches[interest] = picks.relevance(request.live, terms, hits, "interest")
    return picks.of_interest(matches)


def _fresh_picks(request: Request) -> Picks:
    """Filtered here as well, so that an item which cannot be shown does not use up one of the few places."""
    live = request.live
    interests = request.lately.profile.get("interests", live.release.interests(request.reader)) or []
    found = picks.fresh_for(
        live, {each: interest_terms(each) for each in interests[:_MOST_INTERESTS]}, _recent_likes(request)
    )
    return picks.subset(found, request.allowed(found.items))


def _with_live(request: Request, released: Picks, walk: Callable[[], Picks], *, hot: bool = False) -> Picks:
    live, shares = request.live, request.live.release.settings.shares

    def mixed() -> Picks:
        hottest = lanes.hot(live, request.now) if hot and shares.hot else picks.NOTHING
        return lanes.mixed(live, released, walk(), hottest, shares, request.allowed)

    found = (request.from_graph(mixed) if request.is_live or not request.ask.cursor else None) or released
    request.is_live |= found is not released
    return found
