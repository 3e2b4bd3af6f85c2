import shutil
from contextlib import closing

import psycopg
import pytest
from sqlalchemy import update

from dispatch.errors import Conflict
from dispatch.model.deliveries import Finish, State
from dispatch.model.events import BEFORE_ANY_EVENT
from dispatch.model.outcomes import Accepted, Result, Setback
from dispatch.ports.upkeep import Retirement
from dispatch.when.durations import HOUR
from persistence.store import events as event_store
from persistence.tables import event_batches, stations
from tests.persistence.desk import TIMEOUT
from tests.support.pgbouncer import PgBouncer

REFUSED = Setback(Result.REJECTED, "policy_denied")
CANCEL_BY_HAND = "UPDATE deliveries SET state = 'cancelled', finished_at = 1 WHERE pk = {}"


def read(desk, after=None, holder=None, limit=100):
    desk.store.number_events()
    return desk.store.read_events(holder and holder.id, after, limit)


def ids(page):
    return [event.delivery.id for event in page.events]


def cancelled(desk, holder, number):
    delivery = desk.schedule(holder, number)
    desk.store.finish_unsent(holder.id, delivery.pk, State.CANCELLED)
    return delivery.id


def refusal(desk, cursor):
    with pytest.raises(Conflict) as refused:
        read(desk, cursor)
    return refused.value.code


def test_each_ending_is_an_event_that_shows_the_delivery_as_it_ended(desk, store, alice, claim):
    delivery = desk.frozen(claim)
    assert read(desk).events == []
    desk.settle(claim, delivery, Finish(State.FAILED, "policy_denied"), REFUSED)
    [failed] = desk.views.deliveries()
    retried = store.retry(alice.id, delivery.pk)
    assert store.open_attempts([(claim, retried)])[0]
    desk.settle(claim, desk.again(delivery), Finish(State.SENT), Accepted())
    [sent] = desk.views.deliveries()

    events = read(desk).events

    assert [event.delivery for event in events] == [failed, sent]
    assert (failed.attempt_count, sent.attempt_count) == (1, 2)
    assert [event.as_json()["type"] for event in events] == ["delivery.failed", "delivery.sent"]
    assert len({event.id for event in events}) == 2
    assert all(desk.now <= event.at <= store.now() for event in events)


def test_a_message_that_is_read_back_ends_a_second_time(desk, store, claim):
    delivery = desk.frozen(claim)
    desk.settle(claim, delivery, Finish(State.UNKNOWN, "timeout"), TIMEOUT)

    for landed in (False, True, False):
        store.record_retirements([(claim, Retirement(desk.again(delivery), None, landed=landed))])
    store.prune(0, 0, 10)

    assert [(e.delivery.state, e.delivery.reason) for e in read(desk).events] == [
        (State.UNKNOWN, "timeout"),
        (State.SENT, None),
    ]


def test_an_ending_that_is_rolled_back_has_no_event(desk, alice):
    delivery = desk.schedule(alice)

    with desk.database.transaction() as tx:
        tx.connection.exec_driver_sql(CANCEL_BY_HAND.format(delivery.pk))
        tx.connection.rollback()

    assert read(desk).events == []


def test_pages_cover_every_event_once_across_batches(desk, alice):
    bob, ended = desk.add("bob"), []
    for number in range(1, 12):
        ended.append(cancelled(desk, (alice, bob)[number % 2], number))
        if number % 4 == 0:
            desk.store.number_events()

    def pages(holder):
        page = read(desk, None, holder, 3)
        while page.events:
            yield from ids(page)
            page = read(desk, page.next_cursor, holder, 3)
        assert page.next_cursor == desk.store.latest_cursor()

    assert (list(pages(None)), list(pages(bob)), list(pages(alice))) == (ended, ended[::2], ended[1::2])


@pytest.fixture
def pooled_url(postgres_url):
    with PgBouncer(postgres_url) as pooler:
        yield pooler.url


