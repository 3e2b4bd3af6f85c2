"""The sandbox's own checkers against Arkret's published vectors."""

import json
import os
from pathlib import Path
from typing import Any

import pytest
import rfc8785
from hypothesis import given
from hypothesis import strategies as st
from nacl.signing import SigningKey

from sandbox import Refusal
from sandbox.state.commits import COMMIT_CONTEXT, Authority
from sandbox.state.entries import Store
from sandbox.state.options import Dialect
from sandbox.wire import keys, sealing
from sandbox.wire.dpop import DpopVerifier
from sandbox.wire.encoding import canonical, digest, parse_canonical, parse_timestamp, timestamp
from sandbox.wire.events import check_envelope, check_proof, preimage, proof_verifies, sign_event
from sandbox.wire.shapes import check_id, content_id, retype
from tests.support.bare_client import Client, Json


def vectors(name: str) -> Any:
    folder = os.environ.get("SENDLATER_TEST_VECTORS")
    if not folder:
        pytest.skip("SENDLATER_TEST_VECTORS is not set")
    return json.loads((Path(folder) / f"{name}.json").read_bytes())


STRINGS = st.text('\x00\x08\x1f\x7f"\\/aZé\u2028\uffff😀')
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**53) + 1, 2**53 - 1) | STRINGS,
    lambda inner: st.lists(inner) | st.dictionaries(STRINGS, inner),
    max_leaves=10,
)


@given(VALUES)
def test_canonical_json_agrees_with_another_implementation(value: Any) -> None:
    assert canonical(value) == rfc8785.dumps(value)


def test_canonical_json_vectors() -> None:
    cases = vectors("canonical-json")
    for case in cases["accept"]:
        assert canonical(case["input"]) == case["canonical_utf8"].encode()
    assert parse_canonical(b"[" * cases["depth"]["accept"] + b"]" * cases["depth"]["accept"])
    for raw in (
        *(bytes.fromhex(case["input_hex"]) for case in cases["reject_hex"]),
        *(f"[{number}]".encode() for number in cases["reject_number_literals"]),
        b"[" * cases["depth"]["reject"] + b"]" * cases["depth"]["reject"],
    ):
        with pytest.raises(Refusal):
            parse_canonical(raw)


def test_timestamp_vectors() -> None:
    cases = vectors("timestamp")
    assert timestamp(parse_timestamp(cases["accept"][1])) == cases["accept"][1]
    for text in cases["accept"]:
        parse_timestamp(text)
    for text in cases["reject"]:
        with pytest.raises(Refusal):
            parse_timestamp(text)


def test_event_id_vectors() -> None:
    cases = vectors("event-id")
    for case in cases["cases"]:
        hashed = preimage(case["unsigned_event"])
        assert (content_id("event", hashed), digest(hashed)) == (case["event_id"], case["event_digest"])
        if retyped := case.get("retyped_id"):
            assert retype(case["event_id"], retyped.split(":")[1]) == retyped
    for case in cases["rejected_ids"]:
        with pytest.raises(Refusal):
            check_id(case["id"], case["id"].split(":")[1])


def test_signed_event_vectors() -> None:
    for case in vectors("signed-event-device")["cases"]:
        event, key = case["event"], SigningKey(bytes.fromhex(case["test_seed_hex"]))
        check_envelope(event)
        check_proof(event, key.verify_key)
        assert (
            sign_event(json.loads(preimage(event)), key, event["producer_proof"]["verification_method"])
            == event
        )


def test_proof_vectors() -> None:
    for case in vectors("proof-jws")["cases"]:
        key = SigningKey(bytes.fromhex(case["test_seed_hex"])).verify_key
        assert proof_verifies(case["actor_id"], case["proof"], key)
        assert not proof_verifies(case["actor_id"], case["proof"] | {"domain": "another"}, key)


def test_commit_signature_vector() -> None:
    case = vectors("realm-commit-signature")
    signature = case["commit"].pop("signature")
    authority = Authority(
        SigningKey(bytes.fromhex(case["seed_hex"])), signature["verification_method"], Dialect.A
    )
    assert authority.signature(COMMIT_CONTEXT, case["commit"], signature["created_at"]) == signature


