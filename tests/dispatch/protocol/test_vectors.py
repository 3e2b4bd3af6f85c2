"""Arkret's published vectors, reproduced."""

import json
from datetime import datetime

from dispatch.protocol import canonical
from dispatch.protocol.account_data import derive_key_segment
from dispatch.protocol.commits import check_commit, has_derived_id
from dispatch.protocol.dpop import DpopKey, grant_hash
from dispatch.protocol.encoding import b64u, digest, from_b64u
from dispatch.protocol.events import (
    Scope,
    Signer,
    derive_event_id,
    event_hash,
    load_signed_event,
    proof_binding,
    sign_event,
    unsigned_event,
)
from dispatch.protocol.hlc import Hlc, next_hlc
from dispatch.protocol.ids import AccountId, check_token_id, did_core_of, retype, token_id
from dispatch.protocol.plans import PLAN_PREFIX, Plan, merge_plans
from dispatch.protocol.signing import SigningKey
from dispatch.protocol.timestamps import format_timestamp, from_datetime, parse_timestamp
from tests.support.samples import PLAN, refusal, without
from tests.support.vectors import load_vector, vector_folder

CLAIMED_ELSEWHERE = {"account-data-cas-convergence": "tests/dispatch/station/test_account_data.py"}
CLAIMED_HERE = set()


def reproduces(name):
    """Make a test of a function that takes this vector, and record the claim."""
    CLAIMED_HERE.add(name)

    def decorate(check):
        def test():
            check(load_vector(name))

        return test

    return decorate


def each(cases):
    assert cases, "an empty list would pass without checking anything"
    return cases


def plan_with(members):
    value = {**PLAN.as_json(), **members}
    return Plan.parse(value, PLAN_PREFIX + value["scheduled_send_id"])


def did_key(public_key):
    alphabet = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
    number, digits = int.from_bytes(b"\xed\x01" + public_key), ""
    while number:
        number, digit = divmod(number, 58)
        digits = alphabet[digit] + digits
    return "did:key:z" + digits


def test_every_vector_file_is_claimed_by_a_test():
    assert {path.stem for path in vector_folder().glob("*.json")} == CLAIMED_HERE | CLAIMED_ELSEWHERE.keys()


@reproduces("canonical-json")
def test_canonical_bytes_match(vector):
    for case in each(vector["accept"]):
        data = canonical.encode(case["input"])
        assert data == case["canonical_utf8"].encode()
        assert canonical.decode_canonical(data) == case["input"]
        if "digest" in case:
            assert digest(data) == case["digest"]


@reproduces("canonical-json")
def test_forbidden_bytes_and_numbers_are_refused(vector):
    for case in each(vector["reject_hex"]):
        refusal(canonical.decode, bytes.fromhex(case["input_hex"]))
    for literal in each(vector["reject_number_literals"]):
        assert "plain integer" in str(refusal(canonical.decode, f'{{"n":{literal}}}'.encode()))


@reproduces("canonical-json")
def test_depth_is_bounded_in_both_directions(vector):
    for opening, closing in [(b"[", b"]"), (b'{"a":', b"}")]:
        deepest, too_deep = (
            opening * vector["depth"][verdict] + b"0" + closing * vector["depth"][verdict]
            for verdict in ("accept", "reject")
        )
        assert canonical.encode(canonical.decode(deepest)) == deepest
        assert refusal(canonical.decode, too_deep).code == "structure_depth_exceeded"
        assert refusal(canonical.encode, json.loads(too_deep)).code == "structure_depth_exceeded"


@reproduces("encoding-basics")
def test_digests_match(vector):
    plain, encrypted = vector["canonical_json"], vector["encrypted_envelope_digest"]
    data = canonical.encode(plain["input"])
    ciphertext = from_b64u(encrypted["ciphertext_base64url"], "the ciphertext")

    assert (data.decode(), digest(data)) == (plain["expected_canonical_bytes_utf8"], plain["expected_digest"])
    assert (
        digest(canonical.encode(encrypted["payload_metadata"]) + ciphertext) == encrypted["expected_digest"]
    )


@reproduces("encoding-basics")
def test_ranked_ids_are_accepted_and_order_bytewise(vector):
    rows = sorted(vector["rank_order"], key=lambda row: row["rank"].encode())

    assert [check_token_id(row["strand_id"], "strand") for row in each(rows)] == vector["expected_order"]
    assert all(check_token_id(row["list_id"], "space") for row in rows)


@reproduces("timestamp")
def test_timestamps_are_accepted_refused_and_floored(vector):
    for text in each(vector["accept"]):
        assert format_timestamp(parse_timestamp(text)) == text
    for text in each(vector["reject"]):
        refusal(parse_timestamp, text)
    for case in each(vector["floor"]):
        assert format_timestamp(from_datetime(datetime.fromisoformat(case["input"]))) == case["output"]


@reproduces("hlc")
def test_hlcs_order_and_a_malformed_one_is_refused(vector):
    ordered = sorted(map(Hlc.parse, each(vector["order"]["input"])))

    assert list(map(str, ordered)) == vector["order"]["ascending"]
    refusal(Hlc.parse, canonical.decode(bytes.fromhex(vector["malformed_json_hex"]))["hlc"])


