"""The links that are given to readers and admins."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from msgspec.structs import replace

from suggestry.clients.claims import Pass, Showing, Subscription
from suggestry.clients.revocations import count_revocations
from suggestry.clients.tokens import BadTokenError, Claim, Signer, stored_secret
from suggestry.core.times import DAY
from suggestry.home import Home
from suggestry.ingest.posts import checked_id
from suggestry.settings.mail import MailSettings
from suggestry.storage.state import State

ADMIN_SECONDS = DAY / 2
_UNSUBSCRIBE_SECONDS = 365 * DAY


class ErasedReaderError(BadTokenError):
    pass


@dataclass(frozen=True)
class Links:
    signer: Signer
    settings: MailSettings
    state: State

    @classmethod
    def of(cls, home: Home, clock: Callable[[], float] = time.time) -> Self:
        return cls(Signer(stored_secret(home.state), clock), home.section("mail", MailSettings), home.state)

    @property
    def seconds(self) -> float:
        """For which a reader's link holds."""
        return self.settings.link_days * DAY

    def for_admin(self) -> str:
        return self.url("sign-in", Pass(None), ADMIN_SECONDS)

    def for_reader(self, user_id: str) -> "ReaderLinks":
        with self.state.read() as db:
            revocations = count_revocations(db, checked_id(user_id))
        if revocations is None:
            raise ErasedReaderError("This reader has been erased.")
        return ReaderLinks(self, user_id, revocations)

    def to_portal(self, user_id: str) -> str:
        return self.for_reader(user_id).portal

    def url(self, route: str, claim: Claim, seconds: float) -> str:
        return f"{self.settings.base_url}/{route}/{self.signer.sign(claim, seconds)}"


@dataclass(frozen=True)
class ReaderLinks:
    """One reader's links, which hold until they expire or are next revoked."""

    links: Links
    user_id: str
    revocations: int

    @property
    def portal(self) -> str:
        return self.links.url("sign-in", Pass(self.user_id, revocations=self.revocations), self.links.seconds)

    @property
    def portal_from_mail(self) -> str:
        return self.portal + "?from=email"

    @property
    def newsfeed(self) -> str:
        return self.portal + "?to=newsfeed"

    @property
    def unsubscribe(self) -> str:
        return self.links.url("unsubscribe", Subscription(self.user_id, self.revocations), _UNSUBSCRIBE_SECONDS)

    def to_item(self, showing: Showing) -> str:
        return f"{self.links.settings.base_url}/read/{self.token(showing)}"

    def token(self, showing: Showing) -> str:
        return self.links.signer.sign(replace(showing, revocations=self.revocations), self.links.seconds)
