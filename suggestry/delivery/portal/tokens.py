"""Signed, expiring tokens, and the claims in them. A holder can read one, but not change it or its purpose."""

import hashlib
import hmac
import secrets
import time
from collections.abc import Callable
from functools import cache
from typing import TypeVar

import msgspec
from itsdangerous import BadData, URLSafeSerializer, base64_encode
from sqlalchemy import select

from suggestry.core.errors import SuggestryError
from suggestry.data.kinds import CONVERT, OPINIONS
from suggestry.ingest.posts.writing import PostedEvent
from suggestry.storage.schema import signing_secrets
from suggestry.storage.state import State


class Claim(msgspec.Struct, frozen=True):
    """What a token says. The name of its class is signed with it, so renaming one voids its tokens."""


C = TypeVar("C", bound=Claim)


class BadTokenError(SuggestryError):
    pass


class ExpiredTokenError(BadTokenError):
    pass


class Signer:
    def __init__(self, secret: bytes, clock: Callable[[], float] = time.time) -> None:
        self._serializer = URLSafeSerializer(secret, signer_kwargs={"digest_method": hashlib.sha256})
        self._mac_for = cache(lambda salt: hmac.new(self._serializer.make_signer(salt).derive_key(), None, "sha256"))
        self._clock = clock

    def sign(self, claim: Claim, seconds: float) -> str:
        """A page has a token for each item. The serializer would derive its key and try compression for each."""
        payload = base64_encode(msgspec.json.encode([int(self._clock() + seconds), *msgspec.structs.astuple(claim)]))
        return (payload + b"." + self._signature(type(claim).__name__, payload)).decode()

    def read(self, kind: type[C], token: str, *, even_if_expired: bool = False) -> C:
        try:
            expires, *fields = self._serializer.loads(token, salt=kind.__name__)
        except BadData as error:
            raise BadTokenError("This link is not valid. Part of it may have been cut off.") from error
        if expires <= self._clock() and not even_if_expired:
            raise ExpiredTokenError("This link has expired.")
        return kind(*fields)

    def seal(self, text: str) -> str:
        """A value that only the secret's holder can derive from the text."""
        return self._signature("seal", text.encode()).decode()

    def _signature(self, purpose: str, message: bytes) -> bytes:
        mac = self._mac_for(purpose).copy()
        mac.update(message)
        return base64_encode(mac.digest())


def stored_secret(state: State) -> bytes:
    """The signing secret. It is made on first use, and is the same for every process from then on."""
    query = select(signing_secrets.c.secret)
    with state.read() as db:
        secret: bytes | None = db.scalar(query)
    if secret is None:
        with state.write() as db:
            if (secret := db.scalar(query)) is None:
                db.execute(signing_secrets.insert(), {"secret": (secret := secrets.token_bytes(32))})
    return secret


class Pass(Claim, frozen=True):
    """The right to use the pages as one reader or, with no `user_id`, as an admin who may pick any."""

    user_id: str | None
    key_digest: str | None = None
    """The hash of the key that an admin signed in with. Revoking the key ends the pass."""
    revocations: int = 0
    """How often the reader's links had been revoked when the token was made."""

    @property
    def is_admin(self) -> bool:
        return self.user_id is None

    def covers(self, user_id: str) -> bool:
        return self.is_admin or self.user_id == user_id


class Subscription(Claim, frozen=True):
    """The right to stop or restart a reader's digests."""

    user_id: str
    revocations: int = 0


class Showing(Claim, frozen=True):
    """The right to report on a list that was served, or on one of its items."""

    user_id: str
    trace_token: str | None
    """None among a reader's saved items and in an admin's view of a list, where no showing or click is recorded."""
    client: str | None
    device: str | None
    item_id: str | None = None
    revocations: int = 0
    position: int | None = None

    def event(self, kind: str) -> PostedEvent:
        """The event to post. Its id follows from what it says, so it counts once however often it is reported.

        Opinions, views and conversions have no id, since a reader may repeat them. The log tells that from a retry.
        """
        identity = msgspec.json.encode([self.user_id, self.trace_token, self.item_id, kind])
        event_id = (
            None if kind in (*OPINIONS, "view", CONVERT) else hashlib.blake2b(identity, digest_size=16).hexdigest()
        )
        return PostedEvent(
            user_id=self.user_id,
            item_id=self.item_id,
            event=kind,
            event_id=event_id,
            trace_token=self.trace_token,
            client=self.client,
            device=self.device,
            position=self.position,
        )


class Visitor(Claim, frozen=True):
    """The right to a visitor's lists in the widget, until that visitor is joined to a member."""

    handle: str
    """The service derives the visitor's id from it. A browser that knew the id could work out its own variant."""

    def id(self, signer: Signer) -> str:
        # The tokens that browsers have kept from earlier versions hold the id itself.
        return self.handle if self.handle.startswith("visitor-") else f"visitor-{signer.seal(self.handle)[:22]}"


class Member(Claim, frozen=True):
    """The right to a member's lists in the widget."""

    user_id: str
    revocations: int = 0


class WidgetPass(Showing, frozen=True):
    """The right to report on an item of the widget's or, with no trace token, on the page that the widget is on.

    Unlike a `Showing` it opens no page, where a browser could read columns that it is not given.
    """

    is_visitor: bool = False
    """If so, the token has the visitor's handle as its `user_id`."""
    issued: float = 0
    """In epoch seconds."""

    def event(self, kind: str) -> PostedEvent:
        event = super().event(kind)
        if self.is_visitor:
            event.user_id, event.visitor_id = None, self.user_id
        return event
