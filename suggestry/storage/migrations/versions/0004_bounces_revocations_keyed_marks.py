"""Permanent refusals of mail, and revoked links."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    for name, column in (
        ("bounces", sa.Column("address_hash", sa.Text, nullable=False)),
        ("link_revocations", sa.Column("count", sa.Integer, nullable=False)),
    ):
        op.create_table(
            name,
            sa.Column("user_id", sa.Text, primary_key=True),
            column,
            sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        )
