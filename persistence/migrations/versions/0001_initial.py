"""The first schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

# Retention may erase the bytes of a finished delivery. Nothing else about a freeze ever changes.
_CHANGES_WHAT_IS_FROZEN = """
    (OLD.state = 'sent' AND NEW.state <> 'sent') OR (OLD.frozen_at IS NOT NULL AND (
        NEW.state = 'scheduled' OR NEW.id <> OLD.id OR NEW.holder_id <> OLD.holder_id
        OR NEW.revision <> OLD.revision OR NEW.frozen_at {differs} OLD.frozen_at
        OR NEW.event_id {differs} OLD.event_id OR NEW.message_id {differs} OLD.message_id
        OR NEW.digest {differs} OLD.digest
        OR (NEW.body {differs} OLD.body
            AND (NEW.body IS NOT NULL OR OLD.finished_at IS NULL OR NEW.finished_at IS NULL))))
"""
_REFUSAL = "what is frozen or sent cannot be changed"


def upgrade() -> None:
    _create_tables()
    _guard_what_is_frozen()
    op.execute("INSERT INTO fleet (id) VALUES (1)")
    if op.get_bind().dialect.name == "postgresql":
        # Sealed bytes do not compress, and each freeze would try.
        for column in ("plan", "scope", "body"):
            op.execute(f"ALTER TABLE deliveries ALTER {column} SET STORAGE EXTERNAL")


def _guard_what_is_frozen() -> None:
    trigger = "CREATE TRIGGER frozen_stays_frozen BEFORE UPDATE ON deliveries FOR EACH ROW"
    if op.get_bind().dialect.name == "sqlite":
        changes = _CHANGES_WHAT_IS_FROZEN.format(differs="IS NOT")
        op.execute(f"{trigger} WHEN {changes} BEGIN SELECT RAISE(ABORT, '{_REFUSAL}'); END")
        return
    op.execute(
        "CREATE FUNCTION refuse_frozen_change() RETURNS trigger LANGUAGE plpgsql AS "
        f"$$ BEGIN RAISE integrity_constraint_violation USING MESSAGE = '{_REFUSAL}'; END $$"
    )
    changes = _CHANGES_WHAT_IS_FROZEN.format(differs="IS DISTINCT FROM")
    op.execute(f"{trigger} WHEN ({changes}) EXECUTE FUNCTION refuse_frozen_change()")


def _where(condition: str) -> dict[str, Any]:
    return {"postgresql_where": sa.text(condition), "sqlite_where": sa.text(condition)}


def _create_tables() -> None:
    op.create_table(
        "fleet",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("master_key_id", sa.Text(), nullable=True),
        sa.Column("last_tick_at", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "removals",
        sa.Column("pk", _SERIAL, nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("deliveries", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("pk"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "stations",
        sa.Column("id", _SERIAL, nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("service_id", sa.Text(), nullable=False),
        sa.Column("trust_domain", sa.Text(), nullable=False),
        sa.Column("gate_url", sa.Text(), nullable=False),
        sa.Column("login_methods", sa.Text(), nullable=False),
        sa.Column("held_until", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("recent_requests", sa.Text(), server_default="[]", nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("url", name="stations_url"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "holders",
        sa.Column("id", _SERIAL, nullable=False),
        sa.Column("name", _NAME, nullable=False),
        sa.Column("station_id", sa.BigInteger(), nullable=False),
        sa.Column("principal_id", sa.Text(), nullable=False),
        sa.Column("control_realm_id", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), server_default="0", nullable=False),
        sa.Column("pause_reason", sa.Text(), nullable=True),
        sa.Column("added_at", sa.BigInteger(), nullable=False),
        sa.Column("device_added_at", sa.BigInteger(), nullable=False),
        sa.Column("master_key_id", sa.Text(), nullable=False),
        sa.Column("data_key", sa.LargeBinary(), nullable=False),
        sa.Column("bundle", sa.LargeBinary(), nullable=False),
        sa.Column("grant_expires_at", sa.BigInteger(), nullable=False),
        sa.Column("refresh_at", sa.BigInteger(), nullable=False),
        sa.Column("refresh_request", sa.LargeBinary(), nullable=True),
        sa.Column("channel_type", sa.Text(), nullable=True),
        sa.Column("channel", sa.LargeBinary(), nullable=True),
        sa.Column("feed_cursor", sa.Text(), nullable=True),
        sa.Column("feed_has_baseline", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("followed_at", sa.BigInteger(), nullable=True),
        sa.Column("last_attempt_at", sa.BigInteger(), nullable=True),
        sa.Column("last_success_at", sa.BigInteger(), nullable=True),
        sa.Column("last_complete_at", sa.BigInteger(), nullable=True),
        sa.Column("coverage", sa.Text(), nullable=True),
        sa.Column("coverage_reason", sa.Text(), nullable=True),
        sa.Column("entry_count", sa.Integer(), server_default="0", nullable=False),
        sa.Column("unreadable_count", sa.Integer(), server_default="0", nullable=False),
        sa.ForeignKeyConstraint(
            ["station_id"],
            ["stations.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name", name="holders_name"),
        sa.UniqueConstraint("station_id", "principal_id", name="holders_account"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "audit",
        sa.Column("pk", _SERIAL, nullable=False),
        sa.Column("holder_id", sa.BigInteger(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("command", sa.Text(), nullable=False),
        sa.Column("delivery_id", _NAME, nullable=True),
        sa.Column("confirmed", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.ForeignKeyConstraint(["holder_id"], ["holders.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("pk"),
        sqlite_autoincrement=True,
    )
    op.create_index("audit_holder", "audit", ["holder_id", "pk"])
    op.create_table(
        "deliveries",
        sa.Column("pk", _SERIAL, nullable=False),
        sa.Column("holder_id", sa.BigInteger(), nullable=False),
        sa.Column("id", _NAME, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("duty", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("lane", _NAME, nullable=False),
        sa.Column("due_at", sa.BigInteger(), nullable=False),
        sa.Column("wake_at", sa.BigInteger(), nullable=False),
        sa.Column("limits_from", sa.BigInteger(), nullable=False),
        sa.Column("max_late", sa.BigInteger(), nullable=True),
        sa.Column("finished_at", sa.BigInteger(), nullable=True),
        sa.Column("entry_key", _NAME, nullable=True),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("plan", sa.LargeBinary(), nullable=True),
        sa.Column("scope", sa.LargeBinary(), nullable=True),
        sa.Column("scope_due_at", sa.BigInteger(), nullable=True),
        sa.Column("hold_token", sa.BigInteger(), nullable=True),
        sa.Column("held_until", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("frozen_at", sa.BigInteger(), nullable=True),
        sa.Column("event_id", sa.Text(), nullable=True),
        sa.Column("message_id", sa.Text(), nullable=True),
        sa.Column("digest", sa.Text(), nullable=True),
        sa.Column("body", sa.LargeBinary(), nullable=True),
        sa.Column("attempt_count", sa.Integer(), server_default="0", nullable=False),
        sa.Column("attempt_open", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("may_have_landed", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("failures", sa.Integer(), server_default="0", nullable=False),
        sa.Column("takeovers", sa.Integer(), server_default="0", nullable=False),
        sa.Column("crashes", sa.Integer(), server_default="0", nullable=False),
        sa.Column("alone", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("retire_at", sa.BigInteger(), nullable=True),
        sa.Column("has_pin", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("uncounted", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("pruned", sa.Integer(), server_default="0", nullable=False),
        sa.CheckConstraint(
            "(state IN ('scheduled', 'frozen')) = (finished_at IS NULL)", name="final_means_finished"
        ),
        sa.CheckConstraint(
            "NOT may_have_landed OR state IN ('frozen', 'sent', 'unknown')", name="unknown_is_not_failed"
        ),
        sa.CheckConstraint(
            "state <> 'frozen' OR (frozen_at IS NOT NULL AND body IS NOT NULL)", name="frozen_has_bytes"
        ),
        sa.ForeignKeyConstraint(["holder_id"], ["holders.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("pk"),
        sa.UniqueConstraint("holder_id", "id", name="deliveries_id"),
        sqlite_autoincrement=True,
    )
    op.create_index("deliveries_due", "deliveries", ["due_at", "pk"])
    op.create_index("deliveries_entry", "deliveries", ["entry_key"])
    op.create_index(
        "deliveries_lane", "deliveries", ["lane", "due_at", "id"], **_where("finished_at IS NULL")
    )
    op.create_index(
        "deliveries_prunable",
        "deliveries",
        ["pruned", "finished_at"],
        **_where("finished_at IS NOT NULL AND pruned < 2"),
    )
    op.create_index(
        "deliveries_retiring", "deliveries", ["holder_id", "retire_at"], **_where("retire_at IS NOT NULL")
    )
    op.create_index(
        "deliveries_scope_due",
        "deliveries",
        ["holder_id", "scope_due_at"],
        **_where("scope_due_at IS NOT NULL"),
    )
    op.create_index("deliveries_uncounted", "deliveries", ["pk"], **_where("uncounted"))
    op.create_index(
        "deliveries_waking",
        "deliveries",
        ["holder_id", "duty", "wake_at", "due_at", "id"],
        **_where("finished_at IS NULL"),
    )
    op.create_table(
        "duties",
        sa.Column("holder_id", sa.BigInteger(), nullable=False),
        sa.Column("duty", sa.Text(), nullable=False),
        sa.Column("due_at", sa.BigInteger(), nullable=True),
        sa.Column("again_at", sa.BigInteger(), nullable=True),
        sa.Column("token", sa.BigInteger(), nullable=True),
        sa.Column("leased_until", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("memo", sa.Text(), server_default="{}", nullable=False),
        sa.ForeignKeyConstraint(["holder_id"], ["holders.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("holder_id", "duty"),
    )
    op.create_index("duties_due", "duties", ["duty", "due_at"], **_where("due_at IS NOT NULL"))
    op.create_table(
        "entries",
        sa.Column("holder_id", sa.BigInteger(), nullable=False),
        sa.Column("key", _NAME, nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("doubted", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("lane", _NAME, nullable=True),
        sa.Column("snoozed_until", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(["holder_id"], ["holders.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("holder_id", "key"),
    )
    op.create_index("entries_doubted", "entries", ["holder_id"], **_where("doubted"))
    op.create_index("entries_present", "entries", ["holder_id", "status"], **_where("status <> 'deleted'"))
    op.create_index("entries_snoozing", "entries", ["lane"], **_where("lane IS NOT NULL"))
    op.create_table(
        "draft_copies",
        sa.Column("pk", _SERIAL, nullable=False),
        sa.Column("holder_id", sa.BigInteger(), nullable=False),
        sa.Column("key", _NAME, nullable=False),
        sa.Column("kept_at", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.Column("value", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["holder_id"], ["holders.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("pk"),
        sqlite_autoincrement=True,
    )
    op.create_index("draft_copies_expiry", "draft_copies", ["expires_at"])
    op.create_index("draft_copies_key", "draft_copies", ["holder_id", "key"])
    op.create_table(
        "series",
        sa.Column("id", _NAME, nullable=False),
        sa.Column("holder_id", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("rule", sa.Text(), nullable=False),
        sa.Column("zone", sa.Text(), nullable=False),
        sa.Column("start", sa.Text(), nullable=False),
        sa.Column("ends_at", sa.BigInteger(), nullable=True),
        sa.Column("max_late", sa.BigInteger(), nullable=True),
        sa.Column("template", sa.LargeBinary(), nullable=True),
        sa.Column("reached", sa.BigInteger(), nullable=False),
        sa.Column("wake_at", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(["holder_id"], ["holders.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("series_waking", "series", ["holder_id", "wake_at"])
    op.create_table(
        "occurrences",
        sa.Column("series_id", _NAME, nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("holder_id", sa.BigInteger(), nullable=False),
        sa.Column("entry_key", _NAME, nullable=False),
        sa.ForeignKeyConstraint(["series_id"], ["series.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("series_id", "at"),
    )
    op.create_table(
        "sync_gaps",
        sa.Column("holder_id", sa.BigInteger(), nullable=False),
        sa.Column("began_at", sa.BigInteger(), nullable=False),
        sa.Column("ended_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["holder_id"], ["holders.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("holder_id", "began_at"),
    )
    op.create_index("sync_gaps_ended", "sync_gaps", ["ended_at"])
    op.create_table(
        "attempts",
        sa.Column("delivery_pk", sa.BigInteger(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("holder_id", sa.BigInteger(), nullable=False),
        sa.Column("started_at", sa.BigInteger(), nullable=False),
        sa.Column("finished_at", sa.BigInteger(), nullable=True),
        sa.Column("result", sa.Text(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["delivery_pk"], ["deliveries.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("delivery_pk", "number"),
    )
