import time
from typing import Any

import pytest

from sandbox import Holder, Sandbox
from tests.support.bare_client import EVENTS, SUBMIT, Client, Json, b64, digest, jcs, send, sha, stamp

OTHER_REALM = "ak:realm:" + b64(b"\x01" + sha(b"another Realm"))


def text_block(**members: Any) -> Json:
    return {"content": {"kind": "ak.content.text", "body": "hello", **members}}


def test_a_message_is_committed_and_recorded(box: Sandbox, alice: Holder, client: Client) -> None:
    event = client.message("héllo 😀", created_at="2026-01-01T00:00:00.250Z")
    answer = client.submit(event)

    assert (answer.status, answer.json["status"]) == (200, "committed")
    assert answer.headers["Arkret-Operation"] == SUBMIT
    [message], [submit] = alice.messages, box.submits
    assert (message.text, message.raw, message.created_at) == ("héllo 😀", jcs(event), 1767225600.25)
    assert message.message_id == event["event_id"].replace("ak:event:", "ak:message:")
    assert message.device_id == alice.bundle["device_id"]
    assert (submit.holder, submit.event_id, submit.answer) == ("alice", event["event_id"], "committed")
    assert (submit.body, submit.grant) == (jcs({"event": event}), client.grant["session_grant"])
    assert [(r.operation, r.holder, r.status) for r in box.requests] == [("submit", "alice", 200)]


@pytest.mark.parametrize(("options", "generation"), [({"dialect": "A"}, 0), ({"dialect": "B"}, "0")])
def test_commits_are_hashed_and_chained(client: Client, generation: object) -> None:
    first, second = (client.submit(client.message(text)).json["commit"] for text in ("one", "two"))

    assert second["governance_generation"] == generation
    assert second["previous_commit_ref"] == first["commit_id"]
    assert second["stream_position"] == first["stream_position"] + 1
    assert second.pop("signature")["signed_digest"] == digest(jcs(second))
    assert second.pop("commit_id") == "ak:realm_commit:" + b64(b"\x01" + sha(jcs(second)))


def test_a_circle_has_its_own_stream_and_refuses_the_realm_scope(alice: Holder, client: Client) -> None:
    payload = {"strand_id": alice.add_strand(circle=True)}
    circle = client.snapshot(alice.realm_id).json["visible_stream_heads"][1]["stream_ref"]

    assert client.submit(client.message(payload=payload)).problem == (409, "conflict")
    commit = client.submit(client.message(payload=payload, scope_ref=circle)).json["commit"]
    assert (commit["stream_ref"], commit["stream_position"]) == (circle, 1)


def test_a_replay_gets_the_first_commit_but_another_proof_conflicts(alice: Holder, client: Client) -> None:
    unsigned = client.unsigned()
    first = client.submit(client.sign(unsigned)).json

    assert client.submit(client.sign(unsigned)).json == {"status": "duplicate", "commit": first["commit"]}
    assert client.submit(client.sign(unsigned, created_at=stamp(1))).problem == (409, "duplicate_conflict")
    assert len(alice.messages) == 1


def test_request_checks_run_in_order(client: Client) -> None:
    """Start with everything wrong, and mend one thing at a time."""
    method, path, body = "PUT", "/_arkret/self/event", b"{}"
    headers = {
        "Arkret-Operation": None,
        "Content-Encoding": "gzip",
        "Content-Type": "text/plain",
        "DPoP": None,
    }

    def refusal() -> tuple[int, str]:
        return client.call(method, path, SUBMIT, body, headers).problem

    assert refusal() == (404, "unrecognized_endpoint")
    path = EVENTS
    assert refusal() == (405, "method_not_allowed")
    method, body = "POST", b" " * (8 << 20) + b"{}"
    assert refusal() == (400, "operation_selector_required")
    headers["Arkret-Operation"] = "ak.server.read.describe.v1"
    assert refusal() == (422, "unsupported_operation_version")
    del headers["Arkret-Operation"]
    assert refusal() == (415, "unsupported_content_encoding")
    del headers["Content-Encoding"]
    assert refusal() == (413, "payload_too_large")
    body = b'{"event": {}}'
    assert refusal() == (415, "unsupported_media_type")
    del headers["Content-Type"]
    assert refusal() == (422, "schema_violation")
    body = b'{"event":'
    assert refusal() == (401, "unauthenticated")
    del headers["DPoP"]
    assert refusal() == (400, "json_invalid")
    body = jcs({"event": client.message(), "extra": 1})
    assert refusal() == (422, "schema_violation")


