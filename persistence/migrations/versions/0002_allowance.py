"""A ledger for each Station's rate limit, an order among duties that are due together, and a new look at scopes."""

import time

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    # It held only the last minute's count of requests.
    op.execute("ALTER TABLE stations DROP COLUMN recent_requests")
    op.add_column("stations", sa.Column("allowance", sa.Text, nullable=False, server_default="{}"))
    op.add_column("stations", sa.Column("clock_skew", sa.BigInteger, nullable=False, server_default="0"))

    is_due = sa.text("due_at IS NOT NULL")
    op.drop_index("duties_due", "duties")
    op.create_index(
        "duties_due", "duties", ["duty", "due_at", "holder_id"], postgresql_where=is_due, sqlite_where=is_due
    )

    # Nobody has asked whether these plans' Realms take plaintext, and their holders should hear of it in time.
    now = int(time.time() * 1000)
    op.execute(f"UPDATE deliveries SET scope_due_at = {now} WHERE scope_due_at > {now}")
    op.execute(f"UPDATE duties SET due_at = {now} WHERE duty = 'scopes' AND due_at > {now}")
