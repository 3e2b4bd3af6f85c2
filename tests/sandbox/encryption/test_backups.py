import base58
import pytest
from uuid6 import uuid7

from tests.support.bare_client import b64, digest, jcs, sha, stamp
from tests.support.bare_member import unb64, without

OTHER_ID = b64(b"\x01" + sha(b""))


def unlock(member, backup_id):
    path, operation = f"/_arkret/self/keys/backups/{backup_id}/unlock", "ak.self.keys.backups.command"
    issued = member.call(
        "POST", f"{path}-challenge", f"{operation}.issue_unlock_challenge.v1", {"request_id": "r" * 22}
    )
    signer = {"verification_method": member.method, "signature_algorithm": "Ed25519"}
    proof = without(issued.json, "operation", "request_id") | {
        "schema": "ak.schema.key_backup_unlock_proof.v1"
    }
    proof |= {"kind": "current_device", "backup_kind": "secret_storage", "auth_data": signer}
    proof["auth_data"] = signer | {"signature": b64(member.device_key.sign(jcs(proof)))}
    return member.call("POST", path, f"{operation}.unlock.v1", {"proof": proof})


def after_the_tail(member):
    tail = unlock(member, member.backups()["backups"][-1]["backup_id"]).json
    return {
        "series_id": tail["series_id"],
        "series_sequence": tail["series_seq"] + 1,
        "supersedes_id": tail["backup_id"],
        "supersedes_digest": digest(jcs(tail | {"auth_data": without(tail["auth_data"], "signature")})),
    }


def test_a_backup_is_stored_once_and_a_side_series_does_not_become_active(alice, member, room):
    active, backup = member.backups()["active_series"], member.backup(room)
    answers = [member.put(backup).json for _ in range(2)]

    assert [answer.pop("status") for answer in answers] == ["accepted", "duplicate"]
    assert answers[0] == {name: backup[name] for name in ("backup_id", "ciphertext_digest")}
    assert (alice.mls.root_backups, alice.mls.unreadable) == ([backup], [])
    assert member.backups()["active_series"] == active
    assert member.put(member.backup(room), key=backup["backup_id"]).problem == (409, "duplicate_conflict")
    assert member.put(member.backup(room, backup_id=backup["backup_id"]), key="k").problem == (
        409,
        "duplicate_conflict",
    )


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"schema": "ak.schema.key_backup.v1"}, (422, "schema_violation")),
        ({"backup_version": "kb_1"}, (422, "schema_violation")),
        ({"series_sequence": "0"}, (422, "schema_violation")),
        ({"ciphertext_digest": digest(b"")}, (422, "schema_violation")),
        ({"actor_id": {"kind": "account"}}, (403, "capability_denied")),
        ({"proof": {"device_authorize_event_id": f"ak:event:{OTHER_ID}"}}, (403, "device_unauthorized")),
        (
            {
                "source_commit_ref": {
                    "realm_commit_id": f"ak:realm_commit:{OTHER_ID}",
                    "device_generation_ref": 1,
                }
            },
            (409, "backup_revision_stale"),
        ),
        (
            {"recovery_policy_ref": {"policy_id": "ak:policy:other", "policy_version": 1}},
            (409, "recovery_policy_mismatch"),
        ),
    ],
)
def test_a_backup_that_is_wrong_in_one_thing_is_refused(alice, member, room, changes, problem):
    assert member.put(member.backup(room, **changes)).problem == problem
    assert alice.mls.root_backups == []


def test_a_put_needs_a_key_its_own_path_and_its_signature(member, room):
    backup = member.backup(room)
    for key in (None, "k" * 129):
        assert member.put(backup, key=key).problem == (400, "param_invalid")
    assert member.put(backup, backup_id=f"ak:backup:{uuid7()}").problem == (422, "schema_violation")
    assert member.put(without(backup, "device_id")).problem == (401, "signature_invalid")


def test_an_appended_backup_must_follow_the_tail_which_a_rival_may_move(alice, member, room):
    def reason(**members):
        return member.put(member.backup(room, **members)).json.get("reason_code")

    onward = after_the_tail(member)
    assert reason(**onward | {"supersedes_digest": digest(b"")}) == "series_chain_broken"
    assert reason(**without(onward, "supersedes_id")) == "series_chain_broken"
    assert reason(**onward | {"supersedes_id": f"ak:backup:{uuid7()}"}) == "series_predecessor_not_found"
    alice.back_up_content_roots(1)
    assert reason(**onward) == "series_seq_not_monotonic"
    member.stored_backup(room, **after_the_tail(member))
    alice.back_up_content_roots(1)
    assert (member.backups()["backups"][-1]["series_seq"], alice.mls.unlocks, alice.mls.unreadable) == (
        5,
        2,
        [],
    )


@pytest.mark.parametrize("options", [{"unlocks_per_day": 2}])
def test_unlocks_run_out(member):
    backup_id = member.backups()["backups"][0]["backup_id"]
    assert [unlock(member, backup_id).status for _ in range(3)] == [200, 200, 429]


def test_the_policy_can_be_absent_expired_or_for_another_key(alice, member, room):
    def sealing_key():
        return member.policy()["methods"][0]["keys"][0]["backup_hpke"]

    own = sealing_key()
    assert base58.b58decode(own["public_key_multibase"][1:]) == b"\xec\x01" + unb64(
        alice.bundle["recovery_public_key"]
    )
    alice.mls.set_recovery_policy("none")
    assert member.policy() is None
    alice.mls.set_recovery_policy("expired")
    assert sealing_key()["expires_at"] < stamp() < own["expires_at"]
    assert member.put(member.backup(room)).problem == (409, "recovery_policy_mismatch")

    alice.mls.set_recovery_policy("substituted")
    backup = member.stored_backup(
        room, public_key=base58.b58decode(sealing_key()["public_key_multibase"][1:])[2:]
    )
    assert [(found.id, found.why) for found in alice.mls.unreadable] == [
        (backup["backup_id"], "the Recovery Key does not open it")
    ]


def test_a_backup_of_something_else_is_accepted_and_recorded(box, member, room):
    member.stored_backup(room, root=bytes(32))
    member.stored_backup(room, root=bytes(32), contents=[member.root_item(room)])
    assert [found.why for found in box.unreadable] == [
        "it lists a root that no epoch has",
        "it does not hold the roots that it lists",
    ]


def test_a_revoked_device_has_no_row_of_keys(alice, member):
    assert list(member.keys()) == [member.device_id]
    alice.revoke_device(keep_grant=True)
    assert member.keys() == {}
