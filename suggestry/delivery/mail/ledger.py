"""The record of digests, bounces and unsubscriptions.

A digest is claimed before it is sent, so a crash can lose one but never repeat one, or any item in it.
"""

import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from email.headerregistry import Address
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, Row, select

from suggestry.storage.eventlog.tombstones import look_up_erased
from suggestry.storage.schema import bounces, digests, unsubscribed
from suggestry.storage.state import replace_row


class DigestOutcome(StrEnum):
    """What a run does for one reader."""

    SENT = "sent"
    DUE = "due"
    ALREADY_SENT = "already_sent"
    UNCONFIRMED = "unconfirmed"
    UNSUBSCRIBED = "unsubscribed"
    NOTHING_TO_SUGGEST = "nothing_to_suggest"
    BAD_ADDRESS = "bad_address"
    REFUSED = "refused"
    BOUNCED = "bounced"
    DEFERRED = "deferred"


def skip_reason(db: Connection, user_id: str, now: float, min_days_between: float) -> DigestOutcome | None:
    if not is_subscribed(db, user_id):
        return DigestOutcome.UNSUBSCRIBED
    last = last_digest(db, user_id)
    if last and datetime.fromtimestamp(now, UTC) < last.at + timedelta(days=min_days_between):
        return DigestOutcome.ALREADY_SENT if last.confirmed else DigestOutcome.UNCONFIRMED
    return None


def last_digest(db: Connection, user_id: str) -> Row[Any] | None:
    return db.execute(select(digests).filter_by(user_id=user_id)).first()


def mailed_items(db: Connection, user_id: str) -> list[str]:
    """The items of every digest that a reader has had, or may have had."""
    return db.scalar(select(digests.c.item_ids).filter_by(user_id=user_id)) or []


def claim(
    db: Connection, user_id: str, item_ids: Sequence[str], now: float, min_days_between: float
) -> DigestOutcome | None:
    """Take the right to send a reader these items, or say what stands in the way."""
    if found := skip_reason(db, user_id, now, min_days_between):
        return found
    if set(mailed := mailed_items(db, user_id)).intersection(item_ids):  # Another run has sent one meanwhile.
        return DigestOutcome.ALREADY_SENT
    at = datetime.fromtimestamp(now, UTC)
    replace_row(db, digests, user_id=user_id, confirmed=False, item_ids=[*mailed, *item_ids], at=at)
    return None


def confirm(db: Connection, user_id: str) -> None:
    db.execute(digests.update().filter_by(user_id=user_id).values(confirmed=True))
    db.execute(bounces.delete().filter_by(user_id=user_id))


def release_claim(db: Connection, user_id: str, before: Row[Any] | None) -> None:
    """Restore the `last_digest` from before the claim. It never inserts, so an erased reader's row stays gone."""
    change = digests.update().values(before._asdict()) if before else digests.delete()
    db.execute(change.filter_by(user_id=user_id))


def record_bounce(db: Connection, user_id: str, address: Address) -> None:
    if not look_up_erased(db, [user_id]):
        replace_row(db, bounces, user_id=user_id, address_hash=_hash(address))


def has_bounced(db: Connection, user_id: str, address: Address) -> bool:
    return bool(db.execute(select(bounces).filter_by(user_id=user_id, address_hash=_hash(address))).first())


def _hash(address: Address) -> str:
    return hashlib.sha256(address.addr_spec.encode()).hexdigest()


def is_subscribed(db: Connection, user_id: str) -> bool:
    return not (db.execute(select(unsubscribed).filter_by(user_id=user_id)).first() or look_up_erased(db, [user_id]))


def unsubscribe(db: Connection, user_id: str) -> None:
    if not look_up_erased(db, [user_id]):
        replace_row(db, unsubscribed, user_id=user_id)


def resubscribe(db: Connection, user_id: str) -> None:
    db.execute(unsubscribed.delete().filter_by(user_id=user_id))
