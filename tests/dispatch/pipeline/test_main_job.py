import time

from dispatch.model.deliveries import State
from sandbox import faults
from tests.support.waiting import wait_until


def test_a_plan_from_another_client_is_found_sent_and_retired(any_rig, box):
    alice = any_rig.enrol(box)
    plan_id = alice.app.schedule("Grüße, 世界", time.time() + 0.3)
    any_rig.start()

    delivery = any_rig.wait_for(plan_id, State.SENT)

    [message] = alice.messages
    assert (message.text, message.strand_id) == ("Grüße, 世界", alice.strand_id)
    assert (delivery.event_id, delivery.message_id) == (message.event_id, message.message_id)
    assert message.committed_at >= message.created_at == delivery.due_at / 1000
    assert any_rig.results(plan_id) == ["committed"]
    wait_until(lambda: not alice.entries, what="the plan to be retired")


def test_a_lost_reply_is_retried_with_the_same_bytes_and_keeps_its_place(any_rig, box):
    alice, now = any_rig.enrol(box), time.time()
    plan_ids = [alice.app.schedule(f"message {n}", now - 10 + n / 100) for n in range(50)]
    box.inject(faults.DropReply(), match="message 7")
    any_rig.start()

    any_rig.wait_for(plan_ids[-1], State.SENT)

    assert [message.text for message in alice.messages] == [f"message {n}" for n in range(50)]
    assert any_rig.results(plan_ids[7]) == ["unknown", "duplicate"]
    first, second = (submit.body for submit in box.submits if submit.text == "message 7")
    assert first == second


def test_a_command_schedules_and_cancels(any_rig, box):
    alice = any_rig.enrol(box)
    plan = any_rig.cli("send", "later", "--strand", alice.strand_id, "--at", "in 1h", "--json").json
    assert alice.app.read(plan["id"])["message_payload"]["content"]["body"] == "later"

    cancelled = any_rig.cli("cancel", plan["id"][-6:], "--json")

    assert (cancelled.status, cancelled.json["state"], alice.entries) == (0, "cancelled", {})
