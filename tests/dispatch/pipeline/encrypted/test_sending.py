"""A message to an encrypted scope is read by the other members, or waits, or is refused by name."""

from collections import Counter

import pytest

from dispatch.model.deliveries import Kind, State
from dispatch.model.groups import Standing
from dispatch.protocol.messages import text_payload
from dispatch.protocol.snapshots import Snapshot
from sandbox import WebhookReceiver
from tests.support.commands import heard, succeed, use_webhook
from tests.support.encrypted import closures, deliver, events, in_a_group, join, plan
from tests.support.membership import (
    GROUP_REQUESTS,
    ask,
    consenting,
    wait_for_standing,
    wait_until_rested,
)
from tests.support.pipeline import ago, requests, stop_while_frozen, texts, wait_for_reason
from tests.support.waiting import wait_until


@pytest.mark.parametrize("direct", [False, True], ids=["realm", "direct"])
def test_another_member_reads_the_message_and_the_station_does_not(any_rig, box, direct):
    alice, room = in_a_group(any_rig, box, direct)

    sent = deliver(any_rig, alice, room, "héllo marmalade")

    [message], [event] = alice.messages, events(box)
    assert (message.text, message.epoch, message.event_id) == ("héllo marmalade", room.epoch, sent.event_id)
    assert b"marmalade" not in box.submits[0].body
    assert [ref["id"] for ref in event.get("semantic_refs", [])] == ([room.binding_ref] if direct else [])
    assert ("authorization_ref" in event) == direct


def test_metadata_is_encrypted_too_and_a_reply_stays_a_reply(rig, box):
    alice, room = in_a_group(rig, box)
    question = room.post("well?")
    payload = text_payload(room.strand_id, "yes", reply_to=question) | {"metadata": {"mood": "marmalade"}}

    deliver(rig, alice, room, payload=payload)

    [event] = events(box)
    assert event["payload"].keys() >= {"encrypted_content", "encrypted_metadata"}
    assert (texts(alice), event["payload"]["reply_to_id"]) == (["yes"], question)
    assert b"marmalade" not in box.submits[0].body


def test_twin_plans_make_two_messages(rig, box):
    (alice, room), due = in_a_group(rig, box), ago(5)

    for _ in range(2):
        deliver(rig, alice, room, "twin", at=due)

    assert texts(alice) == ["twin", "twin"]


def test_a_message_costs_two_requests_once_it_is_due_although_a_commit_came_before(rig, box):
    alice = consenting(rig, box)
    rooms = [alice.mls.add_realm("Team"), alice.mls.add_direct("bob")]
    rig.start()
    for room in rooms:
        join(rig, room)
        room.update()
    due = ago(-5)
    plans = [plan(rig, alice, room, at=due) for room in rooms]

    for plan_id in plans:
        rig.wait_for(plan_id, State.SENT)

    at_the_peak = Counter(r.operation for r in box.requests if r.time >= due and r.operation != "delete")
    assert at_the_peak == {"get": 2, "submit": 2}
    assert [message.epoch for message in alice.messages] == [room.epoch for room in rooms]


def test_a_plan_waits_for_the_group_with_an_early_warning_and_goes_once_the_app_adds_us(rig, box):
    alice = consenting(rig, box)
    alice.mls.running = False
    room = alice.mls.add_realm()
    with WebhookReceiver() as receiver:
        use_webhook(rig, receiver)
        later = plan(rig, alice, room, "later", ago(-7200))
        rig.start()
        wait_until(lambda: rig.deliveries(Kind.NOTICE), what="the warning")
        [(kind, warning)] = heard(rig, receiver)
        assert (kind, warning["id"], warning["reason"]) == ("send.at_risk", later, "group_not_joined")
        first, second = plan(rig, alice, room, "first", ago(2)), plan(rig, alice, room, "second", ago(1))
        wait_for_reason(rig, first, "group_not_joined")
        assert (rig.delivery(first).state, box.submits) == (State.SCHEDULED, [])

        alice.mls.running = True

        rig.wait_for(second, State.SENT)
    assert texts(alice) == ["first", "second"]
    wait_for_reason(rig, later, None)


