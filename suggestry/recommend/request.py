"""A request's context: the reader, the client, the moment, and which items are eligible."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property
from itertools import islice
from typing import Protocol, TypeVar

from suggestry.bundle.release import Reader
from suggestry.core.arrays import Mask
from suggestry.data.tables import ANYONE
from suggestry.live.state import NO_ACTIVITY, LiveState
from suggestry.recommend.query import Query
from suggestry.search.index import Hits

PATIENCE_SECONDS = 2
RECENT_LIKES = 5
_MOST_INTERESTS = 10

T = TypeVar("T")

logger = logging.getLogger(__name__)


class Services(Protocol):
    """What a request can ask of the process around it."""

    async def search(self, terms: tuple[str, ...], limit: int) -> Hits: ...

    async def stream_list(self, name: str, user_id: str, client: str | None) -> list[str] | None:
        """The ids that a continuous query gives a user. None if the query is not running."""

    async def stream_ratings(self, name: str, user_id: str, item_ids: Sequence[str]) -> list[float] | None:
        """What it predicts for these items: nothing for a user whom it does not know, and None if it is not running."""

    def last_visit(self, user_id: str, client: str | None, before: float) -> list[str]:
        """The ids on the first page that the user last got from this client."""


class Request:
    """One request's view of one release."""

    def __init__(self, live: LiveState, services: Services, query: Query, now: float) -> None:
        self.live, self.services, self.query, self.now = live, services, query, now
        self.reader = live.release.reader(query.user_id) if query.user_id else Reader()
        self.activity = live.users.get(query.user_id or ANYONE, NO_ACTIVITY)
        self.client = live.release.settings.client(query.client)
        period = self.client.visit_minutes * 60
        self.visit = query.cursor.visit if query.cursor else int(now // period * period)
        self.degraded = False
        """Whether the list lacks a source of its own, which labels it a fallback."""
        self.is_live = bool(query.cursor and query.cursor.live)
        self.viewed = live.catalogue.works_of(query.item_ids)
        """The items that the query says are being looked at, oldest first."""
        self._eligible: tuple[int, Mask] | None = None

    @property
    def user(self) -> int | None:
        """The reader's number in the follow graph."""
        return self.live.people.number(self.query.user_id) if self.query.user_id else None

    @property
    def eligible(self) -> Mask:
        """For each item, whether this list may show it. Read it anew after an `await`, when there may be more items."""
        live, query = self.live, self.query
        if not self._eligible or self._eligible[0] != live.catalogue.revision:
            mask = live.eligibility.mask(query.filters, self.now).copy()
            mask[live.seen_or_written(query.user_id or ANYONE, self.reader)] = False
            if query.exclude or self.viewed:
                mask[[*live.catalogue.works_of(query.exclude), *self.viewed]] = False
            self._eligible = live.catalogue.revision, mask
        return self._eligible[1]

    @cached_property
    def interests(self) -> list[str]:
        """Those that the reader states now."""
        profile = self.activity.profile
        stated = profile["interests"] if "interests" in profile else self.live.release.interests(self.reader)
        return (stated or [])[:_MOST_INTERESTS]

    @cached_property
    def recent_likes(self) -> list[int]:
        """Newest first."""
        return list(islice((item for item, liked in self.activity.history(self.reader) if liked), RECENT_LIKES))

    def from_graph(self, work: Callable[[], T]) -> T | None:
        """None if the live graph is off, or if it fails."""
        try:
            return work() if self.live.release.settings.live.enabled else None
        except Exception as error:
            self._fall_back("The live graph", error)
            return None

    async def hits(self, terms: list[str], limit: int) -> Hits:
        return await self.wait_for("Search", self.services.search(tuple(terms), limit)) or []

    async def wait_for(self, part: str, work: Awaitable[T | None]) -> T | None:
        """None if it fails, is slow or is not running."""
        try:
            found = await asyncio.wait_for(work, PATIENCE_SECONDS)
        except Exception as error:
            self._fall_back(part, error)
            return None
        self.degraded |= found is None
        return found

    def _fall_back(self, part: str, error: Exception) -> None:
        logger.warning("%s failed, so the list falls back: %s", part, type(error).__name__)
        self.degraded = True
