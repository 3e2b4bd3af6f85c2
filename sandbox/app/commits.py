"""How the sandbox's own members change a group. Each Commit, its Event, roster and Welcome are one step."""

import math
import time
from collections.abc import Sequence

from uuid6 import uuid7

from sandbox.mls import arkret, leaves
from sandbox.mls.committer import Commit, Committer
from sandbox.mls.content import STRATEGY, Root
from sandbox.routes import packages
from sandbox.state.commits import Authority, Stream
from sandbox.state.groups import Epoch, Group, Material, Member, RosterEntry
from sandbox.state.inbox import Welcome
from sandbox.state.packages import Claim, Package
from sandbox.state.station import Station
from sandbox.wire import keys
from sandbox.wire.encoding import Json, b64, canonical, digest, timestamp
from sandbox.wire.problems import Refusal

_WELCOME_PROOF = "ak.mls_welcome_delivery_signature.v1"
_ATTESTATION = "ak.mls_add_authority_attestation.v1"


def found_group(station: Station, stream: Stream, creator: Member, cipher_suite: str, october: bool) -> Group:
    binding = _binding(stream, None, 0, 0, 0)
    committer = Committer(arkret.group_id(stream.ref), creator.signer, arkret.context_extensions(binding))
    material = Material(committer.group_info(0, creator.signer), bytes(committer.tree))
    leaf_authority = {
        f"leaf_signature_key_{station.options.names.suffix}": creator.public_key,
        "endpoint": creator.endpoint,
        "authorization_event_ref": creator.device.authorization_ref,
    }
    payload = {
        **material.refs,
        "cipher_suite": cipher_suite,
        "governance_binding": binding,
        "creator_leaf_authority": leaf_authority,
    }
    event = creator.account.author(creator.device, "ak.mls.genesis", stream.ref, payload)
    group = Group(stream, committer, cipher_suite, october, material, station.ledger.append(stream, event))
    group.leaves[0], group.kept_material[0] = creator, material
    record = {"kind": "genesis", "genesis_event_ref": event["event_id"], "actor_id": creator.account.actor_id}
    group.roster.append(RosterEntry(creator, 0, record | leaf_authority, {}))
    _begin_epoch(group, event["event_id"])
    station.ledger.groups[arkret.scope_id(stream.ref)] = group
    return group


def _binding(stream: Stream, base: str | None, previous: int, following: int, revision: int) -> Json:
    return {
        "effective_scope": stream.ref,
        "base_group_state_ref": base,
        "previous_epoch": str(previous),
        "next_epoch": str(following),
        "key_access_revision": str(revision),
    }


def _begin_epoch(group: Group, event_id: str) -> None:
    context = {
        "effective_scope": group.stream.ref,
        "genesis_event_ref": group.epochs[0].state_ref if group.epochs else event_id,
        "epoch": str(len(group.epochs)),
        "group_state_ref": event_id,
        "cipher_suite": group.cipher_suite,
        "encryption_backup_strategy": STRATEGY,
        "backup_strategy_ref": group.stream.authority_ref,
    }
    schedule = group.committer.schedule
    root = Root.export(schedule.derive("exporter"), context)
    group.epochs.append(Epoch(event_id, root, [*schedule.everything(), root.secret]))
    group.issued_rosters.clear()


