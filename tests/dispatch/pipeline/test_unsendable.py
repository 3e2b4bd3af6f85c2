"""What a Station would refuse is found out first. The text stays here, and the holder is told in time."""

import json
import time

import pytest

from dispatch.model.deliveries import State
from persistence.store import upkeep as upkeep_store
from sandbox import faults
from tests.support.commands import HOUR, heard, refuse, said, send, succeed, use_webhook
from tests.support.pipeline import (
    age_answers,
    ago,
    gate,
    make_due,
    reach,
    requests,
    stop_while_frozen,
    submitted,
    texts,
    wait_for_reason,
)
from tests.support.waiting import wait_until

NOT_ALLOWED = "plaintext_not_allowed"


@pytest.fixture
def alice(rig, box, receiver):
    holder = rig.enrol(box)
    use_webhook(rig, receiver)
    return holder


def withdraw(holder):
    holder.set_plaintext(service_ids=[])


def warnings(rig, receiver, count=1):
    wait_until(lambda: len(heard(rig, receiver)) >= count, what="the warnings")
    return sorted((kind, data["reason"], data["id"]) for kind, data in heard(rig, receiver))


def test_text_waits_until_its_realm_names_the_station_and_holds_up_no_other(rig, box, alice, receiver):
    realm_id = alice.add_realm(plaintext=False)
    waiting = alice.app.schedule("waiting", ago(2), alice.add_strand(realm_id))
    other = alice.app.schedule("other", ago(1))
    rig.start()

    rig.wait_for(other, State.SENT)
    assert warnings(rig, receiver) == [("send.at_risk", NOT_ALLOWED, waiting)]
    assert (rig.delivery(waiting).state, submitted(box)) == (State.SCHEDULED, ["other"])

    alice.set_plaintext(realm_id)
    rig.wait_for(waiting, State.SENT)


def test_text_that_is_never_allowed_expires_unseen(make_rig, sqlite_url, box):
    rig = make_rig(sqlite_url, max_late="2s")
    alice = rig.enrol(box)
    alice.set_plaintext(expires_at=ago(1))
    plan_id = alice.app.schedule("secret", ago(0))
    rig.start()

    assert (rig.wait_for(plan_id, State.EXPIRED).reason, box.submits) == (NOT_ALLOWED, [])


def test_each_obstacle_is_reported_and_shown_long_before_the_due_time(rig, alice, receiver):
    expiring, unavailable = alice.add_realm(), alice.add_realm()
    alice.set_plaintext(expiring, expires_at=time.time() + HOUR / 2)
    alice.fail_snapshots(unavailable)
    in_circle = alice.add_strand(circle=True)
    alice.set_circle_active(in_circle, False)
    strands = {
        NOT_ALLOWED: alice.add_strand(expiring),
        "snapshot_unavailable": alice.add_strand(unavailable),
        "circle_not_active": in_circle,
        "track_disabled": alice.add_strand(discussion=False),
    }
    plans = {reason: alice.app.schedule("at risk", ago(-HOUR), strand) for reason, strand in strands.items()}
    rig.start()

    assert warnings(rig, receiver, len(plans)) == sorted(("send.at_risk", *plan) for plan in plans.items())
    assert [succeed(rig, "show", plan_id)["reason"] for plan_id in plans.values()] == list(plans)


def test_a_payload_that_stations_refuse_is_flagged_and_still_tried(rig, box, alice, receiver):
    content = {"kind": "ak.content.text", "body": "rich", "formatted_body": "<b>rich</b>"}
    payload = {"strand_id": alice.strand_id, "track_name": "discussion", "content": content}
    plan_id = alice.app.schedule("", ago(-HOUR), payload=payload)
    rig.start()
    assert warnings(rig, receiver) == [("send.at_risk", "payload_unsupported", plan_id)]
    assert succeed(rig, "show", plan_id)["reason"] == "payload_unsupported"

    succeed(rig, "edit", plan_id, "--at", "in 1s")

    assert (rig.wait_for(plan_id, State.FAILED).reason, submitted(box)) == ("conflict", ["rich"])


def test_an_answer_stored_by_the_first_release_is_not_trusted_with_text(rig, box, alice, monkeypatch):
    plan_id = send(rig, alice)
    make_due(rig, alice, plan_id)

    def as_released(key, lane, check):
        fields = [alice.realm_id, None, False, None, check.checked_at]
        return key.seal(json.dumps(fields).encode(), f"scope {lane}")

    with monkeypatch.context() as patch:
        patch.setattr(upkeep_store, "seal_scope", as_released)
        age_answers(rig, 0)
    stored = rig.store.delivery(rig.delivery(plan_id).holder_id, rig.delivery(plan_id).pk).scope
    assert (stored.is_outdated, stored.strand.scope.realm_id) == (True, alice.realm_id)
    withdraw(alice)
    rig.start()

    wait_for_reason(rig, plan_id, NOT_ALLOWED)
    assert box.submits == []


def test_frozen_text_waits_out_a_withdrawal_and_then_goes_as_the_same_bytes(rig, box, alice, receiver):
    plan_id = send(rig, alice)
    make_due(rig, alice, plan_id)
    age_answers(rig)
    stop_while_frozen(rig, box, plan_id)
    before = len(box.submits)
    withdraw(alice)
    rig.start()

    assert warnings(rig, receiver) == [("send.at_risk", NOT_ALLOWED, plan_id)]
    assert (rig.delivery(plan_id).state, len(box.submits)) == (State.FROZEN, before)

    alice.set_plaintext()
    rig.wait_for(plan_id, State.SENT)
    assert len({submit.body for submit in box.submits}) == 1


