"""Checking a group's signed roster, which ties each leaf to a device and to the Event that authorised it.

The roster is taken a page at a time, and only a few facts of each record are kept, since it grows with every
device that was ever added. The keys that verify it come from the holder's own Station.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field

from blake3 import blake3

from dispatch.mls import LeafNode, parse_add_proposal, verify_external_commit, verify_group_info
from dispatch.model.group_commits import check_binding, checking
from dispatch.model.groups import Trouble
from dispatch.protocol import canonical
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.encoding import b64u, digest, from_b64u
from dispatch.protocol.events import Scope
from dispatch.protocol.group_events import CommitEvent, group_id, read_commit_event
from dispatch.protocol.ids import AccountId, check_token_id
from dispatch.protocol.key_packages import CLAIM_RECEIPT
from dispatch.protocol.statements import member, public_key_of, require, verify_event, verify_statement

# At eight records a page, this is twice the largest group.
MOST_PAGES = 4096

_MANIFEST = "ak.mls_roster_authority_manifest.v1"
_ATTESTATION = "ak.mls_add_authority_attestation.v1"
_RECORDS_PER_PAGE = 8
_MOST_RECOVERIES = 256
_LONGEST_NAME = 2048


@dataclass(frozen=True, slots=True)
class Listed:
    """A device that has, or once had, a leaf."""

    identity: bytes
    signature_key: bytes
    # What follows the # in its verification method.
    key_name: str
    is_creator: bool = False


@dataclass(frozen=True, slots=True)
class Addition:
    """The record of the Add that a Welcome announces."""

    listed: Listed
    welcome_id: str
    claim_id: str
    authorization_event_ref: str
    claim_receipt_key: JsonObject


@dataclass(frozen=True, slots=True)
class Material:
    """A public state of the group that has to be fetched: the first, or the one that a recovery built on."""

    request: JsonObject
    epoch: int
    listed: Listed
    recovery: CommitEvent | None = None


@dataclass
class Roster:
    scope: Scope
    # The Commit that added the device.
    target: CommitEvent
    caller: AccountId
    pages_read: int = 0
    manifest: JsonObject = field(default_factory=dict)
    listed: list[Listed] = field(default_factory=list)
    # The Adds of the target Commit.
    additions: list[Addition] = field(default_factory=list)
    materials: list[Material] = field(default_factory=list)
    _hash: "hashlib._Hash" = field(default_factory=hashlib.sha256)
    _last_place: tuple[int, int] = (-1, -1)

    @property
    def question(self) -> JsonObject:
        return {
            "caller_actor_id": self.caller.as_actor(),
            "effective_scope": self.scope.as_json(),
            "mls_group_id": b64u(group_id(self.scope)),
            "realm_id": self.scope.realm_id,
            "target_commit_event_ref": self.target.event_id,
            "target_epoch": str(self.target.next_epoch),
        }

    @property
    def page_count(self) -> int:
        return int(self.manifest["page_count"])

    @property
    def genesis_event_ref(self) -> str:
        return str(self.manifest["genesis_event_ref"])

    def add_page(self, answer: JsonObject) -> str | None:
        """Returns the cursor of the next page, or None once the whole roster has been checked."""
        with checking(Trouble.ROSTER_INVALID):
            page, records = answer["roster"], answer["roster"]["records"]
            if not self.pages_read:
                self._take_manifest(page["manifest"], answer["manifest_signing_key"])
            require(page["manifest"] == self.manifest, "the roster's pages have different manifests")
            require(page["page_index"] == self.pages_read, "the roster's pages are out of order")
            require(
                0 < len(records) <= _RECORDS_PER_PAGE, "a page of the roster has too few or too many records"
            )
            keys = {
                "add": list(answer["add_signing_keys"]),
                "recovery": list(answer.get("recovery_signing_keys") or ()),
            }
            for record in records:
                self._take_record(record, keys)
            require(not any(keys.values()), "a page of the roster has a key too many")
            self.pages_read += 1
            if self.pages_read < self.page_count:
                cursor = page.get("next_cursor")
                require(isinstance(cursor, str) and cursor.isascii(), "the roster ends early")
                return str(cursor)
            require(not page.get("next_cursor"), "the roster has more pages than its manifest says")
            self._hash.update(b"]")
            count = member(self.manifest, "total_record_count", "total_records")
            require(
                len(self.listed) == count, "the roster has another number of records than its manifest says"
            )
            require(
                self.manifest["records_digest"] == f"sha256:{self._hash.hexdigest()}",
                "the roster was altered",
            )
            return None

    def check_material(self, material: Material, answer: JsonObject) -> None:
        with checking(Trouble.ROSTER_INVALID):
            info = _blob(answer, material.request["group_info_ref"], "group_info")
            public = verify_group_info(
                info, _blob(answer, material.request["ratchet_tree_ref"], "ratchet_tree")
            )
            is_that_state = (public.group_id, public.epoch) == (group_id(self.scope), material.epoch)
            require(is_that_state, "the group's material is of another group or epoch")
            leaves = list(public.leaves.values())
            if material.recovery:
                made = verify_external_commit(public, material.recovery.message)
                check_binding(made.authenticated_data, material.recovery)
                leaves = [made.committer]
            expected = (material.listed.identity, material.listed.signature_key)
            found = [(leaf.identity, leaf.signature_key) for leaf in leaves]
            require(
                found == [expected], "a record of the roster is not the leaf that the group's material has"
            )

    def check_leaves(self, leaves: Iterable[LeafNode]) -> None:
        known = {(listed.identity, listed.signature_key) for listed in self.listed}
        with checking(Trouble.ROSTER_INVALID):
            is_whole = all((leaf.identity, leaf.signature_key) in known for leaf in leaves)
            require(is_whole, "the group has a leaf that its roster does not list")

    def _take_manifest(self, manifest: JsonObject, key: JsonObject) -> None:
        verify_statement(manifest, _MANIFEST, key, manifest["governance_station_id"], "the roster's manifest")
        is_ours = all(manifest[name] == value for name, value in self.question.items())
        require(is_ours, "the roster answers another question")
        pages = manifest["page_count"]
        require(type(pages) is int and 0 < pages <= MOST_PAGES, "the roster has too many pages")
        check_token_id(manifest["genesis_event_ref"], "event")
        self.manifest = manifest

    def _take_record(self, record: JsonObject, keys: dict[str, list[JsonObject]]) -> None:
        encoded, kind = canonical.encode(record), record["kind"]
        self._hash.update((b"," if self.listed else b"[") + encoded)
        require((kind == "genesis") == (not self.listed), "the roster does not begin with its one genesis")
        if kind == "genesis":
            self.listed.append(self._take_genesis(record))
            return
        require(keys.get(kind), "a record of the roster has no key, or is of an unknown kind")
        row = keys[kind].pop(0)
        require(row["record_digest"] == digest(encoded), "a key of the roster is for another record")
        self.listed.append(self._take_add(record, row) if kind == "add" else self._take_recovery(record, row))

    def _take_genesis(self, record: JsonObject) -> Listed:
        require(record["genesis_event_ref"] == self.genesis_event_ref, "the roster has two geneses")
        listed = _listed(record, is_creator=True)
        refs = self.manifest["group_info_ref"], self.manifest["ratchet_tree_ref"]
        self.materials.append(Material(self._material_request(0, self.genesis_event_ref, *refs), 0, listed))
        return listed

    def _take_add(self, record: JsonObject, keys: JsonObject) -> Listed:
        attestation = record["attestation"]
        attestor, receipt = attestation["attestor_station_id"], attestation["claim_receipt"]
        self._move_on(attestation["commit_stream_position"], record["consumed_proposal_ordinal"])
        verify_statement(
            attestation, _ATTESTATION, keys["attestation_signing_key"], attestor, "an attestation"
        )
        # A Realm's own actor may have been claimed at the Station that governed the Realm before.
        require(
            receipt["destination_id"] == attestor or "claim_authority_ref" in attestation,
            "an attestation is not by the Station that took the claim",
        )
        receipt_key = keys["claim_receipt_signing_key"]
        verify_statement(receipt, CLAIM_RECEIPT, receipt_key, receipt["destination_id"], "a claim's receipt")
        place = ("effective_scope", "genesis_event_ref", "mls_group_id", "realm_id")
        require(
            all(attestation[name] == self.manifest[name] for name in place)
            and attestation["commit_event_ref"] == record["commit_event_ref"],
            "an attestation is for another group or Commit",
        )
        listed = _listed(attestation)
        proposal = from_b64u(member(record, "proposal_wire_base64url", "proposal_wire_b64u"), "an Add")
        leaf = parse_add_proposal(proposal).leaf
        require(
            (leaf.identity, leaf.signature_key) == (listed.identity, listed.signature_key),
            "an Add is of another leaf than its attestation says",
        )
        if record["commit_event_ref"] == self.target.event_id and listed.identity == self._own_identity:
            authorization = check_token_id(attestation["authorization_event_ref"], "event")
            named = attestation["welcome_id"], attestation["claim_id"]
            self.additions.append(Addition(listed, *named, authorization, receipt_key))
        return listed

    def _take_recovery(self, record: JsonObject, row: JsonObject) -> Listed:
        event, key = record["commit_event"], public_key_of(row)
        commit = read_commit_event(event, record["covering_commit"], self.scope)
        require(commit.is_recovery, "a recovery's Event is an ordinary Commit")
        self._move_on(commit.position, 0)
        verify_event(event, key, "a recovery's Event")
        listed = Listed(canonical.encode(commit.actor_id), key, commit.verification_method.rpartition("#")[2])
        # The first form of this record names no material to check the external Commit against.
        if "base_group_info_ref" in record:
            require(len(self.materials) <= _MOST_RECOVERIES, "the roster has too many recoveries")
            refs = record["base_group_info_ref"], record["base_ratchet_tree_ref"]
            request = self._material_request(commit.previous_epoch, commit.base_state_ref, *refs)
            self.materials.append(Material(request, commit.previous_epoch, listed, commit))
        return listed

    @property
    def _own_identity(self) -> bytes:
        return canonical.encode(self.caller.as_actor())

    def _move_on(self, position: int, ordinal: int) -> None:
        require(self._last_place < (position, ordinal), "the roster's records are out of order")
        self._last_place = position, ordinal

    def _material_request(self, epoch: int, state_ref: str, info_ref: str, tree_ref: str) -> JsonObject:
        named = {"group_info_ref": info_ref, "group_state_event_id": state_ref, "ratchet_tree_ref": tree_ref}
        return {**self.question, **named, "epoch": str(epoch)}


def _listed(record: JsonObject, is_creator: bool = False) -> Listed:
    endpoint, identity = record["endpoint"], canonical.encode(record["actor_id"])
    name = endpoint["device_id"] if endpoint["kind"] == "device" else endpoint["verification_method"]
    require(max(len(identity), len(name)) <= _LONGEST_NAME, "a record of the roster names too long an actor")
    key = from_b64u(
        member(record, "leaf_signature_key_base64url", "leaf_signature_key_b64u"), "a leaf's key", 32
    )
    return Listed(identity, key, name.rpartition("#")[2], is_creator)


def _blob(answer: JsonObject, ref: str, name: str) -> bytes:
    data = from_b64u(member(answer, f"{name}_base64url", f"{name}_bytes_b64"), "the group's material")
    digests = (digest(data), f"blake3:{blake3(data).hexdigest()}")
    require(
        ref in [f"ak:blob:{each}" for each in digests], "the group's material does not match its reference"
    )
    return data
