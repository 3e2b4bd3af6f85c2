"""SQL that several parts of the store use."""

from collections.abc import Iterable
from typing import Any

from dispatch.model.claims import Duty
from dispatch.model.holders import PAUSED_BY_HAND
from persistence.db.queries import Query
from persistence.store.shared.rows import HOLDER_COLUMNS

ONE_DELIVERY = "pk = :pk AND holder_id = :holder_id"
# For a batch. Here and elsewhere, `+ 0` keeps the planner off a column's index: it is checked, not searched for.
THIS_DELIVERY = "deliveries.pk = v.pk AND deliveries.holder_id + 0 = v.holder_id"

# The subquery is ordered and limited, so that it is one step in the lane's index whatever the planner believes.
PREDECESSOR_WAKES_AT = """(
    SELECT p.wake_at FROM deliveries AS p
    WHERE p.lane = deliveries.lane AND p.holder_id + 0 = deliveries.holder_id AND p.finished_at IS NULL
      AND (p.due_at, p.id) < (deliveries.due_at, deliveries.id)
    ORDER BY p.due_at DESC, p.id DESC LIMIT 1
)"""
FIRST_IN_LANE = f"{PREDECESSOR_WAKES_AT} IS NULL"

# For a table with a `holder_id`. The first test spares each row a look-up while all clocks agree.
CLOCKS_AGREE = """(NOT EXISTS (SELECT 1 FROM stations WHERE clock_skew <> 0) OR holder_id NOT IN (
    SELECT h.id FROM holders AS h JOIN stations AS s ON s.id = h.station_id WHERE s.clock_skew <> 0))"""

# For `fleet`. A database that was restored, or lost its last commits, shows a break in the ticks.
TICKING_SINCE = """
    CASE WHEN {now} - last_tick_at BETWEEN -1000 AND 5000 THEN coalesce(ticking_since, {now}) ELSE {now} END
"""

READ_HOLDER = Query(
    f"SELECT {HOLDER_COLUMNS} FROM holders AS h JOIN stations AS s ON s.id = h.station_id WHERE h.id = :holder_id"
)

END_ATTEMPTS = Query(
    """
    UPDATE attempts SET finished_at = {now}, result = v.result, reason = v.reason
    FROM {rows}
    WHERE delivery_pk = v.pk AND attempts.number = v.number AND attempts.holder_id = v.holder_id
      AND attempts.result IS NULL
    RETURNING attempts.delivery_pk, attempts.number
    """,
    rows="pk bigint, holder_id bigint, number int, result text, reason text",
)

ADD_AUDITS = Query(
    """
    INSERT INTO audit (holder_id, at, actor, command, delivery_id, confirmed)
    SELECT :holder_id, {now}, :actor, :command, v.id, true FROM {rows}
    """,
    rows="id text",
)

DELETE_ATTEMPTS = Query(
    "DELETE FROM attempts WHERE delivery_pk IN (SELECT v.pk FROM {rows}) RETURNING number", rows="pk bigint"
)
DELETE_SUPERSEDED = Query(
    "DELETE FROM superseded_events WHERE delivery_pk IN (SELECT v.pk FROM {rows}) RETURNING last_attempt",
    rows="pk bigint",
)


def adopt_message(event_id: str, message_id: str) -> str:
    """Assignments for a message that may have been found at the Station. It replaces only a superseded Event."""
    is_replaced = f"deliveries.superseded AND {event_id} IS NOT NULL"
    return f"""
        event_id = CASE WHEN {is_replaced} THEN {event_id} ELSE coalesce(deliveries.event_id, {event_id}) END,
        message_id = CASE WHEN {is_replaced} THEN {message_id} ELSE coalesce(deliveries.message_id, {message_id}) END,
        digest = CASE WHEN {is_replaced} THEN NULL ELSE deliveries.digest END,
        body = CASE WHEN {is_replaced} THEN NULL ELSE deliveries.body END,
        superseded = deliveries.superseded AND {event_id} IS NULL
    """


def may_wake(table: str) -> str:
    """While a holder is paused only its notices go, and what may have landed ends if it was refused."""
    return f"""(v.active OR {table}.kind = 'notice'
        OR (v.refused AND {table}.kind = 'send' AND ({table}.may_have_landed OR {table}.attempt_open)))"""


def pause_flags(holder: Any) -> tuple[bool, bool]:
    """Returns `v.active` and `v.refused` for a holder's row."""
    return holder.pause_reason is None, holder.pause_reason not in (None, PAUSED_BY_HAND)


def duty_list(duties: Iterable[Duty]) -> str:
    return ", ".join(f"'{duty}'" for duty in sorted(duties))


def id_list(ids: Iterable[int]) -> str:
    """Spells ids for `strpos(:list, ',' || id || ',')`, since SQLite has no arrays."""
    return "".join(f",{each}," for each in ids)
