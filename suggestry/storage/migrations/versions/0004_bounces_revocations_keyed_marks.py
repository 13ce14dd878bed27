"""Permanent refusals of mail, revoked links, keyed marks, what click-through needs kept, and long ids as keys."""

import hashlib
import secrets
from datetime import UTC, datetime

import msgspec
import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_ERASE = b'{"type":"erase"'


def upgrade() -> None:
    for name, column in (
        ("bounces", sa.Column("address_hash", sa.Text, nullable=False)),
        ("link_revocations", sa.Column("count", sa.Integer, nullable=False)),
    ):
        op.create_table(name, sa.Column("user_id", sa.Text, primary_key=True), column, _at())
    op.create_table(
        "expired_traces",
        sa.Column("first_id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("last_id", sa.BigInteger, nullable=False),
        sa.Column("packed", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "anonymous_feedback",
        sa.Column("trace_id", sa.BigInteger, primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("kind", sa.Text, primary_key=True),
    )
    _name_users_in_log(op.get_bind())
    _key_marks(op.get_bind())
    op.create_index("notifications_by_user", "notifications", ["user_id"], postgresql_using="hash")
    if op.get_bind().dialect.name == "postgresql":
        for name in ("digests", "unsubscribed", "bounces", "link_revocations"):
            _key_by_hash(name, "user_id")
        _key_by_hash("notifications", "(ARRAY[user_id, kind, target])")


def _at() -> sa.Column[datetime]:
    return sa.Column("at", sa.DateTime(timezone=True), nullable=False)


def _name_users_in_log(db: sa.Connection) -> None:
    """An erasure's entry held a mark. It now holds the id while the scrub is due, and nothing after it."""
    pending = {row.mark: row.user_id for row in db.execute(sa.text("SELECT mark, user_id FROM erasures"))}
    erasing = sa.text(f"SELECT id, entry FROM log WHERE substr(entry, 1, {len(_ERASE)}) = :start")
    rows = []
    for offset, entry in db.execute(erasing, {"start": _ERASE}).all():
        user_id = pending.get(msgspec.json.decode(entry)["mark"])
        named = {"user_id": user_id} if user_id else {}
        rows.append({"id": offset, "entry": msgspec.json.encode({"type": "erase", **named})})
    if rows:
        db.execute(sa.text("UPDATE log SET entry = :entry WHERE id = :id"), rows)


def _key_marks(db: sa.Connection) -> None:
    keys, key = op.create_table("erasure_keys", sa.Column("key", sa.Text, primary_key=True), _at()), secrets.token_hex()
    op.bulk_insert(keys, [{"key": key, "at": datetime.now(UTC)}])
    marks = db.scalars(sa.text("SELECT mark FROM erasures"))
    if rows := [{"old": mark, "new": _digest(mark, key)} for mark in marks]:
        # An empty id says that a purge is due, which takes the old marks out of the database's files.
        db.execute(sa.text("UPDATE erasures SET mark = :new, user_id = coalesce(user_id, '') WHERE mark = :old"), rows)


def _digest(mark: str, key: str) -> str:
    """The key's name, and a keyed hash of the old mark without its leading CRC."""
    name = hashlib.sha256(key.encode()).hexdigest()[:8]
    return f"{name}-{hashlib.blake2b(mark[8:].encode(), key=key.encode(), digest_size=16).hexdigest()}"


def _key_by_hash(table: str, key: str) -> None:
    """A primary key is a B-tree, whose entries hold 2,704 bytes at most. Without one, replication uses whole rows."""
    op.execute(
        f"ALTER TABLE {table} DROP CONSTRAINT {table}_pkey, "
        f"ADD CONSTRAINT {table}_key EXCLUDE USING hash ({key} WITH =), REPLICA IDENTITY FULL"
    )
