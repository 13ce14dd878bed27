"""Quotas for the widget's visitors."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    _create_quotas()


def _create_quotas() -> None:
    op.create_table(
        "quotas",
        sa.Column("key", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("taken", sa.Integer, nullable=False),
        sa.Column("expires", sa.BigInteger, nullable=False),
        sa.Index("quotas_by_expiry", "expires"),
        sqlite_with_rowid=False,
    )
