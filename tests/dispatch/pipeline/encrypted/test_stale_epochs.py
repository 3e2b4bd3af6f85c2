"""An Event that a Commit has made stale is closed, and its successor makes the one message."""

import pytest

from dispatch.model.deliveries import Kind, State
from sandbox import faults
from tests.support.commands import refuse, succeed
from tests.support.encrypted import closures, deliver, events, in_a_group, plan, wait_until_superseded
from tests.support.membership import wait_in_step
from tests.support.pipeline import UNAVAILABLE, ago, requests, texts, wait_for_reason, wait_until_retired
from tests.support.waiting import wait_until
from worker.storage import new_master_key


def paused_after_the_freeze(rig, box, text="first"):
    """The members change while the Event is on its way, and no Commit follows."""
    alice, room = in_a_group(rig, box)
    box.inject(faults.Meanwhile(lambda: room.add_members(cover=False)))
    plan_id = plan(rig, alice, room, text)
    wait_until_superseded(rig, plan_id)
    return alice, room, plan_id


def test_a_commit_between_freezing_and_submitting_supersedes_the_event(any_rig, box):
    rig = any_rig
    alice, room = in_a_group(rig, box)
    box.inject(faults.Meanwhile(room.update))

    sent = deliver(rig, alice, room)

    stale, successor = events(box)
    assert [(m.text, m.epoch, m.event_id) for m in alice.messages] == [("hello", room.epoch, sent.event_id)]
    assert (successor["event_id"], successor["created_at"]) == (sent.event_id, stale["created_at"])
    shown = succeed(rig, "show", sent.id)
    assert [(a["result"], a["reason"]) for a in shown["attempts"]] == [
        ("rejected", "epoch_mismatch"),
        ("committed", None),
    ]
    assert [(e["event_id"], e["last_attempt"], e["reason"]) for e in shown["superseded"]] == [
        (stale["event_id"], 1, "epoch_mismatch")
    ]
    assert stale["event_id"] in "".join(rig.cli("show", sent.id).out.split())


def test_an_acceptance_whose_reply_is_lost_before_a_commit_is_found_by_the_same_bytes(rig, box):
    alice, room = in_a_group(rig, box)
    box.inject(faults.Meanwhile(room.update, after_work=True, drop_reply=True))

    sent = deliver(rig, alice, room)

    assert (rig.results(sent.id), closures(rig, sent.id)) == (["unknown", "duplicate"], [])
    assert (len({submit.body for submit in box.submits}), texts(alice)) == (1, ["hello"])


def test_an_event_that_may_have_landed_is_read_back_before_it_is_given_up(rig, box):
    alice, room = in_a_group(rig, box)
    deliver(rig, alice, room, "first")
    box.inject(faults.DropReply())
    box.inject(faults.Problem(409, "epoch_mismatch"))

    sent = deliver(rig, alice, room, "second")

    assert (closures(rig, sent.id), texts(alice)) == ([], ["first", "second"])


def test_no_successor_is_made_while_the_read_back_fails(rig, box):
    alice, room = in_a_group(rig, box)
    outages = []

    def commit_and_fail_reads():
        room.update()
        outages.append(box.inject(UNAVAILABLE, "read_event", times=None))

    box.inject(faults.DropRequest())
    box.inject(faults.Meanwhile(commit_and_fail_reads))
    plan_id = plan(rig, alice, room)
    wait_until(lambda: len(box.submits) >= 3, what="the stale Event to be sent again")
    assert (len({submit.body for submit in box.submits}), closures(rig, plan_id)) == (1, [])

    outages[0].clear()

    rig.wait_for(plan_id, State.SENT)
    assert (texts(alice), closures(rig, plan_id)) == (["hello"], ["epoch_mismatch"])


def test_a_long_pause_keeps_the_order_and_the_content_that_was_first_confirmed(rig, box):
    alice, room, first = paused_after_the_freeze(rig, box)
    second = plan(rig, alice, room, "second")
    other = alice.app.schedule("elsewhere", ago(0))
    alice.app.edit(first, "edited too late")
    rig.sync()
    rig.wait_for(other, State.SENT)
    refuse(rig, 3, "too late", "cancel", first)
    wait_until(lambda: len(rig.deliveries(Kind.NOTICE)) >= 2, what="word of the pause, and of the late edit")
    assert (len(box.submits), rig.delivery(first).reason) == (2, "epoch_update_required")

    room.cover()

    rig.wait_for(second, State.SENT)
    assert texts(alice) == ["elsewhere", "first", "second"]
    assert closures(rig, first) == ["epoch_update_required"]


def test_a_pause_that_the_snapshot_shows_freezes_nothing(rig, box):
    alice, room = in_a_group(rig, box)
    room.add_members(cover=False)
    plan_id = plan(rig, alice, room)
    wait_for_reason(rig, plan_id, "epoch_update_required")
    succeed(rig, "edit", plan_id, "--text", "edited in time")

    room.cover()

    rig.wait_for(plan_id, State.SENT)
    assert (texts(alice), len(box.submits)) == (["edited in time"], 1)


def test_a_plan_that_is_deleted_during_a_pause_gets_no_successor(rig, box):
    alice, room, plan_id = paused_after_the_freeze(rig, box)

    alice.app.delete(plan_id)
    room.cover()

    assert (rig.wait_for(plan_id, State.CANCELLED).reason, texts(alice)) == ("plan_deleted", [])


