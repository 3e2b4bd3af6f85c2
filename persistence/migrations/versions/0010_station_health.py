"""Whether each Station answers."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("stations", sa.Column("down_since", sa.BigInteger))
    op.add_column("stations", sa.Column("down_reason", sa.Text))
