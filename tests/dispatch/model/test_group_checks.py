"""Each of Arkret's checks on a claim, a Welcome, a roster and a Commit is tripped, and gives its own phrase.

One real joining is recorded. A roster is signed anew after each change, so that only the check at hand can fail.
"""

import copy
import os
from contextlib import suppress
from dataclasses import dataclass, field, replace

import pytest
from blake3 import blake3

from dispatch.duties.groups import following
from dispatch.mls import Group
from dispatch.model.group_commits import Refused, apply_commit, check_capabilities, checking
from dispatch.model.group_joining import Invitation
from dispatch.model.group_roster import Roster
from dispatch.model.groups import Trouble
from dispatch.protocol import canonical
from dispatch.protocol.encoding import b64u, digest, from_b64u
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.events import Signer, derive_event_id
from dispatch.protocol.group_events import REQUIRED_CAPABILITIES_EXTENSION, encode_capabilities
from dispatch.protocol.key_packages import CLAIM_RECEIPT
from dispatch.protocol.signing import SigningKey
from dispatch.protocol.statements import sign_statement, without
from dispatch.station.parsing import lenient_object
from tests.fuzz.mutating import crashes, mutants
from tests.support.membership import ask, consenting, wait_in_step
from tests.support.values import content_id

KEY = SigningKey(os.urandom(32))
OTHER_EVENT, OTHER_REALM = content_id("event", "other"), content_id("realm", "other")
OTHER_STATION, OTHER_KEY = "ak:did_core:webvh:zother", b64u(SigningKey(bytes(range(32))).public_key)
# The places of the recorded roster's records.
GENESIS, FIRST_ADD, RECOVERY, OURS = 0, 1, 3, 4


@dataclass
class Recording:
    invitations: list = field(default_factory=list)
    pages: list = field(default_factory=list)
    materials: list = field(default_factory=list)
    commits: list = field(default_factory=list)


@pytest.fixture(scope="module")
def _recording():
    return Recording()


@pytest.fixture
def recorded(_recording, request):
    if not _recording.commits:
        rig, box = request.getfixturevalue("rig"), request.getfixturevalue("make_box")()
        with pytest.MonkeyPatch.context() as patch:
            spy(patch, Invitation, "join", _recording.invitations, lambda invitation: invitation)
            spy(patch, Roster, "add_page", _recording.pages, lambda _, page: page)
            spy(patch, Roster, "check_material", _recording.materials, lambda *arguments: arguments[2])
            spy(patch, following, "apply_commit", _recording.commits, lambda *arguments: arguments)
            room = consenting(rig, box).mls.add_realm(members=2, foreign=True)
            room.recover()
            rig.start()
            wait_in_step(rig, room)
            room.update()
            room.recover(finish=False)
            ask(rig, room)
            wait_in_step(rig, room)
            rig.stop()
    return _recording


def spy(patch, owner, name, calls, keep):
    real = getattr(owner, name)
    patch.setattr(owner, name, lambda *arguments: calls.append(keep(*arguments)) or real(*arguments))


def changed(document, path, value):
    """A copy with the member at this dotted path set, or passed through a function."""
    document = inner = copy.deepcopy(document)
    *parents, last = (int(name) if name.isdigit() else name for name in path.split("."))
    for name in parents:
        inner = inner[name]
    inner[last] = value(inner[last]) if callable(value) else value
    return document


def refusal(call, *arguments):
    with pytest.raises(Refused) as raised:
        call(*arguments)
    return raised.value


def signed_anew(statement, domain):
    kid = statement["signature"]["kid"]
    key = {"verification_method": kid, "public_key_base64url": b64u(KEY.public_key)}
    return sign_statement(Signer(kid, KEY), domain, without(statement, "signature")), key


