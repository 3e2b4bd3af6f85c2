"""A message's pin and unpin, through whatever happens to the message."""

import asyncio
import time

from dispatch.pipeline.pin import PinCourier
from sandbox import faults
from tests.support.commands import HOUR, heard, refuse, said, succeed, use_webhook
from tests.support.pins import announce, kinds_submitted, pinned, standing
from tests.support.pipeline import (
    REFUSED,
    UNAVAILABLE,
    gate,
    reach,
    texts,
    wait_for_reason,
    wait_until_retired,
)
from tests.support.waiting import wait_until

SCHEDULED = ("scheduled", None)
NOT_SENT = ("cancelled", "message_not_sent")
TIME_PASSED = ("cancelled", "unpin_time_passed")
NEVER_PINNED = ("cancelled", "never_pinned")


def test_a_message_is_sent_then_pinned_then_unpinned(any_rig, box):
    rig = any_rig
    alice = rig.enrol(box)
    message, pin, unpin = announce(rig, alice)
    rig.start()

    done = rig.wait_for(pin, "sent")
    assert pinned(rig, alice.strand_id) == [alice.messages[0].message_id]
    assert (done.message_id, done.event_id) == (None, box.submits[1].event_id)
    assert [each["id"] for each in succeed(rig, "show", message)["pins"]] == [pin, unpin]
    shown = succeed(rig, "show", unpin)
    assert (shown["action"], shown["send_id"]) == ("remove", message)
    assert (shown["home"], shown["target_ref"]) == (alice.strand_id, alice.messages[0].message_id)

    succeed(rig, "send-now", unpin)
    rig.wait_for(unpin, "sent")
    assert pinned(rig, alice.strand_id) == []
    assert kinds_submitted(box) == ["message.create", "pin.add", "pin.remove"]
    wait_until(lambda: rig.metric("deliveries_total", kind="pin", state="sent") == 2)
    assert succeed(rig, "report", "--kind", "pin", "--since", "1h")["total"]["sent"] == 2


def test_a_pin_outwaits_the_late_limit_for_its_message_and_holds_up_no_other(rig, box, alice):
    parked = gate(box, match="announcement")
    _, pin, _ = announce(rig, alice)
    rig.sql("UPDATE deliveries SET limits_from = limits_from - 48 * 3600000 WHERE id = :id", id=pin)
    other = succeed(rig, "pin", "add", alice.strand_id, "--in", alice.strand_id)["id"]
    rig.start()
    wait_for_reason(rig, pin, "awaiting_message")
    rig.wait_for(other, "sent")
    assert rig.delivery(pin).state == "scheduled"

    parked.open()

    rig.wait_for(pin, "sent")


def test_a_pin_finds_a_strand_that_only_the_realm_given_with_its_message_shows(rig, alice):
    hidden = alice.add_strand(create_event_visible=False)
    sent = succeed(
        rig, "send", "hello", "--strand", hidden, "--realm", alice.realm_id, "--at", "now", "--pin"
    )
    rig.start()

    rig.wait_for(sent["pins"][0]["id"], "sent")


def test_a_message_that_is_sent_while_its_pin_decides_to_wait_is_pinned_at_once(rig, box, alice, monkeypatch):
    message, pin, _ = announce(rig, alice)
    confirm, parked = PinCourier.confirm, gate(box, match="announcement")

    async def confirm_slowly(courier, delivery):
        answer = await confirm(courier, delivery)
        parked.open()
        await asyncio.to_thread(rig.wait_for, message, "sent")
        return answer

    monkeypatch.setattr(PinCourier, "confirm", confirm_slowly)
    rig.start()

    rig.wait_for(pin, "sent")


def test_the_pin_follows_edits_from_here_and_from_an_app(rig, alice):
    message, pin, unpin = announce(rig, alice, "in 1h")
    unpin_at, elsewhere = rig.delivery(unpin).due_at, alice.add_strand(circle=True)

    succeed(rig, "edit", message, "--at", "in 90m", "--text", "reworded")
    assert rig.delivery(pin).due_at == rig.delivery(message).due_at

    payload = alice.app.read(message)["message_payload"] | {"strand_id": elsewhere}
    alice.app.schedule("", time.time(), plan_id=message, payload=payload)
    rig.start()

    rig.wait_for(pin, "sent")
    assert (texts(alice), pinned(rig, elsewhere)) == (["reworded"], [alice.messages[0].message_id])
    assert rig.delivery(unpin).due_at == unpin_at


