"""Making KeyPackages, and the checks on a Welcome. This is slow work, so it runs on a thread."""

from dataclasses import dataclass

from dispatch.mls import Group, Lifetime, OwnKeyPackage, join, make_key_package, welcome_recipients
from dispatch.model.group_commits import check_binding, check_capabilities, checking
from dispatch.model.group_roster import Addition, Listed, Roster
from dispatch.model.groups import PACKAGE_LIFETIME, PackageState, StoredPackage, Trouble, Welcome
from dispatch.model.holders import Holder
from dispatch.protocol import canonical
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.encoding import from_b64u
from dispatch.protocol.group_events import (
    BINDING_EXTENSION,
    LEAF_CAPABILITIES_EXTENSION,
    REQUIRED_CAPABILITIES_EXTENSION,
    CommitEvent,
    encode_capabilities,
    group_id,
    read_commit_event,
)
from dispatch.protocol.key_packages import CAPABILITIES, CLAIM_RECEIPT, Device, check_claim, upload_entry
from dispatch.protocol.statements import member, require, verify_detached, verify_statement
from dispatch.when.durations import DAY, HOUR, SECOND

# As Arkret's own clients set it.
_LEAF_LIFETIME = 84 * DAY
_DELIVERY_PROOF = "ak.mls_welcome_delivery_signature.v1"
_MOST_RECIPIENTS = 1024


def new_package(holder: Holder, now: int) -> StoredPackage:
    own = make_key_package(
        identity=holder.device.identity,
        signature_seed=from_b64u(holder.bundle.device_key, "the device key"),
        lifetime=Lifetime((now - HOUR) // SECOND, (now + _LEAF_LIFETIME) // SECOND),
        extension_types=(BINDING_EXTENSION, LEAF_CAPABILITIES_EXTENSION, REQUIRED_CAPABILITIES_EXTENSION),
        leaf_extensions={LEAF_CAPABILITIES_EXTENSION: encode_capabilities(CAPABILITIES)},
    )
    expires_at = now + PACKAGE_LIFETIME
    entry = upload_entry(own.package.data, now, expires_at)
    return StoredPackage(own.package.ref.hex(), PackageState.NEW, now, expires_at, entry, own.to_bytes())


def packages_addressed(delivery: JsonObject) -> list[str]:
    with checking(Trouble.WELCOME_INVALID):
        refs = welcome_recipients(_message_of(delivery))
        require(len(refs) <= _MOST_RECIPIENTS, "the Welcome has too many recipients")
        return [ref[:64].hex() for ref in refs]


def commit_of(welcome: Welcome, view: JsonObject) -> CommitEvent:
    with checking(Trouble.WELCOME_INVALID):
        return read_commit_event(view["event"], view["commit"], welcome.scope)


@dataclass(frozen=True, slots=True)
class Invitation:
    """A Welcome with all that the Station says about it, apart from the roster."""

    device: Device
    welcome: Welcome
    delivery: JsonObject
    claim: JsonObject
    package: StoredPackage
    commit: CommitEvent

    def join(self) -> Group:
        """The group must not be used until `vouched_by` and `check_proof` have passed as well."""
        scope, commit = self.welcome.scope, self.commit
        with checking(Trouble.CLAIM_INVALID):
            named = self.delivery["keypackage_claim_ref"], self.package.entry["keypackage_ref"]
            check_claim(self.claim, *named, self.device, scope)
        with checking(Trouble.WELCOME_INVALID):
            signed_by = self.delivery["producer_proof"]["verification_method"]
            require(signed_by == commit.verification_method, "the Welcome is not by the author of its Commit")
            group = join(
                _message_of(self.delivery), OwnKeyPackage.from_bytes(self.package.secret or b"")
            ).group
            is_that_state = (group.group_id, group.epoch) == (group_id(scope), commit.next_epoch)
            require(is_that_state, "the Welcome is to another group or epoch")
            check_binding(group.extensions.get(BINDING_EXTENSION), commit)
            # With the secrets of a Commit that lost its race, messages would be accepted and unreadable.
            require(group.was_begun_by(commit.message), "the Welcome is of another Commit than it names")
            check_capabilities(group.extensions, group.leaves.values())
        return group

    def vouched_by(self, roster: Roster, group: Group) -> tuple[Addition, Listed]:
        """Returns the roster's records of our own device and of the one that added it."""
        roster.check_leaves(group.leaves.values())
        with checking(Trouble.ROSTER_INVALID):
            expected = (group.own_leaf.signature_key, self.device.id, self.delivery["keypackage_claim_ref"])
            ours = [
                a
                for a in roster.additions
                if (a.listed.signature_key, a.listed.key_name, a.claim_id) == expected
            ]
            require(
                [a.welcome_id for a in ours] == [self.welcome.id], "the roster does not record this Welcome"
            )
            author = (
                canonical.encode(self.commit.actor_id),
                self.commit.verification_method.rpartition("#")[2],
            )
            authors = [listed for listed in roster.listed if (listed.identity, listed.key_name) == author]
            require(authors, "the roster does not list the device that made the Welcome")
        with checking(Trouble.CLAIM_INVALID):
            key, station_id = ours[0].claim_receipt_key, self.device.account.station_id
            verify_statement(
                self.claim["claim_receipt"], CLAIM_RECEIPT, key, station_id, "the claim's receipt"
            )
        return ours[0], authors[-1]

    def check_proof(self, device_key: bytes) -> None:
        with checking(Trouble.WELCOME_INVALID):
            verify_detached(self.delivery, "producer_proof", _DELIVERY_PROOF, device_key, "the Welcome")


def _message_of(delivery: JsonObject) -> bytes:
    return from_b64u(member(delivery, "ciphertext_base64url", "ciphertext_b64"), "the Welcome")
