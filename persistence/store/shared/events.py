"""The lock on the log of outcome events, and reading from it."""

from typing import Any

from dispatch.model.deliveries import DeliveryView, Kind, State
from dispatch.model.events import BEFORE_ANY_EVENT, Cursor, OutcomeEvent
from dispatch.model.policy import LONGEST_NAMED_WAIT
from dispatch.when.durations import MINUTE
from persistence.db.database import Transaction
from persistence.db.queries import Query

FIRST_UNNUMBERED_EVENT = "SELECT pk FROM events WHERE number IS NULL ORDER BY pk LIMIT 1"
# For `subscriptions`. No wait or lease is as long as the last term, so only a fast clock can have set that.
PUSH_IS_DUE = f"""
    NOT disabled AND (owed_through > tried_through OR refused_since IS NOT NULL)
    AND (due_at <= {{now}} OR due_at > {{now}} + {LONGEST_NAMED_WAIT + MINUTE})
"""

# It ends with the transaction, so it holds behind a pooler. SQLite has one writer in any case.
_LOCK = Query("SELECT 1 /*pg , pg_advisory_xact_lock(7311146993654328435) */")
_LATEST = Query("SELECT last_number, token FROM event_batches ORDER BY last_number DESC LIMIT 1")

_EVENTS = "SELECT e.*, h.name FROM events AS e JOIN holders AS h ON h.id = e.holder_id WHERE"
_BETWEEN = "e.number > :after AND e.number <= :through ORDER BY e.number LIMIT :limit"
_OF_ALL = Query(f"{_EVENTS} {_BETWEEN}")
_OF_HOLDER = Query(f"{_EVENTS} e.holder_id = :holder_id AND {_BETWEEN}")


def lock_event_log(tx: Transaction) -> Cursor:
    """For whoever numbers or prunes events, or changes several subscriptions. Returns the latest cursor.

    No transaction that ends a delivery takes it, so it never holds one up.
    """
    tx.run(_LOCK)
    return latest_cursor(tx)


def latest_cursor(tx: Transaction) -> Cursor:
    return next((Cursor(*row) for row in tx.run(_LATEST)), BEFORE_ANY_EVENT)


def events_between(
    tx: Transaction, holder_id: int | None, after: int, through: int, limit: int
) -> list[OutcomeEvent]:
    query = _OF_ALL if holder_id is None else _OF_HOLDER
    rows = tx.run(query, holder_id=holder_id, after=after, through=through, limit=limit)
    return [OutcomeEvent(row.pk, row.number, row.at, _as_it_ended(row)) for row in rows]


def _as_it_ended(row: Any) -> DeliveryView:
    return DeliveryView(
        pk=row.delivery_pk,
        holder_id=row.holder_id,
        id=row.delivery_id,
        kind=Kind(row.kind),
        holder=row.name,
        state=State(row.state),
        reason=row.reason,
        due_at=row.due_at,
        finished_at=row.finished_at,
        attempt_count=row.attempt_count,
        event_id=row.event_id,
        message_id=row.message_id,
    )
