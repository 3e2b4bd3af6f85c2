"""Lists of holders, deliveries, attempts and audit entries."""

from dataclasses import fields
from typing import Any

from sqlalchemy import case, desc, exists, select

from dispatch.model.deliveries import (
    AttemptView,
    AuditView,
    DeliveryView,
    Kind,
    State,
    SupersededView,
)
from dispatch.model.filters import EVERY_DELIVERY, DeliveryFilter
from dispatch.model.forecast import Batch
from dispatch.model.history import History
from dispatch.model.holders import HolderState, HolderView
from dispatch.model.outcomes import Result
from dispatch.model.pauses import Pauses
from dispatch.model.stations import StationView
from dispatch.model.subscriptions import SubscriptionView
from dispatch.ports.views import Activity, Views, Vitals
from dispatch.protocol.account_data import UNKNOWN_SECRET
from persistence.db.database import Database
from persistence.paused import read_pauses
from persistence.store.shared.rows import to_checkpoint
from persistence.tables import attempts, audit, deliveries, entries, holders, stations, superseded_events
from persistence.views.finding import Page, id_conditions, keys_of_page
from persistence.views.history import read_history
from persistence.views.stations import read_stations, read_workload
from persistence.views.subscriptions import read_subscriptions
from persistence.views.vitals import read_activity, read_vitals

_UNDER_UNKNOWN_SECRET = exists().where(
    entries.c.holder_id == holders.c.id, entries.c.reason == UNKNOWN_SECRET
)
# The count spares the search for nearly every holder.
_LACKS_SECRET = case((holders.c.unreadable_count > 0, _UNDER_UNKNOWN_SECRET)).label("lacks_secret")
_SHOWN = [deliveries.c[field.name] for field in fields(DeliveryView) if field.name != "holder"]
_DELIVERIES = select(*_SHOWN, holders.c.name.label("holder")).join(holders)


class SqlViews(Views):
    def __init__(self, database: Database) -> None:
        self._database = database

    def holders(self, name: str | None = None, limit: int | None = None) -> list[HolderView]:
        query = (
            select(holders, stations.c.url, stations.c.gate_url, stations.c.clock_skew, _LACKS_SECRET)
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
                gate_url=row.gate_url,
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
        which: DeliveryFilter = EVERY_DELIVERY,
        limit: int | None = None,
        after: tuple[int, int] | None = None,
        oldest_first: bool = False,
    ) -> list[DeliveryView]:
        order = (deliveries.c.due_at, deliveries.c.pk)
        query = _DELIVERIES.order_by(*(order if oldest_first else map(desc, order)))
        with self._database.look_up() as tx:
            if (keys := keys_of_page(tx, which, Page(limit, after, oldest_first))) is None:
                return []
            rows = tx.execute(query.where(deliveries.c.pk.in_(keys.correlate(None)))).all()
        return [_to_view(row) for row in rows]

    def with_id(self, delivery_id: str, holder_id: int | None) -> list[DeliveryView]:
        return self._ending_in(delivery_id, holder_id, 2, is_whole=True)

    def matching(self, ending: str, holder_id: int | None, limit: int = 5) -> list[DeliveryView]:
        whole = self._ending_in(ending, holder_id, limit, is_whole=True)
        return whole or self._ending_in(ending, holder_id, limit, is_whole=False)

    def history(self, delivery: DeliveryView) -> History:
        return read_history(self._database, delivery)

    def attempts(self, delivery: DeliveryView) -> list[AttemptView]:
        its_own = (attempts.c.delivery_pk == delivery.pk) & (attempts.c.holder_id == delivery.holder_id)
        return [
            AttemptView(
                row.number, row.started_at, row.finished_at, row.result and Result(row.result), row.reason
            )
            for row in self._database.read(select(attempts).where(its_own).order_by(attempts.c.number))
        ]

    def superseded(self, delivery: DeliveryView) -> list[SupersededView]:
        closed = superseded_events.c
        query = (
            select(closed.event_id, closed.reason, closed.closed_at, closed.last_attempt)
            .join(deliveries)
            .where(deliveries.c.pk == delivery.pk, deliveries.c.holder_id == delivery.holder_id)
            .order_by(closed.last_attempt)
        )
        return [SupersededView(*row) for row in self._database.read(query)]

    def subscriptions(self, holder_id: int | None) -> list[SubscriptionView]:
        with self._database.transaction(writes=False) as tx:
            return read_subscriptions(tx, holder_id)

    def audit(self, holder_id: int | None, limit: int) -> list[AuditView]:
        query = select(audit, holders.c.name).outerjoin(holders).order_by(audit.c.pk.desc()).limit(limit)
        rows = self._database.read(
            query if holder_id is None else query.where(audit.c.holder_id == holder_id)
        )
        return [
            AuditView(
                row.at,
                row.actor,
                row.name or row.holder_name,
                row.command,
                row.delivery_id,
                row.confirmed,
                row.detail,
            )
            for row in rows
        ]

    def pauses(self) -> Pauses:
        with self._database.transaction(writes=False) as tx:
            return read_pauses(tx)

    def activity(self, span: int) -> Activity:
        return read_activity(self._database, span)

    def vitals(self) -> Vitals:
        return read_vitals(self._database)

    def stations(self) -> list[StationView]:
        return read_stations(self._database)

    def workload(self, station_id: int, since: int, until: int) -> list[Batch]:
        return read_workload(self._database, station_id, since, until)

    def _ending_in(
        self, ending: str, holder_id: int | None, limit: int, is_whole: bool
    ) -> list[DeliveryView]:
        with self._database.look_up() as tx:
            keys = select(deliveries.c.pk).where(*id_conditions(tx, ending, holder_id, is_whole)).limit(limit)
            rows = tx.execute(_DELIVERIES.where(deliveries.c.pk.in_(keys.correlate(None)))).all()
        return [_to_view(row) for row in rows]


def _to_view(row: Any) -> DeliveryView:
    return DeliveryView(**row._asdict() | {"kind": Kind(row.kind), "state": State(row.state)})
