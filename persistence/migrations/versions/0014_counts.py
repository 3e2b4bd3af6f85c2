"""Counts of deliveries that triggers keep, and indexes for lists and short ids."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"

_STATE = "CASE WHEN {row}.finished_at IS NULL THEN 'waiting' ELSE {row}.state END"
_MINUTE = "CASE WHEN {row}.finished_at IS NULL THEN 0 ELSE {row}.due_at / 60000 END"
_KEY = f"{_MINUTE}, {{row}}.kind, {_STATE}"
# A freeze, a retry's wait and a new due time leave a waiting delivery under the same key.
_ON_UPDATE = """
    CREATE TRIGGER count_updated AFTER UPDATE OF state, due_at, kind ON deliveries FOR EACH ROW
    WHEN (NEW.kind <> OLD.kind OR (coalesce(NEW.finished_at, OLD.finished_at) IS NOT NULL
        AND (NEW.state <> OLD.state OR NEW.due_at <> OLD.due_at)))
"""


def upgrade() -> None:
    for name, is_keyed in (("delivery_counts", True), ("count_changes", False)):
        op.create_table(
            name,
            sa.Column("minute", sa.BigInteger, primary_key=is_keyed, nullable=False),
            sa.Column("kind", sa.Text, primary_key=is_keyed, nullable=False),
            sa.Column("state", sa.Text, primary_key=is_keyed, nullable=False),
            sa.Column("deliveries", sa.BigInteger, nullable=False),
        )
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    # The triggers come first, since they lock writers out until the rows that exist have been counted.
    (_count_on_sqlite if is_sqlite else _count_on_postgresql)()
    op.execute(
        f"INSERT INTO delivery_counts SELECT {_KEY.format(row='d')}, count(*) FROM deliveries AS d GROUP BY 1, 2, 3"
    )

    backwards = " || ".join(f"substr(id, -{place}, 1)" for place in range(1, 9))
    for name, definition in (
        ("by_state", "((state || ' ' || kind), (-due_at), (-pk))"),
        ("by_holder", "((-holder_id), (-due_at), (-pk))"),
        ("by_reason", "(reason, (-due_at), (-pk)) WHERE reason IS NOT NULL"),
        ("by_id_ending", f"(({backwards if is_sqlite else 'reverse(right(id, 8))'}))"),
    ):
        op.execute(f"CREATE INDEX deliveries_{name} ON deliveries {definition}")
    if not is_sqlite:
        op.execute("ANALYZE deliveries")


def _count_on_sqlite() -> None:
    def count(row: str, change: int) -> str:
        key = _KEY.format(row=row)
        return f"""
            INSERT INTO delivery_counts VALUES ({key}, {change})
            ON CONFLICT (minute, kind, state) DO UPDATE SET deliveries = deliveries + {change};
            DELETE FROM delivery_counts WHERE (minute, kind, state) = ({key}) AND deliveries = 0;
        """

    op.execute(f"CREATE TRIGGER count_inserted AFTER INSERT ON deliveries BEGIN {count('NEW', 1)} END")
    op.execute(f"CREATE TRIGGER count_deleted AFTER DELETE ON deliveries BEGIN {count('OLD', -1)} END")
    op.execute(f"{_ON_UPDATE} BEGIN {count('OLD', -1)} {count('NEW', 1)} END")


def _count_on_postgresql() -> None:
    def record(name: str, changes: str) -> str:
        op.execute(
            f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
            f"INSERT INTO count_changes {changes}; RETURN NULL; END $$"
        )
        return f"EXECUTE FUNCTION {name}()"

    # Without a key or this, a database that is published for logical replication would refuse deletes from it.
    op.execute("ALTER TABLE count_changes REPLICA IDENTITY FULL")
    for name, event, rows, sign in (
        ("count_inserted", "INSERT", "NEW", ""),
        ("count_deleted", "DELETE", "OLD", "-"),
    ):
        changes = f"SELECT {_KEY.format(row='d')}, {sign}count(*) FROM changed AS d GROUP BY 1, 2, 3"
        op.execute(
            f"CREATE TRIGGER {name} AFTER {event} ON deliveries REFERENCING {rows} TABLE AS changed "
            f"FOR EACH STATEMENT {record(name, changes)}"
        )
    changes = f"VALUES ({_KEY.format(row='OLD')}, -1), ({_KEY.format(row='NEW')}, 1)"
    op.execute(f"{_ON_UPDATE} {record('count_updated', changes)}")
