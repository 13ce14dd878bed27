"""Quotas for the widget's visitors, ended sessions, and one table of feedback."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    _create_quotas()
    _create_ended_sessions()
    _merge_feedback()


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
    op.create_table(
        "feedback",
        sa.Column("trace_id", sa.BigInteger, primary_key=True),
        sa.Column("item_code", sa.BigInteger, primary_key=True),
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("reader", sa.BigInteger, primary_key=True),
        sqlite_with_rowid=False,
    )
    op.execute("INSERT INTO feedback SELECT trace_id, -position, kind, 0 FROM anonymous_feedback")
    op.execute("INSERT INTO feedback SELECT trace_id, item_code, kind, -1 FROM noted_feedback WHERE counted")
    op.drop_table("anonymous_feedback")
    op.drop_table("noted_feedback")
    op.add_column("totals_cursor", sa.Column("event_names", sa.JSON))
    op.execute("UPDATE totals_cursor SET basis = ''")
