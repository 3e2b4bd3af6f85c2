"""Pauses, what each delivery waited on, and audit entries that belong to no stored holder."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("fleet", sa.Column("paused_at", sa.BigInteger))
    op.add_column("stations", sa.Column("paused_at", sa.BigInteger))
    op.create_table(
        "waits",
        sa.Column(
            "delivery_pk", sa.BigInteger, sa.ForeignKey("deliveries.pk", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("reason", sa.Text, primary_key=True),
        sa.Column("first_at", sa.BigInteger, nullable=False),
        sa.Column("last_at", sa.BigInteger, nullable=False),
        sa.Column("times", sa.Integer, nullable=False),
    )
    with op.batch_alter_table("audit", table_kwargs={"sqlite_autoincrement": True}) as audit:
        audit.alter_column("holder_id", nullable=True)
        audit.add_column(sa.Column("holder_name", sa.Text))
        audit.add_column(sa.Column("detail", sa.Text))
