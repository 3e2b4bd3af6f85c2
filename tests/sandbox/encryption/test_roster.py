import pytest
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from dispatch import mls
from sandbox import faults
from tests.support.bare_client import b64, digest, jcs
from tests.support.bare_member import unb64, without


def verifies(public_key, signature, message):
    try:
        Ed25519PublicKey.from_public_bytes(unb64(public_key)).verify(unb64(signature), message)
    except InvalidSignature:
        return False
    return True


def is_signed(key, domain, signed):
    proof, message = signed["signature"], f"{domain}\n".encode() + jcs(without(signed, "signature"))
    assert proof["kid"] == key["verification_method"]
    return verifies(key["public_key_base64url"], proof["signature"], message)


def pages_of(member, query):
    pages = [member.roster(query).json]
    while cursor := pages[-1]["roster"].get("next_cursor"):
        pages.append(member.roster(query | {"cursor": cursor}).json)
    return pages


def flaws_in(member, room):
    """Everything that a joiner would find wrong with its Welcome's claim, proof and roster."""
    [welcome], found = member.welcomes(), set()
    pages = pages_of(member, member.group_query(room))
    [manifest] = {jcs(page["roster"]["manifest"]): page["roster"]["manifest"] for page in pages}.values()
    records = [record for page in pages for record in page["roster"]["records"]]
    adds, key_rows = records[1:], [row for page in pages for row in page["add_signing_keys"]]
    assert (manifest["page_count"], manifest["total_record_count"]) == (len(pages), len(records))
    assert [row["record_digest"] for row in key_rows] == [digest(jcs(record)) for record in adds]

    leaves = {(jcs(records[0]["actor_id"]), records[0]["leaf_signature_key_base64url"])}
    for record, row in zip(adds, key_rows, strict=True):
        attestation, leaf = (
            record["attestation"],
            mls.parse_add_proposal(unb64(record["proposal_wire_base64url"])).leaf,
        )
        leaves.add((leaf.identity, attestation["leaf_signature_key_base64url"]))
        if not is_signed(row["attestation_signing_key"], "ak.mls_add_authority_attestation.v1", attestation):
            found.add("attestation_signature")
        if not is_signed(
            row["claim_receipt_signing_key"],
            "ak.peer-keypackage-claim-receipt-v1",
            attestation["claim_receipt"],
        ):
            found.add("claim_signature")
    proof = welcome["producer_proof"]
    signed = b"ak.mls_welcome_delivery_signature.v1\n" + jcs(without(proof, "sig"))
    assert proof["signed_digest"] == digest(jcs(without(welcome, "producer_proof")))
    in_tree = {(leaf.identity, b64(leaf.signature_key)) for leaf in member.join(welcome).leaves.values()}
    checks = {
        "manifest_signature": is_signed(
            pages[0]["manifest_signing_key"], "ak.mls_roster_authority_manifest.v1", manifest
        ),
        "records_digest": manifest["records_digest"] == digest(jcs(records)),
        "omit_leaf": in_tree == leaves,
        "proof": verifies(records[0]["leaf_signature_key_base64url"], proof["sig"], signed),
        "claim_gone": member.claim(welcome).status == 200,
    }
    return found | {name for name, holds in checks.items() if not holds}


@pytest.mark.parametrize("foreign", [False, True])
def test_a_roster_of_several_pages_accounts_for_every_leaf(box, alice, member, foreign):
    member.upload()
    room = alice.mls.add_realm(members=15, foreign=foreign)
    assert flaws_in(member, room) == set()
    pages = pages_of(member, member.group_query(room))
    assert [len(page["roster"]["records"]) for page in pages] == [8, 8, 1]
    attestors = [page["roster"]["records"][-1]["attestation"]["attestor_station_id"] for page in pages]
    assert attestors == [box.other_station_id if foreign else box.service_id] * 2 + [box.service_id]


