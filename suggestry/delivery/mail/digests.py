"""Send each reader who is due one a digest of their recommendations, or show what would be sent."""

import asyncio
import logging
import random
import secrets
import time
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, make_msgid
from functools import partial
from itertools import chain

from more_itertools import chunked

from suggestry.core.rendering import render
from suggestry.delivery.lists import serve
from suggestry.delivery.mail import ledger
from suggestry.delivery.mail.ledger import DigestOutcome
from suggestry.delivery.mail.recipients import recipients
from suggestry.delivery.mail.smtp import (
    BouncedError,
    BusyError,
    DeferredError,
    MailServer,
    NotSentError,
    RateLimiter,
    RefusedError,
    Sleep,
)
from suggestry.delivery.portal.links import ErasedReaderError, Links
from suggestry.delivery.portal.suggestions import Suggestions
from suggestry.delivery.portal.tokens import Signer
from suggestry.delivery.worker import Worker
from suggestry.ingest.posts.writing import MAX_EVENTS, PostedEvent
from suggestry.recommend import routes
from suggestry.recommend.query import Query
from suggestry.recommend.responses import ServedList
from suggestry.site.home import Home
from suggestry.site.settings.mail import CLIENT
from suggestry.storage.eventlog.traces import Trace

_SECONDS_BEFORE_ROUNDS = (0, 2, 8, 30, 60)
"""Each round after the first is for the readers whose digests the server has put off."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Digest:
    subject: str
    text: str
    html: str
    unsubscribe_url: str
    item_ids: list[str]

    def message(self, sender: Address, recipient: Address, now: float) -> EmailMessage:
        message = EmailMessage(SMTP)
        message["From"], message["To"], message["Subject"] = sender, recipient, self.subject
        message["Date"], message["Message-ID"] = formatdate(now, usegmt=True), make_msgid(domain=sender.domain)
        message["Auto-Submitted"] = "auto-generated"
        message["List-Unsubscribe"] = f"<{self.unsubscribe_url}>"
        message["List-Unsubscribe-Post"] = "List-Unsubscribe=One-Click"
        message.set_content(self.text, cte="quoted-printable")
        message.add_alternative(self.html, subtype="html", cte="quoted-printable")
        return message


@dataclass(frozen=True)
class Preview:
    outcomes: Counter[DigestOutcome]
    user_id: str
    digest: Digest


async def send_digests(
    home: Home,
    only: Sequence[str] = (),
    clock: Callable[[], float] = time.time,
    sleep: Sleep = asyncio.sleep,
    *,
    retry_bounced: bool = False,
) -> Counter[DigestOutcome]:
    with closing(MailServer(home.settings.mail)) as server, closing(Worker(home, clock)) as worker:
        mailing = Mailing(worker, Links.of(home, clock), retry_bounced=retry_bounced)
        mailing.warn_of_plain_links()
        return await _Delivery(mailing, server, sleep).send_all(recipients(home, only))


async def preview_digests(home: Home, only: Sequence[str] = (), *, retry_bounced: bool = False) -> Preview:
    """Count who is due a digest, and write the first. Its links lead nowhere, so that following one records nothing."""
    with closing(Worker(home)) as worker:
        links = Links(Signer(secrets.token_bytes()), home.settings.mail, home.state)
        mailing = Mailing(worker, links, retry_bounced=retry_bounced)
        outcomes = {
            user_id: mailing.skip_reason(user_id, address) or DigestOutcome.DUE
            for user_id, address in recipients(home, only).items()
        }
        first = min(outcomes, key=lambda user_id: outcomes[user_id] is not DigestOutcome.DUE)
        return Preview(Counter(outcomes.values()), first, mailing.digest(await mailing.suggest(first, traced=False)))


class Mailing:
    """Who is due a digest, and what it says."""

    def __init__(self, worker: Worker, links: Links, *, retry_bounced: bool = False, client: str = CLIENT) -> None:
        self.worker, self.links, self.settings, self.state = worker, links, links.settings, worker.home.state
        self._retry_bounced, self._client = retry_bounced, client
        self.unsent: dict[str, ServedList] = {}
        """Each reader's list, kept for another try until their digest is sent or given up."""
        self.traces: dict[str, Trace] = {}
        """The traces of those lists. Each is recorded on delivery, so reports count no digest that nobody got."""

    def warn_of_plain_links(self) -> None:
        if not self.settings.base_url.startswith("https:"):
            logger.warning("mail.public_url is not https, so mail programs will not offer one-click unsubscribing.")

    def skip_reason(self, user_id: str, address: Address | None) -> DigestOutcome | None:
        with self.state.read() as db:
            if found := ledger.skip_reason(db, user_id, self.worker.clock(), self.settings.min_days_between):
                return found
            if address and not self._retry_bounced and ledger.has_bounced(db, user_id, address):
                return DigestOutcome.BOUNCED
        return None if address else DigestOutcome.BAD_ADDRESS

    async def suggest(self, user_id: str, *, traced: bool = True) -> Suggestions:
        self.worker.refresh()  # A long run must stop sending a release that is rolled back.
        with self.state.read() as db:
            mailed = ledger.mailed_items(db, user_id)
        query = Query(self.settings.items, client=self._client, user_id=user_id, exclude=mailed, traced=traced)
        release = self.worker.release
        if not (release and user_id in self.unsent and self.unsent[user_id].release == release.id):
            hold = partial(self.traces.__setitem__, user_id)
            self.unsent[user_id] = await serve(self.worker, routes.RECOMMENDATIONS, query, hold=hold)
        return Suggestions.of(self.worker, query, self.unsent[user_id])

    def digest(self, suggestions: Suggestions) -> Digest:
        links, subject = self.links.for_reader(suggestions.showing.user_id), self.settings.subject
        entries = [(each, links.to_item(each.showing)) for each in suggestions.articles]
        unsubscribe_url, portal_url = links.unsubscribe, links.portal_from_mail
        values = {"subject": subject, "entries": entries, "portal_url": portal_url, "unsubscribe_url": unsubscribe_url}
        text, html = render("digest.txt", **values), render("digest.html", **values)
        return Digest(subject, text, html, unsubscribe_url, [each.article.id for each in suggestions.articles])

    async def record(self, delivered: Mapping[str, list[PostedEvent]]) -> None:
        """Record the traces and the `delivery_events` of these readers' digests."""
        for user_id in delivered:
            self.worker.tracer.record(self.traces[user_id])
        self.worker.tracer.flush()
        for events in chunked(chain.from_iterable(delivered.values()), MAX_EVENTS):
            await self.worker.post_events(events)


