"""The site's identity, where its backups are, and what PostgreSQL needs."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    site = op.create_table(
        "site", sa.Column("id", sa.Text, primary_key=True), sa.Column("rewrites", sa.Integer, nullable=False)
    )
    op.bulk_insert(site, [{"id": secrets.token_hex(8), "rewrites": 0}])
    op.create_table("backups", sa.Column("path", sa.Text, primary_key=True))
    if op.get_bind().dialect.name == "postgresql":
        op.alter_column("log", "id", type_=sa.BigInteger)
        op.execute("ALTER SEQUENCE log_id_seq AS bigint")
        op.alter_column("traces", "id", type_=sa.BigInteger)
        op.drop_index("traces_by_user")
        op.create_index("traces_by_user", "traces", ["user_id"], postgresql_using="hash")
