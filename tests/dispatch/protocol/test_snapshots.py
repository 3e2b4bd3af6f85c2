from contextlib import suppress

import pytest

from dispatch.protocol.content import CIPHER_SUITE
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.events import Scope
from dispatch.protocol.snapshots import FOREVER, GroupRow, Snapshot, StrandState
from dispatch.protocol.timestamps import parse_timestamp
from tests.support.samples import CIRCLE, REALM, STRAND, damaged, refusal, some_id

IN_REALM, IN_CIRCLE = Scope(REALM), Scope(REALM, CIRCLE)
CIRCLE_STRAND = some_id("strand", "in the circle")

GOVERNOR = "ak:did_core:webvh:governor"


def read_strands(document, realm_id):
    snapshot = Snapshot(realm_id)
    list(snapshot.read(document))
    return snapshot.strands


def reader(**changes):
    terms = {"visibility": "private_plaintext", "data_classes": ["attachment_plaintext", "message_content"]}
    return {"service_id": GOVERNOR, **terms, **changes}


def readers(*services):
    return {"selector": {"kind": "realm_plaintext_visible_services"}, "value": {"services": list(services)}}


def circle(state):
    return {"selector": {"kind": "circle", "circle_id": CIRCLE}, "value": {"state": state}}


def strand(strand_id=STRAND, **changes):
    value = {"id": strand_id, "realm_id": REALM, "state": "active", "tracks": {"discussion": {}}, **changes}
    return {"selector": {"kind": "strand", "strand_id": strand_id}, "value": value}


def group(scope, **changes):
    value = {"cipher_suite": CIPHER_SUITE, "epoch": "4", **changes}
    return {"selector": {"kind": "mls_group", "scope_ref": scope.as_json()}, "value": value}


def state(scope, encrypted):
    return StrandState(scope, encrypted, group=GroupRow(4) if encrypted else None)


def genesis(purpose):
    return {"selector": {"kind": "realm_genesis"}, "value": {"purpose": purpose}}


def snapshot(*rows, visible=(IN_REALM, IN_CIRCLE)):
    heads = [{"stream_ref": scope.as_json()} for scope in visible]
    return {
        "realm_id": REALM,
        "current_state_entries": list(rows),
        "visible_stream_heads": heads,
        "signature": {"verification_method": "did:webvh:governor:station.example#notary-key"},
    }


BOTH = strand(), strand(CIRCLE_STRAND, scope_circle_id=CIRCLE)


@pytest.mark.parametrize("encrypted", [[], [IN_REALM], [IN_CIRCLE], [IN_REALM, IN_CIRCLE]])
def test_a_realm_and_its_circle_are_encrypted_separately(encrypted):
    assert read_strands(snapshot(*BOTH, *map(group, encrypted)), REALM) == {
        STRAND: state(IN_REALM, IN_REALM in encrypted),
        CIRCLE_STRAND: state(IN_CIRCLE, IN_CIRCLE in encrypted),
    }


@pytest.mark.parametrize(
    ("changes", "row"),
    [
        ({"current_key_access_revision": "3", "covered_key_access_revision": "3"}, GroupRow(4)),
        (
            {"current_key_access_revision": "3", "covered_key_access_revision": "2"},
            GroupRow(4, is_covered=False),
        ),
        ({"cipher_suite": "MLS_256_DHKEMX448_AES256GCM_SHA512_Ed448"}, GroupRow(None)),
        *(({"epoch": epoch}, GroupRow(None)) for epoch in (4, "-4", "\u0664", "9" * 5000, None)),
    ],
)
def test_a_group_has_an_epoch_only_under_our_scheme_and_is_encrypted_under_any(changes, row):
    found = read_strands(snapshot(strand(), group(IN_REALM, **changes)), REALM)[STRAND]

    assert (found.encrypted, found.group) == (True, row)


