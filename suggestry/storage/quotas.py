"""Quotas for network addresses, which every worker shares and which outlast a restart.

Anyone can become a new visitor of the widget, so without them one machine could pass for a crowd.

No address is stored. An address is reduced to one of a million buckets, so about 4,000 IPv4 addresses share each
bucket, and trying them all cannot tell which it was. A row is either a bucket's count or a visitor's verdict, under a
hash, so no row has both a bucket and a visitor.
"""

from collections.abc import Sequence
from hashlib import blake2b
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, select

from suggestry.storage.schema import quotas
from suggestry.storage.state import State
from suggestry.storage.statements import insert_rows

_BUCKETS = 2**20
_EXPIRED_AT_A_TIME = 5_000


class Applicant(NamedTuple):
    """One who asks for a place in an address's quota."""

    subject: str
    """What the quota is for, such as one item's reads."""
    id: str


def _hash(*parts: object) -> int:
    return int.from_bytes(blake2b(msgspec.json.encode(parts), digest_size=8).digest(), signed=True)


def _load(db: Connection, keys: Sequence[int]) -> dict[int, int]:
    return {row.key: row.taken for row in db.execute(select(quotas).where(quotas.c.key.in_(keys)))}


def known_verdicts(db: Connection, applicants: Sequence[Applicant]) -> dict[Applicant, bool]:
    """Whether each of those who have applied before was admitted."""
    stored = _load(db, keys := [_hash(*each) for each in applicants])
    return {each: bool(stored[key]) for each, key in zip(applicants, keys, strict=True) if key in stored}


def admit(
    db: Connection, address: str, applicants: Sequence[Applicant], *, places: int, expires: float, renews: float = 0
) -> dict[Applicant, bool]:
    """Whether each applicant is among the address's first for their subject. `db` is a write transaction.

    A verdict is final until it `expires`, in epoch seconds, even if the applicant comes back from another address.
    The address's places stay taken until its last admitted applicant's verdict expires, or until `renews` if later.
    """
    verdicts, bucket = known_verdicts(db, applicants), _hash(address) % _BUCKETS
    counters = {each: _hash(each.subject, bucket) for each in applicants if each not in verdicts}
    taken, rows = _load(db, list(counters.values())), dict[int, tuple[int, float]]()
    for applicant, counter in counters.items():
        verdicts[applicant] = is_admitted = taken.get(counter, 0) < places
        rows[_hash(*applicant)] = int(is_admitted), expires
        if is_admitted:
            taken[counter] = taken.get(counter, 0) + 1
            rows[counter] = taken[counter], max(expires, renews)
    values = [(key, count, int(until)) for key, (count, until) in sorted(rows.items())]
    on_conflict = "(key) DO UPDATE SET taken = excluded.taken, expires = excluded.expires"
    insert_rows(db, quotas, ("key", "taken", "expires"), values, on_conflict)
    return verdicts


def delete_expired(state: State, now: float) -> bool:
    """Delete some of the expired rows, few enough that posts are not held up. Returns whether there were any."""
    with state.read() as db:
        keys = db.scalars(select(quotas.c.key).where(quotas.c.expires <= int(now)).limit(_EXPIRED_AT_A_TIME)).all()
    if keys:
        with state.write() as db:
            db.execute(quotas.delete().where(quotas.c.key.in_(keys), quotas.c.expires <= int(now)))
    return bool(keys)