@pytest.mark.parametrize("url", ["postgres_url", "pooled_url"])
def test_a_cursor_does_not_pass_over_an_event_that_commits_late(postgres_url, make_desk, url, request):
    desk = make_desk(request.getfixturevalue(url))
    slow, quick = desk.add("alice"), desk.add("bob")
    late = desk.schedule(slow, 1)
    with (
        closing(psycopg.connect(postgres_url)) as unrelated,
        closing(psycopg.connect(postgres_url)) as ending,
    ):
        unrelated.execute("CREATE TABLE unrelated AS SELECT 1")
        ending.execute(CANCEL_BY_HAND.format(late.pk))
        early = cancelled(desk, quick, 2)

        first = read(desk)
        ending.commit()
        second = read(desk, first.next_cursor)

    assert (ids(first), ids(second)) == ([early], [late.id])
    assert second.events[0].pk < first.events[0].pk


def test_retention_refuses_only_a_cursor_that_it_has_left_a_gap_after(desk, store, alice):
    cursors = [read(desk).next_cursor]
    for number in (1, 2):
        cancelled(desk, alice, number)
        cursors.append(read(desk).next_cursor)
    desk.run(update(event_batches).values(at=desk.past - 1))
    kept = cancelled(desk, alice, 3)
    store.number_events()

    assert [store.prune_events(HOUR), store.prune_events(HOUR)] == [2, None]

    assert cursors[0] == BEFORE_ANY_EVENT
    assert [refusal(desk, cursor) for cursor in cursors[:2]] == ["cursor_expired"] * 2
    assert ids(read(desk, cursors[2])) == ids(read(desk)) == [kept]


def test_numbering_goes_on_after_every_event_has_been_deleted(desk, store, alice):
    cancelled(desk, alice, 1)
    cursor = read(desk).next_cursor
    assert store.prune_events(0) == 1
    store.remove_holder(alice.id)

    later = cancelled(desk, desk.add("bob"), 2)

    assert ids(read(desk, cursor)) == [later]


def test_a_backlog_is_numbered_and_pruned_in_bounded_steps(desk, store, alice):
    size = event_store._EVENTS_PER_BATCH
    delivery = desk.schedule(alice)
    desk.run(CANCEL_BY_HAND.format(delivery.pk))
    columns = "holder_id, at, delivery_pk, delivery_id, kind, state, due_at, finished_at, attempt_count"
    desk.run(
        f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {size}) "
        f"INSERT INTO events ({columns}) SELECT {columns} FROM events, n"
    )

    assert [store.number_events() for _ in "123"] == [True, False, False]
    assert [store.prune_events(0) for _ in "123"] == [size, 1, None]


def test_nothing_is_pruned_while_a_clock_is_in_doubt(desk, store, alice):
    cancelled(desk, alice, 1)
    store.number_events()
    desk.run(update(stations).values(clock_skew=-HOUR))

    assert store.prune_events(0) is None


def test_a_cursor_from_after_the_backup_is_refused_however_far_the_restored_database_has_come(
    sqlite_url, make_desk, tmp_path
):
    desk = make_desk(sqlite_url)
    alice = desk.add("alice")
    cancelled(desk, alice, 1)
    in_the_backup = read(desk)
    desk.database.close()
    backup = shutil.copy(desk.database.name, tmp_path / "backup.db")
    cancelled(desk, alice, 2)
    lost = read(desk, in_the_backup.next_cursor)
    desk.database.close()
    shutil.copy(backup, desk.database.name)

    assert refusal(desk, lost.next_cursor) == "cursor_unknown"
    since = [cancelled(desk, alice, number) for number in (3, 4)]
    assert refusal(desk, lost.next_cursor) == "cursor_unknown"
    assert ids(restored := read(desk, in_the_backup.next_cursor)) == since
    assert restored.events[0].number == lost.events[0].number
    assert restored.events[0].id != lost.events[0].id
    assert read(desk).events[0].id == in_the_backup.events[0].id


def test_removing_a_holder_deletes_their_events_and_keeps_other_readers_cursors(desk, store, alice):
    bob = desk.add("bob")
    cancelled(desk, alice, 1)
    cursor = read(desk, limit=1).next_cursor
    cancelled(desk, alice, 2)
    bobs = cancelled(desk, bob, 3)

    assert store.remove_holder(alice.id)["events"] == 2

    assert ids(read(desk, cursor)) == ids(read(desk)) == [bobs]
