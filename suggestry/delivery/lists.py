"""Serve a list: make a request's context, run its route, and trace what comes of it."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

import msgspec

from suggestry.analytics.experiments.assignment import Treatment
from suggestry.delivery.fetching import fetch
from suggestry.delivery.switching import Serving
from suggestry.delivery.worker import Worker
from suggestry.recommend.query import Cursor, Query
from suggestry.recommend.request import Request
from suggestry.recommend.responses import ListOf, Page, Recommendation, ServedList
from suggestry.recommend.routes import VISIT
from suggestry.recommend.rules.policy import Policy
from suggestry.recommend.rules.rulebook import rulebook_of
from suggestry.recommend.sources import interests
from suggestry.recommend.stages import Route
from suggestry.storage.eventlog.traces import ServedEntry, Trace, encode_served, token_of
from suggestry.stream.notifications.listing import notified

AnyRoute = Route | Callable[[Request], Awaitable[Page]]
"""A list of items, or a function that makes a list with people in it."""


class Answer(NamedTuple):
    """A page of a list, with what its trace and its cursor need. The page may be shared, so do not change it."""

    query: Query
    release: str
    page: Page
    visit: int
    """When the visit began that the page was dithered for. Its cursor carries that to the next page."""
    policy: Policy | None
    variant: str | None
    experiment: int | None
    """The number of the experiment toward which the list counts."""

    @property
    def first_rank(self) -> int:
        return len(self.query.cursor.served) + 1 if self.query.cursor else 1

    def trace(self, trace_id: int) -> Trace:
        query, page = self.query, self.page
        served = encode_served(
            [ServedEntry(each.id, each.reason.source, each.reason.text, each.rule) for each in page.entries]
        )
        asked, made = (query.user_id, query.client, query.device), (page.route, self.release, page.fallback)
        return Trace(trace_id, *asked, *made, self.first_rank, served, self.variant, self.experiment)

    def as_list(self, trace_id: int) -> ServedList:
        page, earlier = self.page, self.query.cursor.served if self.query.cursor else ()
        cursor = (
            Cursor(self.visit, (*earlier, *[each.key for each in page.entries])).encode() if page.has_more else None
        )
        ranked = [
            Recommendation(rank, msgspec.Raw(each.card), each.reason)
            for rank, each in enumerate(page.entries, self.first_rank)
        ]
        return ListOf(token_of(trace_id), self.release, page.fallback, cursor, ranked, self.variant)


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
    found = await answer(worker, await worker.current_together(None), route, query, treatment)
    return traced(worker, found, on_page, hold)


def traced(
    worker: Worker,
    found: Answer,
    on_page: Callable[[Page], None] | None = None,
    hold: Callable[[Trace], None] | None = None,
) -> ServedList:
    """An answer as it is sent, once its trace has been recorded or handed to `hold`."""
    trace_id = worker.tracer.new_id(worker.clock())
    if found.query.traced:
        if on_page:
            on_page(found.page)
        (hold or worker.tracer.record)(found.trace(trace_id))
    return found.as_list(trace_id)


async def answer(
    worker: Worker, serving: Serving, route: AnyRoute, query: Query, treatment: Treatment | None = None
) -> Answer:
    """A list that has not been traced yet."""
    variant = experiment = None
    if isinstance(route, Route) and (
        treatment := treatment or await serving.experiments.treatment_of(query, worker.transactions)
    ):
        route, query = treatment.apply(route, query)
        variant, experiment = treatment.variant, treatment.counted_in(route, query)
    policy = await policy_for(worker, serving, query)
    request = Request(serving.live, query, worker.clock(), policy)
    if isinstance(route, Route):
        await fetch(route, request, serving.searcher, worker.streams)
        page = await worker.make_page((route, request))
    else:
        page = await route(request)
    return Answer(query, serving.live.release.id, page, request.visit, policy, variant, experiment)


async def request_to_inspect(worker: Worker, query: Query) -> Request:
    """A request as the live ranker's sources would get it, for a page that shows what they find."""
    serving = worker.current()
    if treatment := await serving.experiments.treatment_of(query, worker.transactions):
        _, query = treatment.apply(VISIT, query)
    policy = await policy_for(worker, serving, query)
    request = Request(serving.live, query, worker.clock(), policy)
    await fetch(VISIT, request, serving.searcher, worker.streams)
    interests.look_up(request)
    return request


async def policy_for(worker: Worker, serving: Serving, query: Query) -> Policy | None:
    """The rules that bear on a query now, or None if none do."""
    rulebook = await rulebook_of(serving.live, worker.transactions)
    return await rulebook.policy(worker.clock(), query.client, query.where, query.rules, query.user_id)


def notifications(worker: Worker) -> AnyRoute:
    """The route of a user's notifications, which alone needs the database."""

    async def route(request: Request) -> Page:
        async with worker.transactions.deadline():
            await worker.notifier.record(request.live, request.now)
            return await notified(request, worker.transactions)

    return route
