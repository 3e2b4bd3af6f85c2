"""One message per plan, though the holder's own app sends too, the database is restored or the fleet was down."""

import sqlite3
from contextlib import closing

import pytest

from dispatch.model.deliveries import Kind, State
from tests.support.pipeline import (
    UNAVAILABLE,
    ago,
    gate,
    reach,
    submitted,
    texts,
    wait_for_reason,
    wait_past,
    wait_until_retired,
)
from tests.support.waiting import wait_until


def assert_sent_as_the_only_message(rig, holder, plan_id):
    delivery = rig.wait_for(plan_id, State.SENT)
    wait_until_retired(rig, plan_id)
    [message] = holder.messages
    assert (delivery.event_id, delivery.message_id) == (message.event_id, message.message_id)
    assert holder.entries == {}


@pytest.mark.parametrize("delete", [True, False], ids=["and deletes it", "and keeps it"])
@pytest.mark.parametrize(
    ("operation", "after_work", "sender"),
    [("get", False, "app"), ("submit", False, "app"), ("submit", True, "worker")],
    ids=["just before the confirm", "just before the submit", "just after the submit"],
)
def test_a_plan_that_the_app_sends_at_the_same_moment_makes_one_message(
    rig, make_box, operation, after_work, sender, delete
):
    box = make_box()
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    request = gate(box, operation, after_work)
    rig.start()
    reach(request)

    alice.app.send_now(plan_id, delete)
    request.open()

    assert_sent_as_the_only_message(rig, alice, plan_id)
    assert (alice.messages[0].device_id == alice.app.device_id) == (sender == "app")
    assert rig.deliveries(Kind.NOTICE) == []


def test_a_plan_whose_tombstone_is_mirrored_before_its_turn_is_sent_and_not_cancelled(any_rig, box):
    alice = any_rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    any_rig.sync()
    alice.app.send_now(plan_id)
    any_rig.sync()

    any_rig.start()

    assert_sent_as_the_only_message(any_rig, alice, plan_id)
    assert box.submits == []


def test_a_vanished_plan_is_not_called_cancelled_while_its_message_cannot_be_read_back(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    rig.sync()
    alice.app.send_now(plan_id)
    box.inject(UNAVAILABLE, "read_event", times=2)

    rig.start()

    assert_sent_as_the_only_message(rig, alice, plan_id)


def test_a_conflict_with_the_apps_message_ends_sent_although_the_first_read_back_fails(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    alice.app.send_now(plan_id, delete=False)
    box.inject(UNAVAILABLE, "read_event")

    rig.start()

    assert_sent_as_the_only_message(rig, alice, plan_id)


def test_a_plan_that_the_app_sent_during_a_long_outage_is_sent_and_not_expired(make_rig, sqlite_url, box):
    rig = make_rig(sqlite_url, max_late="1s")
    alice, due = rig.enrol(box), ago(0)
    plan_id = alice.app.schedule("hello", due)
    rig.sync()
    alice.app.send_now(plan_id)
    wait_past(due + 1.1)

    rig.start()

    ended = wait_until(lambda: (found := rig.delivery(plan_id)).state.is_final and found)
    assert (ended.state, rig.deliveries(Kind.NOTICE)) == (State.SENT, [])


@pytest.fixture(params=["sqlite", "postgres"])
def backed_up(request, tmp_path):
    """A database's URL, and a function that copies that database and gives the copy's URL."""
    url = request.getfixturevalue(f"{request.param}_url")

    def copy():
        if request.param == "postgres":
            return request.getfixturevalue("postgres").create_database(url)
        source, target = url.removeprefix("sqlite:///"), tmp_path / "backup.db"
        with closing(sqlite3.connect(source)) as live, closing(sqlite3.connect(target)) as backup:
            live.backup(backup)
        return f"sqlite:///{target}"

    return url, copy


@pytest.mark.parametrize("retired", [False, True], ids=["plan still there", "plan retired"])
def test_a_database_restored_from_before_the_freeze_makes_no_second_message(
    make_rig, backed_up, box, retired
):
    url, copy = backed_up
    rig = make_rig(url)
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    rig.sync()
    # PostgreSQL copies no database that is in use.
    rig.store.database.close()
    rig.hooks._store.database.close()
    backup = copy()
    outage = box.inject(UNAVAILABLE, "delete", times=0 if retired else None)
    rig.start()
    rig.wait_for(plan_id, State.SENT)
    wait_until(lambda: bool(alice.entries) != retired, what="the retirement")
    rig.stop()
    outage.clear()

    restored = make_rig(backup, master_key=rig.env["SENDLATER_MASTER_KEY"])
    assert restored.delivery(plan_id).state == State.SCHEDULED
    restored.start()

    assert_sent_as_the_only_message(restored, alice, plan_id)
    assert [submit.answer for submit in box.submits] == ["committed", *["duplicate"] * (not retired)]


@pytest.mark.parametrize("down", ["fleet", "station"])
def test_after_an_outage_plans_inside_the_late_limit_go_in_order_and_the_others_expire(
    make_rig, sqlite_url, box, down
):
    rig = make_rig(sqlite_url, max_late="1h")
    alice = rig.enrol(box)
    rig.sql("UPDATE holders SET added_at = added_at - 86400000")
    plans = {minutes: alice.app.schedule(f"{minutes}", ago(60 * minutes)) for minutes in (5, 90, 50, 70, 20)}
    rig.sync()
    if down == "station":
        box.go_down()
    rig.start()
    if down == "station":
        wait_for_reason(rig, plans[50], "unreachable")
        box.come_up()

    rig.wait_for(plans[5], State.SENT)

    assert submitted(box) == texts(alice) == ["50", "20", "5"]
    assert [rig.delivery(plans[minutes]).state for minutes in (90, 70)] == [State.EXPIRED] * 2
    assert len(rig.deliveries(Kind.NOTICE)) == 2


@pytest.mark.parametrize("sender", ["app", "worker"])
def test_a_sent_plan_id_that_is_written_back_is_never_sent_again(rig, make_box, sender):
    alice = rig.enrol(make_box())
    plan_id = alice.app.schedule("first", ago(9))
    rig.sync()
    if sender == "app":
        alice.app.send_now(plan_id)
    rig.start()
    assert_sent_as_the_only_message(rig, alice, plan_id)

    alice.app.schedule("second", ago(8), plan_id=plan_id)
    follower = alice.app.schedule("follower", ago(7))

    rig.wait_for(follower, State.SENT)
    assert (texts(alice), rig.delivery(plan_id).state) == (["first", "follower"], State.SENT)
    assert alice.app.read(plan_id) is not None
