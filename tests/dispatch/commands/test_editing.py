"""An edit that succeeds means only the new text, and one that fails changes nothing."""

import signal
import threading
import time

import pytest

from dispatch.commands.edits import Edit
from dispatch.errors import Conflict
from dispatch.model.deliveries import State
from dispatch.protocol.timestamps import parse_timestamp
from persistence.store.sql_store import SqlStore
from sandbox import faults
from tests.support.commands import HOUR, refuse, said, send, succeed
from tests.support.pipeline import ago, gate, reach, submitted, wait_past

LATER = "2099-01-01T09:00:00.000Z"


def text_of(holder, plan_id):
    return holder.app.read(plan_id)["message_payload"]["content"]["body"]


def test_an_edit_reaches_the_holders_apps_and_repeating_it_writes_nothing(any_rig, box):
    alice = any_rig.enrol(box)
    plan_id = send(any_rig, alice, "old", "--markdown")

    edited = succeed(any_rig, "edit", plan_id[-8:], "--text", "cafe\u0301", "--at", LATER)
    revisions = alice.entries

    assert (edited["id"], edited["state"], edited["due_at"]) == (plan_id, "scheduled", LATER)
    plan = alice.app.read(plan_id)
    content = plan["message_payload"]["content"]
    assert (plan["send_at"], content["body"], content["format"]) == (LATER, "caf\u00e9", "markdown")
    assert succeed(any_rig, "edit", plan_id, "--text", "caf\u00e9", "--at", LATER) == edited
    assert alice.entries == revisions


def test_bad_edits_are_refused_and_leave_the_plan_alone(rig, box):
    alice = rig.enrol(box)
    plan_id = send(rig, alice, "old")
    revisions = alice.entries

    refuse(rig, 2, "nothing to change", "edit", plan_id)
    refuse(rig, 2, "empty", "edit", plan_id, "--text", " ")
    refuse(rig, 2, "shorten it", "edit", plan_id, "--text", "x" * 70_000)
    refuse(rig, 2, "past", "edit", plan_id, "--at", "2001-01-01T00:00:00Z")

    assert alice.entries == revisions
    assert succeed(rig, "edit", plan_id, "--text", "no hold is left behind")["state"] == "scheduled"


@pytest.mark.parametrize(
    "moment", [None, ("after", "load"), ("before", "freeze")], ids=["unclaimed", "claimed", "confirmed"]
)
def test_an_edit_before_the_freeze_sends_only_the_new_text_at_the_new_time(any_rig, box, moment):
    alice = any_rig.enrol(box)
    plan_id = alice.app.schedule("old", ago(9))
    any_rig.sync()
    go_on = any_rig.start
    if moment:
        pause = any_rig.pause(*moment)
        any_rig.start()
        pause.wait()
        go_on = pause.resume
    at = any_rig.store.now() + 200

    any_rig.client.edit(any_rig.delivery(plan_id), Edit("new", at))
    go_on()

    any_rig.wait_for(plan_id, State.SENT)
    assert submitted(box) == ["new"]
    assert round(alice.messages[0].created_at * 1000) == at <= box.submits[0].received_at * 1000


def test_an_edit_that_is_still_writing_blocks_the_freeze_and_another_edit(any_rig, box, background):
    alice = any_rig.enrol(box)
    plan_id = alice.app.schedule("old", ago(9))
    any_rig.sync()
    writing = gate(box, "put")
    edit = background.submit(any_rig.client.edit, any_rig.delivery(plan_id), Edit("new"))
    reach(writing)
    refuse(any_rig, 3, "Another command", "edit", plan_id, "--text", "third")
    freeze = any_rig.pause("after", "freeze")
    any_rig.start()
    freeze.wait()

    writing.open()
    freeze.resume()

    edit.result(30)
    any_rig.wait_for(plan_id, State.SENT)
    assert submitted(box) == ["new"]


