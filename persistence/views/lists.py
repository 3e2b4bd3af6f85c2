"""Lists of holders, deliveries, attempts and audit entries."""

from dataclasses import fields
from typing import Any

from sqlalchemy import Select, case, exists, select, tuple_

from dispatch.model.deliveries import AttemptView, AuditView, DeliveryView, Kind, State
from dispatch.model.holders import HolderState, HolderView
from dispatch.model.outcomes import Result
from dispatch.ports.views import Activity, Views, Vitals
from dispatch.protocol.account_data import UNKNOWN_SECRET
from persistence.db.database import Database
from persistence.store.shared.rows import to_checkpoint
from persistence.tables import attempts, audit, deliveries, entries, holders, stations
from persistence.views.vitals import read_activity, read_vitals

_UNDER_UNKNOWN_SECRET = exists().where(
    entries.c.holder_id == holders.c.id, entries.c.reason == UNKNOWN_SECRET
)
# The count spares the search for nearly every holder.
_LACKS_SECRET = case((holders.c.unreadable_count > 0, _UNDER_UNKNOWN_SECRET)).label("lacks_secret")


class SqlViews(Views):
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
            rows = tx.execute(query if name is None else query.where(holders.c.name == name)).all()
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
        return [_to_view(row) for row in self._database.read(query)]

    def matching(self, ending: str, holder_id: int | None, limit: int = 5) -> list[DeliveryView]:
        query = _deliveries_of(holder_id).limit(limit)
        rows = self._database.read(query.where(deliveries.c.id == ending))
        rows = rows or self._database.read(query.where(deliveries.c.id.endswith(ending, autoescape=True)))
        return [_to_view(row) for row in rows]

    def attempts(self, delivery: DeliveryView) -> list[AttemptView]:
        its_own = (attempts.c.delivery_pk == delivery.pk) & (attempts.c.holder_id == delivery.holder_id)
        return [
            AttemptView(
                row.number, row.started_at, row.finished_at, row.result and Result(row.result), row.reason
            )
            for row in self._database.read(select(attempts).where(its_own).order_by(attempts.c.number))
        ]

    def audit(self, holder_id: int | None, limit: int) -> list[AuditView]:
        query = select(audit, holders.c.name).join(holders).order_by(audit.c.pk.desc()).limit(limit)
        rows = self._database.read(
            query if holder_id is None else query.where(audit.c.holder_id == holder_id)
        )
        return [
            AuditView(row.at, row.actor, row.name, row.command, row.delivery_id, row.confirmed)
            for row in rows
        ]

    def activity(self, span: int) -> Activity:
        return read_activity(self._database, span)

    def vitals(self) -> Vitals:
        return read_vitals(self._database)


def _deliveries_of(holder_id: int | None) -> Select[*tuple[Any, ...]]:
    shown = (deliveries.c[field.name] for field in fields(DeliveryView) if field.name != "holder")
    query = select(*shown, holders.c.name.label("holder")).join(holders)
    return query if holder_id is None else query.where(deliveries.c.holder_id == holder_id)


def _to_view(row: Any) -> DeliveryView:
    return DeliveryView(**row._asdict() | {"kind": Kind(row.kind), "state": State(row.state)})
