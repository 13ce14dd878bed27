"""What one process serves from: the live release, kept up with the log, and its search index."""

import logging
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass
from typing import TypeVar

from sqlalchemy import Connection

from suggestry.analytics.counting import Counting
from suggestry.analytics.experiments.assignment import RunningExperiments
from suggestry.analytics.experiments.scoreboard import Scoreboard
from suggestry.bundle.cards import WholeItem
from suggestry.bundle.manifests import load_manifest
from suggestry.bundle.release import Release
from suggestry.core.arrays import NO_ITEMS
from suggestry.core.batching import Batcher
from suggestry.core.errors import SuggestryError
from suggestry.core.matrices.blas import one_blas_thread
from suggestry.delivery.fetching import fetch_last_visits
from suggestry.delivery.periodic import PeriodicTask, running_periodically
from suggestry.delivery.searcher import Searcher
from suggestry.delivery.streams import Stream, running_streams
from suggestry.graph import live_graph
from suggestry.ingest.posts.writing import Batch, PostedEvent, Receipt, write_change
from suggestry.ranking import kernels
from suggestry.recommend import scoring
from suggestry.recommend.live.checkpoints import Checkpoints
from suggestry.recommend.live.state import LiveState
from suggestry.recommend.query import Query
from suggestry.recommend.request import Request
from suggestry.recommend.responses import Page
from suggestry.recommend.stages import Route, make_pages
from suggestry.releases.history import live_release
from suggestry.releases.retention import checkpoint_folder, trim_cache
from suggestry.site.home import Home
from suggestry.storage.eventlog.entries import Event, Follow, Update
from suggestry.storage.eventlog.log import end_of_log
from suggestry.storage.eventlog.traces import Tracer
from suggestry.storage.keys import Scope, digest, scopes_by_digest
from suggestry.storage.site import count_rewrites
from suggestry.storage.transactions import Transactions
from suggestry.stream.notifications.notifier import Notifier, notified_until

logger = logging.getLogger(__name__)

_LOOP_PATIENCE_SECONDS = 1
"""How long the event loop waits for a silent database, once, before it goes on without it."""

T = TypeVar("T")


class NotReadyError(SuggestryError):
    pass


@dataclass(frozen=True)
class Serving:
    """Replaced whole, so that a request which holds one sees one release."""

    live: LiveState
    searcher: Searcher
    checkpoints: Checkpoints
    experiments: RunningExperiments


