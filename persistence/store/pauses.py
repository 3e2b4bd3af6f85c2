"""Pausing the fleet or one Station. Claims and the fence read the pause, so ending it has nothing to wake."""

from dataclasses import replace

from sqlalchemy import Update, func, select, update

from dispatch.model.pauses import Resumption
from dispatch.model.policy import Policy
from dispatch.ports.pauses import PauseStore
from persistence.db.queries import Query
from persistence.paused import HELD_DUTY_LIST, read_pauses
from persistence.store.shared.part import Part
from persistence.tables import fleet, stations

_AT_THE_STATION = "h.station_id = coalesce(CAST(:station_id AS bigint), h.station_id)"

# A freeze that read the fence before the pause may commit after it, but only while its claim is unreleased.
# If that claim has been taken over, its attempt is all that shows a stalled worker which may yet wake.
_SUBMITTING = Query(
    f"""
    SELECT EXISTS (
        SELECT 1 FROM duties AS u JOIN holders AS h ON h.id = u.holder_id
        WHERE u.duty IN ({HELD_DUTY_LIST}) AND u.leased_until > {{now}} - :span AND {_AT_THE_STATION}
    ) OR EXISTS (
        SELECT 1 FROM deliveries AS d JOIN holders AS h ON h.id = d.holder_id
        JOIN attempts AS a ON a.delivery_pk = d.pk
        WHERE d.finished_at IS NULL AND d.state = 'frozen' AND d.duty IN ({HELD_DUTY_LIST}) AND {_AT_THE_STATION}
          AND a.started_at > {{now}} - :span AND (a.result IS NULL OR a.reason = 'worker_lost')
    ) AS found
    """
)

_LET_GO = Query(
    f"""
    SELECT count(*) AS overdue, min(d.due_at) AS oldest_due_at,
        count(CASE WHEN {{now}} - d.limits_from > CASE
            WHEN d.state = 'frozen' THEN CAST(:retry_for AS bigint) ELSE coalesce(d.max_late, :max_late) END
        THEN 1 END) AS expiring
    FROM deliveries AS d JOIN holders AS h ON h.id = d.holder_id JOIN stations AS s ON s.id = h.station_id
    WHERE d.finished_at IS NULL AND d.duty IN ({HELD_DUTY_LIST}) AND d.due_at < {{now}} AND h.pause_reason IS NULL
      AND {_AT_THE_STATION} AND (s.paused_at IS NULL OR CAST(:station_id AS bigint) IS NOT NULL)
    """
)


class SqlPauseStore(Part, PauseStore):
    def pause_sending(self, station_id: int | None) -> int:
        with self.database.transaction() as tx:
            row = _row_of(station_id)
            since = row.table.c.paused_at
            paused = row.values(paused_at=func.coalesce(since, tx.now)).returning(since)
            return int(tx.execute(paused).scalar() or tx.now)

    def may_be_submitting(self, station_id: int | None, span: int) -> bool:
        return bool(self.database.read(_SUBMITTING, station_id=station_id, span=span)[0].found)

    def resume_sending(self, station_id: int | None, policy: Policy, dry_run: bool) -> Resumption:
        with self.database.transaction(writes=False) as tx:
            limits = {"max_late": policy.max_late, "retry_for": policy.retry_for}
            [due], before = tx.run(_LET_GO, None, station_id=station_id, **limits), read_pauses(tx)
            url = tx.connection.scalar(select(stations.c.url).where(stations.c.id == station_id))
        if station_id is None:
            after = replace(before, fleet_since=None)
        else:
            after = replace(before, stations={key: at for key, at in before.stations.items() if key != url})
        if not dry_run:
            with self.database.transaction() as tx:
                tx.execute(_row_of(station_id).values(paused_at=None))
        if after.fleet_since is not None:
            return Resumption(after != before, 0, 0, None, after)
        return Resumption(after != before, due.overdue, due.expiring, due.oldest_due_at, after)


def _row_of(station_id: int | None) -> Update:
    return update(fleet) if station_id is None else update(stations).where(stations.c.id == station_id)
