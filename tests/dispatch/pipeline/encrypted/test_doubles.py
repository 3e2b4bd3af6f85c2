"""A database that is restored from backup looks in the stream, and sends nothing twice."""

import pytest

from dispatch.model.deliveries import State
from dispatch.protocol.ids import retype
from sandbox import faults
from tests.support.commands import refuse, succeed
from tests.support.encrypted import closures, copy_database, deliver, in_a_group, plan, restore_database
from tests.support.pipeline import UNAVAILABLE, ago, stop_while_frozen, texts, wait_until_retired


def lose_history(rig, box, last_id, is_retired):
    """Copies the database, lets the plans be sent, and puts the copy back. No engine is running afterwards."""
    copy = copy_database(rig.store.database)
    outage = None if is_retired else box.inject(UNAVAILABLE, "delete", times=None)
    rig.start()
    rig.wait_for(last_id, State.SENT)
    if is_retired:
        wait_until_retired(rig, last_id)
    rig.stop()
    if outage:
        outage.clear()
    restore_database(rig.store.database, copy)
    # A real restore takes longer than the ticks may pause.
    rig.sql("UPDATE fleet SET last_tick_at = last_tick_at - 60000")


def stopped_in_a_group(rig, box, **options):
    alice, room = in_a_group(rig, box, **options)
    rig.stop()
    return alice, room


@pytest.mark.parametrize("is_retired", [False, True], ids=["plan still there", "plan deleted"])
def test_a_restored_database_finds_its_message_instead_of_sending_another(any_rig, box, is_retired):
    rig = any_rig
    alice, room = stopped_in_a_group(rig, box)
    plan_id = plan(rig, alice, room)
    lose_history(rig, box, plan_id, is_retired)
    room.update()
    for _ in range(120):
        room.post("chatter")

    rig.start()

    assert rig.wait_for(plan_id, State.SENT).event_id == alice.messages[0].event_id
    assert len(box.submits) == 1


@pytest.mark.parametrize("is_retired", [False, True], ids=["plan still there", "plan deleted"])
def test_a_restored_event_whose_successor_was_sent_gets_no_second_successor(any_rig, box, is_retired):
    rig = any_rig
    alice, room = stopped_in_a_group(rig, box)
    plan_id = plan(rig, alice, room)
    stop_while_frozen(rig, box, plan_id)
    room.update()
    lose_history(rig, box, plan_id, is_retired)

    rig.start()

    sent = rig.wait_for(plan_id, State.SENT)
    assert [(m.event_id, m.message_id) for m in alice.messages] == [(sent.event_id, sent.message_id)]
    assert closures(rig, plan_id) == ["successor_found" if is_retired else "epoch_mismatch"]


def test_of_two_plans_for_one_time_only_the_one_that_was_not_sent_goes(rig, box):
    (alice, room), due = stopped_in_a_group(rig, box), ago(1)
    first, second = (plan(rig, alice, room, text, due) for text in ("aaa", "bbb"))
    box.inject(faults.Rejected("capability_denied"))
    lose_history(rig, box, second, is_retired=False)

    rig.start()

    sent = [rig.wait_for(plan_id, State.SENT).event_id for plan_id in (second, first)]
    assert [(m.text, m.event_id) for m in alice.messages] == list(zip(("bbb", "aaa"), sent, strict=True))


def test_a_cancel_after_a_restore_is_too_late_for_what_was_sent(rig, box):
    alice, room = stopped_in_a_group(rig, box)
    plan_id = plan(rig, alice, room)
    lose_history(rig, box, plan_id, is_retired=False)

    refuse(rig, 3, "which is sent", "cancel", plan_id)

    assert rig.delivery(plan_id).event_id == alice.messages[0].event_id


def test_a_deleted_message_that_may_have_been_ours_ends_unknown_until_it_is_retried_by_hand(rig, box):
    alice, room = stopped_in_a_group(rig, box)
    plan_id = plan(rig, alice, room)
    room.withhold(retype(room.post("since deleted"), "event"))
    rig.sql("UPDATE fleet SET last_tick_at = last_tick_at - 60000")

    rig.start()

    assert (rig.wait_for(plan_id, State.UNKNOWN).reason, box.submits) == ("may_have_been_sent", [])
    succeed(rig, "retry", plan_id)
    rig.wait_for(plan_id, State.SENT)
    assert texts(alice) == ["hello"]


def test_a_deleted_message_stops_nothing_while_the_fleet_has_run_without_a_break(rig, box):
    alice, room = in_a_group(rig, box)
    due = ago(0)
    room.withhold(retype(room.post("since deleted"), "event"))
    box.inject(faults.Meanwhile(room.update))

    sent = deliver(rig, alice, room, at=due)

    assert closures(rig, sent.id) == ["epoch_mismatch"]


def test_another_programs_message_with_that_date_ends_unknown_and_others_messages_do_not(rig, box):
    alice, room = stopped_in_a_group(rig, box)
    doubtful, clear = round(ago(9)), round(ago(5))
    room.post("hello", doubtful, by_holder=True)
    room.post("hello", clear)
    plans = [plan(rig, alice, room, at=due) for due in (doubtful, clear)]

    rig.start()

    rig.wait_for(plans[1], State.SENT)
    assert (rig.delivery(plans[0]).state, len(box.submits)) == (State.UNKNOWN, 1)


def test_nothing_overdue_is_sent_while_the_stream_cannot_be_read(rig, box):
    alice, room = stopped_in_a_group(rig, box)
    plan_id = plan(rig, alice, room)
    lose_history(rig, box, plan_id, is_retired=False)
    box.inject(UNAVAILABLE, "scan", times=3, match="before_position")

    rig.start()

    rig.wait_for(plan_id, State.SENT)
    assert len(box.submits) == 1


def test_a_break_in_the_ticks_is_noticed_by_a_worker_that_outlives_the_database(rig, box):
    """As after a failover to a replica that lacks the last commits."""
    alice, room = in_a_group(rig, box)
    box.inject(UNAVAILABLE, "delete", times=None)
    copies = []
    rig.hooks.before["freeze"].append(lambda _: copies.append(copy_database(rig.store.database)))
    plan_id = deliver(rig, alice, room).id
    for table, rows in copies[0].items():
        for row in rows:
            row |= {"last_tick_at": row["last_tick_at"] - 60_000} if table.name == "fleet" else {}
            row |= {"leased_until": 0} if table.name == "duties" else {}

    restore_database(rig.store.database, copies[0])

    assert rig.wait_for(plan_id, State.SENT).attempt_count == 0
    assert len(box.submits) == 1
