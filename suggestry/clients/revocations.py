"""Ending a reader's links before they expire. Erasing the reader ends them too."""

from sqlalchemy import Connection, select

from suggestry.clients.claims import Pass, Showing, Subscription
from suggestry.eventlog.tombstones import look_up_erased
from suggestry.ingest.posts import checked_id
from suggestry.storage.schema import link_revocations
from suggestry.storage.state import replace_row


def count_revocations(db: Connection, user_id: str) -> int | None:
    """The count that the reader's links must name. None for an erased reader, so that none holds."""
    if look_up_erased(db, [user_id]):
        return None
    return db.scalar(select(link_revocations.c["count"]).filter_by(user_id=user_id)) or 0


def revoke_links(db: Connection, user_id: str) -> None:
    if (count := count_revocations(db, checked_id(user_id))) is not None:
        replace_row(db, link_revocations, user_id=user_id, count=count + 1)


def holds(db: Connection, claim: Pass | Showing | Subscription) -> bool:
    return claim.user_id is None or claim.revocations == count_revocations(db, claim.user_id)
