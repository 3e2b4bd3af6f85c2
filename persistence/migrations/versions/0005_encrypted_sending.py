"""Sending to encrypted scopes: the backups of roots, superseded Events, and the guards on replacing an Event."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

# As before, nothing about a freeze ever changes, except that a superseded Event may give way to another.
# The plan is now guarded too, since a successor is made of it. Retention may still erase a finished delivery's bytes.
_CHANGES_WHAT_IS_FROZEN = """
    (OLD.state = 'sent' AND NEW.state <> 'sent') OR (OLD.frozen_at IS NOT NULL AND (
        NEW.state = 'scheduled' OR NEW.id <> OLD.id OR NEW.holder_id <> OLD.holder_id
        OR NEW.revision <> OLD.revision OR NEW.frozen_at {differs} OLD.frozen_at
        OR (NEW.plan {differs} OLD.plan AND (NEW.plan IS NOT NULL OR NEW.finished_at IS NULL))
        OR (NEW.superseded AND (NEW.attempt_open OR NEW.may_have_landed OR NEW.state = 'sent'))
        OR CASE WHEN OLD.superseded AND NOT NEW.superseded
            THEN NEW.state <> 'sent' AND NOT coalesce(NEW.event_id <> OLD.event_id, false)
            ELSE NEW.event_id {differs} OLD.event_id OR NEW.message_id {differs} OLD.message_id
                OR NEW.digest {differs} OLD.digest
                OR (NEW.body {differs} OLD.body
                    AND (NEW.body IS NOT NULL OR OLD.finished_at IS NULL OR NEW.finished_at IS NULL))
            END))
"""
_IS_BEING_CLOSED = "NEW.superseded AND NOT OLD.superseded"
_IS_NOT_ON_RECORD = """
    NOT EXISTS (SELECT 1 FROM superseded_events AS s WHERE s.delivery_pk = NEW.pk AND s.event_id = NEW.event_id)
"""
_CHANGES_THE_RECORD = """
    NEW.delivery_pk <> OLD.delivery_pk OR NEW.last_attempt <> OLD.last_attempt OR NEW.event_id <> OLD.event_id
    OR NEW.digest <> OLD.digest OR NEW.reason <> OLD.reason OR NEW.closed_at <> OLD.closed_at
    OR (NEW.body IS NOT NULL AND NEW.body {differs} OLD.body)
"""
_REFUSAL = "what is frozen or sent cannot be changed"


def upgrade() -> None:
    op.add_column("fleet", sa.Column("ticking_since", sa.BigInteger))
    for name in ("superseded", "doubt_waived"):
        op.add_column("deliveries", sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false()))
    op.create_table(
        "superseded_events",
        sa.Column(
            "delivery_pk", sa.BigInteger, sa.ForeignKey("deliveries.pk", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("last_attempt", sa.Integer, primary_key=True),
        sa.Column("event_id", sa.Text, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("body", sa.LargeBinary),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("closed_at", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "root_backups",
        sa.Column("holder_id", sa.BigInteger, primary_key=True),
        sa.Column("label", _NAME, primary_key=True),
        sa.Column("made_at", sa.BigInteger, nullable=False),
        sa.Column("value", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(
            ["holder_id", "label"], ["mls_groups.holder_id", "mls_groups.label"], ondelete="CASCADE"
        ),
    )
    _guard_on_sqlite() if op.get_bind().dialect.name == "sqlite" else _guard_on_postgresql()


def _guard_on_sqlite() -> None:
    op.execute("DROP TRIGGER frozen_stays_frozen")
    for name, event, condition in (
        ("frozen_stays_frozen", "ON deliveries", _CHANGES_WHAT_IS_FROZEN),
        (
            "superseded_is_on_record",
            "OF superseded ON deliveries",
            f"{_IS_BEING_CLOSED} AND {_IS_NOT_ON_RECORD}",
        ),
        ("record_stays", "ON superseded_events", _CHANGES_THE_RECORD),
    ):
        op.execute(
            f"CREATE TRIGGER {name} BEFORE UPDATE {event} FOR EACH ROW WHEN {condition.format(differs='IS NOT')} "
            f"BEGIN SELECT RAISE(ABORT, '{_REFUSAL}'); END"
        )


def _guard_on_postgresql() -> None:
    op.execute("DROP TRIGGER frozen_stays_frozen ON deliveries")
    # A trigger's condition may hold no subquery, so this one is in its function.
    op.execute(
        f"CREATE FUNCTION require_superseded_record() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
        f"IF {_IS_NOT_ON_RECORD} THEN RAISE integrity_constraint_violation USING MESSAGE = '{_REFUSAL}'; END IF; "
        "RETURN NEW; END $$"
    )
    for name, event, condition, function in (
        ("frozen_stays_frozen", "ON deliveries", _CHANGES_WHAT_IS_FROZEN, "refuse_frozen_change"),
        (
            "superseded_is_on_record",
            "OF superseded ON deliveries",
            _IS_BEING_CLOSED,
            "require_superseded_record",
        ),
        ("record_stays", "ON superseded_events", _CHANGES_THE_RECORD, "refuse_frozen_change"),
    ):
        op.execute(
            f"CREATE TRIGGER {name} BEFORE UPDATE {event} FOR EACH ROW "
            f"WHEN ({condition.format(differs='IS DISTINCT FROM')}) EXECUTE FUNCTION {function}()"
        )
