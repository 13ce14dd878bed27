"""The first tables."""

from datetime import datetime

from alembic.op import create_table
from sqlalchemy import JSON, BigInteger, Boolean, Column, DateTime, Float, ForeignKey, Index, Integer, LargeBinary, Text

revision = "0001"
down_revision = None


def _at() -> Column[datetime]:
    return Column("at", DateTime(timezone=True), nullable=False)


def upgrade() -> None:
    create_table(
        "imports",
        Column("id", Integer, primary_key=True),
        Column("table", Text, nullable=False),
        Column("files", JSON, nullable=False),
        Column("rows", Integer, nullable=False),
        Column("replaces", Boolean, nullable=False),
        Column("posted", Boolean, nullable=False),
        Column("log_offset", BigInteger, nullable=False),
        Column("undone", Boolean, nullable=False),
        _at(),
    )
    create_table(
        "batches",
        Column("id", Integer, primary_key=True),
        Column("import_id", Integer, ForeignKey("imports.id"), nullable=False),
        Column("partition", Text, nullable=False),
        Column("stored", JSON, nullable=False),
    )
    create_table(
        "records",
        Column("asset", Text, primary_key=True),
        Column("partition", Text, primary_key=True),
        Column("record", JSON, nullable=False),
    )
    create_table(
        "manifests",
        Column("id", Text, primary_key=True),
        Column("manifest", JSON, nullable=False),
        _at(),
    )
    create_table(
        "verdicts",
        Column("key", Text, primary_key=True),
        Column("name", Text, primary_key=True),
        Column("verdict", JSON, nullable=False),
        _at(),
    )
    create_table(
        "decisions",
        Column("id", Integer, primary_key=True),
        Column("candidate", Text, nullable=False),
        Column("approved", Boolean, nullable=False),
        Column("compared_with", Text),
        Column("waived", JSON, nullable=False),
        Column("who", Text, nullable=False),
        Column("why", Text, nullable=False),
        _at(),
    )
    create_table(
        "switches",
        Column("id", Integer, primary_key=True),
        Column("release", Text, nullable=False),
        Column("decision_id", Integer, ForeignKey("decisions.id"), unique=True),
        Column("verdicts", JSON, nullable=False),
        Column("withdraws", Text),
        Column("who", Text, nullable=False),
        Column("why", Text, nullable=False),
        _at(),
    )
    create_table(
        "notifications",
        Column("user_id", Text, primary_key=True),
        Column("kind", Text, primary_key=True),
        Column("target", Text, primary_key=True),
        Column("moment", Float, nullable=False),
        Column("actors", Integer, nullable=False),
        Column("people", JSON, nullable=False),
        Column("delivered", Boolean, nullable=False),
        Column("offset", BigInteger, nullable=False),
        Index("notifications_by_delivery", "delivered"),
    )
    create_table("progress", Column("name", Text, primary_key=True), Column("offset", BigInteger, nullable=False))
    create_table("notices", Column("key", Text, primary_key=True), _at())
    create_table(
        "api_keys",
        Column("id", Integer, primary_key=True),
        Column("digest", Text, nullable=False, unique=True),
        Column("scope", Text, nullable=False),
        Column("name", Text, nullable=False),
        Column("revoked", Boolean, nullable=False),
        _at(),
    )
    create_table(
        "signing_secrets",
        Column("id", Integer, primary_key=True),
        Column("secret", LargeBinary, nullable=False),
        _at(),
    )
    create_table(
        "digests",
        Column("user_id", Text, primary_key=True),
        Column("confirmed", Boolean, nullable=False),
        _at(),
    )
    create_table("unsubscribed", Column("user_id", Text, primary_key=True), _at())
    create_table(
        "log",
        Column("id", Integer, primary_key=True),
        Column("identity", LargeBinary, unique=True),
        Column("received", BigInteger, nullable=False),
        Column("entry", LargeBinary, nullable=False),
        sqlite_autoincrement=True,
    )
    create_table(
        "builds",
        Column("id", Integer, primary_key=True),
        Column("log_offset", BigInteger, nullable=False),
        Column("outcome", Text),
        _at(),
    )
    create_table(
        "traces",
        Column("id", Integer, primary_key=True, autoincrement=False),
        Column("user_id", Text),
        Column("client", Text),
        Column("device", Text),
        Column("route", Text, nullable=False),
        Column("release", Text, nullable=False),
        Column("fallback", Boolean, nullable=False),
        Column("first_rank", Integer, nullable=False),
        Column("served", Text, nullable=False),
        Index("traces_by_user", "user_id"),
    )
