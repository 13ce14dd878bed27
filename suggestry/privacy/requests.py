"""Request an erasure, which takes effect at once. `scrubbing` then takes the user out of what is stored."""

from collections.abc import Iterable

from sqlalchemy import Connection

from suggestry.ingest.posts.writing import checked_id
from suggestry.storage.bulk import replace_all
from suggestry.storage.eventlog.entries import Erase
from suggestry.storage.eventlog.log import append
from suggestry.storage.eventlog.tombstones import digest_of, load_keys
from suggestry.storage.schema import erasures


def request_erasure(db: Connection, user_id: str) -> None:
    request_erasures(db, [user_id])


def request_erasures(db: Connection, user_ids: Iterable[str]) -> None:
    """From this commit on, no response shows the users, and nothing more is stored about them."""
    key, checked = load_keys(db)[0], dict.fromkeys(map(checked_id, user_ids))
    append(db, [Erase(user_id) for user_id in checked])
    replace_all(db, erasures, [{"mark": digest_of(user_id, key), "user_id": user_id} for user_id in checked])
