import cbor2
import pytest

from dispatch import mls
from sandbox import Refusal
from tests.support.bare_client import digest, jcs, stamp, until
from tests.support.bare_member import PACKAGE_OPERATIONS, Member, without


def test_only_a_holder_who_opts_in_has_the_key_in_their_bundles(box):
    bob = box.add_holder("bob")
    assert "recovery_public_key" not in bob.bundle
    bob.mls.opt_in()
    assert bob.bundle["recovery_public_key"] == bob.new_bundle()["recovery_public_key"]
    with pytest.raises(ValueError, match="before opting in"):
        bob.back_up()


@pytest.mark.parametrize(
    ("changes", "making", "flaw"),
    [
        ({}, {"identity": b"{}"}, "credential"),
        ({}, {"signature_seed": bytes(32)}, "not the device's"),
        ({}, {"lifetime": mls.Lifetime(0, 1)}, "lifetime"),
        ({}, {"extension_types": (0xF1C1,)}, "lacks an extension"),
        ({}, {"leaf_extensions": {0xF1C1: cbor2.dumps(["ak.content.v1", "x"])}}, "differ"),
        ({"capabilities": ["x", "ak.content.v1"]}, {}, "sorted"),
        ({"keypackage_ref": digest(b"")}, {}, "digest"),
        ({"keypackage": "AAEAAQ"}, {}, "too soon"),
        ({"cipher_suites": ["0x0001"]}, {}, "suite 1"),
        ({"expires_at": stamp(-1)}, {}, "lifetime"),
    ],
)
def test_an_entry_that_is_wrong_in_one_thing_is_rejected_alone(alice, member, changes, making, flaw):
    good, bad = member.package_entry(), member.package_entry(changes, **making)
    answer = member.packages("upload", member.upload_body([good, bad])).json

    assert (answer["accepted"], answer["keypackage_refs"]) == (1, [good["keypackage_ref"]])
    assert flaw in answer["rejections"][0]["detail"]
    assert alice.mls.packages == {"published": 1}


def test_an_upload_must_be_the_sessions_and_signed_as_a_whole(box, alice, member):
    entries = [member.package_entry()]
    for changes in ({"device_id": alice.app.device_id}, {"actor_id": Member(box.add_holder("bob")).actor_id}):
        assert member.packages("upload", member.upload_body(entries, **changes)).problem == (
            403,
            "capability_denied",
        )
    longer = member.upload_body(entries) | {"keypackages": [*entries, member.package_entry()]}
    assert member.packages("upload", longer).problem == (401, "signature_invalid")
    assert alice.mls.packages == {}


def test_a_package_serves_once_however_often_it_is_uploaded(alice, member):
    rooms, body = [alice.mls.add_realm() for _ in range(2)], member.upload_body([member.package_entry()])
    assert [member.packages("upload", body).json["accepted"] for _ in range(2)] == [1, 1]
    assert ([room.has_device for room in rooms], alice.mls.packages) == ([True, False], {"claimed": 1})


def test_rejected_burnt_expired_and_revoked_packages_get_nobody_in(alice, member):
    alice.mls.reject_packages(1)
    refs = member.upload(4).json["keypackage_refs"]
    alice.mls.burn_packages(1)
    body = {"keypackage_refs": [refs[1], digest(b"")], "device_id": member.device_id}
    answer = member.packages("revoke", member.signed(PACKAGE_OPERATIONS["revoke"], body)).json
    alice.mls.expire_packages()

    assert (answer["revoked"], len(answer["failures"])) == ([refs[1]], 1)
    assert alice.mls.packages == {"claimed": 1, "revoked": 1, "expired": 1}
    with pytest.raises(Refusal, match="claim_failed"):
        alice.mls.add_realm().add_device()


def test_the_running_app_adds_the_device_only_where_the_holder_may_commit(alice, member):
    alice.mls.running = False
    scopes = [alice.mls.add_realm(role=role) for role in ("owner", "granted", "member")]
    scopes += [alice.mls.add_direct("bob"), alice.mls.scope(alice.add_strand(circle=True, encrypted=True))]
    scopes.append(alice.mls.scope(alice.add_strand(encrypted=True)))
    member.upload(8)
    assert not any(scope.has_device for scope in scopes)
    alice.mls.running = True
    assert [scope.has_device for scope in scopes] == [True, True, False, True, False, True]

    with pytest.raises(Refusal, match="capability_denied"):
        scopes[2].add_device()
    scopes[2].grant_commit()
    assert (scopes[2].has_device, alice.mls.packages) == (True, {"claimed": 6, "published": 2})
    assert [member.join(welcome).epoch for welcome in member.welcomes()] == [2, 2, 2, 1, 2]
    alice.revoke_device()
    assert not any(scope.has_device for scope in scopes)


