"""What one delivery has waited on, and what holds it now."""

from dispatch.model.deliveries import DeliveryView
from dispatch.model.history import History, WaitView
from persistence.db.database import Database
from persistence.db.queries import Query
from persistence.paused import is_held

_ITS_ROW = "d.pk = :pk AND d.holder_id = :holder_id"

_WAITS = Query(
    f"""
    SELECT w.reason, w.first_at, w.last_at, w.times FROM waits AS w JOIN deliveries AS d ON d.pk = w.delivery_pk
    WHERE {_ITS_ROW} ORDER BY w.first_at, w.reason
    """
)

_OBSTACLES = Query(
    f"""
    SELECT CASE WHEN d.wake_at > d.due_at THEN d.wake_at END AS next_try_at,
        CASE WHEN {is_held("d.duty")} THEN CASE WHEN s.paused_at IS NULL THEN 'fleet' ELSE 'station' END
            WHEN h.pause_reason IS NOT NULL AND d.kind <> 'notice' THEN 'holder' END AS paused,
        (SELECT p.id FROM deliveries AS p
         WHERE p.lane = d.lane AND p.holder_id + 0 = d.holder_id AND p.finished_at IS NULL
           AND (p.due_at, p.id) < (d.due_at, d.id) AND p.due_at + 0 <= {{now}}
         ORDER BY p.due_at, p.id LIMIT 1) AS behind
    FROM deliveries AS d JOIN holders AS h ON h.id = d.holder_id JOIN stations AS s ON s.id = h.station_id
    WHERE {_ITS_ROW} AND d.finished_at IS NULL
    """
)


def read_history(database: Database, delivery: DeliveryView) -> History:
    which = {"pk": delivery.pk, "holder_id": delivery.holder_id}
    with database.transaction(writes=False) as tx:
        waits = [WaitView(*row) for row in tx.run(_WAITS, None, **which)]
        if not (unfinished := tx.run(_OBSTACLES, None, **which)):
            return History(waits)
    [row] = unfinished
    return History(waits, row.paused, row.behind, None if row.paused or row.behind else row.next_try_at)
