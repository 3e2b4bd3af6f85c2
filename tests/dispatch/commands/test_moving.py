"""A message that is moved to another Strand or time goes once, and only where and when it was moved to."""

from datetime import timedelta

import pytest

from dispatch.commands.edits import Edit, Shift
from dispatch.model.deliveries import State
from dispatch.when.durations import HOUR
from sandbox import faults
from sendlater import Scheduler
from tests.support.commands import TARGET, refuse, said, send, succeed
from tests.support.pipeline import ago, gate, reach, wait_until_retired

PARIS = ("--tz", "Europe/Paris")


def payload_of(holder, plan_id):
    return holder.app.read(plan_id)["message_payload"]


@pytest.mark.parametrize(
    "moment", [None, ("after", "load"), ("before", "freeze")], ids=["unclaimed", "claimed", "confirmed"]
)
def test_a_message_moved_before_the_freeze_goes_once_and_only_to_the_new_strand(any_rig, box, moment):
    alice = any_rig.enrol(box)
    elsewhere, plan_id = alice.add_strand(alice.add_realm()), alice.app.schedule("hello", ago(9))
    any_rig.sync()
    go_on = any_rig.start
    if moment:
        pause = any_rig.pause(*moment)
        any_rig.start()
        pause.wait()
        go_on = pause.resume

    any_rig.client.edit(any_rig.delivery(plan_id), Edit(strand=elsewhere))
    go_on()

    any_rig.wait_for(plan_id, State.SENT)
    wait_until_retired(any_rig, plan_id)
    assert ([message.strand_id for message in alice.messages], len(box.submits)) == ([elsewhere], 1)


@pytest.mark.parametrize("change", ["--strand", "--shift"])
def test_a_move_after_the_freeze_is_too_late(rig, box, alice, change):
    value = alice.add_strand() if change == "--strand" else "1h"
    plan_id, submit = alice.app.schedule("hello", ago(9)), gate(box)
    rig.start()
    reach(submit)

    refuse(rig, 3, "which is frozen", "edit", plan_id, change, value)
    submit.open()
    rig.wait_for(plan_id, State.SENT)
    refuse(rig, 3, "which is sent", "edit", plan_id, change, value)

    assert [message.strand_id for message in alice.messages] == [alice.strand_id]


def test_a_message_that_its_owners_app_has_sent_is_not_moved_and_the_attempt_is_on_record(rig, alice):
    plan_id = alice.app.schedule("hello", ago(9))
    rig.sync()
    alice.app.send_now(plan_id, delete=False)

    refuse(rig, 3, "which is sent", "edit", plan_id, "--strand", alice.add_strand())

    assert len(alice.messages) == 1
    assert [row["command"] for row in succeed(rig, "audit")["items"]] == ["edit"]


def test_a_moved_reply_is_no_longer_one_and_its_pin_follows_it(rig, alice):
    elsewhere = alice.add_strand(alice.add_realm())
    plan_id = send(rig, alice, "yes", "--reply-to", alice.post("Well?"), "--pin")
    assert rig.cli("edit", plan_id, "--strand", alice.strand_id).err == ""
    assert "reply_to_id" in payload_of(alice, plan_id)

    ran = rig.cli("edit", plan_id, "--strand", elsewhere, "--at", "now")
    rig.start()

    assert "no longer a reply" in ran.err
    rig.wait_for(succeed(rig, "show", plan_id)["pins"][0]["id"], State.SENT)
    assert [pin["target_ref"] for pin in succeed(rig, "pin", "list", elsewhere)["items"]] == [
        alice.messages[0].message_id
    ]