def test_abandoning_a_superseded_event_is_a_cancel_since_it_cannot_have_landed(rig, box):
    _, _, plan_id = paused_after_the_freeze(rig, box)

    assert succeed(rig, "abandon", plan_id)["state"] == "cancelled"


def test_a_pause_that_outlasts_the_retries_fails_and_can_be_retried_by_hand(make_rig, sqlite_url, box):
    rig = make_rig(sqlite_url, retry_for="2s")
    alice, room, plan_id = paused_after_the_freeze(rig, box)
    assert rig.wait_for(plan_id, State.FAILED).reason == "retries_exhausted"
    room.cover()

    succeed(rig, "retry", plan_id)

    rig.wait_for(plan_id, State.SENT)
    assert texts(alice) == ["first"]


def test_nothing_is_lost_while_another_member_recovers_their_account(rig, box):
    alice, room = in_a_group(rig, box, members=2)
    room.recover(finish=False)
    plan_id = plan(rig, alice, room)
    wait_until(lambda: len(box.submits) >= 2, what="the same bytes to be tried again")
    assert (len({submit.body for submit in box.submits}), rig.delivery(plan_id).state) == (1, State.FROZEN)

    room.cover()

    rig.wait_for(plan_id, State.SENT)
    assert texts(alice) == ["hello"]


@pytest.mark.parametrize("cause", ["epoch_mismatch", "epoch_update_required", "backup_outdated"])
def test_a_direct_conversations_refusal_is_seen_through(rig, box, cause):
    alice, direct = in_a_group(rig, box, direct=True)
    direct.hide_causes()
    changes = {
        "epoch_mismatch": direct.update,
        "epoch_update_required": lambda: direct.add_members(cover=False),
        "backup_outdated": lambda: alice.mls.set_recovery_policy("own"),
    }
    box.inject(faults.Meanwhile(changes[cause]))
    plan_id = plan(rig, alice, direct)
    wait_until_superseded(rig, plan_id)
    if cause == "epoch_update_required":
        direct.cover()

    rig.wait_for(plan_id, State.SENT)
    assert (texts(alice), closures(rig, plan_id)) == (["hello"], [cause])


def test_a_direct_conversation_that_is_suspended_meanwhile_fails_the_message(rig, box):
    alice, direct = in_a_group(rig, box, direct=True)
    box.inject(faults.Meanwhile(direct.suspend))

    failed = rig.wait_for(plan(rig, alice, direct), State.FAILED)

    assert (failed.reason, len(box.submits)) == ("direct_conversation_participant_authority_denied", 1)


def test_each_of_a_run_of_commits_costs_one_event_and_the_order_holds(rig, box):
    alice, room = in_a_group(rig, box)
    box.inject(faults.Meanwhile(room.update), times=3)
    plans = [alice.app.schedule(f"{n}", ago(9 - n), room.strand_id) for n in range(3)]
    rig.sync()

    rig.wait_for(plans[-1], State.SENT)

    assert (texts(alice), len(box.submits)) == (["0", "1", "2"], 6)
    assert closures(rig, plans[0]) == ["epoch_mismatch"] * 3
    assert len(requests(box, "put_backup")) == 4


def test_a_pin_goes_to_the_successors_message(rig, box):
    alice, room = in_a_group(rig, box)
    box.inject(faults.Meanwhile(room.update))

    sent = succeed(rig, "send", "notice", "--strand", room.strand_id, "--at", "now", "--pin")

    rig.wait_for(sent["pins"][0]["id"], State.SENT)
    assert [pin["target_ref"] for pin in succeed(rig, "pin", "list", room.strand_id)["items"]] == [
        alice.messages[0].message_id
    ]


def test_retention_and_removal_cover_superseded_events_and_backups(any_rig, box):
    rig = any_rig
    alice, room = in_a_group(rig, box)
    box.inject(faults.Meanwhile(room.update))
    pruned = deliver(rig, alice, room).id
    wait_until_retired(rig, pruned)

    rig.store.prune(0, 3_600_000, 100)
    assert rig.sql("SELECT body FROM superseded_events") == [(None,)]
    rig.store.prune(0, 0, 100)
    assert closures(rig, pruned) == []

    box.inject(faults.Meanwhile(room.update))
    deliver(rig, alice, room)
    wait_in_step(rig, room)
    rig.stop()
    rig.client.remove_holder(rig.client.holder_view("alice"))
    assert rig.sql("SELECT 1 FROM superseded_events UNION ALL SELECT 1 FROM root_backups") == []


def test_a_superseded_event_and_its_backup_outlast_a_rotation_of_the_master_key(make_rig, sqlite_url, box):
    old, new = new_master_key(), new_master_key()
    alice, room, plan_id = paused_after_the_freeze(earlier := make_rig(sqlite_url, master_key=old), box)
    earlier.stop()
    succeed(make_rig(sqlite_url, master_key=f"{new},{old}"), "keys", "rotate")
    room.cover()

    (rig := make_rig(sqlite_url, master_key=new)).start()

    rig.wait_for(plan_id, State.SENT)
    first, second = alice.mls.root_backups
    assert (texts(alice), second["supersedes_id"], alice.mls.unlocks) == (["first"], first["backup_id"], 1)
