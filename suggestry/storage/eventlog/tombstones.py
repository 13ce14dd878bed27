"""What is kept of an erased user: a keyed hash of their id, by which their rows are recognised if they come again.

A *digest* is "<name of the key>-<hash>". It is what is stored, and without the key no id can be tested against it.
A *tombstone* is "<key>:<digest>", so ids can be tested against it alone, and it is never stored. A site has one key,
until a restore brings it the digests of another site.
"""

import hashlib
from collections.abc import Collection, Iterable
from functools import lru_cache

from sqlalchemy import Connection, select

from suggestry.storage.bulk import among
from suggestry.storage.schema import erasure_keys, erasures


def digest_of(user_id: str, key: str) -> str:
    return _keyed(hashlib.sha256(b"erased " + user_id.encode(errors="replace")).hexdigest()[:24], key)


def with_key(unkeyed: str, key: str) -> str:
    """The digest of the user who had this hash in format 0003: a CRC, and then the hash that `digest_of` keys."""
    return _keyed(unkeyed[8:], key)


def tombstones_of(digests: Iterable[str], keys: Iterable[str]) -> frozenset[str]:
    """Join each digest to its key. Raises KeyError if that is not among `keys`."""
    by_name = {_name(key): key for key in keys}
    return frozenset(f"{by_name[digest.partition('-')[0]]}:{digest}" for digest in digests)


def has_key(digest: str, keys: Iterable[str]) -> bool:
    return digest.partition("-")[0] in map(_name, keys)


def digests_in(tombstones: Iterable[str]) -> set[str]:
    return {each.partition(":")[2] for each in tombstones}


@lru_cache(maxsize=4)
def keys_in(tombstones: frozenset[str]) -> frozenset[str]:
    return frozenset(each.partition(":")[0] for each in tombstones)


def load_keys(db: Connection) -> list[str]:
    """The site's keys, oldest first. New erasures use the oldest, since it is in the most backups."""
    return list(db.scalars(select(erasure_keys.c.key).order_by(erasure_keys.c.at)))


def load_tombstones(db: Connection) -> frozenset[str]:
    return tombstones_of(db.scalars(select(erasures.c.mark)).all(), load_keys(db))


def not_yet_scrubbed(db: Connection) -> list[str]:
    """The erased users who are still in the files. Whatever shows files to anyone must leave them out."""
    return list(db.scalars(select(erasures.c.user_id).where(erasures.c.user_id != "")))


def erased_among(user_ids: Iterable[str], tombstones: Collection[str]) -> list[str]:
    """The ids that have a tombstone. Each id costs microseconds. Tombstones are quickest as a frozenset."""
    if not (keys := keys_in(frozenset(tombstones))):
        return []
    return [user_id for user_id in user_ids if any(f"{key}:{digest_of(user_id, key)}" in tombstones for key in keys)]


def look_up_erased(db: Connection, user_ids: Iterable[str | None]) -> set[str]:
    """The erased users among these. On a site with no erasures, `user_ids` is not even iterated."""
    keys = db.exec_driver_sql("SELECT key FROM erasure_keys WHERE EXISTS (SELECT 1 FROM erasures)").scalars().all()
    if not keys:
        return set()
    ids = {digest_of(user_id, key): user_id for user_id in set(user_ids) if user_id for key in keys}
    mark = erasures.c.mark
    return {ids[digest] for is_theirs in among(mark, ids) for digest in db.scalars(select(mark).where(is_theirs))}


def _keyed(hashed: str, key: str) -> str:
    return f"{_name(key)}-{hashlib.blake2b(hashed.encode(), key=key.encode(), digest_size=16).hexdigest()}"


@lru_cache
def _name(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:8]
