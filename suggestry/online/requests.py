"""One request's way from its sources to a traced list."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar
from urllib.parse import quote

import msgspec
import numpy as np

from suggestry.data.tables import ANYONE
from suggestry.online.asks import Ask, Cursor
from suggestry.online.filters import Shuffle, allowed, barred_for, fill_page
from suggestry.online.lanes import social_proof
from suggestry.online.lists import Entry, Listing, ListOf, Person, Reason
from suggestry.online.live import NOTHING_LATELY
from suggestry.online.picks import Picks
from suggestry.online.traces import Trace, last_visit, token_of
from suggestry.online.worker import Hits, Serving, Worker
from suggestry.ranking.facts import Mask, Numbers
from suggestry.releases.release import NO_ITEMS, Reader
from suggestry.text import key_of

PATIENCE_SECONDS = 2

T = TypeVar("T")
logger = logging.getLogger(__name__)


class Offer(msgspec.Struct, gc=False):
    id: str
    card: bytes
    reason: Reason
    is_person: bool = False

    @property
    def key(self) -> int:
        """A person and an item may have the same id."""
        return key_of(self.id) ^ self.is_person


def person_card(user_id: str) -> bytes:
    return msgspec.json.encode(Person(user_id, f"/v1/users/{quote(user_id, safe='')}"))


class Request:
    """One request's view of one release."""

    def __init__(self, worker: Worker, ask: Ask, serving: Serving | None = None) -> None:
        self.worker, self.ask, self.serving, self.now = worker, ask, serving or worker.current(), worker.clock()
        self.live = live = self.serving.live
        self.reader = live.release.reader(ask.user_id) if ask.user_id else Reader()
        self.lately = live.users.get(ask.user_id or ANYONE, NOTHING_LATELY)
        self.barred = barred_for(live, ask, self.reader)
        self.client = live.release.settings.client(ask.client)
        period = self.client.visit_minutes * 60
        self.visit = ask.cursor.visit if ask.cursor else int(self.now // period * period)
        self.degraded = False
        """Whether the list lacks a source of its own, which labels it a fallback."""
        self.is_live = bool(ask.cursor and ask.cursor.live)

    @property
    def user(self) -> int | None:
        """Their number in the follow graph."""
        return self.live.people.number(self.ask.user_id) if self.ask.user_id else None

    def bar(self, items: list[int]) -> None:
        self.barred = np.concatenate([self.barred, np.array(items, np.int32)])

    def allowed(self, items: Numbers) -> Mask:
        return allowed(self.live, items.astype(np.int32), self.ask, self.barred, self.now)

    def shuffle(self, who: str) -> Shuffle:
        ask, client = self.ask, self.client
        varied = ask.user_id and client.vary_visits and not ask.cursor
        before = last_visit(self.worker.db, ask.user_id or "", ask.client, self.visit) if varied else ()
        return Shuffle(client, f"{who} {ask.client} {self.visit}", self.lately.shown, before)

    def answer(self, route: str, sources: Iterable[Picks], shuffle: Shuffle | None = None) -> Listing:
        ask, live, catalogue = self.ask, self.live, self.live.catalogue
        page = fill_page(live, sources, ask, self.barred, self.now, shuffle)
        fallback = bool(page.served) and not page.from_first_source
        offers = [Offer(*catalogue.id_and_card(item), Reason(source, text)) for item, source, text in page.served]
        items = [item for item, _, _ in page.served]
        for item, (text, people) in (self.from_graph(lambda: self._social_proof(items)) or {}).items():
            offer = offers[items.index(item)]
            offer.reason = Reason(offer.reason.source, text, people)
        return self._listing(route, offers, has_more=page.has_more, fallback=fallback)

    def answer_with(self, route: str, offers: Iterable[Offer], *, fallback: bool = False) -> Listing:
        """The next page of offers that have been filtered already."""
        found, size, has_more = self.ask.next_page((offer.key, offer) for offer in offers)
        return self._listing(route, list(found.values())[:size], has_more=has_more, fallback=fallback and bool(found))

    def from_graph(self, work: Callable[[], T]) -> T | None:
        """None if the live graph is off, or if it fails."""
        try:
            return work() if self.live.release.settings.live.enabled else None
        except Exception as error:
            self._fall_back("The live graph", error)
            return None

    async def hits(self, terms: list[str], limit: int) -> Hits:
        return await self.wait_for("Search", asyncio.to_thread(self.serving.search, tuple(terms), limit)) or []

    async def wait_for(self, part: str, work: Awaitable[T]) -> T | None:
        """None if it fails or is slow."""
        try:
            return await asyncio.wait_for(work, PATIENCE_SECONDS)
        except Exception as error:
            self._fall_back(part, error)
            return None

    def _fall_back(self, part: str, error: Exception) -> None:
        logger.warning("%s failed, so the list falls back: %s", part, type(error).__name__)
        self.degraded = True

    def _social_proof(self, items: list[int]) -> dict[int, tuple[str, list[str]]]:
        followed = NO_ITEMS if (user := self.user) is None else self.live.people.follows[user]
        return social_proof(self.live, followed, items) if len(followed) and items else {}

    def _listing(self, route: str, offers: list[Offer], *, has_more: bool, fallback: bool) -> Listing:
        ask, earlier = self.ask, self.ask.cursor.served if self.ask.cursor else ()
        fallback |= self.degraded
        entries = [
            Entry(rank, msgspec.Raw(each.card), each.reason) for rank, each in enumerate(offers, len(earlier) + 1)
        ]
        cursor = Cursor(self.visit, (*earlier, *[each.key for each in offers]), self.is_live)
        served = msgspec.json.encode([(each.id, each.reason.source) for each in offers]).decode()
        trace_id, release = self.worker.tracer.new_id(self.now), self.live.release.id
        self.worker.tracer.record(
            Trace(trace_id, ask.user_id, ask.client, ask.device, route, release, fallback, len(earlier) + 1, served)
        )
        return ListOf(token_of(trace_id), release, fallback, cursor.encode() if has_more else None, entries)
