"""Serve a list: make a request's context, run its route, and trace what comes of it."""

from collections.abc import Awaitable, Callable

import msgspec

from suggestry.eventlog.traces import ServedEntry, Trace, encode_served, token_of
from suggestry.notifications.listing import notified
from suggestry.recommend.query import Cursor, Query
from suggestry.recommend.request import Request
from suggestry.recommend.responses import ListOf, Page, Recommendation, ServedList
from suggestry.recommend.stages import Route
from suggestry.rules.rulebook import rulebook_of
from suggestry.service.services import WorkerServices
from suggestry.service.worker import Worker

AnyRoute = Callable[[Request], Awaitable[Page]]


async def serve(
    worker: Worker,
    route: AnyRoute,
    query: Query,
    on_page: Callable[[Page], None] | None = None,
    hold: Callable[[Trace], None] | None = None,
) -> ServedList:
    """`hold` takes the trace in the tracer's place, as for a list that is to be recorded only once it is delivered."""
    serving = await worker.current_together()
    variant = experiment = None
    experiments = serving.experiments
    if (
        experiments.may_apply
        and isinstance(route, Route)
        and (treatment := await experiments.treatment_of(query, worker.transactions))
    ):
        route, query = treatment.apply(route, query)
        variant, experiment = treatment.variant, treatment.counted_in(route, query)
    rulebook, now = await rulebook_of(serving.live, worker.transactions), worker.clock()
    policy = await rulebook.policy(now, query.client, query.where, query.rules)
    request = Request(serving.live, WorkerServices(worker, serving), query, now, policy)
    page = await route(request)
    name, entries, has_more, fallback = page = page._replace(fallback=page.fallback or request.degraded)
    earlier, release = query.cursor.served if query.cursor else (), serving.live.release.id
    trace_id, first = worker.tracer.new_id(request.now), len(earlier) + 1
    if query.traced:
        if on_page:
            on_page(page)
        served = encode_served(
            [ServedEntry(each.id, each.reason.source, each.reason.text, each.rule) for each in entries]
        )
        asked = query.user_id, query.client, query.device, name
        (hold or worker.tracer.record)(Trace(trace_id, *asked, release, fallback, first, served, variant, experiment))
    cursor = Cursor(request.visit, (*earlier, *[each.key for each in entries]))
    ranked = [Recommendation(rank, msgspec.Raw(each.card), each.reason) for rank, each in enumerate(entries, first)]
    return ListOf(token_of(trace_id), release, fallback, cursor.encode() if has_more else None, ranked, variant)


def notifications(worker: Worker) -> AnyRoute:
    """The route of a user's notifications, which alone needs the database."""

    async def route(request: Request) -> Page:
        async with worker.transactions.deadline():
            await worker.notifier.record(request.live, request.now)
            return await notified(request, worker.transactions)

    return route