@pytest.mark.parametrize(
    ("fault", "state"), [(faults.DropReply(), State.SENT), (faults.DropRequest(), State.UNKNOWN)]
)
def test_text_that_may_have_landed_before_a_withdrawal_is_looked_for_and_never_fails(
    make_rig, sqlite_url, box, fault, state
):
    rig = make_rig(sqlite_url, retry_for="3s")
    alice = rig.enrol(box)
    plan_id = send(rig, alice)
    make_due(rig, alice, plan_id)
    box.inject(fault)

    def withdraw_and_find_out(*_):
        if box.submits and not withdrawn:
            withdraw(alice)
            withdrawn.append(rig.cli("send", "more", "--strand", alice.strand_id, "--at", "in 1h"))

    withdrawn = []
    rig.hooks.before["settle"].append(withdraw_and_find_out)
    rig.start()

    rig.wait_for(plan_id, state)
    assert len(box.submits) == 1


def test_what_one_process_learns_of_a_withdrawal_stops_the_text_in_another(any_rig, box):
    rig, alice = any_rig, any_rig.enrol(box)
    plan_id = send(rig, alice)
    make_due(rig, alice, plan_id)
    age_answers(rig, 0)
    withdraw(alice)
    refuse(rig, 2, NOT_ALLOWED, "send", "more", "--strand", alice.add_strand(), "--at", "in 1h")
    rig.start()

    wait_for_reason(rig, plan_id, NOT_ALLOWED)
    assert box.submits == []


def test_a_realm_that_refused_one_text_is_asked_before_it_gets_the_next(rig, box, alice):
    first, second = send(rig, alice, "first"), send(rig, alice, "second")
    make_due(rig, alice, first)
    make_due(rig, alice, second)
    age_answers(rig, 0)
    submit = gate(box)
    rig.start()
    reach(submit)
    withdraw(alice)
    submit.open()

    wait_for_reason(rig, second, NOT_ALLOWED)
    assert (rig.delivery(first).reason, submitted(box)) == ("conflict", ["first"])


def test_a_realm_that_outgrows_its_snapshot_is_served_from_its_stream(any_rig, box):
    rig, alice = any_rig, any_rig.enrol(box)
    first = send(rig, alice, "first")
    make_due(rig, alice, first)
    age_answers(rig)
    alice.post("chatter")
    box.set_snapshot_bytes(1)
    rig.start()
    rig.wait_for(first, State.SENT)
    assert len(requests(box, "snapshot")) == 1

    from_the_app = alice.app.schedule("from the app", ago(1))
    rig.sync()
    rig.wait_for(from_the_app, State.SENT)
    rig.wait_for(send(rig, alice, "by command", "--pin", at="in 1s"), State.SENT)

    assert texts(alice) == ["first", "from the app", "by command"]
    wait_until(
        lambda: rig.sql("SELECT 1 FROM deliveries WHERE kind = 'pin' AND state = 'sent'"), what="the pin"
    )


@pytest.mark.parametrize("due_in", [-1, HOUR])
@pytest.mark.parametrize("reason", ["snapshot_too_large", "snapshot_unavailable"])
def test_text_waits_with_a_warning_for_a_realm_without_a_snapshot(rig, box, alice, receiver, reason, due_in):
    box.set_snapshot_bytes(1) if reason == "snapshot_too_large" else alice.fail_snapshots()
    plan_id = alice.app.schedule("secret", ago(-due_in))
    rig.start()

    assert warnings(rig, receiver) == [("send.at_risk", reason, plan_id)]
    assert (rig.delivery(plan_id).state, box.submits) == (State.SCHEDULED, [])


def test_a_snapshot_that_is_unavailable_for_a_moment_makes_no_warning(rig, alice, receiver):
    alice.fail_snapshots(times=2)
    plan_id = alice.app.schedule("hello", ago(-HOUR))
    rig.start()

    wait_until(lambda: rig.sql("SELECT 1 FROM deliveries WHERE scope IS NOT NULL"), what="the second look")
    assert (rig.delivery(plan_id).reason, heard(rig, receiver)) == (None, [])


@pytest.mark.parametrize(
    ("reason", "status", "advice"),
    [
        (NOT_ALLOWED, 2, "have an administrator of the Realm"),
        ("snapshot_too_large", 2, "use the holder's app"),
        ("snapshot_unavailable", 1, "try again later"),
    ],
)
def test_the_commands_name_the_obstacle_and_the_way_out(rig, box, alice, tmp_path, reason, status, advice):
    {
        NOT_ALLOWED: lambda: withdraw(alice),
        "snapshot_too_large": lambda: box.set_snapshot_bytes(1),
        "snapshot_unavailable": alice.fail_snapshots,
    }[reason]()
    words, file = f"({reason}); {advice}", tmp_path / "messages.csv"
    file.write_text(f"at,strand,text\n2099-01-01T09:00Z,{alice.strand_id},hello\n")

    refuse(rig, status, words, "send", "hello", "--strand", alice.strand_id, "--at", "in 1h")
    imported = rig.cli("import", file)
    listed = rig.cli("strands", "--realm", alice.realm_id)

    assert imported.status == 2
    assert words in " ".join((imported.out + imported.err).split())
    assert words in " ".join(listed.out.split())
    assert alice.entries == {}


def test_send_warns_of_a_setting_that_expires_before_the_due_time(rig, alice):
    alice.set_plaintext(expires_at=time.time() + HOUR)

    soon, late = (
        rig.cli("send", "hi", "--strand", alice.strand_id, "--at", at) for at in ("in 30m", "in 2h")
    )

    assert [(ran.status, NOT_ALLOWED in said(ran)) for ran in (soon, late)] == [(0, False), (0, True)]
