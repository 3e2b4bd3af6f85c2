import time
from typing import Any

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from sandbox import Holder, Sandbox, faults
from tests.support.bare_client import EVENTS, Answer, Client, Json, b64, digest, jcs, sha, stamp, until

REFRESH = "/_arkret/gate/account/session-grants/refresh"
CONTEXT = "ak.session_grant_accepted_device_possession_proof.v1"


def refresh_body(client: Client, dialect: str = "A", **changes: Any) -> Json:
    grant, account_id = client.grant, client.bundle["account_id"]
    member = "grant_jwt" if dialect == "A" else "session_grant"
    reference = {"issuer_id": grant.get("issuer_id"), "id": grant["session_grant_id"]}
    shared = {
        "device_id": client.bundle["device_id"],
        "audience_id": grant["audience_id"],
        "holder_jkt": b64(sha(jcs(client.jwk))),
    }
    if dialect == "A":
        shared["predecessor_session_grant_id"] = grant["session_grant_id"]
    else:
        shared["predecessor_session_grant_ref"] = reference
    intent = shared | {
        "operation": "refresh_session_grant",
        f"{member}_digest": digest(grant["session_grant"].encode()),
        "principal_id": account_id["principal_id"],
    }
    proof = shared | {
        "context": CONTEXT,
        "purpose": "session_grant_refresh",
        "account_id": account_id,
        "session_intent_digest": digest(jcs(intent)),
        "issued_at": stamp(),
        "expires_at": stamp(120),
        "verification_method": client.method,
        **changes,
    }
    proof["signature"] = b64(client.device_key.sign(f"{CONTEXT}\n".encode() + jcs(proof)))
    return {
        member: grant["session_grant"],
        "device_id": shared["device_id"],
        "accepted_device_possession_proof": proof,
    }


def refresh(client: Client, body: Json | None = None, headers: Json | None = None) -> Answer:
    operation = "ak.gate.account.command.refresh_session_grant.v1"
    return client.call("POST", REFRESH, operation, body or refresh_body(client), headers)


@pytest.mark.parametrize(
    ("claims", "header"),
    [
        ({"htm": "GET"}, {}),
        ({"htu": "https://station.example" + EVENTS}, {}),
        ({"ath": b64(sha(b"another grant"))}, {}),
        ({"jti": None}, {}),
        ({"iat": None}, {}),
        ({}, {"alg": "EdDSA"}),
        ({}, {"typ": "JWT"}),
    ],
)
def test_a_dpop_proof_with_one_thing_wrong_is_refused(client: Client, claims: Json, header: Json) -> None:
    proof = client.dpop("POST", EVENTS, claims, header)
    assert client.submit(headers={"DPoP": proof}).problem == (401, "unauthenticated")


@pytest.mark.parametrize(("skew", "status"), [(-35, 401), (-20, 200), (20, 200), (40, 401)])
def test_a_dpop_proof_must_be_dated_within_thirty_seconds(client: Client, skew: int, status: int) -> None:
    proof = client.dpop("POST", EVENTS, {"iat": int(time.time()) + skew})
    assert client.submit(headers={"DPoP": proof}).status == status


def test_a_dpop_proof_works_once(client: Client) -> None:
    headers = {"DPoP": client.dpop("POST", EVENTS)}
    assert [client.submit(headers=headers).status for _ in range(2)] == [200, 401]


def test_a_dpop_proof_must_be_made_with_the_grants_key(client: Client) -> None:
    bound = client.jwk
    client.dpop_key = client.device_key
    assert client.submit().status == 401
    assert client.submit(headers={"DPoP": client.dpop("POST", EVENTS, header={"jwk": bound})}).status == 401


def test_htu_must_spell_the_path_as_it_was_sent(client: Client) -> None:
    decoded = "/_arkret/self/account_data/ak.reminders.v1:r"
    sent, operation = decoded.replace(":", "%3A"), "ak.self.account_data.resource.get.v1"
    assert client.call("GET", sent, operation).status == 404
    assert client.call("GET", sent, operation, headers={"DPoP": client.dpop("GET", decoded)}).status == 401


