"""Series that can be edited and paused, and that have days off."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("series", sa.Column("edition", sa.Integer, nullable=False, server_default="0"))
    op.add_column("series", sa.Column("until", sa.BigInteger))
    op.add_column("series", sa.Column("leftover", sa.BigInteger))
    op.add_column("series", sa.Column("days_off", sa.Text))
    op.add_column(
        "occurrences", sa.Column("withdrawn", sa.Boolean, nullable=False, server_default=sa.false())
    )