def test_event_checks_run_in_order(box: Sandbox, alice: Holder, client: Client) -> None:
    bob = Client(box.add_holder("bob"))
    alice.revoke_device()
    successor = Client(alice, alice.new_bundle(new_device=True))
    alice.encrypt(alice.strand_id)
    alice.archive(alice.strand_id)
    wrong: Json = {"kind": "ak.account_data.set", "actor_id": bob.actor_id, "realm_id": bob.holder.realm_id}

    def refusal(signer: Client, **proof: Any) -> tuple[int, str]:
        return successor.submit(signer.sign(client.unsigned(**wrong), **proof)).problem

    misnamed = bob.sign(client.unsigned(**wrong)) | {"event_id": client.message()["event_id"]}
    assert successor.submit(misnamed).json["reason_code"] == "event_id_digest_mismatch"
    assert refusal(bob) == (501, "unsupported_event_kind")
    del wrong["kind"]
    assert refusal(bob) == (403, "capability_denied")
    del wrong["actor_id"]
    assert refusal(bob) == (403, "device_unauthorized")
    assert refusal(bob, verification_method=client.method) == (409, "device_revoked")
    assert refusal(bob, verification_method=successor.method) == (401, "signature_invalid")
    assert refusal(successor) == (403, "not_member")
    assert successor.submit().json["reason_code"] == "strand_not_active"
    assert alice.messages == []


def test_a_replay_is_judged_after_its_signer_and_before_its_strand(alice: Holder, client: Client) -> None:
    event = client.message()
    client.submit(event)
    alice.archive(alice.strand_id)
    assert client.submit(event).json["status"] == "duplicate"
    alice.revoke_device(keep_grant=True)
    assert client.submit(event).problem == (409, "device_revoked")


@pytest.mark.parametrize(
    "changes",
    [
        {"hlc": "000000000001-0000-00000000"},
        {"created_at": "2026-01-01T00:00:00Z"},
        {"semantic_refs": []},
        {"applet_id": "ak:applet:1"},
        {"realm_id": "ak:realm:short"},
        {"scope_ref": {"kind": "realm", "realm_id": OTHER_REALM}},
        {"actor_id": "ak:did_core:web:alice.example"},
        {"payload": {"message_id": "ak:message:1"}},
        {"payload": {"track_name": "notes"}},
        {"payload": {"content": None}},
        {"payload": {"encrypted_content": {}}},
        {"payload": {"reply_to_id": OTHER_REALM}},
        {"payload": {"metadata": {"state": "active"}}},
        {"payload": text_block(size=5)},
        {"payload": text_block(format="html")},
        {"payload": text_block(body="nul\x00")},
        {"payload": text_block(body="e\u0301")},
        {"payload": text_block(body="é" * 131_073)},
    ],
    ids=lambda changes: ascii(changes)[:60],
)
def test_a_well_signed_event_of_the_wrong_shape_is_refused(client: Client, changes: Json) -> None:
    assert client.submit(client.message(**changes)).problem == (422, "schema_violation")


def test_an_event_over_one_mebibyte_is_refused(client: Client) -> None:
    event = client.message(payload=text_block(formatted_body="x" * (1 << 20)))
    assert client.submit(event).problem == (413, "payload_too_large")


@pytest.mark.parametrize("proof", [{"alg": "EdDSA"}, {"event_digest": digest(b"another Event")}])
def test_a_proof_of_the_wrong_thing_is_refused(client: Client, proof: Json) -> None:
    assert client.submit(client.sign(client.unsigned(), **proof)).problem == (401, "signature_invalid")


def test_an_ordinary_message_may_not_be_delegated_or_cite_an_authority(client: Client) -> None:
    for executed_by in (None, client.actor_id):
        event = client.message(authorization_ref="ak:grant:1", executed_by=executed_by)
        assert client.submit(event).problem == (403, "capability_denied")


def test_a_direct_conversation_rejects_an_ordinary_message(alice: Holder, client: Client) -> None:
    realm_id = alice.add_realm("direct_conversation")
    answer = client.submit(
        client.message(payload={"strand_id": alice.add_strand(realm_id)}, realm_id=realm_id)
    )
    assert (answer.status, answer.json["status"]) == (200, "rejected")


@pytest.mark.parametrize("options", [{"rate_limit": 2, "rate_window": 45}])
def test_the_advertised_rate_limit_is_enforced_before_other_checks(box: Sandbox, client: Client) -> None:
    assert [client.entries().status for _ in range(2)] == [200, 200]
    limited = send(box.url + EVENTS, "POST", {})

    assert limited.problem == (429, "rate_limited")
    assert 35 < int(limited.headers["Retry-After"]) <= 45
    advertised = client.describe().json["rate_limit_policy"]["entries"][-2]
    assert advertised == {
        "endpoint": "/_arkret/*",
        "rate_limit_scope": "ip",
        "window_seconds": 45,
        "max_requests": 2,
    }


@pytest.mark.parametrize("options", [{"rate_limit": 1, "rate_window": 0.1}])
def test_the_rate_limit_lifts_with_the_next_window(client: Client) -> None:
    deadline = time.monotonic() + 5
    for awaited in (429, 200):
        while client.entries().status != awaited:
            assert time.monotonic() < deadline
