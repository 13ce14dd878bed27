"""Serve a list: make a request's context, run its route, and trace what comes of it."""

from collections.abc import Awaitable, Callable

import msgspec

from suggestry.analytics.experiments.assignment import Treatment
from suggestry.delivery.fetching import fetch
from suggestry.delivery.switching import Serving
from suggestry.delivery.worker import Worker
from suggestry.recommend.query import Cursor, Query
from suggestry.recommend.request import Request
from suggestry.recommend.responses import ListOf, Page, Recommendation, ServedList
from suggestry.recommend.routes import VISIT
from suggestry.recommend.rules.rulebook import rulebook_of
from suggestry.recommend.sources import interests
from suggestry.recommend.stages import Route
from suggestry.storage.eventlog.traces import ServedEntry, Trace, encode_served, token_of
from suggestry.stream.notifications.listing import notified

AnyRoute = Route | Callable[[Request], Awaitable[Page]]
"""A list of items, or a function that makes a list with people in it."""


async def serve(
    worker: Worker,
    route: AnyRoute,
    query: Query,
    on_page: Callable[[Page], None] | None = None,
    hold: Callable[[Trace], None] | None = None,
    treatment: Treatment | None = None,
) -> ServedList:
    """`hold` takes the trace in the tracer's place, as for a list that is to be recorded only once it is delivered.

    `treatment` takes the place of what the client's experiments would do, as for the preview of a variant.
    """
    serving = await worker.current_together(None)
    variant = experiment = None
    if isinstance(route, Route):
        treatment = treatment or await serving.experiments.treatment_of(query, worker.transactions)
        if treatment:
            route, query = treatment.apply(route, query)
            variant, experiment = treatment.variant, treatment.counted_in(route, query)
    request = await _request(worker, serving, query)
    if isinstance(route, Route):
        await fetch(route, request, serving.searcher, worker.streams)
        page = await worker.make_page((route, request))
    else:
        page = await route(request)
    trace = _trace_of(worker.tracer.new_id(request.now), request, page, variant, experiment)
    if query.traced:
        if on_page:
            on_page(page)
        (hold or worker.tracer.record)(trace)
    return _list_of(request, page, trace)


async def request_to_inspect(worker: Worker, query: Query) -> Request:
    """A request as the live ranker's sources would get it, for a page that shows what they find."""
    serving = worker.current()
    if treatment := await serving.experiments.treatment_of(query, worker.transactions):
        _, query = treatment.apply(VISIT, query)
    request = await _request(worker, serving, query)
    await fetch(VISIT, request, serving.searcher, worker.streams)
    interests.look_up(request)
    return request


async def _request(worker: Worker, serving: Serving, query: Query) -> Request:
    rulebook, now = await rulebook_of(serving.live, worker.transactions), worker.clock()
    policy = await rulebook.policy(now, query.client, query.where, query.rules, query.user_id)
    return Request(serving.live, query, now, policy)


def _trace_of(trace_id: int, request: Request, page: Page, variant: str | None, experiment: int | None) -> Trace:
    query, release = request.query, request.live.release.id
    served = encode_served(
        [ServedEntry(each.id, each.reason.source, each.reason.text, each.rule) for each in page.entries]
    )
    first_rank, asked = len(query.cursor.served) + 1 if query.cursor else 1, (query.user_id, query.client, query.device)
    return Trace(trace_id, *asked, page.route, release, page.fallback, first_rank, served, variant, experiment)


def _list_of(request: Request, page: Page, trace: Trace) -> ServedList:
    earlier, entries = request.query.cursor.served if request.query.cursor else (), page.entries
    cursor = Cursor(request.visit, (*earlier, *[each.key for each in entries])).encode() if page.has_more else None
    ranked = [
        Recommendation(rank, msgspec.Raw(each.card), each.reason) for rank, each in enumerate(entries, trace.first_rank)
    ]
    return ListOf(token_of(trace.id), trace.release, page.fallback, cursor, ranked, trace.variant)


def notifications(worker: Worker) -> AnyRoute:
    """The route of a user's notifications, which alone needs the database."""

    async def route(request: Request) -> Page:
        async with worker.transactions.deadline():
            await worker.notifier.record(request.live, request.now)
            return await notified(request, worker.transactions)

    return route
