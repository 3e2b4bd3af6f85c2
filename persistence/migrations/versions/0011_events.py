"""Outcome events, the trigger that writes them, and subscriptions."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

_SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

_HAS_ENDED = "NEW.finished_at IS NOT NULL AND NEW.state <> OLD.state"
_WRITE_EVENT = """
    INSERT INTO events (
        holder_id, at, delivery_pk, delivery_id, kind, state, reason, due_at, finished_at, attempt_count,
        event_id, message_id)
    VALUES (
        NEW.holder_id, {now}, NEW.pk, NEW.id, NEW.kind, NEW.state, NEW.reason, NEW.due_at, NEW.finished_at,
        NEW.attempt_count, NEW.event_id, NEW.message_id);
"""


def _where(condition: str) -> dict[str, Any]:
    return {"postgresql_where": sa.text(condition), "sqlite_where": sa.text(condition)}


def upgrade() -> None:
    op.create_table(
        "events",
        sa.Column("pk", _SERIAL, primary_key=True),
        sa.Column("number", sa.BigInteger),
        sa.Column("holder_id", sa.BigInteger, nullable=False),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("delivery_pk", sa.BigInteger, nullable=False),
        sa.Column("delivery_id", _NAME, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("due_at", sa.BigInteger, nullable=False),
        sa.Column("finished_at", sa.BigInteger, nullable=False),
        sa.Column("attempt_count", sa.Integer, nullable=False),
        sa.Column("event_id", sa.Text),
        sa.Column("message_id", sa.Text),
        sqlite_autoincrement=True,
    )
    op.create_index("events_unnumbered", "events", ["pk"], **_where("number IS NULL"))
    op.create_index("events_number", "events", ["number"], unique=True, **_where("number IS NOT NULL"))
    op.create_index("events_holder", "events", ["holder_id", "number"])
    op.create_table(
        "event_batches",
        sa.Column("last_number", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("token", sa.BigInteger, nullable=False),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("pruned", sa.Boolean, nullable=False, server_default=sa.false()),
    )
    op.create_table(
        "subscriptions",
        sa.Column("id", _NAME, primary_key=True),
        sa.Column("holder_id", sa.BigInteger, sa.ForeignKey("holders.id", ondelete="CASCADE")),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("master_key_id", sa.Text, nullable=False),
        sa.Column("data_key", sa.LargeBinary, nullable=False),
        sa.Column("receiver", sa.LargeBinary, nullable=False),
        sa.Column("tried_through", sa.BigInteger, nullable=False),
        sa.Column("owed_through", sa.BigInteger, nullable=False),
        sa.Column("refused", sa.Text, nullable=False, server_default="[]"),
        sa.Column("refused_since", sa.BigInteger),
        sa.Column("missed", sa.Integer, nullable=False, server_default="0"),
        sa.Column("due_at", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("token", sa.BigInteger),
        sa.Column("failures", sa.Integer, nullable=False, server_default="0"),
        sa.Column("failing_since", sa.BigInteger),
        sa.Column("last_success_at", sa.BigInteger),
        sa.Column("reason", sa.Text),
        sa.Column("disabled", sa.Boolean, nullable=False, server_default=sa.false()),
    )
    op.create_index("subscriptions_holder", "subscriptions", ["holder_id"])
    is_owed = "NOT disabled AND (owed_through > tried_through OR refused_since IS NOT NULL)"
    op.create_index("subscriptions_owed", "subscriptions", ["due_at"], **_where(is_owed))

    trigger = f"CREATE TRIGGER ending_is_an_event AFTER UPDATE OF state ON deliveries FOR EACH ROW WHEN ({_HAS_ENDED})"
    if op.get_bind().dialect.name == "sqlite":
        write = _WRITE_EVENT.format(now="CAST((julianday('now') - 2440587.5) * 86400000 + 0.5 AS INTEGER)")
        op.execute(f"{trigger} BEGIN {write} END")
    else:
        write = _WRITE_EVENT.format(now="floor(date_part('epoch', statement_timestamp()) * 1000)")
        op.execute(
            f"CREATE FUNCTION write_event() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {write} RETURN NULL; END $$"
        )
        op.execute(f"{trigger} EXECUTE FUNCTION write_event()")
