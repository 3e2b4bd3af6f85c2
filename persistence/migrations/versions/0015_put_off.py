"""An index of the few waiting deliveries whose times a wrong clock may have written."""

from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.execute(
        "CREATE INDEX deliveries_put_off ON deliveries (holder_id) "
        "WHERE finished_at IS NULL AND (wake_at > due_at OR kind = 'notice' OR held_until > 0 "
        "OR scope_due_at > due_at OR (scope IS NULL AND scope_due_at IS NOT NULL))"
    )
