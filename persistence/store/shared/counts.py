"""Adding the changes that PostgreSQL's triggers have recorded to the counts of deliveries."""

from persistence.db.database import Database
from persistence.db.queries import Query

_LOCK = 0x636F756E7473
_MOST_CHANGES = 1_000_000

# Two at once would lock the counts in different orders.
_TAKE_TURN = Query(f"SELECT pg_try_advisory_xact_lock({_LOCK}) AS is_ours")
_ADD_UP = Query(
    f"""
    WITH taken AS (
        DELETE FROM count_changes WHERE ctid = ANY (ARRAY(SELECT ctid FROM count_changes LIMIT {_MOST_CHANGES}))
        RETURNING *)
    INSERT INTO delivery_counts AS c SELECT minute, kind, state, sum(deliveries) FROM taken GROUP BY 1, 2, 3
    ON CONFLICT (minute, kind, state) DO UPDATE SET deliveries = c.deliveries + excluded.deliveries
    RETURNING minute, deliveries
    """
)
_DROP_ZEROS = Query(
    "DELETE FROM delivery_counts WHERE minute IN (SELECT v.minute FROM {rows}) AND deliveries = 0",
    rows="minute bigint",
)


def add_up_counts(database: Database) -> None:
    """Readers add what is left themselves, so this only keeps their work small."""
    if database.is_postgresql:
        with database.transaction(durable=False) as tx:
            if tx.run(_TAKE_TURN)[0].is_ours:
                tx.run(_DROP_ZEROS, [(row.minute,) for row in tx.run(_ADD_UP) if not row.deliveries])