def test_dpop_vector() -> None:
    case = vectors("dpop-proof")
    key, claims = SigningKey(bytes.fromhex(case["seed_hex"])).verify_key, case["claims"]
    assert keys.thumbprint(key) == case["jkt"]
    flaw = DpopVerifier().flaw(
        case["proof"], key, case["session_grant"], claims["htm"], claims["htu"], claims["iat"]
    )
    assert flaw is None


def test_key_segment_vector() -> None:
    case = vectors("derive-account-data-key")
    segment = sealing.segment(bytes.fromhex(case["namespace_key_hex"]), case["input_json"])
    assert case["key_prefix"] + segment == case["expected_key"]


def deliver(key: str, initial: Json, requests: list[Json]) -> Json:
    """Run requests against a store in its initial state, and report in the fixture's own terms."""
    store, start = Store(), initial["revision"]
    for revision in range(start):
        store.write(key, revision, initial.get("content"), "", {})
    accepted, conflicts = [], []
    seen: Json = {}
    for request in requests:
        name, before = request["id"], store.revision(key)
        try:
            write = store.write(key, request["expected_server_revision"], request.get("content"), "", {})
        except Refusal as refusal:
            seen[name] = "cas_conflict" if refusal.code == "cas_conflict" else "rejected"
            if refusal.code == "cas_conflict":
                conflicts.append(name)
                seen["conflict_current_revision"] = refusal.extras["current_revision"]
                seen["conflict_current_entry"] = refusal.extras.get("current_entry", {}).get("content")
        else:
            accepted.append(name)
            seen[f"{name}_revision"] = write.revision
        seen[f"{name}_revision_advanced"] = store.revision(key) != before
    current, first_round = store.current(key), {request["id"] for request in requests[:2]}
    return seen | {
        "accepted": accepted,
        "conflicts": conflicts,
        "retry_count": sum(name.startswith("merged") for name in accepted),
        "initial_success_count": len(first_round.intersection(accepted)),
        "initial_conflict_count": len(first_round.intersection(conflicts)),
        "rejected_write_fanout": len(store.log) > start + len(accepted),
        "revival_allowed": "stale_live_value" in accepted,
        "final_revision": store.revision(key),
        "final_content": current.get("current_entry", {}).get("content"),
        "final_tombstone": key not in store.live,
        "resource_get": "found" if key in store.live else "not_found",
        "not_found_current_revision": current["current_revision"],
        "current_entry_omitted": "current_entry" not in current,
    }


def test_compare_and_set_vectors() -> None:
    fixture = vectors("account-data-cas-convergence")
    cases = [each for case in fixture["cases"] for each in case.get("scenarios", [case]) if "initial" in each]
    assert len(cases) >= len(fixture["cases"]) - 1  # the one with no initial state never reaches the store
    for case in cases:
        requests = {request["id"]: request for request in case["requests"]}
        runs = [
            [*(requests[name] for name in delivery["order"]), delivery["merged_retry"]]
            for delivery in case.get("deliveries", [])
        ] or [[requests[name] for name in case.get("delivery_order", requests)]]
        key = case.get("account_data_key", fixture["account_data_key"])
        results = [deliver(key, case["initial"], run) for run in runs]
        equal = len({(result["final_revision"], result["final_content"]) for result in results}) == 1
        for result in results:
            result["all_delivery_orders_equal"] = equal
            assert {name: result[name] for name in case["expected"]} == case["expected"], case["name"]


def test_a_write_without_a_revision_never_reaches_the_store(client: Client) -> None:
    fixture = vectors("account-data-cas-convergence")
    [case] = [case for case in fixture["cases"] if "error" in case.get("expected", {})]
    key = fixture["account_data_key"]
    for request in case["requests"]:
        if request["operation"] == "delete":
            answer = client.entry("DELETE", key, client.tombstone(key, None))
        else:
            answer = client.entry("PUT", key, client.set_event(key, None))
        assert answer.problem == (422, case["expected"]["error"])
    assert client.entry("GET", key).json["current_revision"] == 0
