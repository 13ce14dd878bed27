"""Serve a list: make a request's context, run its route, and trace what comes of it."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

import msgspec

from suggestry.eventlog.traces import Trace, last_visit, token_of
from suggestry.notifications.listing import notified
from suggestry.recommend.query import Cursor, Query
from suggestry.recommend.request import Request, Services
from suggestry.recommend.responses import ListOf, Page, Recommendation, ServedList
from suggestry.search.index import Hits
from suggestry.service.worker import Serving, Worker

AnyRoute = Callable[[Request], Awaitable[Page]]


async def serve(
    worker: Worker, route: AnyRoute, query: Query, on_page: Callable[[Page], None] | None = None
) -> ServedList:
    serving = await worker.current_together()
    request = Request(serving.live, _Services(worker, serving), query, worker.clock())
    page = await route(request)
    name, entries, has_more, fallback = page = page._replace(fallback=page.fallback or request.degraded)
    earlier, release = query.cursor.served if query.cursor else (), serving.live.release.id
    trace_id, first = worker.tracer.new_id(request.now), len(earlier) + 1
    if query.traced:
        if on_page:
            on_page(page)
        served = msgspec.json.encode([(each.id, each.reason.source) for each in entries]).decode()
        worker.tracer.record(
            Trace(trace_id, query.user_id, query.client, query.device, name, release, fallback, first, served)
        )
    cursor = Cursor(request.visit, (*earlier, *[each.key for each in entries]))
    ranked = [Recommendation(rank, msgspec.Raw(each.card), each.reason) for rank, each in enumerate(entries, first)]
    return ListOf(token_of(trace_id), release, fallback, cursor.encode() if has_more else None, ranked)


def notifications(worker: Worker) -> AnyRoute:
    """The route of a user's notifications, which alone needs the database."""

    async def route(request: Request) -> Page:
        async with worker.transactions.deadline():
            await worker.notifier.record(request.live, request.now)
            return await notified(request, worker.transactions)

    return route


@dataclass(slots=True)
class _Services(Services):
    worker: Worker
    serving: Serving

    async def search(self, terms: tuple[str, ...], limit: int, needs_all: bool) -> Hits:
        return await asyncio.to_thread(self.serving.search, terms, limit, needs_all)

    async def stream_list(self, name: str, user_id: str, client: str | None) -> list[str] | None:
        stream = self.worker.streams.get(name)
        return await stream.consult(lambda run: run.list_for(user_id, client)) if stream else None

    async def stream_ratings(self, name: str, user_id: str, item_ids: Sequence[str]) -> list[float] | None:
        stream = self.worker.streams.get(name)
        return await stream.consult(lambda run: run.ratings_for(user_id, item_ids)) if stream else None

    def last_visit(self, user_id: str, client: str | None, before: float) -> list[str]:
        return last_visit(self.worker.db, user_id, client, before)
