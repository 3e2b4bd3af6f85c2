from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dispatch.protocol.encoding import b64u
from dispatch.protocol.ids import (
    check_did_core,
    check_token_id,
    check_uuid_id,
    did_core_of,
    new_uuid_id,
    retype,
    token_id,
)
from tests.support.samples import STRAND, refusal, seeded

UUID = "019a0000-0000-7000-8000-00000000000b"


@seeded
@given(st.binary(min_size=32, max_size=32))
def test_a_token_id_is_valid_only_as_its_own_kind(sha256):
    event_id = token_id("event", sha256)

    assert check_token_id(event_id, "event") == event_id
    assert retype(event_id, "message") == token_id("message", sha256)
    refusal(check_token_id, event_id, "realm")


def test_only_the_sha256_suite_is_accepted():
    # Base64 spells the suite together with the top half of the next byte.
    for suite, following in product(range(256), range(0, 256, 16)):
        event_id = "ak:event:" + b64u(bytes([suite, following]) + bytes(31))
        if suite == 1:
            assert check_token_id(event_id, "event") == event_id
        else:
            error = refusal(check_token_id, event_id, "event")
            assert error.code == ("unsupported_digest_algorithm" if suite < 16 else "schema_violation")


@pytest.mark.parametrize("value", [STRAND[:-1], STRAND + "A", STRAND + "\n", STRAND[:-1] + "=", "", None])
def test_a_malformed_token_id_is_refused(value):
    refusal(check_token_id, value, "strand")


def test_new_uuid_ids_are_valid_and_distinct():
    assert len({check_uuid_id(new_uuid_id("device"), "device") for _ in range(100)}) == 100


@pytest.mark.parametrize(
    "uuid", [UUID.upper(), UUID.replace("-7", "-4"), UUID.replace("-8", "-c"), UUID + "\n", ""]
)
def test_only_a_lower_case_version_7_uuid_is_accepted(uuid):
    refusal(check_uuid_id, f"ak:device:{uuid}", "device")


@pytest.mark.parametrize(
    ("did", "core"),
    [
        ("did:webvh:QmScid:alice.example:users:a", "ak:did_core:webvh:QmScid"),
        ("did:web:alice.example:users:a", "ak:did_core:web:alice.example:users:a"),
        ("did:key:z6Mk", "ak:did_core:key:z6Mk"),
    ],
)
def test_a_did_projects_to_its_core(did, core):
    assert did_core_of(did) == check_did_core(core)


@pytest.mark.parametrize(
    "did",
    ["alice", "did:web:", "did:Web:a", "did:web:a#key", "did:webvh::a.example", "did:web:" + "a" * 600],
    ids=lambda did: did[:24],
)
def test_a_did_with_no_valid_core_is_refused(did):
    refusal(did_core_of, did)


@pytest.mark.parametrize("core", ["did:web:a", "ak:did_core:web:", "ak:did_core:web:a b", None])
def test_a_malformed_core_is_refused(core):
    refusal(check_did_core, core)