def delivery_events(suggestions: Suggestions) -> list[PostedEvent]:
    return [suggestions.showing.event("received"), *(each.showing.event("displayed") for each in suggestions.articles)]


class _Delivery:
    """One run of sending, with its retries and its rate limit."""

    def __init__(self, mailing: Mailing, server: MailServer, sleep: Sleep) -> None:
        self._mailing, self._server, self._sleep = mailing, server, sleep
        self._worker, self._state = mailing.worker, mailing.state
        self._limiter = RateLimiter(mailing.settings.max_per_second, mailing.worker.clock, sleep)
        self._last_deferral = ""

    async def send_all(self, readers: Mapping[str, Address | None]) -> Counter[DigestOutcome]:
        outcomes = dict.fromkeys(readers, DigestOutcome.DEFERRED)
        for seconds in _SECONDS_BEFORE_ROUNDS:
            waiting = deque(each for each in readers if outcomes[each] is DigestOutcome.DEFERRED)
            if not waiting or self._limiter.has_given_up:
                break
            await self._sleep(seconds)
            while waiting:
                user_id = waiting.popleft()
                outcomes[user_id] = await self._send(user_id, readers[user_id])
                if outcomes[user_id] is not DigestOutcome.DEFERRED:
                    self._mailing.unsent.pop(user_id, None)
                    self._mailing.traces.pop(user_id, None)
                elif self._limiter.busy_replies and not self._limiter.has_given_up:
                    # Skip ahead: adjacent readers may share a failing domain, which would look like a dead server.
                    waiting.rotate(random.randint(0, len(waiting)))
        if DigestOutcome.DEFERRED in outcomes.values():
            logger.warning("The mail server kept putting digests off: %s.", self._last_deferral)
        return Counter(outcomes.values())

    async def _send(self, user_id: str, address: Address | None) -> DigestOutcome:
        if reason := self._mailing.skip_reason(user_id, address):
            return reason
        assert address
        if self._limiter.has_given_up:
            return DigestOutcome.DEFERRED
        await self._limiter.wait()
        suggestions = await self._mailing.suggest(user_id)
        if not suggestions.articles:
            return DigestOutcome.NOTHING_TO_SUGGEST
        try:
            outcome = self._deliver_once(user_id, address, self._mailing.digest(suggestions))
        except ErasedReaderError:
            return DigestOutcome.UNSUBSCRIBED
        if outcome is DigestOutcome.SENT:
            await self._mailing.record({user_id: delivery_events(suggestions)})
        return outcome

    def _deliver_once(self, user_id: str, address: Address, digest: Digest) -> DigestOutcome:
        now = self._worker.clock()
        message = digest.message(self._server.sender, address, now)
        with self._state.write() as db:
            before = ledger.last_digest(db, user_id)
            if reason := ledger.claim(db, user_id, digest.item_ids, now, self._mailing.settings.min_days_between):
                return reason
        try:
            self._server.send(message)
        except NotSentError as error:
            with self._state.write() as db:
                ledger.release_claim(db, user_id, before)
                if isinstance(error, BouncedError):
                    ledger.record_bounce(db, user_id, address)
            return self._outcome_of(error, user_id)
        self._limiter.speed_up()
        with self._state.write() as db:
            ledger.confirm(db, user_id)
        return DigestOutcome.SENT

    def _outcome_of(self, error: NotSentError, user_id: str) -> DigestOutcome:
        if not isinstance(error, RefusedError | DeferredError):
            raise error
        if isinstance(error, BusyError):
            self._limiter.slow_down()
        else:
            self._limiter.speed_up()
        if isinstance(error, RefusedError):
            logger.warning("The mail server refused the digest of %s: %s.", user_id, error)
            return DigestOutcome.REFUSED
        self._last_deferral = str(error).rstrip(".")
        return DigestOutcome.DEFERRED
