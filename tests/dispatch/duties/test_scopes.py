"""A plan names only a Strand. Its scope decides where it goes, and whether plaintext may go at all."""

import json
import time

from dispatch.model.claims import Duty, Release
from dispatch.model.deliveries import ScopeCheck, State
from dispatch.ports.upkeep import Rescope
from dispatch.protocol.events import Scope
from dispatch.protocol.snapshots import FOREVER, StrandState
from dispatch.when.durations import MINUTE, SECOND
from tests.support.pipeline import (
    UNAVAILABLE,
    ago,
    stop_while_frozen,
    submitted,
    texts,
    wait_for_reason,
)


def remember_as_plaintext(rig, holder, ages):
    """Store, for each plan, that its scope was found unencrypted so long ago."""
    store, strand = rig.store, StrandState(Scope(holder.realm_id, None), False, None, FOREVER)
    [claim] = store.claim(Duty.SCOPES, 1, 0, MINUTE).claims
    rescopes = [
        Rescope(delivery, ScopeCheck(strand, store.now() - ages[delivery.id]), None, None)
        for delivery in store.due_for_scope_check([(claim, 100)])[0]
    ]
    assert len(rescopes) == len(ages)
    store.record_scopes([(claim, each) for each in rescopes])
    store.release([Release(claim, None)])


def test_plaintext_for_an_encrypted_scope_fails_without_a_submit(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("secret", ago(1), alice.add_strand(encrypted=True))
    rig.start()

    assert rig.wait_for(plan_id, State.FAILED).reason == "scope_encrypted"
    assert box.submits == []


def test_a_plan_that_cannot_be_sent_shows_why_long_before_it_is_due(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("secret", time.time() + 3600, alice.add_strand(encrypted=True))
    rig.start()

    wait_for_reason(rig, plan_id, "scope_encrypted")

    assert rig.delivery(plan_id).state == State.SCHEDULED


def test_an_answer_a_minute_old_is_not_trusted_with_plaintext(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("secret", ago(1))
    rig.sync()
    remember_as_plaintext(rig, alice, {plan_id: MINUTE})
    alice.encrypt(alice.strand_id)
    rig.start()

    assert rig.wait_for(plan_id, State.FAILED).reason == "scope_encrypted"
    assert box.submits == []


def test_a_scope_encrypted_between_attempts_gets_no_retry(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("secret", ago(1))
    rig.sync()
    remember_as_plaintext(rig, alice, {plan_id: MINUTE})
    stop_while_frozen(rig, box, plan_id)
    alice.encrypt(alice.strand_id)
    before = len(box.submits)

    rig.start()

    assert rig.wait_for(plan_id, State.FAILED).reason == "scope_encrypted"
    assert len(box.submits) == before


def test_a_scope_found_encrypted_for_one_plan_gets_no_plaintext_from_the_next(rig, box):
    alice = rig.enrol(box)
    first, second = alice.app.schedule("first", ago(2)), alice.app.schedule("second", ago(1))
    rig.sync()
    remember_as_plaintext(rig, alice, {first: MINUTE, second: SECOND})
    alice.encrypt(alice.strand_id)
    rig.start()

    rig.wait_for(second, State.FAILED)

    assert (rig.delivery(first).reason, submitted(box)) == ("scope_encrypted", [])


def test_a_scope_that_refused_plaintext_as_encrypted_gets_no_more(rig, box):
    alice = rig.enrol(box)
    first, second = alice.app.schedule("first", ago(2)), alice.app.schedule("second", ago(1))
    rig.sync()
    remember_as_plaintext(rig, alice, {first: SECOND, second: SECOND})
    alice.encrypt(alice.strand_id)
    rig.start()

    rig.wait_for(second, State.FAILED)

    assert "second" not in submitted(box)


def test_plaintext_waits_while_its_scope_cannot_be_read(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    outage = box.inject(UNAVAILABLE, "snapshot", times=None)
    rig.start()

    wait_for_reason(rig, plan_id, "temporarily_unavailable")

    assert box.submits == []
    outage.clear()
    rig.wait_for(plan_id, State.SENT)


def test_encrypted_content_passes_through_unchanged(rig, box):
    alice = rig.enrol(box)
    room = alice.mls.add_realm(members=0, october=True)
    strand_id, group = room.strand_id, room.state_ref
    sealed = {
        "version": "1.0",
        "content_type": "application/json",
        "encryption_context": {"epoch": "0", "group_state_ref": group},
        "ciphertext": "c2VhbGVkIGJ5IHRoZSBhcHA",
    }
    payload = {"strand_id": strand_id, "track_name": "discussion", "encrypted_content": sealed}
    plan_id = alice.app.schedule("", ago(1), payload=payload)
    rig.start()

    rig.wait_for(plan_id, State.SENT)

    assert json.loads(box.submits[0].body)["event"]["payload"] == payload


def test_a_circle_is_a_scope_of_its_own_with_its_own_encryption(rig, box):
    alice = rig.enrol(box)
    in_circle = alice.app.schedule("in a circle", ago(1), alice.add_strand(circle=True))
    secret = alice.app.schedule("secret", ago(1), alice.add_strand(circle=True, encrypted=True))
    rig.start()

    rig.wait_for(in_circle, State.SENT)

    assert rig.wait_for(secret, State.FAILED).reason == "scope_encrypted"
    [submit] = box.submits
    assert json.loads(submit.body)["event"]["scope_ref"]["kind"] == "circle"


def test_a_direct_conversation_is_unsupported(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1), alice.add_strand(alice.add_realm("direct_conversation")))
    rig.start()

    assert rig.wait_for(plan_id, State.FAILED).reason == "unsupported_scope"
    assert box.submits == []


def test_an_unresolved_strand_waits_until_the_late_limit_and_holds_up_no_other(rig, box):
    alice, stranger = rig.enrol(box), box.add_holder("stranger")
    lost, found = alice.app.schedule("lost", ago(0), stranger.strand_id), alice.app.schedule("found", ago(0))
    rig.sync()
    rig.sql("UPDATE deliveries SET max_late = 1000 WHERE id = :id", id=lost)
    rig.start()

    expired = rig.wait_for(lost, State.EXPIRED)

    assert expired.reason == "strand_unresolved"
    assert expired.finished_at > expired.due_at + 1000
    rig.wait_for(found, State.SENT)
    assert submitted(box) == texts(alice) == ["found"]
