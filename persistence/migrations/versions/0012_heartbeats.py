"""One heartbeat for all the claims with which a process follows feeds."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.create_table(
        "heartbeats",
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("alive_until", sa.BigInteger, nullable=False),
    )
    op.add_column("duties", sa.Column("kept_by", sa.BigInteger))
    kept = sa.text("kept_by IS NOT NULL")
    op.create_index("duties_kept", "duties", ["kept_by"], postgresql_where=kept, sqlite_where=kept)
