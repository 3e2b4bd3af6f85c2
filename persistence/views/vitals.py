"""Counts over the whole fleet, for metrics, `status` and `doctor`."""

from dispatch.model.deliveries import Kind, State
from dispatch.model.entries import LIST_TOO_LARGE, TOO_MANY_ENTRIES
from dispatch.model.holders import Coverage, HolderState
from dispatch.ports.views import Activity, Vitals
from persistence.db.database import Database
from persistence.db.queries import Query
from persistence.paused import is_held, read_pauses
from persistence.views.groups import read_group_vitals
from persistence.views.subscriptions import read_subscription_vitals

# A wake-up that a holder's own channel keeps refusing is not the fleet being late.
_BACKLOG = Query(
    f"""
    SELECT d.kind, d.state, count(*) AS deliveries,
        min(CASE WHEN h.pause_reason IS NULL AND (d.kind = 'send' OR d.failures = 0) AND NOT {is_held("d.duty")}
            THEN d.due_at END) AS first_due_at,
        count(CASE WHEN {is_held("d.duty")} AND d.due_at < {{now}} THEN 1 END) AS held
    FROM deliveries AS d JOIN holders AS h ON h.id = d.holder_id JOIN stations AS s ON s.id = h.station_id
    WHERE d.finished_at IS NULL GROUP BY d.kind, d.state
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

_RECENT = Query(
    """
    SELECT state, count(*) AS deliveries FROM deliveries
    WHERE due_at BETWEEN {now} - :span AND {now} AND kind <> 'notice' GROUP BY state
    """
)

_COVERAGE = Query(
    "SELECT coverage, count(*) AS holders FROM holders WHERE pause_reason IS NULL GROUP BY coverage"
)

_AHEAD = Query(
    """
    SELECT (SELECT due_at FROM deliveries WHERE due_at > {now} AND finished_at IS NULL ORDER BY due_at LIMIT 1)
            AS next_due_at,
        (SELECT count(*) FROM duties
            WHERE leased_until > {now} OR kept_by IN (SELECT id FROM heartbeats WHERE alive_until > {now})) AS claims,
        (SELECT count(*) FROM stations WHERE held_until > {now}) AS held_stations
    """
)

_LAST_TICK = Query("SELECT last_tick_at FROM fleet")


def read_activity(database: Database, span: int) -> Activity:
    with database.transaction(writes=False) as tx:
        ahead = tx.run(_AHEAD)[0]
        outcomes = {State(row.state): row.deliveries for row in tx.run(_RECENT, span=span)}
        coverage = {row.coverage and Coverage(row.coverage): row.holders for row in tx.run(_COVERAGE)}
        return Activity(outcomes, coverage, ahead.next_due_at, ahead.claims, ahead.held_stations)


def read_vitals(database: Database) -> Vitals:
    with database.transaction(writes=False) as tx:
        backlog, groups = tx.run(_BACKLOG), {bool(row.active): row for row in tx.run(_HOLDERS)}
        active = groups.get(True)
        troubles = tx.run(_TROUBLES, too_many=TOO_MANY_ENTRIES, too_large=LIST_TOO_LARGE)[0]
        return Vitals(
            now=tx.now,
            backlog={(Kind(row.kind), State(row.state)): row.deliveries for row in backlog},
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
