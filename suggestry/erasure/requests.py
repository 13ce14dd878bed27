"""The half of an erasure that takes effect at once. `scrubbing` has the other."""

from sqlalchemy import Connection

from suggestry.erasure.marks import mark_of
from suggestry.online.entries import Erase
from suggestry.online.log import append
from suggestry.online.posting import checked_id
from suggestry.storage.schema import erasures
from suggestry.storage.state import replace_row


def request_erasure(db: Connection, user_id: str) -> None:
    """From this commit on, no response shows the user, and nothing more is stored about them."""
    mark = mark_of(checked_id(user_id))
    append(db, [Erase(user_id)])  # First, since the log takes no entry about an erased user.
    replace_row(db, erasures, mark=mark, user_id=user_id)
