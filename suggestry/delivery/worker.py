"""A worker: the live state, the database and the traces of one process, as requests use them."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import TypeVar

from sqlalchemy import Connection

from suggestry.analytics.experiments.scoreboard import Scoreboard
from suggestry.bundle.cards import WholeItem
from suggestry.bundle.release import Release
from suggestry.core.batching import Batcher
from suggestry.core.errors import SuggestryError
from suggestry.delivery.fetching import fetch_last_visits
from suggestry.delivery.portal.links import revocations_by_user
from suggestry.delivery.streams import Stream
from suggestry.delivery.switching import Serving, Switcher
from suggestry.ingest.posts.writing import Batch, PostedEvent, Receipt, write_change
from suggestry.recommend.request import Request
from suggestry.recommend.responses import Page
from suggestry.recommend.stages import Route, make_pages
from suggestry.site.home import Home
from suggestry.storage.eventlog.entries import Event, Follow, Update
from suggestry.storage.eventlog.traces import Tracer
from suggestry.storage.keys import Scope, digest, scopes_by_digest
from suggestry.storage.transactions import Transactions
from suggestry.stream.notifications.notifier import Notifier

_LOOP_PATIENCE_SECONDS = 1
"""How long the event loop waits for a silent database, once, before it goes on without it."""

T = TypeVar("T")


class NotReadyError(SuggestryError):
    pass


class Worker:
    """Requests use it from one event loop, and nothing else touches the `LiveState` that is being served."""

    def __init__(self, home: Home, clock: Callable[[], float] = time.time) -> None:
        self.home, self.clock = home, clock
        self.tracer = Tracer(home.state)
        self.scoreboard = Scoreboard(home)
        self.notifier = Notifier(home)
        self.streams: dict[str, Stream] = {}
        self.db = home.state.direct(_LOOP_PATIENCE_SECONDS)
        self.transactions = Transactions(home.state)
        self.switcher = Switcher(home, clock)
        self.current_together = Batcher[None, Serving](lambda asked: [self.current()] * len(asked))
        """As `current`, with one look at the log for all of the requests that have arrived together."""
        self.make_page = Batcher(self._make_pages)
        self._revocations_together = Batcher(self._start_reading_revocations)
        self._scopes: dict[str, Scope] = {}

    def current(self) -> Serving:
        """What to serve from, with every write that any worker has acknowledged."""
        if (serving := self.switcher.current(self.db)) is None:
            raise NotReadyError("No release is being served. Build one, and approve it.")
        return serving

    def refresh(self) -> None:
        """Switch to the live release. A running service does this by itself."""
        self.switcher.refresh()

    def _make_pages(self, jobs: Sequence[tuple[Route, Request]]) -> list[Page]:
        fetch_last_visits(self.db, jobs)
        return make_pages(jobs)

    @property
    def release(self) -> Release | None:
        return serving.live.release if (serving := self.switcher.serving) else None

    @property
    def offset(self) -> int:
        """The offset of the last entry of the log that has been applied."""
        return serving.live.offset if (serving := self.switcher.serving) else 0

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

    async def count_revocations(self, user_id: str) -> int | None:
        """How often a reader's tokens have been revoked, or None if they are erased. One read serves many requests."""
        reading = await self._revocations_together(user_id)
        return (await asyncio.shield(reading)).get(user_id)

    def _start_reading_revocations(self, user_ids: Sequence[str]) -> list[asyncio.Task[dict[str, int]]]:
        return [asyncio.create_task(self.read(lambda db: revocations_by_user(db, user_ids)))] * len(user_ids)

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

    def load_keys(self) -> None:
        with self.home.state.read() as db:
            self._scopes = scopes_by_digest(db)

    def close(self) -> None:
        with closing(self.db), closing(self.transactions), closing(self.notifier):
            self.tracer.flush()
