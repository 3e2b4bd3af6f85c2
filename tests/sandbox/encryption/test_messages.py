import http.client

import pytest

from sandbox import faults
from tests.support.bare_client import b64, digest, jcs, rows, sha
from tests.support.bare_member import without

DENIED = {"status": "rejected", "reason_code": "direct_conversation_participant_authority_denied"}


def refusal(answer):
    return *answer.problem, answer.json.get("reason_code")


def citation(binding_ref):
    return {
        "authorization_ref": "ak.authority.direct_conversation_participant.v1",
        "semantic_refs": [{"id": binding_ref, "role": "direct_conversation_binding", "critical": True}],
    }


@pytest.mark.parametrize("options", [{"keep_requests": True}])
def test_another_member_reads_an_accepted_message_that_no_request_shows(box, alice, member, room):
    event = member.encrypted(room, member.stored_backup(room), "héllo marmalade")
    assert member.submit(event).json["status"] == "committed"

    [message] = alice.messages
    assert (message.text, message.epoch, box.unreadable) == ("héllo marmalade", room.epoch, [])
    assert (box.submits[0].text, room.read(event)) == (None, message.content)
    sent = b"".join(box.request_bytes)
    assert (jcs(event) in sent, b"marmalade" in sent, b64(room.root).encode() in sent) == (True, False, False)


def test_a_message_that_nobody_can_read_is_accepted_and_recorded(alice, member, room):
    backup, wrong_root = member.stored_backup(room), bytes(32)
    redated = without(member.encrypted(room, backup), "event_id", "producer_proof") | {
        "created_at": "2026-01-01T00:00:00.000Z"
    }
    events = {
        "key_commitment": member.encrypted(
            room, backup, producer={"authorization_event_ref": room.genesis_ref}
        ),
        "associated data": member.sign(redated),
        "control character": member.encrypted(room, backup, "\x07"),
        "root_ref": member.encrypted(room, member.stored_backup(room, root=wrong_root), root=wrong_root),
    }
    for why, event in events.items():
        assert member.submit(event).json["status"] == "committed"
        found = alice.mls.unreadable[-1]
        assert (found.id, why in found.why, alice.messages[-1].text) == (event["event_id"], True, None)


def test_the_checks_of_an_encrypted_scope_run_in_order(alice, member):
    alice.mls.running = False
    room = alice.mls.add_realm()
    first = member.stored_backup(room)
    stale = member.encrypted(room, first)
    room.update()
    room.add_members(cover=False)
    plain = member.message(payload={"strand_id": room.strand_id}, realm_id=room.realm_id)
    assert refusal(member.submit(plain)) == (409, "failed_precondition", "mls_activation_required")
    ungrouped = member.message(
        payload={"content": None, "encrypted_content": stale["payload"]["encrypted_content"]}
    )
    assert refusal(member.submit(ungrouped)) == (409, "failed_precondition", None)
    assert refusal(member.submit(stale)) == (409, "failed_precondition", "epoch_update_required")
    room.cover()
    assert refusal(member.submit(stale)) == (409, "epoch_mismatch", None)

    def detail(backup, **options):
        answer = member.submit(member.encrypted(room, backup, **options))
        return answer.status, answer.json.get("detail")

    assert detail(member.backup(room)) == (422, "the signer is not exactly one leaf of the group")
    member.upload()
    room.add_device()
    assert detail(member.backup(room)) == (409, "a backup or blob that is cited is missing")
    backup = member.stored_backup(room)
    assert detail(backup, protection={"blob_refs": ["ak:blob:" + digest(b"")]})[0] == 409
    assert detail(backup, protection={"backup_refs": [first["backup_id"]]}) == (409, "a root has no backup")
    both = {"backup_refs": sorted([first["backup_id"], backup["backup_id"]])}
    assert detail(backup, protection=both) == (422, "a backup holds none of the roots that are cited")
    assert detail(first) == (422, "the main root is not this epoch's")
    salt = b64(sha(b""))
    assert detail(backup, salt=salt) == (200, None)
    assert detail(backup, salt=salt, text="another") == (422, "a salt has been used before")
    alice.mls.set_recovery_policy("own")
    assert detail(backup) == (409, "a backup's recipient is no longer current")
    assert detail(member.stored_backup(room)) == (200, None)
    assert alice.mls.unreadable == []


