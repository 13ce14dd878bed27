"""The half of an erasure that takes effect at once. `scrubbing` has the other."""

from sqlalchemy import Connection

from suggestry.erasure.marks import mark_of
from suggestry.importing.cells import MAX_ID_CHARACTERS
from suggestry.online.log import Erase, append
from suggestry.online.posting import BadPostError
from suggestry.storage.schema import erasures
from suggestry.storage.state import replace_row


def request_erasure(db: Connection, user_id: str) -> None:
    """From this commit on, no response shows the user, and nothing more is stored about them."""
    if not 0 < len(user_id.strip()) <= MAX_ID_CHARACTERS:
        raise BadPostError(f"An id has from 1 to {MAX_ID_CHARACTERS:,} characters.")
    replace_row(db, erasures, mark=mark_of(user_id), user_id=user_id)
    append(db, [Erase(mark_of(user_id))])