@reproduces("hlc")
def test_a_full_hlc_counter_waits_for_the_clock(vector):
    case = vector["overflow"]
    last, now = Hlc.parse(case["last_emitted"]), int(case["clock_ms_hex"], 16)

    assert refusal(next_hlc, now, last.node, last).code == "hlc_overflow"
    assert str(next_hlc(now + 1, last.node, last)) == case["next_once_clock_advances"]


@reproduces("event-id")
def test_event_ids_match(vector):
    for case in each(vector["cases"]):
        event, event_id = case["unsigned_event"], case["event_id"]
        assert derive_event_id(event) == check_token_id(event_id, "event")
        assert "sha256:" + event_hash(event).hex() == case["event_digest"]
        assert from_b64u(event_id.removeprefix("ak:event:"), "the token").hex() == case["token_hex"]
        if "retyped_id" in case:
            assert retype(event_id, event["kind"].split(".")[1]) == case["retyped_id"]
        if "preimage_utf8" in case:
            assert canonical.encode(event).decode() == case["preimage_utf8"]


@reproduces("event-id")
def test_reserved_bits_are_refused_and_every_hash_bit_counts(vector):
    for case in each(vector["rejected_ids"]):
        error = refusal(check_token_id, case["id"], case["id"].split(":")[1])
        assert (error.code, "reserved" in str(error)) == ("schema_violation", True)

    pair = vector["one_bit_apart"]
    hashes = [from_b64u(check_token_id(one, "event")[-44:], "the token")[1:] for one in pair]
    assert (int.from_bytes(hashes[0]) ^ int.from_bytes(hashes[1])).bit_count() == 1
    assert [token_id("event", sha256) for sha256 in hashes] == pair


@reproduces("proof-jws")
def test_a_detached_proof_matches(vector):
    for case in each(vector["cases"]):
        key = SigningKey(bytes.fromhex(case["test_seed_hex"]))
        binding = proof_binding(case["actor_id"], case["proof"])
        assert b64u(key.public_key) == case["public_key_b64u"]
        assert digest(binding) == case["binding_digest"]
        assert key.detached_jws(binding) == case["proof"]["jws"]


@reproduces("signed-event-device")
def test_a_device_signed_event_is_rebuilt_from_its_parts(vector):
    for case in each(vector["cases"]):
        event, key = case["event"], SigningKey(bytes.fromhex(case["test_seed_hex"]))
        account = AccountId(**event["actor_id"]["account_id"])
        method = event["producer_proof"]["verification_method"]
        created_at = parse_timestamp(event["created_at"])

        unsigned = unsigned_event(
            event["kind"], account, Scope(event["realm_id"]), created_at, event["payload"]
        )
        signed = sign_event(unsigned, Signer(method, key))

        assert signed.envelope == event
        assert load_signed_event(canonical.encode(event), event["event_id"]) == signed
        assert did_core_of(method.partition("#")[0]) == account.principal_id
        assert b64u(key.public_key) == case["public_key_b64u"]
        assert did_key(key.public_key) == case["public_key_did"]


@reproduces("realm-commit-signature")
def test_a_published_commit_passes_although_its_id_is_a_placeholder(vector):
    commit = vector["commit"]

    assert check_commit(commit, commit["event_ref"], Scope(commit["realm_id"]).as_json()) == commit
    assert canonical.encode(without(commit, "signature")).decode() == vector["unsigned_jcs"]
    assert not has_derived_id(commit)


@reproduces("realm-commit-signature")
def test_a_commit_signature_matches(vector):
    signature, key = vector["commit"]["signature"], SigningKey(bytes.fromhex(vector["seed_hex"]))
    message = signature["context"].encode() + b"\n" + canonical.encode(without(signature, "sig"))

    assert message.decode() == vector["signing_input"]
    assert b64u(key.sign(message)) == signature["sig"]
    assert b64u(key.public_key) == vector["public_key_b64u"]


@reproduces("dpop-ath")
def test_the_grant_hash_matches(vector):
    assert grant_hash(vector["session_grant"]) == vector["ath"]


@reproduces("dpop-proof")
def test_a_dpop_proof_matches(vector):
    key = DpopKey(bytes.fromhex(vector["seed_hex"]))
    proof = key.sign(vector["claims"])

    assert proof == vector["proof"]
    assert canonical.decode(from_b64u(proof.partition(".")[0], "the header")) == vector["header"]
    assert key.thumbprint == vector["jkt"]
    assert grant_hash(vector["session_grant"]) == vector["claims"]["ath"]


@reproduces("derive-account-data-key")
def test_a_key_segment_matches(vector):
    namespace = bytes.fromhex(vector["namespace_key_hex"])
    segment = derive_key_segment(namespace, canonical.encode(vector["input_json"]))

    assert vector["key_prefix"] + segment == vector["expected_key"]


@reproduces("scheduled-send-due")
def test_a_plan_is_due_from_its_very_millisecond(vector):
    for case in each(vector["cases"]):
        assert plan_with({"send_at": case["send_at"]}).is_due(parse_timestamp(vector["now"])) is case["due"]


@reproduces("scheduled-send-merge")
def test_plans_merge_by_hlc(vector):
    plans = {None: None} | {name: plan_with(members) for name, members in vector["plans"].items()}
    for case in each(vector["cases"]):
        local, remote = plans[case["local"]], plans[case["remote"]]
        if case["expected"] == "error":
            refusal(merge_plans, local, remote)
        else:
            assert merge_plans(local, remote) == plans[case["expected"]]
