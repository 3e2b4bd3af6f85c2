"""Counts over the whole fleet, for metrics, `status` and `doctor`."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from dispatch.model.deliveries import Kind, State
from dispatch.model.entries import LIST_TOO_LARGE, TOO_MANY_ENTRIES
from dispatch.model.holders import Coverage, HolderState
from dispatch.ports.views import Activity, Vitals
from dispatch.when.durations import MINUTE
from persistence.db.database import Database
from persistence.db.queries import Query
from persistence.paused import is_held, read_pauses
from persistence.tables import STATE_AND_KIND
from persistence.views.groups import read_group_vitals
from persistence.views.subscriptions import read_subscription_vitals
from persistence.views.waiting import is_waiting, waiting_keys

_COUNTS = "(SELECT * FROM delivery_counts UNION ALL SELECT * FROM count_changes) AS c"

# Only what is due can be frozen, so the rest need not be read. One statement sees both parts at the same moment.
# A wake-up that a holder's own channel keeps refusing is not the fleet being late.
_BACKLOG = Query(
    f"""
    SELECT kind, state, CAST(sum(deliveries) AS bigint) AS deliveries, NULL AS first_due_at, 0 AS held
    FROM {_COUNTS} WHERE minute = 0 AND state = 'waiting' GROUP BY kind, state
    UNION ALL
    SELECT d.kind, d.state, CAST(sum(d.deliveries) AS bigint),
        min(CASE WHEN h.pause_reason IS NULL AND NOT {is_held("d.duty")} THEN d.first_due_at END),
        CAST(sum(CASE WHEN {is_held("d.duty")} THEN d.deliveries ELSE 0 END) AS bigint)
    FROM (
        SELECT holder_id + 0 AS holder_id, kind, duty, state, count(*) AS deliveries,
            min(CASE WHEN kind = 'send' OR failures = 0 THEN due_at END) AS first_due_at
        FROM deliveries WHERE {is_waiting()} AND -due_at >= 0 - :now GROUP BY 1, 2, 3, 4) AS d
    JOIN holders AS h ON h.id = d.holder_id JOIN stations AS s ON s.id = h.station_id
    GROUP BY d.kind, d.state
    """
)

_HOLDERS = Query(
    """
    SELECT pause_reason IS NULL AS active, count(*) AS holders, min(grant_expires_at) AS first_expiry,
        min(coalesce(last_success_at, added_at)) AS oldest_sync
    FROM holders GROUP BY pause_reason IS NULL
    """
)

_TROUBLES = Query(
    """
    SELECT (SELECT count(*) FROM stations WHERE clock_skew <> 0) AS skewed_stations,
        count(CASE WHEN (refresh_at + grant_expires_at) / 2 < {now} THEN 1 END) AS overdue_grants,
        count(CASE WHEN coverage_reason = :too_many THEN 1 END) AS too_many,
        count(CASE WHEN coverage_reason = :too_large THEN 1 END) AS too_large
    FROM holders WHERE pause_reason IS NULL
    """
)

# The counts give the minutes that begin within the span, and the rows themselves set both ends right. Peaks fall on
# the start of a minute, so they are seldom among those rows.
_RECENT = Query(
    f"""
    SELECT state, CAST(sum(deliveries) AS bigint) AS deliveries FROM (
        SELECT kind, state, deliveries FROM {_COUNTS}
        WHERE minute BETWEEN :first_minute AND :last_minute AND state <> 'waiting'
        UNION ALL SELECT kind, state, 1 FROM deliveries
        WHERE due_at >= :since AND due_at < :first_minute_starts AND state NOT IN ('scheduled', 'frozen')
        UNION ALL SELECT kind, state, -1 FROM deliveries
        WHERE due_at > :now AND due_at < :last_minute_ends AND state NOT IN ('scheduled', 'frozen')
        UNION ALL SELECT kind, state, 1 FROM deliveries
        WHERE {is_waiting()} AND -due_at BETWEEN 0 - :now AND 0 - :since) AS parts
    WHERE kind <> 'notice' GROUP BY state HAVING sum(deliveries) > 0
    """
)

_NEXT_OF_EACH = (
    f"(SELECT due_at FROM deliveries WHERE ({STATE_AND_KIND}) = {key} AND -due_at < 0 - :now "
    "ORDER BY -due_at DESC LIMIT 1)"
    for key in waiting_keys()
)
_NEXT_DUE = Query(f"SELECT least({', '.join(_NEXT_OF_EACH)}) AS at")

_COVERAGE = Query(
    "SELECT coverage, count(*) AS holders FROM holders WHERE pause_reason IS NULL GROUP BY coverage"
)

_AHEAD = Query(
    """
    SELECT (SELECT count(*) FROM duties
            WHERE leased_until > {now} OR kept_by IN (SELECT id FROM heartbeats WHERE alive_until > {now})) AS claims,
        (SELECT count(*) FROM stations WHERE held_until > {now}) AS held_stations
    """
)

_LAST_TICK = Query("SELECT last_tick_at FROM fleet")


def read_activity(database: Database, span: int) -> Activity:
    with database.survey() as tx:
        ahead = tx.run(_AHEAD)[0]
        since, next_due_at = tx.now - span, tx.run(_NEXT_DUE, now=tx.now)[0].at
        first, last = -(-since // MINUTE), tx.now // MINUTE
        recent = tx.run(
            _RECENT,
            since=since,
            now=tx.now,
            first_minute=first,
            last_minute=last,
            first_minute_starts=first * MINUTE,
            last_minute_ends=(last + 1) * MINUTE,
        )
        outcomes = {State(row.state): row.deliveries for row in recent}
        coverage = {row.coverage and Coverage(row.coverage): row.holders for row in tx.run(_COVERAGE)}
        return Activity(outcomes, coverage, next_due_at, ahead.claims, ahead.held_stations)


def read_vitals(database: Database) -> Vitals:
    with database.survey() as tx:
        backlog, groups = tx.run(_BACKLOG, now=tx.now), {bool(row.active): row for row in tx.run(_HOLDERS)}
        active = groups.get(True)
        troubles = tx.run(_TROUBLES, too_many=TOO_MANY_ENTRIES, too_large=LIST_TOO_LARGE)[0]
        return Vitals(
            now=tx.now,
            backlog=_by_kind_and_state(backlog),
            holders={
                HolderState.ACTIVE if key else HolderState.PAUSED: row.holders for key, row in groups.items()
            },
            first_due_at=min(
                (row.first_due_at for row in backlog if row.first_due_at is not None), default=None
            ),
            oldest_sync_at=active.oldest_sync if active else None,
            first_grant_expiry=active.first_expiry if active else None,
            last_tick_at=tx.run(_LAST_TICK)[0].last_tick_at,
            skewed_stations=troubles.skewed_stations,
            overdue_grants=troubles.overdue_grants,
            over_limit={LIST_TOO_LARGE: troubles.too_large, TOO_MANY_ENTRIES: troubles.too_many},
            groups=read_group_vitals(tx),
            subscriptions=read_subscription_vitals(tx),
            pauses=read_pauses(tx),
            held_by_pauses=sum(row.held for row in backlog),
        )


def _by_kind_and_state(backlog: Sequence[Any]) -> dict[tuple[Kind, State], int]:
    counted = Counter({(row.kind, row.state): row.deliveries for row in backlog})
    counts = {}
    for kind in Kind:
        counts[kind, State.FROZEN] = counted[kind, State.FROZEN]
        counts[kind, State.SCHEDULED] = counted[kind, "waiting"] - counted[kind, State.FROZEN]
    return {key: count for key, count in counts.items() if count}
