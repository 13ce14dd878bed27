"""The signed links that readers and admins are given, and the revocation of a reader's."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Self

from msgspec.structs import replace
from sqlalchemy import Connection, select

from suggestry.core.times import DAY
from suggestry.delivery.portal.tokens import (
    BadTokenError,
    Claim,
    Member,
    Pass,
    Showing,
    Signer,
    Subscription,
    stored_secret,
)
from suggestry.ingest.posts.writing import checked_id
from suggestry.site.home import Home
from suggestry.site.settings.mail import MailSettings
from suggestry.storage.bulk import among
from suggestry.storage.eventlog.tombstones import look_up_erased
from suggestry.storage.schema import link_revocations
from suggestry.storage.state import State, replace_row

ADMIN_SECONDS = DAY / 2
MEMBER_SECONDS = 15 * 60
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
        """How long a reader's link is valid."""
        return self.settings.link_days * DAY

    def for_admin(self) -> str:
        return self.url("sign-in", Pass(None), ADMIN_SECONDS)

    def for_reader(self, user_id: str) -> "PersonalLinks":
        with self.state.read() as db:
            revocations = count_revocations(db, checked_id(user_id))
        if revocations is None:
            raise ErasedReaderError("This reader has been erased.")
        return PersonalLinks(self, user_id, revocations)

    def to_portal(self, user_id: str) -> str:
        return self.for_reader(user_id).portal

    def url(self, route: str, claim: Claim, seconds: float) -> str:
        return f"{self.settings.base_url}/{route}/{self.signer.sign(claim, seconds)}"


@dataclass(frozen=True)
class PersonalLinks:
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

    @property
    def member_token(self) -> str:
        return self.links.signer.sign(Member(self.user_id, self.revocations), MEMBER_SECONDS)

    def to_item(self, showing: Showing) -> str:
        return f"{self.links.settings.base_url}/read/{self.token(showing)}"

    def token(self, showing: Showing) -> str:
        return self.links.signer.sign(replace(showing, revocations=self.revocations), self.links.seconds)


def count_revocations(db: Connection, user_id: str) -> int | None:
    """The count that the reader's links must name. None for an erased reader, so that none holds."""
    return revocations_by_user(db, [user_id]).get(user_id)


def revocations_by_user(db: Connection, user_ids: Collection[str]) -> dict[str, int]:
    """How often each of these readers' links have been revoked. Erased readers are left out."""
    counts = dict.fromkeys(set(user_ids) - look_up_erased(db, user_ids), 0)
    query = select(link_revocations.c.user_id, link_revocations.c["count"])
    for is_theirs in among(link_revocations.c.user_id, list(counts)):
        counts.update(db.execute(query.where(is_theirs)).all())
    return counts


def revoke_links(db: Connection, user_id: str) -> None:
    if (count := count_revocations(db, checked_id(user_id))) is not None:
        replace_row(db, link_revocations, user_id=user_id, count=count + 1)


def is_unrevoked(db: Connection, claim: Member | Pass | Showing | Subscription) -> bool:
    return claim.user_id is None or claim.revocations == count_revocations(db, claim.user_id)


def is_revoked_since(db: Connection, user_id: str, moment: float) -> bool:
    """Whether a reader is erased, or has had their links revoked since a moment in epoch seconds."""
    last = db.scalar(select(link_revocations.c.at).filter_by(user_id=user_id))
    return bool(look_up_erased(db, [user_id]) or (last and last.timestamp() >= moment))