def pages_of(recorded, path=None, value=None):
    """The roster in pages of two records, with one change to its `records` or its `manifest`."""
    [real] = recorded.pages
    parts = {"records": real["roster"]["records"], "manifest": real["roster"]["manifest"]}
    is_of_manifest = path is not None and path.startswith("manifest")
    records = (parts if path is None or is_of_manifest else changed(parts, path, value))["records"]
    signed, rows = [], []
    for record in copy.deepcopy(records):
        row = dict(real["recovery_signing_keys"][0]) if record["kind"] == "recovery" else {}
        if attestation := record.get("attestation"):
            receipt = signed_anew(attestation["claim_receipt"], CLAIM_RECEIPT)
            attestation["claim_receipt"], row["claim_receipt_signing_key"] = receipt
            attested = signed_anew(attestation, "ak.mls_add_authority_attestation.v1")
            record["attestation"], row["attestation_signing_key"] = attested
        signed.append(record)
        rows.append((record["kind"], row | {"record_digest": digest(canonical.encode(record))}))
    starts = range(0, len(signed), 2)
    counts = {"total_record_count": len(signed), "page_count": len(starts)}
    parts = {"manifest": parts["manifest"] | counts | {"records_digest": digest(canonical.encode(signed))}}
    manifest = (changed(parts, path, value) if is_of_manifest else parts)["manifest"]
    manifest, key = signed_anew(manifest, "ak.mls_roster_authority_manifest.v1")
    return [
        {
            "roster": {
                "manifest": copy.deepcopy(manifest),
                "page_index": at // 2,
                "records": signed[at : at + 2],
            }
            | ({} if at == starts[-1] else {"next_cursor": "more"}),
            "manifest_signing_key": key,
            **{
                f"{kind}_signing_keys": [row for of, row in rows[at : at + 2] if of == kind]
                for kind in ("add", "recovery")
            },
        }
        for at in starts
    ]


def admit(recorded, pages, materials=None):
    [invitation] = recorded.invitations
    receipt, _ = signed_anew(invitation.claim["claim_receipt"], CLAIM_RECEIPT)
    invitation = replace(invitation, claim=invitation.claim | {"claim_receipt": receipt})
    roster = Roster(invitation.welcome.scope, invitation.commit, invitation.device.account)
    for page in pages:
        roster.add_page(page)
    for material, answer in zip(roster.materials, materials or recorded.materials, strict=False):
        roster.check_material(material, answer)
    ours, author = invitation.vouched_by(roster, invitation.join())
    invitation.check_proof(author.signature_key)
    return ours


def test_the_roster_passes_when_it_is_signed_anew_without_a_change(recorded):
    kinds = [record["kind"] for record in recorded.pages[0]["roster"]["records"]]
    [claim] = recorded.invitations[0].claim["claims"]

    assert admit(recorded, pages_of(recorded)).authorization_event_ref == claim["device_authorize_event_id"]
    assert kinds == ["genesis", "add", "add", "recovery", "add"]


