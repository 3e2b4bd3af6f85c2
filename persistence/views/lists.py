"""Read-only questions from commands and metrics. Nothing here opens a sealed value."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from sqlalchemy import Select, case, exists, select, tuple_

from dispatch.model.deliveries import AttemptView, AuditView, DeliveryView, Kind, State
from dispatch.model.entries import LIST_TOO_LARGE, TOO_MANY_ENTRIES
from dispatch.model.holders import Coverage, HolderState, HolderView
from dispatch.model.outcomes import Result
from dispatch.ports.views import Activity, Vitals
from dispatch.protocol.account_data import UNKNOWN_SECRET
from persistence.db.database import Database
from persistence.db.queries import Query
from persistence.store.shared.rows import to_checkpoint
from persistence.tables import attempts, audit, deliveries, entries, holders, stations

# A wake-up that a holder's own channel keeps refusing is not the fleet being late.
_BACKLOG = Query(
    """
    SELECT d.kind, d.state, count(*) AS deliveries,
        min(CASE WHEN h.pause_reason IS NULL AND (d.kind = 'send' OR d.failures = 0) THEN d.due_at END) AS first_due_at
    FROM deliveries AS d JOIN holders AS h ON h.id = d.holder_id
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
        (SELECT count(*) FROM duties WHERE leased_until > {now}) AS claims,
        (SELECT count(*) FROM stations WHERE held_until > {now}) AS held_stations
    """
)

_UNDER_UNKNOWN_SECRET = exists().where(
    entries.c.holder_id == holders.c.id, entries.c.reason == UNKNOWN_SECRET
)
# The count spares the search for nearly every holder.
_LACKS_SECRET = case((holders.c.unreadable_count > 0, _UNDER_UNKNOWN_SECRET)).label("lacks_secret")

_LAST_TICK = Query("SELECT last_tick_at FROM fleet")


class SqlViews:
    def __init__(self, database: Database) -> None:
        self._database = database

    def holders(self, name: str | None = None, limit: int | None = None) -> list[HolderView]:
        query = (
            select(holders, stations.c.url, stations.c.clock_skew, _LACKS_SECRET)
            .join(stations)
            .order_by(holders.c.name)
            .limit(limit)
        )
        with self._database.transaction(writes=False) as tx:
            rows = tx.connection.execute(query if name is None else query.where(holders.c.name == name)).all()
            now = tx.now
        return [
            HolderView(
                id=row.id,
                name=row.name,
                state=HolderState.ACTIVE if row.pause_reason is None else HolderState.PAUSED,
                reason=row.pause_reason,
                station_url=row.url,
                principal_id=row.principal_id,
                grant_expires_at=row.grant_expires_at,
                refresh_at=row.refresh_at,
                channel=row.channel_type,
                checkpoint=to_checkpoint(row),
                grant_has_expired=row.grant_expires_at <= now + row.clock_skew,
                lacks_secret=bool(row.lacks_secret),
            )
            for row in rows
        ]

    def deliveries(
        self,
        holder_id: int | None = None,
        state: State | None = None,
        kind: Kind | None = None,
        limit: int | None = None,
        after: tuple[int, int] | None = None,
    ) -> list[DeliveryView]:
        query = (
            _deliveries_of(holder_id)
            .order_by(deliveries.c.due_at.desc(), deliveries.c.pk.desc())
            .limit(limit)
        )
        if state is not None:
            query = query.where(deliveries.c.state == state.value)
        if kind is not None:
            query = query.where(deliveries.c.kind == kind.value)
        if after is not None:
            query = query.where(tuple_(deliveries.c.due_at, deliveries.c.pk) < after)
        return [_to_view(row) for row in self._all(query)]

    def matching(self, ending: str, holder_id: int | None, limit: int = 5) -> list[DeliveryView]:
        query = _deliveries_of(holder_id).limit(limit)
        rows = self._all(query.where(deliveries.c.id == ending))
        return [
            _to_view(row)
            for row in rows or self._all(query.where(deliveries.c.id.endswith(ending, autoescape=True)))
        ]

    def attempts(self, delivery: DeliveryView) -> list[AttemptView]:
        its_own = (attempts.c.delivery_pk == delivery.pk) & (attempts.c.holder_id == delivery.holder_id)
        return [
            AttemptView(
                row.number, row.started_at, row.finished_at, row.result and Result(row.result), row.reason
            )
            for row in self._all(select(attempts).where(its_own).order_by(attempts.c.number))
        ]

    def audit(self, holder_id: int | None, limit: int) -> list[AuditView]:
        query = select(audit, holders.c.name).join(holders).order_by(audit.c.pk.desc()).limit(limit)
        rows = self._all(query if holder_id is None else query.where(audit.c.holder_id == holder_id))
        return [
            AuditView(row.at, row.actor, row.name, row.command, row.delivery_id, row.confirmed)
            for row in rows
        ]

    def activity(self, span: int) -> Activity:
        with self._database.transaction(writes=False) as tx:
            ahead = tx.run(_AHEAD)[0]
            outcomes = {State(row.state): row.deliveries for row in tx.run(_RECENT, span=span)}
            coverage = {row.coverage and Coverage(row.coverage): row.holders for row in tx.run(_COVERAGE)}
            return Activity(outcomes, coverage, ahead.next_due_at, ahead.claims, ahead.held_stations)

    def vitals(self) -> Vitals:
        with self._database.transaction(writes=False) as tx:
            backlog, groups = tx.run(_BACKLOG), {bool(row.active): row for row in tx.run(_HOLDERS)}
            active = groups.get(True)
            troubles = tx.run(_TROUBLES, too_many=TOO_MANY_ENTRIES, too_large=LIST_TOO_LARGE)[0]
            return Vitals(
                now=tx.now,
                backlog={(Kind(row.kind), State(row.state)): row.deliveries for row in backlog},
                holders={
                    HolderState.ACTIVE if key else HolderState.PAUSED: row.holders
                    for key, row in groups.items()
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
            )

    def _all(self, query: Select[*tuple[Any, ...]]) -> Sequence[Any]:
        with self._database.transaction(writes=False) as tx:
            return tx.connection.execute(query).all()


def _deliveries_of(holder_id: int | None) -> Select[*tuple[Any, ...]]:
    shown = (deliveries.c[field.name] for field in fields(DeliveryView) if field.name != "holder")
    query = select(*shown, holders.c.name).join(holders)
    return query if holder_id is None else query.where(deliveries.c.holder_id == holder_id)


def _to_view(row: Any) -> DeliveryView:
    return DeliveryView(
        pk=row.pk,
        holder_id=row.holder_id,
        id=row.id,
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