def test_a_message_that_another_device_sent_is_pinned(rig, box, alice):
    _, pin, _ = announce(rig, alice)
    alice.app.send_now(rig.deliveries()[0].id)
    rig.start()

    rig.wait_for(pin, "sent")
    assert (kinds_submitted(box), pinned(rig, alice.strand_id)) == (
        ["pin.add"],
        [alice.messages[0].message_id],
    )


def test_both_are_cancelled_with_their_message_and_come_back_with_it(any_rig, box):
    rig = any_rig
    alice = rig.enrol(box)
    message, pin, unpin = announce(rig, alice, "in 1h")

    alice.app.delete(message)
    rig.sync()
    assert standing(rig, pin, unpin) == [NOT_SENT] * 2
    refuse(rig, 3, f"see to {message}", "retry", pin)

    alice.app.schedule("after all", time.time() + HOUR, plan_id=message)
    rig.sync()
    assert standing(rig, pin, unpin) == [SCHEDULED] * 2

    succeed(rig, "cancel", message)
    assert standing(rig, pin, unpin) == [NOT_SENT] * 2


def test_a_failed_message_makes_one_notice_and_its_retry_brings_the_pin_back(rig, box, alice, receiver):
    use_webhook(rig, receiver)
    box.inject(REFUSED)
    message, pin, unpin = announce(rig, alice)
    rig.start()
    rig.wait_for(message, "failed")
    assert standing(rig, pin, unpin) == [NOT_SENT] * 2
    assert [kind for kind, _ in heard(rig, receiver)] == ["send.failed"]
    wait_until(lambda: rig.metric("deliveries_total", kind="pin", state="cancelled") == 2)

    succeed(rig, "retry", message)

    rig.wait_for(pin, "sent")
    assert standing(rig, unpin) == [SCHEDULED]


def test_a_message_of_unknown_fate_is_pinned_once_it_is_found(rig, box, alice):
    message, pin, _ = announce(rig, alice)
    box.inject(faults.DropReply())
    box.inject(REFUSED)
    blind = box.inject(UNAVAILABLE, "read_event", times=None)
    rig.start()
    rig.wait_for(message, "unknown")
    assert standing(rig, pin) == [NOT_SENT]

    blind.clear()

    rig.wait_for(pin, "sent")


def test_a_failed_pin_never_undoes_or_repeats_its_message(rig, box, alice, receiver):
    use_webhook(rig, receiver)
    box.inject(REFUSED, match="ak.pin.add")
    message, pin, _ = announce(rig, alice)
    rig.start()
    rig.wait_for(pin, "failed")
    assert heard(rig, receiver) == [
        ("pin.failed", {"holder": "alice", "id": pin, "reason": "capability_denied"})
    ]

    succeed(rig, "retry", pin)

    rig.wait_for(pin, "sent")
    assert kinds_submitted(box) == ["message.create", "pin.add", "pin.add"]
    assert box.submits[1].body == box.submits[2].body
    assert (standing(rig, message), texts(alice)) == ([("sent", None)], ["announcement"])


def test_an_unpin_waits_for_a_pin_that_is_on_its_way(rig, box, alice):
    parked = gate(box, match="ak.pin.add")
    _, pin, unpin = announce(rig, alice)
    rig.start()
    reach(parked)
    succeed(rig, "send-now", unpin)

    parked.open()

    rig.wait_for(unpin, "sent")
    assert rig.views.attempts(rig.delivery(unpin))[0].started_at >= rig.delivery(pin).finished_at
    assert pinned(rig, alice.strand_id) == []


def test_a_pin_that_keeps_failing_is_given_up_at_the_time_of_its_unpin(rig, box, alice):
    box.inject(UNAVAILABLE, match="ak.pin.add", times=None)
    _, pin, unpin = announce(rig, alice)
    rig.start()
    wait_for_reason(rig, pin, "temporarily_unavailable")

    succeed(rig, "send-now", unpin)

    rig.wait_for(unpin, "cancelled")
    rig.wait_for(pin, "cancelled")
    assert standing(rig, pin, unpin) == [TIME_PASSED, NEVER_PINNED]


