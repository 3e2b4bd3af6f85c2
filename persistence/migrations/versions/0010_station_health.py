"""Whether each Station answers, and waiting deliveries by due time."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("stations", sa.Column("down_since", sa.BigInteger))
    op.add_column("stations", sa.Column("down_reason", sa.Text))
    waiting = sa.text("coalesce(finished_at, -1) < 0")
    op.create_index(
        "deliveries_waiting", "deliveries", ["due_at", "pk"], postgresql_where=waiting, sqlite_where=waiting
    )
