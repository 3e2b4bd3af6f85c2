from contextlib import suppress

import pytest

from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.events import Scope
from dispatch.protocol.snapshots import StrandState, read_strands
from tests.dispatch.protocol.samples import CIRCLE, REALM, STRAND, damaged, refusal, some_id

IN_REALM, IN_CIRCLE = Scope(REALM), Scope(REALM, CIRCLE)
CIRCLE_STRAND = some_id("strand", "in the circle")


def strand(strand_id=STRAND, **changes):
    value = {"id": strand_id, "realm_id": REALM, "state": "active", "tracks": {"discussion": {}}, **changes}
    return {"selector": {"kind": "strand", "strand_id": strand_id}, "value": value}


def group(scope):
    return {"selector": {"kind": "mls_group", "scope_ref": scope.as_json()}, "value": {"epoch": 4}}


def genesis(purpose):
    return {"selector": {"kind": "realm_genesis"}, "value": {"purpose": purpose}}


def snapshot(*rows, visible=(IN_REALM, IN_CIRCLE)):
    heads = [{"stream_ref": scope.as_json()} for scope in visible]
    return {"realm_id": REALM, "current_state_entries": list(rows), "visible_stream_heads": heads}


BOTH = strand(), strand(CIRCLE_STRAND, scope_circle_id=CIRCLE)


@pytest.mark.parametrize("encrypted", [[], [IN_REALM], [IN_CIRCLE], [IN_REALM, IN_CIRCLE]])
def test_a_realm_and_its_circle_are_encrypted_separately(encrypted):
    assert read_strands(snapshot(*BOTH, *map(group, encrypted)), REALM) == {
        STRAND: StrandState(IN_REALM, IN_REALM in encrypted),
        CIRCLE_STRAND: StrandState(IN_CIRCLE, IN_CIRCLE in encrypted),
    }


def test_a_strand_whose_stream_is_not_visible_is_never_taken_for_plaintext():
    assert read_strands(snapshot(*BOTH, visible=[IN_REALM]), REALM).keys() == {STRAND}
    assert read_strands(snapshot(*BOTH, group(IN_CIRCLE), visible=[]), REALM) == {
        CIRCLE_STRAND: StrandState(IN_CIRCLE, encrypted=True)
    }


def test_rows_of_other_kinds_and_strands_without_a_value_are_passed_over():
    rows = {"selector": {"kind": "membership"}}, {"selector": strand(CIRCLE_STRAND)["selector"]}, strand()

    assert read_strands(snapshot(*rows), REALM).keys() == {STRAND}


@pytest.mark.parametrize(
    ("rows", "for_plaintext", "for_ciphertext"),
    [
        ([strand(), genesis("collaboration")], None, None),
        ([strand(), group(IN_REALM)], "scope_encrypted", None),
        ([strand(state="archived")], "strand_not_active", "strand_not_active"),
        ([strand(state="redacted"), group(IN_REALM)], "strand_not_active", "strand_not_active"),
        ([strand(tracks={"discussion": {"enabled": False}})], "track_disabled", "track_disabled"),
        ([strand(), genesis("direct_conversation")], "unsupported_scope", "unsupported_scope"),
    ],
)
def test_a_strand_says_why_it_takes_no_message(rows, for_plaintext, for_ciphertext):
    state = read_strands(snapshot(*rows), REALM)[STRAND]

    assert (state.refusal(plaintext=True), state.refusal(plaintext=False)) == (for_plaintext, for_ciphertext)


def test_a_snapshot_of_another_realm_is_refused():
    assert "another Realm" in str(refusal(read_strands, snapshot(strand()), some_id("realm", "other")))


def test_a_damaged_snapshot_is_refused_or_read_into_well_formed_strands():
    for value in (None, [], *damaged(snapshot(*BOTH, group(IN_CIRCLE), genesis("collaboration")))):
        with suppress(ProtocolError):
            assert read_strands(value, REALM).keys() <= {STRAND, CIRCLE_STRAND}


@pytest.mark.parametrize("scope", [IN_REALM, IN_CIRCLE])
def test_a_group_whose_scope_cannot_be_read_is_never_taken_for_no_group(scope):
    for scope_ref in damaged(scope.as_json()):
        if isinstance(scope_ref.get("kind"), str) and scope_ref["kind"] != scope.as_json()["kind"]:
            continue  # A well-formed scope of a kind that sendlater does not write to.
        row = {"selector": {"kind": "mls_group", "scope_ref": scope_ref}}
        refusal(read_strands, snapshot(*BOTH, row), REALM)
