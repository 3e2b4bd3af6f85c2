"""Freeing the claims that a heartbeat no longer keeps."""

from persistence.db.database import Transaction
from persistence.db.queries import Query

# The token stays, so that the next claim counts as a takeover.
_FREE = "UPDATE duties SET kept_by = NULL, leased_until = 0, due_at = least(due_at, {now})"
_UNLOCKED = "/*pg FOR NO KEY UPDATE SKIP LOCKED */"

FREE_THESE = Query(
    f"""
    {_FREE} WHERE (holder_id, duty) IN (
        SELECT holder_id, duty FROM duties
        WHERE kept_by = :heartbeat AND holder_id IN (SELECT v.id FROM {{rows}}) {_UNLOCKED})
    """,
    rows="id bigint",
)

_STOPPED = Query("SELECT id FROM heartbeats WHERE alive_until <= {now} /*pg FOR UPDATE SKIP LOCKED */")
_FREE_ALL = Query(
    f"""
    {_FREE} WHERE (holder_id, duty) IN (SELECT holder_id, duty FROM duties WHERE kept_by = :heartbeat {_UNLOCKED})
    """
)
# A locked claim is left for a later tick, which finds it by the heartbeat.
_FORGET = Query(
    "DELETE FROM heartbeats WHERE id = :heartbeat AND NOT EXISTS (SELECT 1 FROM duties WHERE kept_by = :heartbeat)"
)


def free_claims_of_the_dead(tx: Transaction) -> None:
    for stopped in tx.run(_STOPPED):
        tx.run(_FREE_ALL, heartbeat=stopped.id)
        tx.run(_FORGET, heartbeat=stopped.id)
