"""Prometheus metrics, summed over the workers."""

import asyncio
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from litestar.types import ASGIApp, Message, Receive, Scope, Send
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from suggestry.core.errors import StorageError
from suggestry.delivery.fetching import PATIENCE_SECONDS
from suggestry.delivery.worker import Worker
from suggestry.recommend.responses import Page
from suggestry.releases.history import History
from suggestry.storage.eventlog.log import first_receipt

_OWN = CollectorRegistry()
_LATENCY = Histogram(
    "suggestry_request_seconds",
    "How long requests take.",
    ["route", "status"],
    buckets=(0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5),
    registry=_OWN,
)
_LISTS = Counter("suggestry_lists", "Lists served, as `ok`, `fallback` or `empty`.", ["list", "outcome"], registry=_OWN)
_latency_of, _lists_of = cache(_LATENCY.labels), cache(_LISTS.labels)


def timed(app: ASGIApp) -> ASGIApp:
    async def measure(scope: Scope, receive: Receive, send: Send) -> None:
        start = time.perf_counter()

        async def observe(message: Message) -> None:
            if message["type"] == "http.response.start":
                _latency_of(scope.get("path_template", "unknown"), message["status"]).observe(
                    time.perf_counter() - start
                )
            await send(message)

        await app(scope, receive, observe)

    return measure


def count_list(page: Page) -> None:
    _lists_of(page.route, "empty" if not page.entries else "fallback" if page.fallback else "ok").inc()


async def exposition(worker: Worker) -> bytes:
    try:
        history = await asyncio.wait_for(worker.read(History.load), PATIENCE_SECONDS)
    except (StorageError, TimeoutError):
        history = None
    registry = CollectorRegistry()
    registry.register(_Gauges(worker, history))
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        registry.register(MultiProcessCollector(None))  # type: ignore[no-untyped-call]
    else:
        registry.register(_OWN)
    return generate_latest(registry)


@dataclass(eq=False)
class _Gauges(Collector):
    worker: Worker
    history: History | None
    """None while the database is away. The ages are then unknown, and are left out."""

    def collect(self) -> Iterator[GaugeMetricFamily]:
        worker, now = self.worker, self.worker.clock()
        yield GaugeMetricFamily(
            "suggestry_database_up", "Whether the state database answers.", self.history is not None
        )
        if self.history is None or not (release := worker.release):
            return
        published = self.history.publication(release.id)
        age = GaugeMetricFamily(
            "suggestry_release_age_seconds", "Since the served release was published.", labels=["release"]
        )
        age.add_metric([release.id], now - published.at.timestamp() if published else 0)
        yield age
        for name, description, offset in (
            ("event_lag", "The age of the oldest write that this worker has not applied yet.", worker.offset),
            (
                "build_lag",
                "The age of the oldest write that the served release has not learnt from.",
                release.manifest.facts["log_offset"],
            ),
        ):
            oldest = first_receipt(worker.db, offset) or now
            yield GaugeMetricFamily(f"suggestry_{name}_seconds", description, max(now - oldest, 0))