@pytest.mark.parametrize(
    "flaw", ["omit_leaf", "manifest_signature", "attestation_signature", "records_digest"]
)
def test_a_roster_can_be_wrong_in_one_thing_and_right_again(member, room, flaw):
    room.spoil_roster(flaw)
    assert flaws_in(member, room) == {flaw}
    room.spoil_roster(None)
    assert flaws_in(member, room) == set()


@pytest.mark.parametrize("flaw", ["proof", "claim_gone", "claim_signature"])
def test_a_welcome_can_be_wrong_in_one_thing(alice, member, flaw):
    alice.mls.running = False
    member.upload()
    room = alice.mls.add_realm()
    room.add_device(flaw)
    assert flaws_in(member, room) == {flaw}


@pytest.mark.parametrize("options", [{"roster_page": 2}])
def test_a_commit_between_two_pages_voids_the_cursor_but_not_the_target(box, member, room):
    query = member.group_query(room)
    box.inject(faults.Meanwhile(room.add_members), "roster", match="cursor")
    cursor = member.roster(query).json["roster"]["next_cursor"]
    assert member.roster(query | {"cursor": cursor}).problem == (400, "cursor_invalid")
    manifest = pages_of(member, query)[1]["roster"]["manifest"]
    assert (manifest["total_record_count"], manifest["authority_head_commit_event_ref"]) == (
        3,
        room.state_ref,
    )


def test_a_roster_can_be_unavailable_at_first_and_is_only_for_its_own_target(box, member, room):
    query = member.group_query(room)
    room.fail_roster(1)
    assert [member.roster(query).status for _ in range(2)] == [503, 200]
    for wrong in (
        {"target_epoch": "1"},
        {"target_epoch": "9"},
        {"mls_group_id": "x"},
        {"realm_id": box.add_holder("bob").realm_id},
    ):
        assert member.roster(query | wrong).problem == (404, "not_found")
    assert member.roster(query | {"target_epoch": 2}).problem == (422, "schema_violation")


def test_the_genesis_and_the_base_of_a_recovery_have_their_material(member, room):
    base = {"epoch": str(room.epoch), "group_state_event_id": room.state_ref}
    room.recover()
    query = member.group_query(room)
    [page] = pages_of(member, query)
    manifest, recovery = page["roster"]["manifest"], page["roster"]["records"][-1]

    def public_group(source, prefix, state):
        refs = {name: source[prefix + name] for name in ("group_info_ref", "ratchet_tree_ref")}
        answer = member.material(query | state | refs).json
        blobs = [unb64(answer[f"{name}_base64url"]) for name in ("group_info", "ratchet_tree")]
        assert ["ak:blob:" + digest(blob) for blob in blobs] == list(refs.values())
        return mls.verify_group_info(*blobs)

    genesis = public_group(manifest, "", {"epoch": "0", "group_state_event_id": room.genesis_ref})
    assert (
        b64(genesis.leaves[0].signature_key) == page["roster"]["records"][0]["leaf_signature_key_base64url"]
    )
    commit = unb64(recovery["commit_event"]["payload"]["commit_base64url"])
    joiner = mls.verify_external_commit(public_group(recovery, "base_", base), commit).committer
    assert page["recovery_signing_keys"] == [
        {"record_digest": digest(jcs(recovery)), "public_key_base64url": b64(joiner.signature_key)}
    ]


@pytest.mark.parametrize("options", [{"mls_spelling": "A"}])
def test_a_station_can_write_the_earlier_names(member, room):
    [welcome], query = member.welcomes(), member.group_query(room)
    page = member.roster(query)
    manifest = page.json["roster"]["manifest"]
    refs = {name: manifest[name] for name in ("group_info_ref", "ratchet_tree_ref")}
    material = member.material(query | refs | {"epoch": "0", "group_state_event_id": room.genesis_ref})
    everything = b"".join([jcs(welcome), jcs(member.commits(room)[2]), page.body, material.body])

    assert b"base64url" not in everything
    for name in (
        "ciphertext_b64",
        "commit_bytes_b64",
        "proposal_wire_b64u",
        "ratchet_tree_bytes_b64",
        "total_records",
    ):
        assert f'"{name}"'.encode() in everything
    assert "sig" in manifest["signature"]
