"""Lists that a worker really serves, and feedback on them, at times that a test chooses."""

import asyncio
from datetime import UTC, datetime, timedelta

from suggestry.delivery.console.provenance import look_up
from suggestry.delivery.lists import serve
from suggestry.delivery.worker import Worker
from suggestry.ingest.posts.writing import PostedEvent
from suggestry.recommend import routes
from suggestry.recommend.query import Query

MONDAY = datetime(2025, 3, 3, tzinfo=UTC)


class Traffic:
    """Visitors to a site, at so many hours after Monday began."""

    def __init__(self, site):
        self.hours = 0
        self.worker = Worker(site.home, lambda: (MONDAY + timedelta(hours=self.hours)).timestamp())
        self.worker.refresh()

    def serve(self, hours, limit, **ask):
        self.hours = hours
        served = asyncio.run(serve(self.worker, routes.POPULAR, Query(limit, user_id="visitor", **ask)))
        self.worker.tracer.flush()
        return served

    def items(self, served):
        return [each["item_id"] for each in asyncio.run(look_up(self.worker, served.trace_token)).served]

    def answer(self, served, place, *events):
        item_id = self.items(served)[place - 1]
        for event in events:
            self.hours += 0.001
            self.post(PostedEvent("visitor", item_id, event, self.worker.clock(), trace_token=served.trace_token))

    def post(self, event):
        asyncio.run(self.worker.post_events([event]))

    def expire(self, before_hours):
        self.worker.tracer.expire(1, (MONDAY + timedelta(days=1, hours=before_hours)).timestamp())