def test_nobody_sends_half_way_through_a_recovery(member, room):
    room.recover(finish=False)
    assert refusal(member.submit(member.encrypted(room, member.stored_backup(room)))) == (
        409,
        "failed_precondition",
        None,
    )
    room.cover()
    assert member.submit(member.encrypted(room, member.stored_backup(room))).json["status"] == "committed"


def test_a_commit_can_come_before_a_submit_or_after_one_whose_reply_is_lost(box, alice, member, room):
    box.inject(faults.Meanwhile(room.update))
    assert member.submit(member.encrypted(room, member.stored_backup(room))).problem == (
        409,
        "epoch_mismatch",
    )

    event = member.encrypted(room, member.stored_backup(room))
    box.inject(faults.Meanwhile(room.update, after_work=True, drop_reply=True))
    with pytest.raises(http.client.RemoteDisconnected):
        member.submit(event)
    assert member.submit(event).json["status"] == "duplicate"
    assert [message.epoch for message in alice.messages] == [room.epoch - 1]


def test_each_scheme_takes_only_its_own_ciphertext(alice, member, room):
    def october(scope):
        context = {"epoch": str(scope.epoch), "group_state_ref": scope.state_ref}
        sealed = {
            "version": "1.0",
            "content_type": "x/y",
            "encryption_context": context,
            "ciphertext": "AAAA",
        }
        payload = {"strand_id": scope.strand_id, "content": None, "encrypted_content": sealed}
        return member.submit(member.message(payload=payload, realm_id=scope.realm_id))

    old = alice.mls.add_realm(october=True)
    assert (october(old).json["status"], october(room).status) == ("committed", 422)
    assert member.submit(member.encrypted(old, member.stored_backup(old))).status == 422


def test_the_members_own_posts_are_encrypted_and_dated_as_asked(alice, member, room):
    for by_holder in (False, True):
        message_id = room.post("hello", at=0, by_holder=by_holder)
        event = member.read_event(message_id.replace(":message:", ":event:")).json["event"]
        assert (event["actor_id"] == member.actor_id, event["created_at"]) == (
            by_holder,
            "1970-01-01T00:00:00.000Z",
        )
        assert (room.read(event)["body"], b"hello" in jcs(event)) == ("hello", False)
    assert alice.messages == []


def test_a_pin_needs_no_key_unless_it_has_a_note(member, room):
    target, backup = room.post("hello"), member.stored_backup(room)
    note = member.encrypted(room, backup)["payload"]["encrypted_content"]

    def pinned(**members):
        payload = {"pin_scope": {"kind": "strand", "id": room.strand_id}, "target_ref": target, "rank": "a"}
        unsigned = member.unsigned(kind="ak.pin.add", realm_id=room.realm_id)
        return member.submit(member.sign(unsigned | {"payload": payload | members}))

    assert pinned(note=note).json["status"] == "committed"
    room.remove_device()
    assert pinned(note=note, rank="b").problem == (409, "epoch_mismatch")
    assert pinned().json["status"] == "committed"


def test_a_direct_conversation_wants_its_binding_takes_no_pin_and_may_hide_causes(alice, member):
    member.upload()
    direct = alice.mls.add_direct("bob")
    backup, cited = member.stored_backup(direct), citation(direct.binding_ref)

    def sent(**members):
        return member.submit(member.encrypted(direct, backup, **members)).json

    for wrong in ({}, citation(direct.genesis_ref), without(cited, "semantic_refs")):
        assert sent(**wrong)["reason_code"] == "direct_conversation_binding_invalid"
    assert (sent(**cited)["status"], alice.messages[0].text) == ("committed", "hello")
    payload = {
        "pin_scope": {"kind": "strand", "id": direct.strand_id},
        "target_ref": alice.messages[0].message_id,
        "rank": "a",
    }
    unsigned = member.unsigned(kind="ak.pin.add", realm_id=direct.realm_id, **cited)
    assert member.submit(member.sign(unsigned | {"payload": payload})).json == DENIED

    direct.suspend()
    assert sent(**cited) == DENIED
    direct.suspend(False)
    direct.add_members(cover=False)
    assert sent(**cited)["reason_code"] == "epoch_update_required"
    direct.hide_causes()
    assert sent(**cited) == DENIED
    assert rows(member, direct.realm_id, "realm_genesis") == [{"purpose": "direct_conversation"}]
