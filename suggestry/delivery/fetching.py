"""Fetch what a request needs from outside the live state, so that its stages have nothing to wait for."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

from suggestry.delivery.searcher import Searcher
from suggestry.delivery.streams import Stream
from suggestry.recommend.request import Request, SearchResult
from suggestry.recommend.stages import Route
from suggestry.storage.databases import Direct
from suggestry.storage.eventlog.traces import last_visits

if TYPE_CHECKING:
    from suggestry.stream.following import Follower

PATIENCE_SECONDS = 2

T = TypeVar("T")

logger = logging.getLogger(__name__)


async def fetch(route: Route, request: Request, searcher: Searcher, streams: Mapping[str, Stream]) -> None:
    """Fill in `request.fetched`. Whatever fails, is slow or is not running is left out, and degrades the list."""
    fetched, client, query = request.fetched, request.client, request.query

    async def consult(name: str, question: "Callable[[Follower], T]") -> T | None:
        stream = streams.get(name)
        request.degraded |= not stream
        return await _in_time(request, f"The query {name}", stream.consult(question)) if stream else None

    await searcher.embed_if_few()
    for text, by_words, by_meaning, is_interest in route.searches(request):
        fetched.searches[text] = SearchResult(
            await _in_time(request, "Search", asyncio.to_thread(searcher.by_words, text, by_words, is_interest)),
            await _in_time(request, "Search by meaning", searcher.by_meaning(text, by_meaning)),
        )
    if route.is_personal and client.rerank_by:
        fetched.rating_of = await consult(client.rerank_by, lambda run: run.ratings_for(query.user_id or ""))
    if route.is_personal and client.stream:
        fetched.stream_list = await consult(client.stream, lambda run: run.list_for(query.user_id or "", query.client))


def fetch_last_visits(db: Direct, jobs: Sequence[tuple[Route, Request]]) -> None:
    """Fill in `fetched.last_visit` wherever a first page must differ from it, with one query for the whole batch."""
    varied = [each for route, each in jobs if route.is_personal and each.client.vary_visits and not each.query.cursor]
    if asked := [(each.query.user_id or "", each.query.client, each.visit) for each in varied]:
        for request, item_ids in zip(varied, last_visits(db, asked), strict=True):
            request.fetched.last_visit = item_ids


async def _in_time(request: Request, part: str, work: Awaitable[T | None]) -> T | None:
    try:
        found = await asyncio.wait_for(work, PATIENCE_SECONDS)
    except Exception as error:
        request.fall_back(part, error)
        return None
    request.degraded |= found is None
    return found