def test_what_cannot_be_moved_stays_as_it_is(rig, alice):
    alice.archive(archived := alice.add_strand())
    plan_id, reminder = send(rig, alice), succeed(rig, "remind", TARGET, "--at", "in 1h")["id"]
    with_file = alice.app.schedule(
        "", ago(-3600), payload=payload_of(alice, plan_id) | {"blob_refs": ["ak:blob:x"]}
    )
    pin = succeed(rig, "pin", "add", TARGET, "--in", alice.strand_id, "--at", "in 1h")["id"]
    rig.sync()
    revisions, other = alice.entries, alice.add_strand()

    refuse(rig, 2, "is archived", "edit", plan_id, "--strand", archived, "--text", "new")
    refuse(rig, 2, "cannot be moved", "edit", with_file, "--strand", other)
    refuse(rig, 2, "is a reminder", "edit", reminder, "--strand", other)
    refuse(rig, 2, "stays in its home", "edit", pin, "--strand", other, "--shift", "1h")
    refuse(rig, 2, "given twice", "edit", plan_id, "--shift", "1h", "--at", "in 3h")
    refuse(rig, 2, "in the past", "edit", plan_id, "--shift", "-2h")
    refuse(rig, 2, "has no unit", "edit", plan_id, "--shift", "30")
    refuse(rig, 2, "direction twice", "edit", plan_id, "--shift", "-1h earlier")

    assert alice.entries == revisions


@pytest.mark.parametrize(
    ("shift", "due_at"),
    [
        ("30m", "2040-03-24T08:30"),
        ("-1h", "2040-03-24T07:00"),
        ("1h earlier", "2040-03-24T07:00"),
        # The clocks go forward in the night after it.
        ("+1d", "2040-03-25T07:00"),
        ("a week later", "2040-03-31T07:00"),
        ("24h", "2040-03-25T08:00"),
    ],
)
def test_a_shift_by_whole_days_keeps_the_time_of_day_and_any_other_is_exact(rig, alice, shift, due_at):
    plan_id = send(rig, alice, "hello", *PARIS, at="2040-03-24 09:00")

    assert succeed(rig, "edit", plan_id, "--shift", shift, *PARIS)["due_at"] == f"{due_at}:00.000Z"


def test_a_shift_beyond_the_calendar_is_refused(rig, alice):
    refuse(
        rig, 2, "after the year 9999", "edit", send(rig, alice, at="9999-12-30T00:00:00Z"), "--shift", "1w"
    )


def test_reminders_and_pins_shift_too(rig, alice):
    at = ("--at", "2040-01-01T09:00:00Z")
    made = [
        succeed(rig, "remind", TARGET, *at),
        succeed(rig, "pin", "add", TARGET, "--in", alice.strand_id, *at),
    ]

    shifted = [succeed(rig, "edit", each["id"], "--shift", "2h")["due_at"] for each in made]

    assert shifted == ["2040-01-01T11:00:00.000Z"] * 2


@pytest.mark.parametrize("fault", [faults.DropReply(), faults.DropRequest()], ids=["reply", "request"])
def test_a_shift_whose_write_is_lost_on_the_way_is_made_once(rig, box, alice, fault):
    before = rig.delivery(send(rig, alice))
    box.inject(fault, "put")

    assert rig.client.edit(before, Edit(shift=Shift(HOUR))).due_at == before.due_at + HOUR


def test_a_shift_counts_from_a_time_that_another_device_has_just_set(rig, alice):
    plan_id = send(rig, alice)
    alice.app.edit(plan_id, at=2_208_988_800)

    with Scheduler() as scheduler:
        assert (
            scheduler.edit(plan_id, shift=timedelta(minutes=-5)).due_at.isoformat()
            == "2039-12-31T23:55:00+00:00"
        )


def test_a_bare_time_that_changes_the_day_shows_both_times_and_the_way_back(rig, alice):
    plan_id = send(rig, alice, "hello", *PARIS, at="2040-03-01 09:00")

    ran = rig.cli("edit", plan_id, "--at", "10am", *PARIS)

    assert "10:00:00 CE" in ran.out
    assert "It was due Thu 2040-03-01 09:00:00 CET" in ran.out
    assert "The day changed" in ran.err
    assert said(ran).endswith("to keep that day, give --at '2040-03-01 10:00'.")
    for when in ("2040-03-01 10:00", "tomorrow 10am", "in 3d"):
        assert rig.cli("edit", plan_id, "--at", when, *PARIS).err == ""
