"""The links that are given to readers and admins."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from suggestry.clients.claims import Pass, Showing, Subscription
from suggestry.clients.tokens import Signer, stored_secret
from suggestry.home import Home
from suggestry.mail.settings import MailSettings
from suggestry.online.posting import checked_id
from suggestry.ranking.rules import DAY

ADMIN_SECONDS = DAY / 2
_UNSUBSCRIBE_SECONDS = 365 * DAY


@dataclass(frozen=True)
class Links:
    signer: Signer
    settings: MailSettings

    @classmethod
    def of(cls, home: Home, clock: Callable[[], float] = time.time) -> Self:
        return cls(Signer(stored_secret(home.state), clock), home.section("mail", MailSettings))

    @property
    def seconds(self) -> float:
        """For which a reader's link holds."""
        return self.settings.link_days * DAY

    def for_admin(self) -> str:
        return self._url("sign-in", self.signer.sign(Pass(None), ADMIN_SECONDS))

    def to_portal(self, user_id: str) -> str:
        return self._url("sign-in", self.signer.sign(Pass(checked_id(user_id)), self.seconds))

    def to_newsfeed(self, user_id: str) -> str:
        return self.to_portal(user_id) + "?to=newsfeed"

    def to_item(self, showing: Showing) -> str:
        return self._url("read", self.token(showing))

    def to_unsubscribe(self, user_id: str) -> str:
        return self._url("unsubscribe", self.signer.sign(Subscription(user_id), _UNSUBSCRIBE_SECONDS))

    def token(self, showing: Showing) -> str:
        return self.signer.sign(showing, self.seconds)

    def _url(self, route: str, token: str) -> str:
        return f"{self.settings.base_url}/{route}/{token}"
