"""How soon, how often and for how long a failed attempt is repeated."""

import json

import pytest

from dispatch.model.deliveries import State
from sandbox import faults
from tests.support.pipeline import UNAVAILABLE, ago, submitted, texts
from tests.support.waiting import wait_until


def test_a_throttled_submit_is_repeated_with_the_same_bytes_no_sooner_than_asked(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    box.inject(faults.Problem(429, "rate_limited", retry_after=1))
    rig.start()

    rig.wait_for(plan_id, State.SENT)

    first, second = box.submits
    assert second.body == first.body
    assert second.received_at - first.received_at >= 1
    assert rig.results(plan_id) == ["throttled", "committed"]


def test_a_429_holds_the_holders_of_that_station_and_no_others(rig, box, make_box):
    alice, bob, carol = rig.enrol(box), rig.enrol(box, "bob"), rig.enrol(make_box(feed=False), "carol")
    throttled = alice.app.schedule("throttled", ago(9))
    held = bob.app.schedule("held", ago(9))
    rig.sync()
    rig.sql(
        "UPDATE duties SET leased_until = :far WHERE holder_id = :id",
        far=2**60,
        id=rig.delivery(held).holder_id,
    )
    box.inject(faults.Problem(429, "rate_limited", retry_after=600))
    rig.start()
    wait_until(lambda: rig.results(throttled) == ["throttled"])

    rig.sql("UPDATE duties SET leased_until = 0 WHERE leased_until = :far", far=2**60)
    free = carol.app.schedule("free", ago(1))
    rig.client.sync(rig.views.holders("carol"))

    rig.wait_for(free, State.SENT)
    rig.stop()
    assert (len(box.submits), rig.delivery(held).state) == (1, State.SCHEDULED)


@pytest.mark.parametrize(
    ("fault", "state"),
    [(UNAVAILABLE, State.FAILED), (faults.DropRequest(), State.UNKNOWN)],
    ids=["503", "lost"],
)
def test_retries_end_after_the_retry_limit(make_rig, sqlite_url, box, fault, state):
    rig = make_rig(sqlite_url, retry_for="1s")
    plan_id = rig.enrol(box).app.schedule("hello", ago(60))
    box.inject(fault, times=None)
    rig.start()

    delivery = rig.wait_for(plan_id, state)

    [(frozen_at,)] = rig.sql("SELECT frozen_at FROM deliveries WHERE id = :id", id=plan_id)
    assert delivery.reason == "retries_exhausted"
    assert delivery.finished_at - frozen_at >= 1000


def test_a_holder_has_five_failed_retries_in_a_window_and_drains_once_one_succeeds(make_rig, sqlite_url, box):
    rig, window = make_rig(sqlite_url, retry_base="4ms"), 300 * 0.004
    alice = rig.enrol(box)
    plan_ids = [alice.app.schedule(f"message {n}", ago(1), alice.add_strand()) for n in range(10)]
    outage = box.inject(UNAVAILABLE, times=None)
    rig.start()

    wait_until(lambda: outage.hits >= 10 + 6, what="ten first attempts and six retries")
    failed = box.submits[:16]
    outage.clear()

    retries = [s.received_at for n, s in enumerate(failed) if s.text in {each.text for each in failed[:n]}]
    # The engine's clock is floored to milliseconds, and may lag.
    assert retries[5] - retries[0] >= window * 0.9
    for plan_id in plan_ids:
        rig.wait_for(plan_id, State.SENT)
    assert len(alice.messages) == 10


def test_a_first_attempt_is_not_held_back_by_a_spent_budget(make_rig, sqlite_url, box):
    rig = make_rig(sqlite_url, retry_base="500ms")
    alice = rig.enrol(box)
    spent = json.dumps({"failed_retries": [rig.store.now()] * 5})
    rig.sql("UPDATE duties SET memo = :memo WHERE duty = 'send'", memo=spent)
    failing = alice.app.schedule("failing", ago(9))
    box.inject(UNAVAILABLE)
    rig.start()
    asleep = "SELECT 1 FROM deliveries WHERE id = :id AND wake_at > due_at + 100000"
    wait_until(lambda: rig.sql(asleep, id=failing), what="the retry to be put off")

    fresh = alice.app.schedule("fresh", ago(1), alice.add_strand())
    rig.sync()

    rig.wait_for(fresh, State.SENT)
    assert texts(alice) == ["fresh"]


def test_the_one_retry_that_the_budget_allows_goes_to_the_delivery_that_has_failed_least(
    make_rig, sqlite_url, box
):
    rig = make_rig(sqlite_url, retry_base="100ms")
    alice = rig.enrol(box)
    stuck = [alice.app.schedule(f"stuck {n}", ago(9), alice.add_strand()) for n in range(3)]
    healthy = alice.app.schedule("healthy", ago(1))
    rig.sync()
    rig.sql("UPDATE deliveries SET failures = CASE WHEN id = :id THEN 1 ELSE 30 END", id=healthy)
    box.inject(faults.RetryableUnavailable(), times=None, match="stuck")
    now, set_memo = rig.store.now(), "UPDATE duties SET memo = :memo, due_at = 0 WHERE duty = 'send'"
    rig.sql(set_memo, memo=json.dumps({"failed_retries": [now] * 5}))
    rig.start()
    wait_until(lambda: rig.sql("SELECT min(wake_at) FROM deliveries")[0][0] > now, what="all to await a turn")
    rig.stop()

    rig.sql("UPDATE deliveries SET wake_at = wake_at - :ago", ago=32_000)
    rig.sql(set_memo, memo=json.dumps({"failed_retries": [now - 2000] * 2}))
    rig.start()

    rig.wait_for(healthy, State.SENT)
    assert submitted(box)[0] == "healthy"
    assert not any(rig.delivery(plan_id).state.is_final for plan_id in stuck)