class Commits:
    """The caller holds the Station's lock, so no two Commits ever have one base."""

    def __init__(self, station: Station, group: Group) -> None:
        self._station = station
        self._group = group
        self._realm = station.ledger.realm_of(group.stream)
        self._names = station.options.names

    def claim(self, requester: Member, target: Member) -> Claim:
        purpose = {"intended_realm_id": self._realm.id, "mls_group_id": self._group.id}
        purpose["claim_purpose"] = "direct_conversation" if self._realm.direct else "realm_membership"
        if direct := self._realm.direct:
            purpose |= {"strand_id": direct.coordinates["main_strand_id"], "pair_key": direct.pair_key}
        return packages.claim(self._station, requester, target, purpose)

    def cover(self, sender: Member, joining: Sequence[Member], leaving: Sequence[int]) -> None:
        """Bring the tree in line with the scope's members. Those who join are the sandbox's own."""
        for member in joining:
            raw = member.signer.key_package()
            package = Package(digest(raw), leaves.read_key_package(raw), leaves.CAPABILITIES, math.inf)
            member.device.publish(package)
        self._group.covered_revision = self._group.revision
        self._group.replaced_leaves.clear()
        self.commit(
            sender, [(member, self.claim(sender, member)) for member in joining], leaving, welcome=False
        )

    def commit(
        self,
        sender: Member,
        adds: Sequence[tuple[Member, Claim]] = (),
        removes: Sequence[int] = (),
        flaw: str | None = None,
        welcome: bool = True,
    ) -> list[str]:
        """Returns the id of each Welcome. They are queued only with `welcome`."""
        group = self._group
        if welcome and not all(self.has_room(member) for member, _ in adds):
            raise Refusal(409, "quota_exceeded", "the device's queue has no room for a Welcome")
        binding = self._next_binding()
        bound = (
            {**binding, "key_access_revision": group.covered_revision + 1} if flaw == "binding" else binding
        )
        [leaf] = group.leaves_of(sender.device)
        contents = [claim.package.contents for _, claim in adds]
        extensions = arkret.context_extensions(bound)
        commit = group.committer.commit(leaf, sender.signer, extensions, contents, removes, flaw)
        for removed in removes:
            del group.leaves[removed]
        self._publish(sender, commit, binding)

        welcome_ids = [f"ak:mls_welcome_delivery:{uuid7()}" for _ in adds]
        for index, added in enumerate(commit.path_secrets):
            (member, claim), ordinal = adds[index], len(removes) + index
            group.leaves[added] = member
            self._attest(sender, member, claim, welcome_ids[index], ordinal, commit.proposals[ordinal])
            if welcome:
                message = group.committer.welcome(commit, sender.signer, added, claim.package.contents)
                self._deliver(sender, member, claim, welcome_ids[index], message, flaw)
        return welcome_ids

    def has_room(self, member: Member) -> bool:
        return len(member.device.inbox.items) < self._station.options.queue_capacity

    def recover(self, member: Member) -> None:
        """A device that replaces all of its account's others joins by itself, and their leaves stay for now."""
        group, binding, base = self._group, self._next_binding(), self._group.material
        group.kept_material[group.epoch] = base
        group.replaced_leaves += [leaf for leaf, old in group.leaves.items() if old.account is member.account]
        commit = group.committer.commit_externally(member.signer, arkret.encode_binding(binding))
        group.leaves[commit.sender] = member
        source = {"endpoint": member.endpoint, "authorization_event_ref": member.device.authorization_ref}
        record = {
            "kind": "recovery",
            "commit_event": self._publish(member, commit, binding, recovery_binding=source),
            "covering_commit": group.changed_by,
            "producer_signer_fact": {"verification_method": member.device.method},
            "recovery_source": source,
            **{f"base_{name}": ref for name, ref in base.refs.items()},
        }
        signing_keys = {f"public_key_{self._names.suffix}": member.public_key}
        group.roster.append(RosterEntry(member, group.epoch, record, signing_keys))

    def _next_binding(self) -> Json:
        group = self._group
        base = group.epochs[-1].state_ref
        return _binding(group.stream, base, group.epoch, group.epoch + 1, group.covered_revision)

    def _publish(self, sender: Member, commit: Commit, binding: Json, **members: Json) -> Json:
        group = self._group
        info = group.committer.group_info(commit.sender, sender.signer)
        group.material = Material(info, bytes(group.committer.tree))
        payload = {
            **{name: binding[name] for name in ("base_group_state_ref", "previous_epoch", "next_epoch")},
            "covers_key_access_revision": binding["key_access_revision"],
            "governance_binding": binding,
            self._names.commit: b64(commit.message),
            **group.material.refs,
            **members,
        }
        citation = self._realm.direct.citation if self._realm.direct else {}
        event = sender.account.author(sender.device, "ak.mls.commit", group.stream.ref, payload, **citation)
        group.changed_by = self._station.ledger.append(group.stream, event)
        _begin_epoch(group, event["event_id"])
        return event

    def _place(self) -> Json:
        group = self._group
        scope = {"realm_id": self._realm.id, "effective_scope": group.stream.ref}
        return {**scope, "commit_event_ref": group.epochs[-1].state_ref}

    def _attest(
        self, sender: Member, member: Member, claim: Claim, welcome_id: str, ordinal: int, proposal: bytes
    ) -> None:
        group, attestor = self._group, self._station.home_of(member.account)
        attestation = {
            **self._place(),
            "attestor_station_id": attestor.service_id,
            "mls_group_id": group.id,
            "genesis_event_ref": group.epochs[0].state_ref,
            "commit_stream_position": group.changed_by["stream_position"],
            "epoch": str(group.epoch),
            "welcome_id": welcome_id,
            "claim_id": claim.id,
            "actor_id": member.account.actor_id,
            "endpoint": member.endpoint,
            "authorization_event_ref": member.device.authorization_ref,
            f"leaf_signature_key_{self._names.suffix}": member.public_key,
            "claim_record_digest": digest(canonical(claim.answer["claims"][0])),
            "claim_receipt": claim.answer["claim_receipt"],
            "attested_at": timestamp(time.time()),
        }
        record = {
            "kind": "add",
            "commit_event_ref": group.epochs[-1].state_ref,
            "consumed_proposal_ordinal": ordinal,
            "sender_actor_id": sender.account.actor_id,
            f"proposal_wire_{self._names.suffix}": b64(proposal),
            "attestation": self._station.signed(attestor, _ATTESTATION, attestation),
            "attestor_resolution": {"service_id": attestor.service_id, "service_kind": "station"},
        }
        key = self._station.signing_key_of(attestor)
        signing_keys = {"claim_receipt_signing_key": key, "attestation_signing_key": key}
        group.roster.append(RosterEntry(member, group.epoch, record, signing_keys))

    def _deliver(
        self, sender: Member, member: Member, claim: Claim, welcome_id: str, message: bytes, flaw: str | None
    ) -> None:
        options = self._station.options
        delivery = {
            **self._place(),
            "welcome_id": welcome_id,
            "recipient_actor_id": member.account.actor_id,
            "recipient_endpoint": member.endpoint,
            "keypackage_claim_ref": claim.id,
            self._names.welcome: b64(message),
        }
        # A device signs a Welcome just as a Station signs a commit.
        signer = Authority(sender.device.key, sender.device.method, options.dialect)
        proof = signer.signature(_WELCOME_PROOF, delivery, timestamp(time.time()))
        delivery["producer_proof"] = {**proof, "sig": keys.other_signature()} if flaw == "proof" else proof
        claim.welcomed = {
            "realm_id": self._realm.id,
            "mls_group_id": self._group.id,
            "mls_epoch": str(self._group.epoch),
            "welcome_ref": welcome_id,
            "welcome_digest": digest(canonical(delivery)),
        }
        member.device.inbox.offer(Welcome(delivery), options.queue_capacity)
        member.account.feed.wake()
