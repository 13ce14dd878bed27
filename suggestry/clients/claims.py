"""What each kind of token allows. A reader's says how often their links had been revoked when it was made."""

import hashlib

import msgspec

from suggestry.clients.tokens import Claim
from suggestry.data.kinds import ENDORSEMENTS, WITHDRAWALS
from suggestry.ingest.posts import PostedEvent


class Pass(Claim, frozen=True):
    """To use the pages as one reader or, with no `user_id`, as an admin who may pick any."""

    user_id: str | None
    key_digest: str | None = None
    """Of the key that an admin signed in with. Revoking that ends the pass."""
    revocations: int = 0

    @property
    def is_admin(self) -> bool:
        return self.user_id is None

    def covers(self, user_id: str) -> bool:
        return self.is_admin or self.user_id == user_id


class Subscription(Claim, frozen=True):
    """To stop or restart a reader's digests."""

    user_id: str
    revocations: int = 0


class Showing(Claim, frozen=True):
    """To report on a list that was served, or on one of its items."""

    user_id: str
    trace_token: str | None
    """None in an admin's view of the list, of which nothing is recorded."""
    client: str | None
    device: str | None
    item_id: str | None = None
    revocations: int = 0

    def event(self, kind: str) -> PostedEvent:
        """The event to post. Its id follows from what it says, so it counts once however often it is reported.

        An opinion has no id: a save after a dismissal is a change of mind, which the log tells from a retry.
        """
        identity = msgspec.json.encode([self.user_id, self.trace_token, self.item_id, kind])
        event_id = None if kind in ENDORSEMENTS + WITHDRAWALS else hashlib.blake2b(identity, digest_size=16).hexdigest()
        return PostedEvent(
            user_id=self.user_id,
            item_id=self.item_id,
            event=kind,
            event_id=event_id,
            trace_token=self.trace_token,
            client=self.client,
            device=self.device,
        )
