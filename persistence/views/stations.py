"""How each Station stands, and the work that is coming to it."""

from collections import Counter

from dispatch.model.deliveries import Kind
from dispatch.model.forecast import Batch, batches_of, merged
from dispatch.model.policy import FEWEST_FOR_A_LIST
from dispatch.model.series import SeriesState
from dispatch.model.stations import StationView
from dispatch.when.durations import SECOND
from persistence.db.database import Database
from persistence.db.queries import Query
from persistence.ledgers import open_ledger
from persistence.paused import read_pauses
from persistence.series_rows import SERIES, read_series
from persistence.tables import holders, series
from persistence.views.waiting import is_waiting

_STATIONS = Query(
    """
    SELECT s.id, s.url, s.allowance, s.held_until, s.clock_skew, s.down_since, s.down_reason, h.active, h.holders
    FROM stations AS s JOIN (
        SELECT station_id, count(*) AS holders, count(CASE WHEN pause_reason IS NULL THEN 1 END) AS active
        FROM holders GROUP BY station_id) AS h ON h.station_id = s.id
    """
)

_FOR_A_STATION = is_waiting((Kind.SEND, Kind.PIN))
_OVERDUE = Query(
    f"""
    SELECT h.station_id, CAST(sum(d.deliveries) AS bigint) AS deliveries, min(d.due_at) AS due_at FROM (
        SELECT holder_id + 0 AS holder_id, count(*) AS deliveries, min(due_at) AS due_at FROM deliveries
        WHERE {_FOR_A_STATION} AND -due_at > 0 - :now GROUP BY holder_id + 0) AS d
    JOIN holders AS h ON h.id = d.holder_id WHERE h.pause_reason IS NULL GROUP BY h.station_id
    """
)

# A delivery that has been put off waits for something other than the limit.
_BATCHES = Query(
    f"""
    SELECT second * {SECOND} AS at, CAST(sum(deliveries) AS bigint) AS deliveries, count(*) AS holders,
        count(CASE WHEN messages >= {FEWEST_FOR_A_LIST} THEN 1 END) AS sharers,
        CAST(sum(CASE WHEN messages >= {FEWEST_FOR_A_LIST} THEN messages ELSE 0 END) AS bigint) AS shared
    FROM (
        SELECT due_at / {SECOND} AS second, count(*) AS deliveries,
            count(CASE WHEN kind = 'send' THEN 1 END) AS messages
        FROM deliveries
        WHERE {_FOR_A_STATION} AND -due_at BETWEEN 0 - :until AND 0 - :since
          AND (wake_at <= due_at OR wake_at <= :now)
          AND holder_id + 0 IN (SELECT id FROM holders WHERE station_id = :station_id AND pause_reason IS NULL)
        GROUP BY due_at / {SECOND}, holder_id) AS each_holder
    GROUP BY second
    """
)


def read_stations(database: Database) -> list[StationView]:
    with database.survey() as tx:
        rows, overdue = tx.run(_STATIONS), {row.station_id: row for row in tx.run(_OVERDUE, now=tx.now)}
        pauses = read_pauses(tx)
    views = []
    for row in rows:
        ledger, late = open_ledger(row.allowance), overdue.get(row.id)
        limit = ledger.limit(ledger.advertised)
        views.append(
            StationView(
                id=row.id,
                url=row.url,
                active_holders=row.active,
                paused_holders=row.holders - row.active,
                # Without an active holder nothing asks it, so nothing would notice that it is back.
                down_since=row.down_since if row.active else None,
                down_reason=row.down_reason if row.active else None,
                paused_since=pauses.since(row.url),
                overdue=late.deliveries if late else 0,
                oldest_due_at=late.due_at if late else None,
                limit=limit,
                is_learnt=limit != ledger.advertised,
                held_until=row.held_until,
                clock_skew=row.clock_skew,
                spending=ledger.spending(tx.now),
                shut_out_since=ledger.shut_out_since,
            )
        )
    return sorted(views, key=StationView.urgency)


def read_workload(database: Database, station_id: int, since: int, until: int) -> list[Batch]:
    unwritten = SERIES.where(
        holders.c.station_id == station_id,
        holders.c.pause_reason.is_(None),
        series.c.kind == Kind.SEND.value,
        series.c.state == SeriesState.ACTIVE.value,
        series.c.reached < until,
    )
    with database.survey() as tx:
        now = tx.now
        rows = tx.run(_BATCHES, station_id=station_id, since=since, until=until, now=now)
        found = read_series(tx, unwritten)
    occurrences = Counter(
        (occurrence.at, each.holder_id)
        for each in found
        for occurrence in each.between(since, until, now)
        if occurrence.delivery is None
    )
    return merged([*(Batch(*row) for row in rows), *batches_of(occurrences)])