@pytest.mark.parametrize(
    ("path", "value", "phrase"),
    [
        ("manifest.target_epoch", "99", "answers another question"),
        ("manifest.governance_station_id", OTHER_STATION, "manifest is signed by another Station"),
        ("manifest.page_count", 4, "ends early"),
        ("manifest.page_count", 2, "more pages than its manifest says"),
        ("manifest.page_count", 5000, "too many pages"),
        ("manifest.total_record_count", 4, "another number of records"),
        ("manifest.records_digest", digest(b""), "roster was altered"),
        ("manifest.ratchet_tree_ref", f"ak:blob:{digest(b'')}", "does not match its reference"),
        ("records", lambda every: every[1:], "does not begin with its one genesis"),
        ("records", lambda every: [*every, every[GENESIS]], "does not begin with its one genesis"),
        ("records", lambda every: [every[0], every[2], every[1], *every[3:]], "records are out of order"),
        ("records", lambda every: [every[0], *every[2:]], "a leaf that its roster does not list"),
        (f"records.{GENESIS}.genesis_event_ref", OTHER_EVENT, "two geneses"),
        (
            f"records.{GENESIS}.leaf_signature_key_base64url",
            OTHER_KEY,
            "not the leaf that the group's material",
        ),
        (
            f"records.{GENESIS}.endpoint.device_id",
            "another",
            "does not list the device that made the Welcome",
        ),
        (f"records.{FIRST_ADD}.kind", "guest", "of an unknown kind"),
        (f"records.{FIRST_ADD}.commit_event_ref", OTHER_EVENT, "for another group or Commit"),
        (f"records.{FIRST_ADD}.attestation.realm_id", OTHER_REALM, "for another group or Commit"),
        (f"records.{FIRST_ADD}.attestation.attestor_station_id", OTHER_STATION, "signed by another Station"),
        (
            f"records.{FIRST_ADD}.attestation.claim_receipt.destination_id",
            OTHER_STATION,
            "that took the claim",
        ),
        (
            f"records.{FIRST_ADD}.attestation.claim_receipt.signature.kid",
            "did:webvh:zother:a#k",
            "receipt is signed",
        ),
        (
            f"records.{FIRST_ADD}.attestation.leaf_signature_key_base64url",
            OTHER_KEY,
            "Add is of another leaf",
        ),
        (f"records.{FIRST_ADD}.attestation.actor_id.kind", "agent", "Add is of another leaf"),
        (
            f"records.{RECOVERY}.commit_event.created_at",
            "2020-01-01T00:00:00.000Z",
            "does not hash to its id",
        ),
        (f"records.{RECOVERY}.commit_event.producer_proof.created_at", "", "signature of a recovery's Event"),
        (f"records.{RECOVERY}.covering_commit.event_ref", OTHER_EVENT, "commit names another Event"),
        (f"records.{RECOVERY}.base_group_info_ref", f"ak:blob:{digest(b'')}", "does not match its reference"),
        (f"records.{OURS}.attestation.claim_id", "another", "does not record this Welcome"),
        (f"records.{OURS}.attestation.welcome_id", "another", "does not record this Welcome"),
        (f"records.{OURS}.attestation.endpoint", None, "missing or has the wrong type"),
    ],
)
def test_a_well_signed_roster_that_says_the_wrong_thing(recorded, path, value, phrase):
    refused = refusal(admit, recorded, pages_of(recorded, path, value))

    assert (refused.trouble, phrase in refused.why) == (Trouble.ROSTER_INVALID, True), refused.why


@pytest.mark.parametrize(
    ("path", "value", "phrase"),
    [
        ("0.manifest_signing_key.public_key_base64url", OTHER_KEY, "signature of the roster's manifest"),
        ("0.manifest_signing_key.verification_method", "did:webvh:zother:a#k", "signed with another key"),
        ("1.roster.manifest.issued_at", "later", "different manifests"),
        ("1.roster.page_index", 2, "pages are out of order"),
        ("1.roster.records", [], "too few or too many records"),
        ("0.add_signing_keys", [], "has no key"),
        ("0.add_signing_keys", lambda rows: rows * 2, "a key too many"),
        ("0.recovery_signing_keys", [{}], "a key too many"),
        ("0.add_signing_keys.0.record_digest", digest(b""), "for another record"),
        ("0.add_signing_keys.0.attestation_signing_key.public_key_base64url", OTHER_KEY, "of an attestation"),
        (
            "0.add_signing_keys.0.claim_receipt_signing_key.public_key_base64url",
            OTHER_KEY,
            "of a claim's receipt",
        ),
        ("1.recovery_signing_keys.0.public_key_base64url", OTHER_KEY, "signature of a recovery's Event"),
    ],
)
def test_pages_or_keys_that_do_not_fit(recorded, path, value, phrase):
    refused = refusal(admit, recorded, changed(pages_of(recorded), path, value))

    assert (refused.trouble, phrase in refused.why) == (Trouble.ROSTER_INVALID, True), refused.why


def test_a_recovery_that_is_checked_against_another_state(recorded):
    manifest, first = recorded.pages[0]["roster"]["manifest"], recorded.materials[0]
    refs = {f"base_{name}": manifest[name] for name in ("group_info_ref", "ratchet_tree_ref")}
    pages = pages_of(recorded, f"records.{RECOVERY}", lambda record: record | refs)

    assert "of another group or epoch" in refusal(admit, recorded, pages, [first, first]).why


