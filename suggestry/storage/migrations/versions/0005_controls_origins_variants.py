"""Rules and experiments, the origins of a browser's key, and the variant that a list was served in."""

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
    op.add_column("api_keys", sa.Column("origins", sa.Text))
    op.add_column("traces", sa.Column("variant", sa.Text))