def test_a_strand_whose_stream_is_not_visible_is_never_taken_for_plaintext():
    assert read_strands(snapshot(*BOTH, visible=[IN_REALM]), REALM).keys() == {STRAND}
    assert read_strands(snapshot(*BOTH, group(IN_CIRCLE), visible=[]), REALM) == {
        CIRCLE_STRAND: state(IN_CIRCLE, encrypted=True)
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
        ([strand(tracks={"synthesis": {}})], "track_disabled", "track_disabled"),
        ([strand(tracks={"discussion": True})], "track_disabled", "track_disabled"),
        ([strand(tracks=None)], "track_disabled", "track_disabled"),
        ([strand(scope_circle_id=CIRCLE), circle("active")], None, None),
        ([strand(scope_circle_id=CIRCLE), circle("archived")], "circle_not_active", "circle_not_active"),
        ([strand(), circle("archived")], None, None),
        ([strand(), genesis("direct_conversation")], "unsupported_scope", "unsupported_scope"),
    ],
)
def test_a_strand_says_why_it_takes_no_message(rows, for_plaintext, for_ciphertext):
    state = read_strands(snapshot(*rows, readers(reader())), REALM)[STRAND]

    assert (state.refusal(True, 1), state.refusal(False, 1)) == (for_plaintext, for_ciphertext)


@pytest.mark.parametrize(
    "settings",
    [
        [],
        [readers()],
        [readers(reader(service_id="ak:did_core:webvh:another"))],
        [readers(reader(visibility="metadata_only"))],
        [readers(reader(data_classes=["attachment_plaintext"]))],
        [readers(reader(data_classes="message_content"))],
        [readers(reader(data_classes=[]), reader(service_id="ak:did_core:webvh:another"))],
        [readers(reader(expires_at="tomorrow"))],
        [readers(reader()), readers()],
        [{"selector": readers()["selector"]}],
    ],
)
def test_a_realm_that_does_not_name_its_governing_station_takes_only_ciphertext(settings):
    for state in read_strands(snapshot(*BOTH, *settings), REALM).values():
        assert (state.refusal(True, 1), state.refusal(False, 1)) == ("plaintext_not_allowed", None)


@pytest.mark.parametrize("signature", [None, {}, {"verification_method": "did:web:another.example#key"}])
def test_the_governing_station_is_the_one_that_signed_the_snapshot(signature):
    document = snapshot(strand(), readers(reader(), reader(service_id=None))) | {"signature": signature}

    assert read_strands(document, REALM)[STRAND].refusal(True, 1) == "plaintext_not_allowed"


def test_plaintext_stops_early_enough_for_a_station_whose_clock_is_ahead():
    expiring, end = reader(expires_at="2030-01-01T00:00:00.000Z"), parse_timestamp("2030-01-01T00:00:00.000Z")
    state = read_strands(snapshot(strand(), readers(expiring)), REALM)[STRAND]

    assert [state.refusal(True, end - early) for early in (60_000, 30_000)] == [None, "plaintext_not_allowed"]
    renewed = read_strands(snapshot(strand(), readers(expiring, reader(), expiring)), REALM)[STRAND]
    assert renewed.plaintext_until == FOREVER


def test_a_snapshot_of_another_realm_is_refused():
    assert "another Realm" in str(refusal(read_strands, snapshot(strand()), some_id("realm", "other")))


def test_a_damaged_snapshot_is_refused_or_read_into_well_formed_strands():
    for value in (
        None,
        [],
        *damaged(snapshot(*BOTH, group(IN_CIRCLE), genesis("collaboration"), readers(reader()), circle("x"))),
    ):
        with suppress(ProtocolError):
            assert read_strands(value, REALM).keys() <= {STRAND, CIRCLE_STRAND}


@pytest.mark.parametrize("scope", [IN_REALM, IN_CIRCLE])
def test_a_group_whose_scope_cannot_be_read_is_never_taken_for_no_group(scope):
    for scope_ref in damaged(scope.as_json()):
        if isinstance(scope_ref.get("kind"), str) and scope_ref["kind"] != scope.as_json()["kind"]:
            continue  # A well-formed scope of a kind that sendlater does not write to.
        row = {"selector": {"kind": "mls_group", "scope_ref": scope_ref}}
        refusal(read_strands, snapshot(*BOTH, row), REALM)
