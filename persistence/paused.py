"""What an operator has paused, as both the store and the views read it."""

from dispatch.model.pauses import HELD_DUTIES, Pauses
from persistence.db.database import Transaction
from persistence.db.queries import Query

# For `stations AS s`: whether an operator has paused it, or the whole fleet.
STATION_IS_PAUSED = "(coalesce(s.paused_at, (SELECT paused_at FROM fleet)) IS NOT NULL)"
HELD_DUTY_LIST = ", ".join(f"'{duty}'" for duty in sorted(HELD_DUTIES))

_PAUSES = Query(
    """
    SELECT '' AS url, paused_at FROM fleet WHERE paused_at IS NOT NULL
    UNION ALL SELECT url, paused_at FROM stations WHERE paused_at IS NOT NULL ORDER BY 1
    """
)


def is_held(duty: str) -> str:
    """For `stations AS s`: whether a pause holds the work of the duty in that column."""
    return f"({duty} IN ({HELD_DUTY_LIST}) AND {STATION_IS_PAUSED})"


def read_pauses(tx: Transaction) -> Pauses:
    since = dict(tx.run(_PAUSES))
    return Pauses(since.pop("", None), since)
