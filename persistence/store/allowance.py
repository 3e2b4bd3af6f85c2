"""Each Station's ledger of requests, and counting the work that will need it."""

from dispatch.model.allowance import REQUESTS_PER_MESSAGE, Demand, Ledger, Outlook, PacerReport
from dispatch.model.stations import RateLimit
from dispatch.ports.allowance import AllowanceStore, Crowd
from dispatch.when.durations import SECOND
from persistence.db.database import Transaction
from persistence.db.queries import Query
from persistence.ledgers import open_ledger, written_ledger
from persistence.paused import HELD_DUTY_LIST, STATION_IS_PAUSED
from persistence.store.shared.part import Part

# Counting further would take longer than it is worth.
_MOST_COUNTED = 10_000
# A tick claims this far ahead, and a peak's first requests follow its due time by a moment.
_BEYOND_THE_WINDOW = 4 * SECOND

_READ = Query(
    "SELECT allowance, held_until, {now} AS now FROM stations WHERE id = :station_id /*pg FOR NO KEY UPDATE */"
)
_PEEK = Query("SELECT allowance FROM stations WHERE id = :station_id")
_WRITE = Query("UPDATE stations SET allowance = :ledger, held_until = :held_until WHERE id = :station_id")

_DUE_AT_THE_STATION = """
    FROM duties AS u CROSS JOIN holders AS h
    WHERE h.id = u.holder_id AND h.station_id = :station_id AND u.due_at <= :horizon
"""
# A delivery that was put off counts for one window only: a blocked Strand's would count for ever, and use nothing.
_DEMAND = Query(
    f"""
    SELECT
        (SELECT count(*) FROM (
            SELECT 1 {_DUE_AT_THE_STATION} AND u.duty = 'refresh' AND h.grant_expires_at > {{now}}
              AND (h.refresh_at + h.grant_expires_at) / 2 <= :horizon LIMIT :most) AS due) AS grants,
        (SELECT count(*) FROM (
            SELECT 1 {_DUE_AT_THE_STATION} AND u.duty = 'scopes' LIMIT :most) AS due) AS lookups,
        count(*) AS deliveries, count(CASE WHEN due_at <= {{now}} THEN 1 END) AS overdue
    FROM (
        SELECT d.due_at FROM duties AS u CROSS JOIN holders AS h CROSS JOIN deliveries AS d
        WHERE u.duty IN ({HELD_DUTY_LIST}) AND u.due_at <= :horizon
          AND h.id = u.holder_id AND h.station_id = :station_id AND h.pause_reason IS NULL
          AND NOT (SELECT {STATION_IS_PAUSED} FROM stations AS s WHERE s.id = :station_id)
          AND d.holder_id = u.holder_id AND d.duty = u.duty AND d.finished_at IS NULL
          AND d.wake_at <= :horizon AND (d.wake_at = d.due_at OR d.due_at > :window_began)
        LIMIT :most) AS due
    """
)

_CROWD = Query(
    """
    SELECT count(*) AS messages, count(DISTINCT lane) AS lanes FROM (
        SELECT d.lane FROM deliveries AS d CROSS JOIN holders AS h
        WHERE d.due_at >= :since AND d.due_at < :until AND d.finished_at IS NULL AND d.kind = 'send'
          AND h.id = d.holder_id AND h.station_id = :station_id AND h.pause_reason IS NULL
        LIMIT :most) AS due
    """
)


class SqlAllowanceStore(Part, AllowanceStore):
    def serve_allowance(self, station_id: int, report: PacerReport) -> Outlook:
        with self.database.transaction(durable=False) as tx:
            if not (rows := tx.run(_READ, station_id=station_id)):
                return Ledger().serve(report, 0, tx.now)
            stored = rows[0]
            ledger = open_ledger(stored.allowance)
            if limit := ledger.limit(report.advertised):
                is_fresh = 0 <= stored.now - ledger.demand.counted_at < min(SECOND, limit.window // 10)
                if not is_fresh:
                    ledger.demand = _count_demand(tx, station_id, limit, stored.now)
            # The time is asked afresh, since the lock may have taken a while.
            outlook = ledger.serve(report, stored.held_until, tx.now)
            written = written_ledger(ledger)
            if (written, outlook.held_until) != (stored.allowance, stored.held_until):
                tx.run(_WRITE, station_id=station_id, ledger=written, held_until=outlook.held_until)
        return outlook

    def learnt_limit(self, station_id: int) -> RateLimit | None:
        rows = self.database.read(_PEEK, station_id=station_id)
        return open_ledger(rows[0].allowance).learner.limit if rows else None

    def crowd(self, station_id: int, since: int, until: int) -> Crowd:
        rows = self.database.read(_CROWD, station_id=station_id, since=since, until=until, most=_MOST_COUNTED)
        return Crowd(*rows[0])


def _count_demand(tx: Transaction, station_id: int, limit: RateLimit, now: int) -> Demand:
    horizon = now + limit.window + min(_BEYOND_THE_WINDOW, limit.window)
    most = min(limit.requests * REQUESTS_PER_MESSAGE, _MOST_COUNTED)
    [row] = tx.run(
        _DEMAND, station_id=station_id, horizon=horizon, window_began=now - limit.window, most=most
    )
    return Demand(row.grants, row.deliveries, row.overdue, row.lookups, now)
