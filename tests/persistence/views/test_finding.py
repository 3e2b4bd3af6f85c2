"""Lists and counts on an uneven table, against the same questions asked plainly."""

from collections import Counter
from contextlib import contextmanager
from itertools import product

from sqlalchemy import event, select

from dispatch.model.deliveries import Kind, State
from dispatch.model.filters import DeliveryFilter
from dispatch.when.durations import DAY, MINUTE
from persistence.tables import deliveries
from tests.support import values

ROWS = 25_000
NORTH, SOUTH, WEST = (values.identity(name).url for name in ("north", "south", "west"))


def fill(desk, rows):
    """Alice has nine rows in ten. The rest go to 40 holders at another Station, and to two at a third."""
    desk.add("alice")
    for number in range(42):
        desk.add(f"holder{number}", station="south" if number < 40 else "west")
    desk.run(
        f"""
        WITH RECURSIVE numbers(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < {rows}),
        made AS (
            SELECT n, {desk.now - 2500} + CAST(n / 3 - {rows // 6} AS bigint) * 30000 AS at, CASE
                WHEN n % 97 = 0 THEN 'cancelled' WHEN n > {rows // 2 - 30} THEN 'scheduled'
                WHEN n % 89 = 0 THEN 'expired' ELSE 'sent' END AS state FROM numbers)
        INSERT INTO deliveries (holder_id, id, kind, duty, state, reason, lane, due_at, wake_at, limits_from,
            finished_at, revision)
        SELECT CASE WHEN n % 10 = 0 THEN 2 + n / 10 % 42 ELSE 1 END, 'plan:' || (1000000 + n),
            CASE WHEN n % 7 = 0 THEN 'reminder' ELSE 'send' END, 'send', state,
            CASE WHEN state = 'expired' THEN 'too_late' END, 'lane', at, at, at,
            CASE WHEN state <> 'scheduled' THEN at END, 1
        FROM made
        """
    )


def test_every_filter_gives_the_right_pages_in_both_directions(desk):
    fill(desk, ROWS)
    holders = {view.id: view for view in desk.views.holders()}
    columns = (deliveries.c[name] for name in ("due_at", "pk", "holder_id", "state", "kind", "reason"))
    rows = sorted(map(tuple, desk.run(select(*columns))))
    owners = [{}, {"holder": "alice"}, {"holder": "holder3"}, {"holder": "nobody"}]
    owners += [{"station": url} for url in (NORTH, SOUTH, WEST)] + [{"holder": "alice", "station": WEST}]
    narrowings = [{}, {"state": State.SENT}, {"kind": Kind.REMINDER}, {"reason": "too_late"}]
    narrowings += [{"state": State.CANCELLED, "since": desk.now - DAY, "until": desk.now + DAY}]
    narrowings += [{"overdue": True, "until": desk.now}, {"overdue": True, "state": State.SENT}]

    for owner, narrowing in product(owners, narrowings):
        which = DeliveryFilter(**owner, **narrowing)
        theirs = {
            key
            for key, view in holders.items()
            if which.holder in (None, view.name) and which.station in (None, view.station_url)
        }
        expected = [
            (due_at, pk)
            for due_at, pk, holder_id, state, kind, reason in rows
            if holder_id in theirs
            and which.state in (None, state)
            and which.kind in (None, kind)
            and which.reason in (None, reason)
            and (which.since or due_at) <= due_at <= (which.until or due_at)
            and (state == "scheduled" or not which.overdue)
        ]
        for oldest_first in (True, False):
            ordered = expected if oldest_first else expected[::-1]
            first = desk.views.deliveries(which, 4, oldest_first=oldest_first)
            second = desk.views.deliveries(which, 4, ordered[:4][-1], oldest_first) if ordered else []
            assert [(view.due_at, view.pk) for view in first + second] == ordered[:8], which


def test_the_counts_follow_every_change_whether_or_not_they_have_been_added_up(desk, store):
    def assert_counted():
        rows = desk.run("SELECT kind, state, due_at, finished_at FROM deliveries")
        backlog = Counter((row.kind, row.state) for row in rows if row.finished_at is None)
        before = store.now()
        outcomes = desk.views.activity(30 * MINUTE).outcomes
        recent = [
            Counter(row.state for row in rows if now - 30 * MINUTE <= row.due_at <= now)
            for now in (before, store.now())
        ]
        assert desk.views.vitals().backlog == backlog
        assert outcomes in recent

    fill(desk, 600)
    for change in (
        "UPDATE deliveries SET state = 'failed', finished_at = 1 WHERE state = 'scheduled' AND pk % 3 = 0",
        "UPDATE deliveries SET state = 'cancelled' WHERE state = 'failed' AND pk % 2 = 0",
        "UPDATE deliveries SET state = 'scheduled', finished_at = NULL WHERE state = 'expired'",
        "UPDATE deliveries SET due_at = due_at - 600000 WHERE state <> 'sent' AND pk % 5 = 0",
        f"UPDATE deliveries SET state = 'frozen', frozen_at = 1, body = 'x' "
        f"WHERE state = 'scheduled' AND due_at < {desk.now} AND pk % 2 = 0",
        "DELETE FROM holders WHERE name = 'alice'",
    ):
        desk.run(change)
        assert_counted()
        store.add_up_counts()
        assert_counted()
    assert desk.run("SELECT * FROM count_changes") == []


@contextmanager
def counting_steps(desk):
    """SQLite's own count of its work, in thousands of steps, which no load on the machine changes."""
    steps = []

    @event.listens_for(desk.database.engine, "checkout")
    def watch(connection, *_):
        connection.set_progress_handler(lambda: steps.append(1), 1000)

    yield steps
    event.remove(desk.database.engine, "checkout", watch)


def test_no_read_goes_through_the_table(make_desk, sqlite_url):
    fill(desk := make_desk(sqlite_url), ROWS)
    views = desk.views
    filters = [{}, {"overdue": True}, {"reason": "poison"}, {"holder": "holder3"}, {"station": WEST}]
    filters += [{"state": state} for state in State] + [{"kind": kind} for kind in Kind]
    reads = [views.vitals, views.stations, lambda: views.activity(30 * MINUTE)]
    reads += [lambda: views.matching("24999", None), lambda: views.with_id("plan:1024999", None)]
    reads += [lambda each=each: views.deliveries(DeliveryFilter(**each), 10) for each in filters]

    for number, read in enumerate(reads):
        with counting_steps(desk) as steps:
            read()
        # A scan takes at least two steps for each row.
        assert len(steps) * 1000 < ROWS, number
