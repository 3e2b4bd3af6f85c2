"""A wait that another party names is obeyed for an hour at most, and a command ends it."""

import json
import time
from email.utils import formatdate

import pytest

from dispatch.model.deliveries import Kind, State
from dispatch.when.durations import HOUR, MINUTE
from sandbox import faults
from tests.support.commands import TARGET, succeed, use_webhook
from tests.support.grants import reach_half_life, wait_for_successor
from tests.support.pipeline import UNAVAILABLE, ago, texts
from tests.support.waiting import wait_until

YEAR_SECONDS = 365 * 86400
OUTAGE = faults.Problem(503, "temporarily_unavailable", retry_after=YEAR_SECONDS)
THROTTLED = faults.Problem(429, "rate_limited", retry_after=YEAR_SECONDS)
BY_DATE = faults.Problem(503, "temporarily_unavailable", formatdate(time.time() + YEAR_SECONDS, usegmt=True))
IN_THE_BODY = faults.Problem(503, "temporarily_unavailable", retry_after_ms=YEAR_SECONDS * 1000)


def assert_waits_an_hour(rig, query):
    def wait():
        left = (rig.sql(query) or [[0]])[0][0] - rig.store.now()
        return left if left > 10 * MINUTE else None

    assert HOUR - 2 * MINUTE < wait_until(wait, what="a long wait") <= HOUR + 1000


@pytest.mark.parametrize("command", ["send-now", "retry"])
@pytest.mark.parametrize(
    ("operation", "fault"),
    [("get", OUTAGE), ("get", THROTTLED), ("get", BY_DATE), ("submit", OUTAGE), ("submit", THROTTLED)],
    ids=["confirm 503", "confirm 429", "confirm date", "submit 503", "submit 429"],
)
def test_a_year_becomes_an_hour_and_a_command_frees_the_strand(rig, box, operation, fault, command):
    alice = rig.enrol(box)
    alice.app.schedule("first", ago(9))
    second = alice.app.schedule("second", ago(8))
    rig.sync()
    box.inject(fault, operation)
    rig.start()
    assert_waits_an_hour(rig, "SELECT min(wake_at) FROM deliveries")
    if fault is THROTTLED:
        assert_waits_an_hour(rig, "SELECT held_until FROM stations")

    succeed(rig, command, second)

    rig.wait_for(second, State.SENT)
    assert texts(alice) == ["first", "second"]


def test_send_now_moves_a_later_message_although_its_station_is_held(any_rig, box):
    rig, alice = any_rig, any_rig.enrol(box)
    first, later = alice.app.schedule("first", ago(9)), alice.app.schedule("later", ago(-86400))
    rig.sync()
    box.inject(THROTTLED)
    rig.start()
    assert_waits_an_hour(rig, "SELECT min(wake_at) FROM deliveries")
    # A later refusal must not bring the lifted hold back.
    box.inject(faults.Problem(429, "rate_limited", retry_after=1), match="later")

    succeed(rig, "send-now", later)

    rig.wait_for(later, State.SENT)
    assert (rig.delivery(first).state, texts(alice)) == (State.SENT, ["first", "later"])


def test_retrying_what_is_not_due_ends_no_wait(rig, box):
    alice = rig.enrol(box)
    later = alice.app.schedule("later", ago(-86400))
    rig.sync()
    rig.sql("UPDATE stations SET held_until = :at", at=rig.store.now() + HOUR)

    succeed(rig, "retry", later)

    assert_waits_an_hour(rig, "SELECT held_until FROM stations")


@pytest.mark.parametrize("command", ["send-now", "retry"])
def test_a_command_overrules_a_spent_retry_budget(make_rig, sqlite_url, box, command):
    rig = make_rig(sqlite_url, retry_base="500ms")
    plan_id = rig.enrol(box).app.schedule("hello", ago(9))
    spent = json.dumps({"failed_retries": [rig.store.now()] * 5})
    rig.sql("UPDATE duties SET memo = :memo WHERE duty = 'send'", memo=spent)
    box.inject(UNAVAILABLE)
    rig.start()
    wait_until(lambda: rig.sql("SELECT 1 FROM deliveries WHERE wake_at > due_at + 100000"))

    succeed(rig, command, plan_id)

    rig.wait_for(plan_id, State.SENT)


@pytest.mark.parametrize("fault", [OUTAGE, THROTTLED, IN_THE_BODY], ids=["503", "429", "body"])
def test_a_feed_that_names_a_year_is_polled_in_an_hour_and_listed_meanwhile(
    make_rig, sqlite_url, make_box, fault
):
    rig, box = make_rig(sqlite_url, sync_interval="200ms"), make_box()
    alice = rig.enrol(box)
    box.inject(fault, "subscribe")
    rig.start()
    assert_waits_an_hour(rig, "SELECT due_at FROM duties WHERE duty = 'feed'")

    rig.wait_for(alice.app.schedule("hello", ago(1)), State.SENT)


def test_a_feed_that_asks_for_a_year_before_reconnecting_gets_an_hour(rig, make_box):
    alice = rig.enrol(make_box())
    rig.start()
    wait_until(lambda: rig.sql("SELECT 1 FROM holders WHERE followed_at IS NOT NULL"))

    alice.drop_feed(YEAR_SECONDS * 1000)

    assert_waits_an_hour(rig, "SELECT due_at FROM duties WHERE duty = 'feed'")


@pytest.mark.parametrize("fault", [OUTAGE, THROTTLED], ids=["503", "429"])
def test_a_refresh_that_is_told_to_wait_a_year_is_made_in_an_hour(rig, box, fault):
    rig.enrol(box)
    reach_half_life(rig)
    box.inject(fault, "refresh")

    rig.start()

    assert_waits_an_hour(rig, "SELECT due_at FROM duties WHERE duty = 'refresh'")


@pytest.mark.system
@pytest.mark.parametrize(
    ("operation", "fault"), [("refresh", OUTAGE), ("list", THROTTLED)], ids=["its own", "the Station's"]
)
def test_no_wait_costs_a_short_grant_its_life(rig, make_box, operation, fault):
    box = make_box(feed=False, grant_lifetime=12)
    alice = rig.enrol(box)
    refusal = box.inject(fault, operation)

    rig.start()

    wait_for_successor(rig, alice)
    assert refusal.hits == 1


def test_a_webhook_that_names_a_year_gets_an_hour_and_retry_ends_that(rig, box, receiver):
    rig.enrol(box).app.remind(TARGET, ago(1))
    use_webhook(rig, receiver)
    receiver.fail_next(503, headers={"Retry-After": str(YEAR_SECONDS)})
    rig.start()
    assert_waits_an_hour(rig, "SELECT wake_at FROM deliveries")
    [reminder] = rig.deliveries(Kind.REMINDER)

    succeed(rig, "retry", reminder.id)

    rig.wait_for(reminder.id, State.SENT)


def test_an_advertised_window_of_a_year_holds_nobody_for_more_than_an_hour(rig, make_box):
    rig.enrol(make_box(rate_limit=600, rate_window=YEAR_SECONDS))

    assert "allows 10 requests a minute" in json.dumps(rig.cli("doctor", "--json").json)
