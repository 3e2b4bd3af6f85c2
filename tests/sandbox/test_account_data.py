import pytest

from sandbox import Holder, Sandbox
from tests.support.bare_client import Client, Json, jcs, stamp

KEY = "ak.reminders.v1:r1"


def test_the_revision_counts_every_write_and_outlives_deletion(alice: Holder, client: Client) -> None:
    assert client.entry("GET", KEY).json["current_revision"] == 0
    assert client.entry("PUT", KEY, client.set_event(KEY, 0)).status == 201
    replaced = client.entry("PUT", KEY, client.set_event(KEY, 1))
    assert (replaced.status, alice.entries) == (200, {KEY: 2})
    assert client.entries().json == {"account_data_entries": [replaced.json]}
    assert client.entry("GET", KEY).json == replaced.json

    assert client.entry("DELETE", KEY, client.tombstone(KEY, 2)).json == {
        "account_data_key": KEY,
        "revision": 3,
    }
    missing = client.entry("GET", KEY)
    assert (missing.problem, missing.json["current_revision"]) == ((404, "not_found"), 3)
    assert "current_entry" not in missing.json
    assert client.entry("PUT", KEY, client.set_event(KEY, 0)).problem == (409, "cas_conflict")
    assert client.entry("PUT", KEY, client.set_event(KEY, 3)).status == 201


def test_a_conflict_carries_the_live_entry(client: Client) -> None:
    entry = client.entry("PUT", KEY, client.set_event(KEY, 0)).json
    conflict = client.entry("DELETE", KEY, client.tombstone(KEY, 0)).json
    assert (conflict["current_revision"], conflict["current_entry"]) == (1, entry)


def test_a_replay_gets_its_first_outcome_after_later_writes(alice: Holder, client: Client) -> None:
    event = client.set_event(KEY, 0)
    first = client.entry("PUT", KEY, event)
    client.entry("PUT", KEY, client.set_event(KEY, 1))

    replay = client.entry("PUT", KEY, event)
    assert (replay.status, replay.body, alice.entries) == (201, first.body, {KEY: 2})
    unsigned = {name: value for name, value in event.items() if name not in ("event_id", "producer_proof")}
    assert client.entry("PUT", KEY, client.sign(unsigned, created_at=stamp(1))).problem == (
        409,
        "duplicate_conflict",
    )


@pytest.mark.parametrize(
    ("options", "bare"), [({"set_event": "wrapped"}, False), ({"set_event": "bare"}, True)]
)
def test_only_the_configured_set_event_shape_is_taken(alice: Holder, client: Client, bare: bool) -> None:
    event = client.set_event(KEY, 0)
    assert client.entry("PUT", KEY, event, bare=not bare).problem == (422, "schema_violation")
    assert client.entry("PUT", KEY, event, bare=bare).status == 201
    assert alice.bundle.get("dialect") == ({"set_event": "bare"} if bare else None)


@pytest.mark.parametrize(
    "key",
    [
        "ak.unknown.v1:x",
        "ak.reminders.v1:ak:message:x",
        "ak.scheduled_send.v1:x",
        "ak.snooze.v1:short",
        KEY * 20,
    ],
)
def test_a_malformed_or_unregistered_key_is_refused(client: Client, key: str) -> None:
    assert client.entry("PUT", key, client.set_event(key, 0)).problem == (400, "param_invalid")


@pytest.mark.parametrize(
    "payload",
    [
        {"key": "ak.reminders.v1:other"},
        {"expected_server_revision": "0"},
        {"expected_server_revision": False},
        {"encrypted_payload": None, "tombstone": True},
        {"body": {}},
        {"updated_at": "today"},
        {"extra": 1},
    ],
)
def test_a_put_with_the_wrong_payload_is_refused(client: Client, payload: Json) -> None:
    event = client.set_event(KEY, 0, payload)
    assert client.entry("PUT", KEY, event).problem == (422, "schema_violation")


def test_a_write_must_be_the_holders_own_event_in_the_control_realm(
    box: Sandbox, alice: Holder, client: Client
) -> None:
    def put(event: Json) -> tuple[int, str]:
        return client.entry("PUT", KEY, event).problem

    assert client.entry("DELETE", KEY, client.set_event(KEY, 0)).problem == (422, "schema_violation")
    assert put(client.set_event(KEY, 0, kind="ak.message.create")) == (422, "schema_violation")
    assert put(client.set_event(KEY, 0, realm_id=alice.realm_id)) == (422, "schema_violation")
    assert put(Client(box.add_holder("bob")).set_event(KEY, 0)) == (403, "policy_violation")
    client.device_key = client.dpop_key
    assert put(client.set_event(KEY, 0)) == (401, "signature_invalid")
    alice.revoke_device(keep_grant=True)
    assert put(client.set_event(KEY, 0)) == (409, "device_revoked")
    assert alice.entries == {}


def test_content_must_be_an_encrypted_value_for_this_key(client: Client) -> None:
    good = client.sealed(KEY)
    for content in (
        {"kind": "reminder"},
        client.sealed("ak.reminders.v1:other"),
        client.sealed(KEY, size=15),
        good | {"nonce": "AAAA"},
        good | {"aad_digest": "x"},
    ):
        event = client.set_event(KEY, 0, {"encrypted_payload": content})
        assert client.entry("PUT", KEY, event).problem == (400, "param_invalid")
    assert (
        client.entry("PUT", KEY, client.set_event(KEY, 0, {"encrypted_payload": None, "body": good})).status
        == 201
    )


def test_content_is_capped_at_65536_bytes(client: Client) -> None:
    largest = (65_536 - len(jcs(client.sealed(KEY, size=0)))) * 3 // 4
    for size, status in ((largest + 1, 413), (largest, 201)):
        event = client.set_event(KEY, 0, {"encrypted_payload": client.sealed(KEY, size)})
        assert client.entry("PUT", KEY, event).status == status
