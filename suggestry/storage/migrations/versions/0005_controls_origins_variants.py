"""Rules and experiments, the origins of a browser's key, the variant that a list was served in, and running totals."""

import json
from collections import defaultdict

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "controls",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("body", sa.Text),
        sa.Column("who", sa.Text, nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
    )
    op.add_column("digests", sa.Column("item_ids", sa.JSON))
    _note_mailed_items(op.get_bind())
    op.add_column("api_keys", sa.Column("origins", sa.Text))
    op.add_column("traces", sa.Column("variant", sa.Text))
    op.add_column("traces", sa.Column("experiment", sa.Integer))
    counted = sa.text("experiment IS NOT NULL")
    op.create_index(
        "traces_by_experiment", "traces", ["experiment", "id"], sqlite_where=counted, postgresql_where=counted
    )
    _create_running_totals()


def _note_mailed_items(db: sa.Connection) -> None:
    """The traces that have not expired are the only record of what earlier digests held."""
    query = "SELECT user_id, served FROM traces JOIN digests USING (user_id) WHERE client = 'email' ORDER BY id"
    mailed = defaultdict[str, dict[str, None]](dict)
    for user_id, served in db.execute(sa.text(query)):
        mailed[user_id] |= dict.fromkeys(entry[0] for entry in json.loads(served))
    digests = sa.table("digests", sa.column("user_id"), sa.column("item_ids", sa.JSON))
    if rows := [{"reader": user_id, "item_ids": list(items)} for user_id, items in mailed.items()]:
        db.execute(digests.update().where(digests.c.user_id == sa.bindparam("reader")), rows)


def _create_running_totals() -> None:
    clicked = sa.text("clicks > 0")
    op.create_table(
        "running_totals",
        sa.Column("dimension", sa.Text, primary_key=True),
        sa.Column("day", sa.Integer, primary_key=True),
        sa.Column("key", sa.BigInteger, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        *(
            sa.Column(name, sa.BigInteger, nullable=False)
            for name in ("lists", "fallbacks", "served", "clicks", "saves")
        ),
        sa.Index(
            "running_totals_clicked",
            "dimension",
            "day",
            "key",
            "clicks",
            sqlite_where=clicked,
            postgresql_where=clicked,
        ),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "totals_cursor",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("trace_id", "log_offset", "batch_id")),
        sa.Column("basis", sa.Text, nullable=False),
    )
    long_id = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.create_table("late_traces", sa.Column("id", long_id, primary_key=True, autoincrement=False))
    op.create_table(
        "noted_feedback",
        sa.Column("trace_id", sa.BigInteger, primary_key=True),
        sa.Column("item_code", sa.BigInteger, primary_key=True),
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("counted", sa.Boolean, nullable=False),
        sa.Index("noted_feedback_by_counting", "counted", "trace_id"),
        sqlite_with_rowid=False,
    )
