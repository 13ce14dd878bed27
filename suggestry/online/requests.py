"""One request's way from its sources to a traced list."""

from collections.abc import Iterable

import msgspec
import numpy as np

from suggestry.data.tables import ANYONE
from suggestry.online.asks import Ask, Cursor
from suggestry.online.filters import Shuffle, fill_page
from suggestry.online.lists import Entry, Listing, ListOf, Reason
from suggestry.online.live import Lately
from suggestry.online.picks import Picks
from suggestry.online.traces import Trace, last_visit, token_of
from suggestry.online.worker import Worker
from suggestry.ranking.facts import Numbers
from suggestry.releases.release import NO_ITEMS, Reader

NOTHING_LATELY = Lately()


class Request:
    """One request's view of one release."""

    __slots__ = ("ask", "barred", "lately", "live", "now", "reader", "serving", "visit", "worker")

    def __init__(self, worker: Worker, ask: Ask) -> None:
        self.worker, self.ask, self.serving, self.now = worker, ask, worker.current(), worker.clock()
        self.live = live = self.serving.live
        self.reader = live.release.reader(ask.user_id) if ask.user_id else Reader()
        self.lately = live.users.get(ask.user_id or ANYONE, NOTHING_LATELY)
        since = [*self.lately.seen, *live.catalogue.written_by.get(ask.user_id or ANYONE, ())]
        records = np.concatenate([self.reader.seen, self.reader.own, np.array(since, np.int32) if since else NO_ITEMS])
        self.barred: Numbers = live.catalogue.facts.work[records]  # One may have been tied to another work since.
        period = live.release.settings.client(ask.client).visit_minutes * 60
        self.visit = ask.cursor.visit if ask.cursor else int(self.now // period * period)

    def shuffle(self, who: str) -> Shuffle:
        ask, client = self.ask, self.live.release.settings.client(self.ask.client)
        varied = ask.user_id and client.vary_visits and not ask.cursor
        before = last_visit(self.worker.db, ask.user_id or "", ask.client, self.visit) if varied else ()
        return Shuffle(client, f"{who} {ask.client} {self.visit}", self.lately.shown, before)

    def answer(
        self, route: str, sources: Iterable[Picks], shuffle: Shuffle | None = None, *, degraded: bool = False
    ) -> Listing:
        """`degraded`: the first source is not the list's own."""
        ask, live, catalogue = self.ask, self.live, self.live.catalogue
        page = fill_page(live, sources, ask, self.barred, self.now, shuffle)
        fallback = degraded or (bool(page.served) and not page.from_first_source)
        earlier = ask.cursor.served if ask.cursor else ()
        entries = [
            Entry(rank, msgspec.Raw(catalogue.card(item)), Reason(source, text))
            for rank, (item, source, text) in enumerate(page.served, len(earlier) + 1)
        ]
        codes = catalogue.facts.code[[each.item for each in page.served]].tolist()
        cursor = Cursor(self.visit, (*earlier, *codes)).encode() if page.has_more else None
        served = msgspec.json.encode([(catalogue.item_id(item), source) for item, source, _ in page.served]).decode()
        trace_id, release = self.worker.tracer.new_id(self.now), live.release.id
        self.worker.tracer.record(
            Trace(trace_id, ask.user_id, ask.client, ask.device, route, release, fallback, len(earlier) + 1, served)
        )
        return ListOf(token_of(trace_id), release, fallback, cursor, entries)