def test_material_may_be_named_by_its_blake3_hash(recorded):
    tree = from_b64u(recorded.materials[0]["ratchet_tree_base64url"], "it")

    assert admit(
        recorded,
        pages_of(recorded, "manifest.ratchet_tree_ref", f"ak:blob:blake3:{blake3(tree).hexdigest()}"),
    )


@pytest.mark.parametrize(
    ("path", "value", "phrase"),
    [
        ("claim_receipt.claims_digest", digest(b""), "do not match their digest"),
        ("claim_request_id", "another", "for another claim"),
        ("claim_receipt.request.claim_request_id", "another", "for another claim"),
        ("claim_receipt.expires_at", "2020-01-01T00:00:00.000Z", "times disagree"),
        ("claims.0.expires_at", "2020-01-01T00:00:00.000Z", "times disagree"),
        ("claim_receipt.request.intended_realm_id", OTHER_REALM, "for another group"),
        ("claim_receipt.request.mls_group_id", OTHER_KEY, "for another group"),
        ("claims.0.keypackage_ref", digest(b""), "of another KeyPackage"),
        ("claims.0.device_id", "another", "of another KeyPackage"),
        ("claims.0.claim_id", "another", "of another KeyPackage"),
    ],
)
def test_a_claim_that_is_not_ours(recorded, path, value, phrase):
    [invitation] = recorded.invitations
    claim = changed(invitation.claim, path, value)
    if path.startswith("claims."):
        claim["claim_receipt"]["claims_digest"] = digest(canonical.encode(claim["claims"]))

    refused = refusal(replace(invitation, claim=claim).join)

    assert (refused.trouble, phrase in refused.why) == (Trouble.CLAIM_INVALID, True), refused.why


def test_a_claim_that_our_station_s_key_did_not_sign(recorded):
    [invitation] = recorded.invitations
    roster = Roster(invitation.welcome.scope, invitation.commit, invitation.device.account)
    for page in pages_of(recorded):
        roster.add_page(page)

    assert refusal(invitation.vouched_by, roster, invitation.join()).trouble is Trouble.CLAIM_INVALID


@pytest.mark.parametrize(
    ("changes", "phrase"),
    [
        ({"verification_method": "did:webvh:zother:a#k"}, "not by the author of its Commit"),
        ({"previous_epoch": 99}, "to another group or epoch"),
        ({"binding": b"another"}, "bound to something else"),
    ],
)
def test_a_welcome_that_is_not_its_commit_s(recorded, changes, phrase):
    [invitation] = recorded.invitations

    assert phrase in refusal(replace(invitation, commit=replace(invitation.commit, **changes)).join).why


def test_a_delivery_that_was_altered_after_it_was_signed(recorded):
    [invitation] = recorded.invitations
    altered = replace(invitation, delivery=invitation.delivery | {"welcome_id": "another"})

    assert "was altered" in refusal(altered.check_proof, KEY.public_key).why


@pytest.mark.parametrize(
    ("required", "phrase"),
    [(None, "is missing"), (encode_capabilities(["ak.future.v9"]), "lacks a capability")],
)
def test_a_group_whose_required_capabilities_are_absent_or_not_met(recorded, required, phrase):
    leaves = recorded.invitations[0].join().leaves.values()

    with pytest.raises(Refused, match=phrase), checking(Trouble.WELCOME_INVALID):
        check_capabilities({REQUIRED_CAPABILITIES_EXTENSION: required}, leaves)


def committed_anew(view):
    view["event"]["event_id"] = view["commit"]["event_ref"] = derive_event_id(view["event"])
    view["commit"]["signature"]["signed_digest"] = digest(
        canonical.encode(without(view["commit"], "signature"))
    )
    return view


def in_both(**members):
    return lambda payload: payload | members | {"governance_binding": payload["governance_binding"] | members}


def another_revision(payload):
    binding = payload["governance_binding"] | {"key_access_revision": "77"}
    return payload | {"covers_key_access_revision": "77", "governance_binding": binding}