def test_bearer_is_refused_even_with_a_good_proof(client: Client) -> None:
    assert client.submit(headers={"Authorization": f"Bearer {client.grant['session_grant']}"}).status == 401


@pytest.mark.parametrize("options", [{"grant_lifetime": 0.05}])
def test_a_grant_expires_after_its_lifetime(client: Client) -> None:
    until(lambda: client.entries().status != 200)
    assert client.entries().problem == (401, "auth_expired")


@pytest.mark.parametrize(
    ("ending", "on_refresh"),
    [
        ("kill_grant", (409, "session_grant_replay_terminal")),
        ("revoke_device", (409, "session_grant_replay_terminal")),
        ("log_out", (400, "session_logged_out")),
        ("expire_grant", (410, "session_grant_replay_expired")),
    ],
)
def test_an_ended_grant_neither_works_nor_refreshes(
    alice: Holder, client: Client, ending: str, on_refresh: tuple[int, str]
) -> None:
    client.grant = refresh(client).json
    getattr(alice, ending)()

    assert client.submit().status == 401
    assert refresh(client).problem == on_refresh
    assert Client(alice, alice.new_bundle(new_device=ending == "revoke_device")).submit().status == 200


def test_a_revoked_device_cannot_refresh_a_grant_that_still_works(alice: Holder, client: Client) -> None:
    alice.revoke_device(keep_grant=True)
    assert client.entries().status == 200
    assert refresh(client).json["state"] == "revoked"


@pytest.mark.parametrize("options", [{"dialect": "A"}, {"dialect": "B"}])
def test_refresh_rotates_the_grant_in_its_own_dialect_only(client: Client, options: Json) -> None:
    dialect = options["dialect"]
    assert refresh(client, refresh_body(client, "B" if dialect == "A" else "A")).status == 422
    successor = refresh(client, refresh_body(client, dialect)).json

    assert successor["previous_session_grant_id"] == client.grant["session_grant_id"]
    assert ("issuer_id" in successor) == (dialect == "B")
    assert client.submit().status == 401
    client.grant = successor
    assert client.submit().status == 200


def test_a_lost_refresh_is_recovered_by_the_same_body_only(box: Sandbox, client: Client) -> None:
    body = refresh_body(client)
    box.inject(faults.DropReply(), "refresh")
    with pytest.raises(ConnectionError):
        refresh(client, body)

    assert refresh(client, refresh_body(client, expires_at=stamp(60))).problem == (409, "duplicate_conflict")
    successor = refresh(client, body).json
    assert refresh(client, body).json == successor

    later = Client(client.holder)
    later.grant = successor
    assert refresh(later).status == 200
    assert refresh(client, body).json["state"] == "superseded"


@pytest.mark.parametrize(
    "member",
    [
        "context",
        "purpose",
        "predecessor_session_grant_id",
        "account_id",
        "device_id",
        "audience_id",
        "holder_jkt",
        "session_intent_digest",
        "verification_method",
    ],
)
def test_refresh_checks_each_member_of_the_device_proof(client: Client, member: str) -> None:
    assert refresh(client, refresh_body(client, **{member: "wrong"})).problem == (401, "proof_invalid")


@pytest.mark.parametrize(("issued", "expires"), [(-60, -1), (0, 302), (60, 120)])
def test_refresh_refuses_a_proof_outside_its_time(client: Client, issued: int, expires: int) -> None:
    body = refresh_body(client, issued_at=stamp(issued), expires_at=stamp(expires))
    assert refresh(client, body).problem == (401, "proof_invalid")


def test_refresh_names_what_was_wrong_with_the_request(client: Client) -> None:
    assert refresh(client, headers={"DPoP": None}).problem == (401, "did_proof_required")
    assert refresh(client, headers={"DPoP": client.dpop("POST", EVENTS)}).problem == (
        401,
        "signature_invalid",
    )
    assert refresh(client, refresh_body(client) | {"audience_id": "x"}).problem == (400, "audience_mismatch")
    client.device_key = Ed25519PrivateKey.generate()
    assert refresh(client).problem == (401, "proof_invalid")
    client.grant["session_grant"] = "unknown"
    assert refresh(client).problem == (404, "session_grant_not_found")
