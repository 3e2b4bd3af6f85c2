"""A sealed copy of the titles of each holder's Realms and Strands."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "directories",
        sa.Column(
            "holder_id",
            sa.BigInteger,
            sa.ForeignKey("holders.id", ondelete="CASCADE"),
            nullable=False,
            primary_key=True,
        ),
        sa.Column("value", sa.LargeBinary, nullable=False),
    )