@pytest.mark.parametrize("commit", [0, 1], ids=["by a member", "external"])
@pytest.mark.parametrize(
    ("path", "value", "trouble", "phrase"),
    [
        ("event.kind", "ak.mls.genesis", Trouble.COMMIT_INVALID, "not an MLS Commit"),
        ("event.scope_ref.realm_id", OTHER_REALM, Trouble.COMMIT_INVALID, "another scope's"),
        ("commit.stream_ref.kind", "circle", Trouble.COMMIT_INVALID, "another scope's stream"),
        ("event.payload", in_both(next_epoch="99"), Trouble.COMMIT_INVALID, "skips an epoch"),
        ("event.payload", in_both(previous_epoch=4), Trouble.COMMIT_INVALID, "not a decimal string"),
        ("event.payload", in_both(base_group_state_ref=OTHER_EVENT), Trouble.COMMIT_INVALID, "another state"),
        (
            "event.payload",
            in_both(previous_epoch="98", next_epoch="99"),
            Trouble.COMMIT_MISSING,
            "before this one",
        ),
        (
            "event.payload.base_group_state_ref",
            OTHER_EVENT,
            Trouble.BINDING_MISMATCH,
            "contradicts its Event",
        ),
        ("event.payload.covers_key_access_revision", "77", Trouble.BINDING_MISMATCH, "contradicts its Event"),
        ("event.payload", another_revision, Trouble.BINDING_MISMATCH, "bound to something else"),
        (
            "event.payload",
            lambda payload: payload | {"recovery_binding": None if "recovery_binding" in payload else {}},
            Trouble.COMMIT_INVALID,
            "only a recovery is an external Commit",
        ),
    ],
)
def test_a_commit_whose_event_says_the_wrong_thing(recorded, commit, path, value, trouble, phrase):
    group, epoch, view = recorded.commits[commit]
    assert apply_commit(group, epoch, committed_anew(changed(view, "event.payload.unknown", 1)))

    refused = refusal(apply_commit, group, epoch, committed_anew(changed(view, path, value)))

    assert (refused.trouble, phrase in refused.why) == (trouble, True), refused.why


def test_a_recovery_whose_new_leaf_is_of_another_account_than_its_event(recorded):
    group, epoch, view = recorded.commits[1]
    view = committed_anew(changed(view, "event.actor_id", recorded.invitations[0].device.account.as_actor()))

    assert "of another account than its Event" in refusal(apply_commit, group, epoch, view).why


@pytest.mark.parametrize(
    ("commit", "change", "phrase"),
    [
        (0, lambda stranger: {"committer": stranger}, "hands its author's leaf to another account"),
        (1, lambda stranger: {"removed_leaves": (stranger,)}, "removes a leaf of another account"),
    ],
)
def test_a_commit_that_puts_one_account_in_the_place_of_another(
    recorded, monkeypatch, commit, change, phrase
):
    group, epoch, view = recorded.commits[commit]
    outcome = group.apply(from_b64u(view["event"]["payload"]["commit_base64url"], "it"))
    made = replace(outcome.commit, **change(replace(outcome.commit.committer, identity=b"stranger")))
    monkeypatch.setattr(Group, "apply", lambda *_: replace(outcome, commit=made))

    assert phrase in refusal(apply_commit, group, epoch, view).why


def test_whatever_a_station_garbles_is_refused_and_crashes_nothing(recorded):
    [invitation], (group, epoch, view) = recorded.invitations, recorded.commits[0]

    def commit(data):
        garbled = lenient_object(data)
        with suppress(AttributeError, LookupError, TypeError, ProtocolError):
            committed_anew(garbled)
        apply_commit(group, epoch, garbled)

    def page(data):
        Roster(invitation.welcome.scope, invitation.commit, invitation.device.account).add_page(
            lenient_object(data)
        )

    attempts = [
        (view, commit),
        (recorded.pages[0], page),
        (invitation.claim, lambda data: replace(invitation, claim=lenient_object(data)).join()),
        (invitation.delivery, lambda data: replace(invitation, delivery=lenient_object(data)).join()),
        (
            invitation.delivery,
            lambda data: replace(invitation, delivery=lenient_object(data)).check_proof(KEY.public_key),
        ),
    ]

    assert [
        crash for valid, attempt in attempts for crash in crashes(mutants(valid, 200), attempt, Refused)
    ] == []
