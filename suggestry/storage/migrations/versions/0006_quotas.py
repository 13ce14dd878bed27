"""Quotas for the widget's visitors, ended sessions, one table of feedback, crawled pages and waiting imports."""

import json
from zlib import crc32

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    _create_quotas()
    _create_ended_sessions()
    _merge_feedback()
    _add_goals()
    _create_crawled()
    op.add_column("api_keys", sa.Column("client", sa.Text))
    op.add_column("imports", sa.Column("waits", sa.Boolean, nullable=False, server_default=sa.false()))


def _create_quotas() -> None:
    op.create_table(
        "quotas",
        sa.Column("key", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("taken", sa.Integer, nullable=False),
        sa.Column("expires", sa.BigInteger, nullable=False),
        sa.Index("quotas_by_expiry", "expires"),
        sqlite_with_rowid=False,
    )


def _create_ended_sessions() -> None:
    op.create_table(
        "ended_sessions",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("expires", sa.BigInteger, nullable=False),
    )


def _merge_feedback() -> None:
    """The running totals include the counted notes, so those are copied, under a reader that is not the erased one.

    The empty basis then makes the next count subtract them, and read all events again.
    """
    timed = sa.text("at > 0")
    op.create_table(
        "feedback",
        sa.Column("trace_id", sa.BigInteger, primary_key=True),
        sa.Column("item_code", sa.BigInteger, primary_key=True),
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("reader", sa.BigInteger, primary_key=True),
        sa.Column("at", sa.BigInteger, primary_key=True),
        sa.Index("feedback_by_reader", "reader", sqlite_where=timed, postgresql_where=timed),
        sqlite_with_rowid=False,
    )
    op.execute("INSERT INTO feedback SELECT trace_id, -position, kind, 0, 0 FROM anonymous_feedback")
    op.execute("INSERT INTO feedback SELECT trace_id, item_code, kind, -1, 0 FROM noted_feedback WHERE counted")
    _subtract_notes_of_uncounted_lists(op.get_bind())
    op.drop_table("anonymous_feedback")
    op.drop_table("noted_feedback")
    op.add_column("totals_cursor", sa.Column("event_names", sa.JSON))
    op.execute("UPDATE totals_cursor SET basis = ''")


def _subtract_notes_of_uncounted_lists(db: sa.Connection) -> None:
    """A click could be counted before its list was. From now on a list is counted together with its feedback."""
    query = """
        SELECT id, client, served, item_code, kind FROM noted_feedback JOIN traces ON id = trace_id
        WHERE counted AND (id > (SELECT trace_id FROM totals_cursor) OR id IN (SELECT id FROM late_traces))
    """
    for trace_id, client, served, item_code, kind in db.execute(sa.text(query)).all():
        entries = [entry for entry in json.loads(served) if crc32(entry[0].encode(errors="replace")) == item_code]
        subtract = sa.text(
            f"UPDATE running_totals SET {kind}s = {kind}s - 1 WHERE dimension = :of AND day = :day AND name = :name"
        )
        for item_id, source, *_ in entries[:1]:
            for dimension, name in {"client": client or "", "source": source, "item": item_id}.items():
                db.execute(subtract, {"of": dimension, "day": (trace_id >> 31) // 86_400, "name": name})


def _add_goals() -> None:
    op.create_table(
        "sign_ins",
        sa.Column("account", sa.BigInteger, primary_key=True),
        sa.Column("device", sa.BigInteger, primary_key=True),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Index("sign_ins_by_device", "device"),
        sqlite_with_rowid=False,
    )
    for name in ("finishes", "conversions"):
        op.add_column("running_totals", sa.Column(name, sa.BigInteger, nullable=False, server_default="0"))


def _create_crawled() -> None:
    op.create_table(
        "crawled",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("source", sa.Text, nullable=False, index=True),
        sa.Column("url", sa.Text, nullable=False),
        sa.Column("sitemap", sa.Text, nullable=False),
        sa.Column("modified", sa.DateTime(timezone=True)),
        sa.Column("item_id", sa.Text),
        sa.Column("failed", sa.Boolean, nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
    )