def test_a_plan_that_waits_for_its_group_can_be_cancelled_and_can_expire(make_rig, sqlite_url, box):
    rig = make_rig(sqlite_url, max_late="2s")
    alice = consenting(rig, box)
    room = alice.mls.add_realm(role="member")
    cancelled, left = plan(rig, alice, room), plan(rig, alice, room)
    rig.start()
    wait_for_reason(rig, cancelled, "group_not_joined")

    rig.client.cancel(rig.delivery(cancelled))

    assert rig.wait_for(left, State.EXPIRED).reason == "group_not_joined"
    assert (rig.delivery(cancelled).state, box.submits) == (State.CANCELLED, [])


def test_after_a_removal_a_message_waits_for_the_next_welcome(rig, box):
    alice, room = in_a_group(rig, box)
    room.remove_device()
    plan_id = plan(rig, alice, room)
    wait_for_reason(rig, plan_id, "group_removed")

    room.add_device()

    rig.wait_for(plan_id, State.SENT)
    assert texts(alice) == ["hello"]


def test_nothing_is_encrypted_for_a_group_that_cannot_be_followed(rig, box):
    alice, room = in_a_group(rig, box)
    room.update(flaw="confirmation_tag")
    ask(rig, room)
    wait_for_standing(rig, room, Standing.BROKEN)

    wait_for_reason(rig, plan(rig, alice, room), "group_broken")

    assert box.submits == []


def _under(**options):
    return lambda alice: alice.mls.add_realm(**options).strand_id


def _with_policy(state):
    def make(alice):
        alice.mls.set_recovery_policy(state)
        return alice.mls.add_realm().strand_id

    return make


def _suspended(alice):
    (direct := alice.mls.add_direct("bob")).suspend()
    return direct.strand_id


REFUSALS = {
    "no backup strategy": (_under(strategy=None), "unsupported_encryption"),
    "another strategy, withheld": (
        _under(strategy="other", create_event="withheld"),
        "unsupported_encryption",
    ),
    "the October scheme": (_under(october=True), "unsupported_encryption"),
    "a Circle": (lambda alice: alice.add_strand(circle=True, encrypted=True), "encrypted_circle"),
    "no recovery policy": (_with_policy("none"), "no_recovery_policy"),
    "a substituted key": (_with_policy("substituted"), "recovery_key_mismatch"),
    "an expired key": (_with_policy("expired"), "recovery_key_mismatch"),
    "a suspended conversation": (_suspended, "conversation_not_open"),
}


@pytest.mark.parametrize(("make", "reason"), REFUSALS.values(), ids=REFUSALS)
def test_what_cannot_be_sent_to_is_refused_by_name_at_once_ahead_of_time_and_when_due(
    rig, make_box, make, reason
):
    # Only a Station with a change feed lists its Realms.
    box = make_box(rate_limit=15_000)
    alice = consenting(rig, box)
    strand_id = make(alice)
    ran = rig.cli("send", "hello", "--strand", strand_id, "--at", "in 1h", "--json")
    assert (ran.status, ran.json["error"]["code"]) == (2, reason)
    [listed] = [item for item in rig.cli("strands", "--json").json["items"] if item["id"] == strand_id]
    assert (listed["sendable"], listed["reason"], "; " in listed["advice"]) == (False, reason, True)
    later, due = (alice.app.schedule("hello", at, strand_id) for at in (ago(-7200), ago(1)))

    rig.start()

    assert rig.wait_for(due, State.FAILED).reason == reason
    wait_for_reason(rig, later, reason)
    wait_until(
        lambda: len(rig.deliveries(Kind.NOTICE)) == 2, what="the warning, and the notice of the failure"
    )
    assert box.submits == []
    assert reason == "conversation_not_open" or requests(box, "put_backup") == []


@pytest.mark.parametrize("create_event", ["withheld", "missing"])
def test_the_scheme_is_read_from_the_authority_bundle_if_the_first_event_is_not_shown(rig, box, create_event):
    alice, room = in_a_group(rig, box, create_event=create_event)

    deliver(rig, alice, room)

    assert len(requests(box, "authority_bundle")) == 1


def test_a_payload_with_a_member_that_would_travel_in_clear_is_not_sent(rig, box):
    alice, room = in_a_group(rig, box)
    payload = text_payload(room.strand_id, "hello") | {"agent_context": {"prompt": "marmalade"}}

    failed = rig.wait_for(plan(rig, alice, room, payload=payload), State.FAILED)

    assert (failed.reason, box.submits) == ("payload_not_encryptable", [])


