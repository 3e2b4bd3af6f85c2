"""When an entry was deleted, and which of a channel's addresses an attempt reached."""

import time

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("attempts", sa.Column("reached", sa.Text))
    op.add_column("entries", sa.Column("deleted_at", sa.BigInteger))
    # The true time was not recorded, so retention counts from now.
    dating = sa.text("UPDATE entries SET deleted_at = :now WHERE status = 'deleted'")
    op.execute(dating.bindparams(sa.bindparam("now", time.time_ns() // 1_000_000, sa.BigInteger)))
    dated = sa.text("deleted_at IS NOT NULL")
    op.create_index("entries_deleted", "entries", ["deleted_at"], postgresql_where=dated, sqlite_where=dated)