def test_an_edit_after_the_freeze_is_refused_with_the_real_state(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("old", ago(9))
    frozen, submit = rig.pause("after", "freeze"), gate(box)
    edit = ("edit", plan_id, "--text", "new", "--at", LATER)
    rig.start()

    frozen.wait()
    refuse(rig, 3, "which is frozen", *edit)
    frozen.resume()
    reach(submit)
    refuse(rig, 3, "which is frozen", *edit)
    assert text_of(alice, plan_id) == "old"
    submit.open()
    rig.wait_for(plan_id, State.SENT)
    refuse(rig, 3, "which is sent", *edit)

    assert submitted(box) == ["old"]
    assert succeed(rig, "edit", plan_id, "--text", "old")["state"] == "sent"


@pytest.mark.parametrize("command", [("edit", "--text", "new"), ("cancel",)], ids=["edit", "cancel"])
def test_ctrl_c_while_the_hold_is_taken_does_not_keep_the_message_waiting(rig, box, monkeypatch, command):
    plan_id = rig.enrol(box).app.schedule("old", ago(9))
    rig.sync()
    hold = SqlStore.hold_delivery

    def interrupted(*arguments):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return hold(*arguments)

    monkeypatch.setattr(SqlStore, "hold_delivery", interrupted)

    assert rig.cli(*command, plan_id).status == 130

    assert rig.sql("SELECT held_until FROM deliveries") == [(0,)]


def test_an_edit_whose_hold_ran_out_before_the_freeze_is_refused(rig, box, background):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("old", ago(9))
    rig.sync()
    writing = gate(box, "put")
    edit = background.submit(rig.client.edit, rig.delivery(plan_id), Edit("new"))
    reach(writing)
    rig.sql("UPDATE deliveries SET held_until = 0")
    submit = gate(box)
    rig.start()
    reach(submit)

    writing.open()

    with pytest.raises(Conflict, match="too late"):
        edit.result(30)
    submit.open()
    rig.wait_for(plan_id, State.SENT)
    assert submitted(box) == ["old"]


def test_with_the_station_down_an_edit_fails_and_changes_nothing(rig, box):
    alice = rig.enrol(box)
    plan_id = send(rig, alice, "old")
    before = rig.delivery(plan_id)
    box.go_down()

    refuse(rig, 1, "nothing was changed", "edit", plan_id, "--text", "new", "--at", LATER)
    refuse(rig, 1, "nothing was changed", "send-now", plan_id)

    assert (rig.delivery(plan_id), text_of(alice, plan_id)) == (before, "old")


def test_an_edit_is_refused_while_the_station_is_behind_the_mirror(rig, box):
    alice = rig.enrol(box)
    plan_id = send(rig, alice, "old")
    for table in ("deliveries", "entries"):
        rig.sql(f"UPDATE {table} SET revision = revision + 1")

    refuse(rig, 1, "revision_stale", "edit", plan_id, "--text", "new")

    assert text_of(alice, plan_id) == "old"


@pytest.mark.parametrize("loss", [faults.DropReply(), faults.DropRequest()], ids=["reply", "request"])
def test_a_write_that_is_lost_on_the_way_takes_effect_once(rig, box, loss):
    alice = rig.enrol(box)
    first = box.inject(loss, "put")
    plan_id = send(rig, alice, "old")
    second = box.inject(loss, "put")

    succeed(rig, "edit", plan_id, "--text", "new")

    assert (first.hits, second.hits) == (1, 1)
    assert (list(alice.entries.values()), text_of(alice, plan_id)) == ([2], "new")


def test_a_write_of_unknown_result_says_so_and_stays_in_the_audit(rig, box):
    alice = rig.enrol(box)
    plan_id = send(rig, alice, "old")
    box.inject(faults.DropRequest(), "put", times=None)

    refuse(rig, 1, "did not say whether", "edit", plan_id, "--text", "new")

    latest = succeed(rig, "audit")["items"][0]
    assert (latest["command"], latest["confirmed"]) == ("edit", False)


def edit_against(rig, box, background, plan_id, rival):
    """Let `rival` write between our read and our write."""
    writing = gate(box, "put")
    edit = background.submit(rig.client.edit, rig.delivery(plan_id), Edit("ours"))
    reach(writing)
    wait_past(time.time() + 0.05)
    rival()
    writing.open()
    return edit.result(30)


def test_a_conflict_with_an_earlier_edit_keeps_what_both_changed(rig, box, background):
    alice = rig.enrol(box)
    plan_id = send(rig, alice, "old")
    earlier = alice.app.read(plan_id) | {"send_at": LATER}

    edited = edit_against(rig, box, background, plan_id, lambda: alice.app.write(plan_id, earlier))

    assert (text_of(alice, plan_id), edited.due_at) == ("ours", parse_timestamp(LATER))
    assert alice.app.read(plan_id)["updated_hlc"] > earlier["updated_hlc"]


def test_a_conflict_with_a_later_edit_lets_that_one_stand(rig, box, background):
    alice = rig.enrol(box)
    plan_id = send(rig, alice, "old")

    with pytest.raises(Conflict, match="its version stands"):
        edit_against(rig, box, background, plan_id, lambda: alice.app.edit(plan_id, "theirs", ago(1)))

    rig.start()
    rig.wait_for(plan_id, State.SENT)
    assert submitted(box) == ["theirs"]


def test_an_edit_does_not_revive_a_plan_that_another_device_deletes(rig, box, background):
    alice = rig.enrol(box)
    plan_id = send(rig, alice, "old")

    with pytest.raises(Conflict, match="deleted or sent"):
        edit_against(rig, box, background, plan_id, lambda: alice.app.delete(plan_id))

    assert (alice.entries, rig.delivery(plan_id).state) == ({}, State.CANCELLED)


def test_send_now_sends_once_however_often_it_is_repeated(any_rig, box):
    alice = any_rig.enrol(box)
    plan_id = alice.app.schedule("early", ago(-HOUR))
    any_rig.sync()

    first = succeed(any_rig, "send-now", plan_id)
    assert succeed(any_rig, "send-now", plan_id) == first
    any_rig.start()
    any_rig.wait_for(plan_id, State.SENT)

    assert succeed(any_rig, "send-now", plan_id)["state"] == "sent"
    assert submitted(box) == ["early"]


def test_send_now_refuses_a_cancelled_plan_and_warns_of_a_paused_holder(rig, box):
    alice = rig.enrol(box)
    cancelled, waiting = send(rig, alice, "one"), send(rig, alice, "two")
    succeed(rig, "cancel", cancelled)
    succeed(rig, "holder", "pause", "alice")

    refuse(rig, 3, "which is cancelled", "send-now", cancelled)
    assert "alice is paused" in said(rig.cli("send-now", waiting))