class Worker:
    """Requests use it from one event loop, and nothing else touches the `LiveState` that is being served."""

    def __init__(self, home: Home, clock: Callable[[], float] = time.time) -> None:
        self.home, self.clock = home, clock
        self.tracer = Tracer(home.state)
        self.scoreboard = Scoreboard(home)
        self.notifier = Notifier(home)
        self._counting = Counting(home)
        self.streams: dict[str, Stream] = {}
        self.db = home.state.direct(_LOOP_PATIENCE_SECONDS)
        self.transactions = Transactions(home.state)
        self._serving: Serving | None = None
        self.current_together = Batcher[None, Serving](lambda asked: [self.current()] * len(asked))
        """As `current`, with one look at the log for all of the requests that have arrived together."""
        self.make_page = Batcher(self._make_pages)
        self._rewrites = 0
        self._next_checkpoint = 0.0
        self._scopes: dict[str, Scope] = {}

    def current(self) -> Serving:
        """With every write that has been acknowledged, by any worker."""
        if (serving := self._serving) is None:
            raise NotReadyError("No release is being served. Build one, and approve it.")
        serving.live.catch_up(self.db)
        return serving

    def _make_pages(self, jobs: Sequence[tuple[Route, Request]]) -> list[Page]:
        fetch_last_visits(self.db, jobs)
        return make_pages(jobs)

    @property
    def release(self) -> Release | None:
        return self._serving.live.release if self._serving else None

    @property
    def offset(self) -> int:
        """Of the last entry of the log that has been applied."""
        return self._serving.live.offset if self._serving else 0

    def item(self, item_id: str) -> WholeItem:
        catalogue = self.current().live.catalogue
        return WholeItem.of(catalogue.item(catalogue.visible(item_id)))

    def profile(self, user_id: str) -> dict[str, object]:
        return self.current().live.profile(user_id)

    async def read(self, work: Callable[[Connection], T]) -> T:
        """Read from the database off the event loop, so that a stalled one holds up this request alone."""
        async with self.transactions.deadline():
            return await self.transactions.read(work)

    async def write(self, work: Callable[[Connection], T]) -> T:
        """Do some work in a transaction. When this returns, it is on disk."""
        async with self.transactions.deadline():
            return await self.transactions.write(work)

    async def post_events(self, rows: list[PostedEvent]) -> Receipt:
        names = self.release.settings.event_names if self.release else {}
        return await self.write(Batch.of(rows, names, self.clock()).write)

    async def post(self, change: Event | Update | Follow) -> None:
        await self.write(lambda db: write_change(db, change, self.clock()))

    def scope_of(self, key: str) -> Scope | None:
        if scope := self._scopes.get(hashed := digest(key)):
            return scope
        made_since = self.db.rows("SELECT scope FROM api_keys WHERE digest = ? AND NOT revoked", (hashed,))
        return Scope(made_since[0][0]) if made_since else None

    def refresh(self) -> None:
        """Switch to the live release, once it has caught up. If that fails, the present one goes on serving."""
        with self.home.state.read() as db:
            wanted, rewrites = live_release(db), count_rewrites(db)
            if not wanted:  # Not yet, or a restore has gone back to before the first.
                self._serving = None
            if not wanted or (self.release and (self.release.id, self._rewrites) == (wanted, rewrites)):
                return
            release = Release(self.home.lake, load_manifest(db, wanted))
            notified, end = notified_until(db), end_of_log(db)
            checkpoints = Checkpoints(checkpoint_folder(db, self.home), release)
        live = checkpoints.load() or LiveState(release)
        live.notified_until = notified
        live_graph.warm_up()
        kernels.warm_up()
        live.people.hubs_and_authorities(NO_ITEMS, "")
        with closing(self.home.state.direct()) as own:
            live.catch_up(own)
        if live.offset < end:
            raise NotReadyError("The database went away while the log was being replayed.")
        first = Query(item_ids=[release.item_ids.text(0)])
        scoring.warm_up(Request(live, first, self.clock()))
        with suppress(SuggestryError):  # The task that keeps checkpoints says what is wrong.
            checkpoints.save_if_due(live)
        searcher = Searcher(live, self.home.folder("cache", "search"))
        with suppress(Exception):  # Lists are still worth serving. Each search tries again, and says if it fails.
            searcher.open()
        self._serving = Serving(live, searcher, checkpoints, RunningExperiments(live))
        self._rewrites = rewrites
        logger.info("Serving release %s.", wanted)
        with self.home.state.read() as db:
            trim_cache(db, self.home)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Follow the live pointer, the keys and the log, write traces and run the queries, until the block ends."""
        periodic_tasks = [
            PeriodicTask("Switching to the live release", self.refresh),
            PeriodicTask("Following the log", self._follow_log),
            PeriodicTask("Embedding new items", self._embed),
            PeriodicTask("Keeping a checkpoint", self._keep_checkpoint),
            PeriodicTask("Loading the keys", self._load_keys),
            PeriodicTask("Writing traces", self.tracer.flush),
            PeriodicTask("Expiring traces", self._expire_traces, at_start=False),
            PeriodicTask("Keeping the running totals", self._keep_totals),
            PeriodicTask("Notifying readers", self._notify),
        ]
        try:
            async with running_periodically(*periodic_tasks):
                # A request's products are too small to share among BLAS's threads, which would only spin.
                with one_blas_thread(), running_streams(self.home) as self.streams:
                    yield
        finally:
            self.close()

    def close(self) -> None:
        with closing(self.db), closing(self.transactions), closing(self.notifier):
            self.tracer.flush()

    async def _follow_log(self) -> None:
        """So that the first request after a quiet spell has little to catch up on."""
        if self._serving:
            self.current()

    async def _embed(self) -> None:
        if self._serving:
            await self._serving.searcher.embed_waiting()

    async def _keep_checkpoint(self) -> None:
        """On the event loop, since the state must stand still. So it may take a hundredth of the time at most."""
        if self._serving and (start := time.monotonic()) >= self._next_checkpoint:
            try:
                self._serving.checkpoints.save_if_due(self._serving.live)
            finally:
                self._next_checkpoint = start + 100 * (time.monotonic() - start)

    def _load_keys(self) -> None:
        with self.home.state.read() as db:
            self._scopes = scopes_by_digest(db)

    async def _notify(self) -> None:
        if serving := self._serving:
            await self.notifier.record(serving.live, self.clock())
            await self.notifier.deliver(serving.live, self.clock())

    def _keep_totals(self) -> None:
        if release := self.release:
            self._counting.advance(release.settings.event_names, release.settings.clients)

    def _expire_traces(self) -> None:
        if serving := self._serving:
            self.scoreboard.keep_final_results(serving.live, now := self.clock())
            self.tracer.expire(serving.live.release.settings.traces.retention_days, now)