def test_a_pin_that_may_have_landed_is_unpinned_and_never_sent_again_afterwards(rig, box, alice):
    box.inject(faults.DropRequest(), match="ak.pin.add")
    box.inject(REFUSED, match="ak.pin.add")
    _, pin, unpin = announce(rig, alice)
    rig.start()
    rig.wait_for(pin, "unknown")
    succeed(rig, "send-now", unpin)
    rig.wait_for(unpin, "sent")

    refuse(rig, 3, "The time to unpin has come", "retry", pin)
    rig.store.retry(rig.delivery(pin).holder_id, rig.delivery(pin).pk)

    assert rig.wait_for(pin, "unknown").reason == "unpin_time_passed"
    assert kinds_submitted(box)[-1] == "pin.remove"


def test_a_message_moved_past_its_unpin_is_not_pinned_until_that_is_mended(rig, alice):
    message, pin, unpin = announce(rig, alice, "in 1h")

    assert f"sendlater edit {unpin}" in said(rig.cli("edit", message, "--at", "in 3h"))
    assert standing(rig, pin, unpin) == [TIME_PASSED] * 2
    refuse(rig, 2, "would come before its message", "edit", unpin, "--at", "in 150m")

    succeed(rig, "edit", unpin, "--at", "in 4h")
    assert standing(rig, pin, unpin) == [SCHEDULED] * 2
    assert rig.delivery(pin).due_at == rig.delivery(message).due_at

    succeed(rig, "edit", message, "--at", "in 5h")
    succeed(rig, "cancel", unpin)
    assert standing(rig, pin, unpin) == [SCHEDULED, ("cancelled", "cancelled_by_command")]


def test_a_cancelled_pin_takes_its_unpin_along_and_stays_cancelled(rig, box, alice):
    message, pin, unpin = announce(rig, alice, "in 1h")
    refuse(rig, 2, f"change the time of {message}", "send-now", pin)

    succeed(rig, "cancel", pin)
    succeed(rig, "send-now", message)
    rig.start()

    rig.wait_for(message, "sent")
    assert standing(rig, pin, unpin) == [("cancelled", "cancelled_by_command"), NEVER_PINNED]


def test_an_unpin_outlasts_the_retention_of_its_message_and_pin(rig, alice):
    message, pin, unpin = announce(rig, alice)
    rig.start()
    rig.wait_for(pin, "sent")
    wait_until_retired(rig, message)
    assert rig.store.prune(0, 0, 10).bodies == 2

    succeed(rig, "send-now", unpin)

    rig.wait_for(unpin, "sent")
    assert pinned(rig, alice.strand_id) == []
    assert "target_ref" not in succeed(rig, "show", pin)


def test_an_unpin_needs_a_pin_and_a_time_after_the_message(rig, alice):
    send = ("send", "hello", "--strand", alice.strand_id, "--at", "in 1h")

    refuse(rig, 2, "A series cannot be pinned", *send, "--pin", "--repeat", "daily")
    refuse(rig, 2, "add --pin", *send, "--unpin-at", "in 2h")
    refuse(rig, 2, "unpinned before it is sent", *send, "--pin", "--unpin-at", "in 1h")

    assert (alice.entries, rig.views.deliveries()) == ({}, [])
    assert len(succeed(rig, *send, "--pin")["pins"]) == 1


def test_retention_spares_a_skipped_pin_while_its_message_waits(any_rig, box):
    rig, alice = any_rig, any_rig.enrol(box)
    message, pin, unpin = announce(rig, alice, "in 1h", "in 4d")
    succeed(rig, "edit", message, "--at", "in 10d")

    succeed(rig, "prune", "--bodies", "0s")
    succeed(rig, "edit", unpin, "--at", "in 12d")

    assert standing(rig, pin, unpin) == [("scheduled", None)] * 2


def test_a_relay_holds_a_pin_back_and_can_cancel_it(make_rig, rig, alice, box):
    _, pin, _ = announce(rig, alice)
    relay = make_rig(rig.settings.database_url, master_key=rig.env["SENDLATER_MASTER_KEY"], relay_only="true")
    relay.start()
    wait_until(lambda: texts(alice))
    wait_for_reason(relay, pin, "relay_only")

    assert succeed(relay, "cancel", pin)["state"] == "cancelled"
    assert kinds_submitted(box) == ["message.create"]


def test_a_pin_that_failed_can_be_cancelled(rig, alice, box):
    box.inject(REFUSED, match="ak.pin.add")
    _, pin, _ = announce(rig, alice)
    rig.start()
    rig.wait_for(pin, "failed")

    assert succeed(rig, "cancel", pin)["state"] == "cancelled"