@pytest.mark.parametrize("options", [{"queue_capacity": 1}])
def test_a_full_queue_takes_no_welcome_and_so_there_is_no_commit(alice, member):
    alice.app.remind(alice.strand_id, 0)
    member.upload()
    room = alice.mls.add_realm()
    with pytest.raises(Refusal, match="quota_exceeded"):
        room.add_device()
    assert (room.has_device, room.epoch) == (False, 1)


def test_the_queue_has_welcomes_among_other_items_until_they_are_acknowledged(alice, member, room):
    alice.app.remind(alice.strand_id, 0)
    first = member.queue(limit=1).json
    last = member.queue(after=first["next_cursor"]).json

    assert [page["has_more"] for page in (first, last)] == [True, False]
    items = first["deliveries"] + last["deliveries"]
    assert [item["delivery_kind"] for item in items] == ["mls_welcome", "device_message"]
    assert member.queue().json["deliveries"] == items
    operation = "ak.self.device_messages.command.ack.v1"
    member.call("POST", "/_arkret/self/device_messages/ack", operation, {"ack_token": last["ack_token"]})
    assert member.queue().json == {"deliveries": [], "has_more": False}


def test_a_welcome_ends_a_waiting_poll(box, alice, member, background):
    member.upload()
    poll = background.submit(member.poll, after=member.poll().frames[-1]["cursor"])
    until(lambda: box.requests[-1].status is None)
    room = alice.mls.add_realm()
    [delivery] = poll.result().frames[0]["to_device"]["deliveries"]
    assert delivery["mls_welcome"]["commit_event_ref"] == room.state_ref


def test_a_claim_is_shown_only_to_its_device_and_only_for_a_while(alice, member, room):
    [welcome] = member.welcomes()
    claim = member.claim(welcome).json
    assert claim["claim_receipt"]["claims_digest"] == digest(jcs(claim["claims"]))
    alice.mls.expire_claims()
    assert member.claim(welcome).json == claim
    alice.mls.expire_claims(forget=True)
    assert member.claim(welcome).problem == (404, "keypackage_unknown")

    member.upload()
    alice.mls.add_realm()
    sibling = Member(alice, alice.new_bundle(new_device=True))
    assert sibling.claim(member.welcomes()[1]).problem == (404, "keypackage_unknown")


def test_the_same_consume_gets_the_same_receipt_and_another_is_refused(alice, member, room):
    [welcome] = member.welcomes()
    body = member.consume_body(welcome)
    first = member.packages("consume", body)
    alice.mls.expire_claims()

    assert first.json["consume_receipt"]["recipient_durable_receipt"] == body["recipient_durable_receipt"]
    assert member.packages("consume", body).body == first.body
    assert member.packages("consume", member.consume_body(welcome, durable_at=stamp(9))).problem == (
        409,
        "conflict",
    )
    assert alice.mls.packages == {"consumed": 1}


def test_a_consume_must_be_signed_twice_repeat_its_welcome_and_come_in_time(alice, member, room):
    [welcome] = member.welcomes()
    body = member.consume_body(welcome)
    receipt = body["recipient_durable_receipt"]
    for name in without(receipt, "durable_at", "signature"):
        assert member.packages("consume", member.consume_body(welcome, **{name: "1"})).problem == (
            409,
            "conflict",
        )
    altered = body | {"recipient_durable_receipt": receipt | {"durable_at": stamp(9)}}
    resigned = member.signed(PACKAGE_OPERATIONS["consume"], without(altered, "signature"))
    for wrong in (body | {"signature": receipt["signature"]}, resigned):
        assert member.packages("consume", wrong).problem == (401, "signature_invalid")
    alice.mls.expire_claims()
    assert member.packages("consume", body).problem == (409, "failed_precondition")
