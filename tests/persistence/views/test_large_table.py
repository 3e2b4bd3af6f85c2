"""Looks at the whole fleet read what is due, however much lies in the past and in the future."""

import pytest

from dispatch.ports.clock import LongestWaits
from dispatch.when.durations import DAY
from tests.support.statistics import counting_rows

ROWS = 4000
ROWS_READ = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'deliveries'"
FILL = f"""
    INSERT INTO deliveries (holder_id, id, kind, duty, state, lane, due_at, wake_at, limits_from, finished_at, revision)
    SELECT holder_id, id || n, kind, duty, CASE WHEN n < 0 THEN 'sent' ELSE state END, lane, at, at, at,
        CASE WHEN n < 0 THEN at END, 1
    FROM deliveries, generate_series(-{ROWS // 2}, {ROWS // 2}) AS n,
        LATERAL (SELECT due_at + n * CAST({DAY} AS bigint) AS at) AS a
    WHERE n <> 0
"""
VIEWS = {
    "vitals": lambda desk, _: desk.views.vitals(),
    "activity": lambda desk, _: desk.views.activity(DAY),
    "stations": lambda desk, _: desk.views.stations(),
    "workload": lambda desk, station_id: desk.views.workload(station_id, 0, desk.past + DAY),
    "long waits": lambda desk, _: desk.store.holders_waiting_too_long(LongestWaits(DAY, DAY, DAY, DAY), []),
}


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_of_the_fleet_reads_only_what_is_due(postgres_url, make_desk, view):
    desk = make_desk(postgres_url)
    alice = desk.add("alice")
    desk.set(desk.schedule(alice), held_until=1)
    desk.run(FILL)
    desk.run("ANALYZE")
    # A scan then looks as good to the planner as it does when a table has millions of rows.
    desk.run(f"ALTER DATABASE {desk.database.url.database} SET random_page_cost = 1000")
    desk.database.engine.dispose()

    with counting_rows(desk, ROWS_READ) as rows_read:
        VIEWS[view](desk, alice.station.id)

    assert 1 <= rows_read() < 20