def test_a_plan_from_when_its_realm_was_plain_is_encrypted(rig, box):
    alice = consenting(rig, box)
    plan_id = rig.cli("send", "hello", "--strand", alice.strand_id, "--at", "in 1h", "--json").json["id"]
    alice.encrypt(alice.strand_id)
    rig.start()
    join(rig, alice.mls.scope(alice.strand_id))

    rig.client.send_now(rig.delivery(plan_id))

    rig.wait_for(plan_id, State.SENT)
    assert [(message.text, message.epoch is not None) for message in alice.messages] == [("hello", True)]


@pytest.mark.parametrize("is_frozen", [False, True], ids=["scheduled", "frozen"])
@pytest.mark.parametrize("is_removed", [False, True], ids=["joined", "removed"])
def test_no_plaintext_goes_to_a_scope_whose_group_we_know_whatever_its_snapshot_says(
    rig, box, monkeypatch, is_frozen, is_removed
):
    alice = consenting(rig, box)
    plan_id = alice.app.schedule("marmalade", ago(1 if is_frozen else -3600))
    if is_frozen:
        stop_while_frozen(rig, box, plan_id)
        # Without a stored answer to renew from the stream, the retry has only the snapshot to go by.
        rig.sql("UPDATE deliveries SET scope = NULL")
    add_strand = Snapshot._add_strand
    monkeypatch.setattr(
        Snapshot, "_add_strand", lambda self, *row: self.groups.clear() or add_strand(self, *row)
    )
    succeed(rig, "holder", "pause", "alice")
    alice.encrypt(alice.strand_id)
    rig.start()
    join(rig, room := alice.mls.scope(alice.strand_id))
    if is_removed:
        room.remove_device()
        ask(rig, room)
        wait_for_standing(rig, room, Standing.REMOVED)
    since = len(box.submits)

    succeed(rig, "holder", "resume", "alice")
    if not is_frozen:
        rig.sync()
        rig.client.send_now(rig.delivery(plan_id))

    if is_removed:
        wait_for_reason(rig, plan_id, "group_removed")
    else:
        rig.wait_for(plan_id, State.SENT)
    assert [submit for submit in box.submits[since:] if b"marmalade" in submit.body] == []
    assert texts(alice) == ([] if is_removed else ["marmalade"])


def test_plaintext_that_was_frozen_before_its_realm_turned_encrypted_is_superseded(rig, box):
    alice = consenting(rig, box)
    plan_id = alice.app.schedule("hello", ago(1))
    stop_while_frozen(rig, box, plan_id)
    alice.encrypt(alice.strand_id)

    rig.start()

    rig.wait_for(plan_id, State.SENT)
    assert (texts(alice), closures(rig, plan_id)) == (["hello"], ["mls_activation_required"])
    assert alice.messages[0].epoch is not None


def test_plaintext_that_an_app_sent_before_its_realm_turned_encrypted_is_not_sent_again(rig, box):
    alice = consenting(rig, box)
    plan_id = alice.app.schedule("hello", ago(1))
    event_id = alice.app.send_now(plan_id, False)
    alice.encrypt(alice.strand_id)

    rig.start()

    assert (rig.wait_for(plan_id, State.SENT).event_id, texts(alice)) == (event_id, ["hello"])


def test_a_holder_who_has_not_consented_is_refused_as_before_until_they_do(rig, box):
    alice = rig.enrol(box)
    room, direct = alice.mls.add_realm(), alice.mls.add_direct("bob")
    due = [plan(rig, alice, scope) for scope in (room, direct)]
    later = plan(rig, alice, room, at=ago(-7200))
    rig.start()

    assert [rig.wait_for(each, State.FAILED).reason for each in due] == [
        "scope_encrypted",
        "unsupported_scope",
    ]
    wait_for_reason(rig, later, "scope_encrypted")
    wait_until_rested(rig)
    new = {*GROUP_REQUESTS, "contacts", "recovery_policy", "list_backups", "put_backup", "submit"}
    assert [r.operation for r in box.requests if r.operation in new] == []

    alice.mls.opt_in()
    rig.add(alice.bundle)
    for plan_id in due:
        rig.client.retry(rig.delivery(plan_id))

    for plan_id in due:
        rig.wait_for(plan_id, State.SENT)
    wait_for_reason(rig, later, None)
