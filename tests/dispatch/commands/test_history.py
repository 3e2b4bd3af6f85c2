"""What `show` says of a delivery that has had to wait."""

import pytest

from dispatch.model.deliveries import Kind, State
from tests.support.commands import HOUR, succeed
from tests.support.pipeline import UNAVAILABLE, ago, requests
from tests.support.waiting import wait_until


@pytest.fixture
def rig(any_rig):
    return any_rig


def waits(rig, plan_id):
    return {wait.reason: wait.times for wait in rig.client.history(rig.delivery(plan_id)).waits}


def lines(rig, plan_id):
    return [" ".join(line.split()) for line in rig.cli("show", plan_id).out.splitlines()]


def test_tries_that_never_became_attempts_are_shown_until_they_are_pruned(rig, box, alice):
    first, second = alice.app.schedule("first", ago(2)), alice.app.schedule("second", ago(1))
    rig.sync()
    box.go_down()
    engine = rig.start()
    wait_until(lambda: waits(rig, first).get("unreachable", 0) >= 3, what="three tries")
    engine.stop()

    head, follower = succeed(rig, "show", first), succeed(rig, "show", second)

    [wait] = head["waits"]
    assert (head["attempts"], head["behind"], wait["reason"]) == ([], None, "unreachable")
    assert head["due_at"] < wait["first_at"] < wait["last_at"] < head["next_try_at"]
    assert "unreachable {first_at} {last_at} {times}".format(**wait) in lines(rig, first)
    assert (follower["behind"], follower["next_try_at"]) == (first, None)
    assert (list(waits(rig, second)), f"behind {first}" in lines(rig, second)) == (["earlier_delivery"], True)

    box.come_up()
    rig.start()
    rig.wait_for(second, State.SENT)
    sent = succeed(rig, "show", first)
    assert (sent["waits"], sent["next_try_at"]) == ([wait], None)
    wait_until(lambda: rig.client.prune(0, 0) and not waits(rig, first), what="retention")


def test_waiting_for_a_turn_in_the_retry_budget_is_not_counted_as_a_try(rig, box, alice):
    ids = [alice.app.schedule("stuck", ago(1), alice.add_strand()) for _ in range(3)]
    rig.sync()
    box.inject(UNAVAILABLE, times=None)
    engine = rig.start()
    wait_until(lambda: len(requests(box, "submit")) >= 6, what="three retries")
    engine.stop()

    counted = [waits(rig, plan_id) for plan_id in ids]

    assert counted == [{UNAVAILABLE.code: len(rig.results(plan_id))} for plan_id in ids]


def test_the_pause_that_holds_a_delivery_is_named(rig, box, alice):
    plan_id, seen = alice.app.schedule("held", ago(1)), []
    rig.sync()

    for command in ("status", "holder pause alice", "pause", f"pause --station {box.url}"):
        succeed(rig, *command.split())
        seen.append(succeed(rig, "show", plan_id)["paused"])

    assert seen == [None, "holder", "fleet", "station"]
    assert "held its station is paused" in lines(rig, plan_id)


def test_a_notice_names_its_type_and_its_message(rig, alice):
    plan_id = alice.app.schedule("private words", ago(HOUR))
    rig.sync()
    rig.sql("UPDATE deliveries SET max_late = 1")
    rig.start()
    [notice] = wait_until(lambda: rig.deliveries(Kind.NOTICE), what="the notice")

    shown = succeed(rig, "show", notice.id)

    assert shown["notice"] == {"type": "send.expired", "id": plan_id, "reason": "too_late"}
    assert {"type send.expired", f"about {plan_id}", "because too_late"} <= set(lines(rig, notice.id))
