"""Send each reader who is due one a digest of their recommendations, or show what would be sent."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from email.headerregistry import Address

from suggestry.clients.links import Links
from suggestry.clients.suggestions import Suggestions
from suggestry.clients.tokens import Signer, new_secret
from suggestry.home import Home
from suggestry.mail import ledger
from suggestry.mail.ledger import Outcome
from suggestry.mail.letters import Letter
from suggestry.mail.recipients import recipients
from suggestry.mail.smtp import MailServer, NotSentError, RefusedError
from suggestry.online import listing
from suggestry.online.asks import Ask
from suggestry.online.worker import Worker

CLIENT = "email"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Preview:
    outcomes: Counter[Outcome]
    user_id: str
    letter: Letter


async def send_digests(
    home: Home, only: Sequence[str] = (), clock: Callable[[], float] = time.time
) -> Counter[Outcome]:
    with closing(MailServer(home.settings.mail)) as server, closing(Worker(home, clock)) as worker:
        mailing = _Mailing(worker, Links.of(home, clock))
        return Counter([await mailing.send(server, *reader) for reader in recipients(home, only).items()])


async def preview_digests(home: Home, only: Sequence[str] = ()) -> Preview:
    """Count who is due a digest, and write the first. Its links lead nowhere, so that following one records nothing."""
    with closing(Worker(home, traced=False)) as worker:
        mailing = _Mailing(worker, Links(Signer(new_secret()), home.settings.mail))
        outcomes = {
            user_id: mailing.obstacle(user_id) or (Outcome.DUE if address else Outcome.BAD_ADDRESS)
            for user_id, address in recipients(home, only).items()
        }
        first = min(outcomes, key=lambda user_id: outcomes[user_id] is not Outcome.DUE)
        return Preview(Counter(outcomes.values()), first, Letter.of(await mailing.suggest(first), mailing.links))


class _Mailing:
    def __init__(self, worker: Worker, links: Links) -> None:
        self.worker, self.links, self.settings, self.state = worker, links, links.settings, worker.home.state

    def obstacle(self, user_id: str) -> Outcome | None:
        with self.state.read() as db:
            return ledger.obstacle(db, user_id, self.worker.clock(), self.settings.min_days_between)

    async def suggest(self, user_id: str) -> Suggestions:
        self.worker.refresh()  # A long run must stop sending a release that is rolled back.
        ask = Ask(limit=self.settings.items, client=CLIENT, user_id=user_id)
        return Suggestions.of(self.worker, ask, await listing.recommendations(self.worker, ask))

    async def send(self, server: MailServer, user_id: str, address: Address | None) -> Outcome:
        if obstacle := self.obstacle(user_id):
            return obstacle
        if not address:
            return Outcome.BAD_ADDRESS
        suggestions = await self.suggest(user_id)
        if not suggestions.entries:
            return Outcome.NOTHING_TO_SUGGEST
        self.worker.tracer.flush()
        outcome = self._deliver_once(server, user_id, address, Letter.of(suggestions, self.links))
        if outcome is Outcome.SENT:
            shown = [each.showing.event("displayed") for each in suggestions.entries]
            await self.worker.post_events([suggestions.showing.event("received"), *shown])
        return outcome

    def _deliver_once(self, server: MailServer, user_id: str, address: Address, letter: Letter) -> Outcome:
        now = self.worker.clock()
        message = letter.message(server.sender, address, now)
        with self.state.write() as db:
            if obstacle := ledger.claim(db, user_id, now, self.settings.min_days_between):
                return obstacle
        try:
            server.send(message)
        except NotSentError as error:
            with self.state.write() as db:
                ledger.give_up_claim(db, user_id)
            if not isinstance(error, RefusedError):
                raise
            logger.warning("The mail server refused the digest of %s: %s.", user_id, error)
            return Outcome.REFUSED
        with self.state.write() as db:
            ledger.confirm(db, user_id)
        return Outcome.SENT
