"""Send each reader who is due one a digest of their recommendations, or show what would be sent."""

import asyncio
import logging
import random
import time
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from email.headerregistry import Address

from suggestry.clients.links import ErasedReaderError, Links
from suggestry.clients.suggestions import Suggestions
from suggestry.clients.tokens import Signer, new_secret
from suggestry.home import Home
from suggestry.mail import ledger
from suggestry.mail.ledger import DigestOutcome
from suggestry.mail.letters import Letter
from suggestry.mail.pacing import Pace, Sleep
from suggestry.mail.recipients import recipients
from suggestry.mail.smtp import BouncedError, BusyError, DeferredError, MailServer, NotSentError, RefusedError
from suggestry.recommend import routes
from suggestry.recommend.query import Query
from suggestry.recommend.responses import ServedList
from suggestry.service.lists import serve
from suggestry.service.worker import Worker
from suggestry.settings.mail import CLIENT

_SECONDS_BEFORE_ROUNDS = (0, 2, 8, 30, 60)
"""Each round after the first is for the readers whose digests the server has put off."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Preview:
    outcomes: Counter[DigestOutcome]
    user_id: str
    letter: Letter


async def send_digests(
    home: Home,
    only: Sequence[str] = (),
    clock: Callable[[], float] = time.time,
    sleep: Sleep = asyncio.sleep,
    *,
    retry_bounced: bool = False,
) -> Counter[DigestOutcome]:
    with closing(MailServer(home.settings.mail)) as server, closing(Worker(home, clock)) as worker:
        mailing = _Mailing(worker, Links.of(home, clock), retry_bounced=retry_bounced)
        return await _Delivery(mailing, server, sleep).send_all(recipients(home, only))


async def preview_digests(home: Home, only: Sequence[str] = (), *, retry_bounced: bool = False) -> Preview:
    """Count who is due a digest, and write the first. Its links lead nowhere, so that following one records nothing."""
    with closing(Worker(home)) as worker:
        links = Links(Signer(new_secret()), home.settings.mail, home.state)
        mailing = _Mailing(worker, links, retry_bounced=retry_bounced)
        outcomes = {
            user_id: mailing.obstacle(user_id, address) or DigestOutcome.DUE
            for user_id, address in recipients(home, only).items()
        }
        first = min(outcomes, key=lambda user_id: outcomes[user_id] is not DigestOutcome.DUE)
        return Preview(Counter(outcomes.values()), first, mailing.letter(await mailing.suggest(first, traced=False)))


class _Mailing:
    """Who is due a digest, and what it says."""

    def __init__(self, worker: Worker, links: Links, *, retry_bounced: bool) -> None:
        self.worker, self.links, self.settings, self.state = worker, links, links.settings, worker.home.state
        self._retry_bounced = retry_bounced
        self.unsent: dict[str, ServedList] = {}
        """Lists that are kept for another try, so that one digest is traced once."""

    def obstacle(self, user_id: str, address: Address | None) -> DigestOutcome | None:
        with self.state.read() as db:
            if found := ledger.obstacle(db, user_id, self.worker.clock(), self.settings.min_days_between):
                return found
            if not address:
                return DigestOutcome.BAD_ADDRESS
            return (
                DigestOutcome.BOUNCED if not self._retry_bounced and ledger.has_bounced(db, user_id, address) else None
            )

    async def suggest(self, user_id: str, *, traced: bool = True) -> Suggestions:
        self.worker.refresh()  # A long run must stop sending a release that is rolled back.
        query, release = Query(self.settings.items, client=CLIENT, user_id=user_id, traced=traced), self.worker.release
        if not (release and user_id in self.unsent and self.unsent[user_id].release == release.id):
            self.unsent[user_id] = await serve(self.worker, routes.RECOMMENDATIONS, query)
        return Suggestions.of(self.worker, query, self.unsent[user_id])

    def letter(self, suggestions: Suggestions) -> Letter:
        return Letter.of(suggestions, self.links.for_reader(suggestions.showing.user_id), self.settings.subject)


class _Delivery:
    """One run's dealings with the mail server."""

    def __init__(self, mailing: _Mailing, server: MailServer, sleep: Sleep) -> None:
        self._mailing, self._server, self._sleep = mailing, server, sleep
        self._worker, self._state = mailing.worker, mailing.state
        self._pace = Pace(mailing.settings.max_per_second, mailing.worker.clock, sleep)
        self._last_deferral = ""

    async def send_all(self, readers: Mapping[str, Address | None]) -> Counter[DigestOutcome]:
        outcomes: dict[str, DigestOutcome] = {}
        for seconds in _SECONDS_BEFORE_ROUNDS:
            waiting = deque(
                each for each in readers if outcomes.get(each, DigestOutcome.DEFERRED) is DigestOutcome.DEFERRED
            )
            if not waiting or self._pace.is_hopeless:
                break
            await self._sleep(seconds)
            while waiting:
                user_id = waiting.popleft()
                outcomes[user_id] = await self._send(user_id, readers[user_id])
                if outcomes[user_id] is not DigestOutcome.DEFERRED:
                    self._mailing.unsent.pop(user_id, None)
                elif self._pace.rebuffs and not self._pace.is_hopeless:
                    # Neighbours may share a domain that is at fault, and must not pass for a server that is down.
                    waiting.rotate(random.randint(0, len(waiting)))
        if DigestOutcome.DEFERRED in outcomes.values():
            logger.warning("The mail server kept putting digests off: %s.", self._last_deferral)
        return Counter(outcomes.values())

    async def _send(self, user_id: str, address: Address | None) -> DigestOutcome:
        if obstacle := self._mailing.obstacle(user_id, address):
            return obstacle
        assert address
        if self._pace.is_hopeless:
            return DigestOutcome.DEFERRED
        await self._pace.wait()
        suggestions = await self._mailing.suggest(user_id)
        if not suggestions.entries:
            return DigestOutcome.NOTHING_TO_SUGGEST
        self._worker.tracer.flush()
        try:
            outcome = self._deliver_once(user_id, address, self._mailing.letter(suggestions))
        except ErasedReaderError:
            return DigestOutcome.UNSUBSCRIBED
        if outcome is DigestOutcome.SENT:
            shown = [each.showing.event("displayed") for each in suggestions.entries]
            await self._worker.post_events([suggestions.showing.event("received"), *shown])
        return outcome

    def _deliver_once(self, user_id: str, address: Address, letter: Letter) -> DigestOutcome:
        now = self._worker.clock()
        message = letter.message(self._server.sender, address, now)
        with self._state.write() as db:
            if obstacle := ledger.claim(db, user_id, now, self._mailing.settings.min_days_between):
                return obstacle
        try:
            self._server.send(message)
        except NotSentError as error:
            with self._state.write() as db:
                ledger.give_up_claim(db, user_id)
                if isinstance(error, BouncedError):
                    ledger.record_bounce(db, user_id, address)
            return self._outcome_of(error, user_id)
        self._pace.speed_up()
        with self._state.write() as db:
            ledger.confirm(db, user_id)
        return DigestOutcome.SENT

    def _outcome_of(self, error: NotSentError, user_id: str) -> DigestOutcome:
        if not isinstance(error, RefusedError | DeferredError):
            raise error
        if isinstance(error, BusyError):
            self._pace.slow_down()
        else:
            self._pace.speed_up()
        if isinstance(error, RefusedError):
            logger.warning("The mail server refused the digest of %s: %s.", user_id, error)
            return DigestOutcome.REFUSED
        self._last_deferral = str(error).rstrip(".")
        return DigestOutcome.DEFERRED
