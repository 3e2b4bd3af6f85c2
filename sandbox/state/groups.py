"""A scope's MLS group: what the Station records of it, and what its members know besides."""

from dataclasses import dataclass, field

from sandbox.mls import arkret
from sandbox.mls.committer import Committer
from sandbox.mls.content import CONTENT_TYPES, Root
from sandbox.mls.leaves import Signer
from sandbox.state.accounts import Account, Device
from sandbox.state.commits import Stream
from sandbox.wire.encoding import Json, b64, canonical, digest, parse_canonical
from sandbox.wire.payloads import check_content
from sandbox.wire.problems import Refusal


@dataclass(frozen=True)
class Member:
    account: Account
    device: Device

    @property
    def signer(self) -> Signer:
        return Signer(canonical(self.account.actor_id), self.device.key)

    @property
    def endpoint(self) -> Json:
        return {"kind": "device", "device_id": self.device.id}

    @property
    def public_key(self) -> str:
        return b64(bytes(self.device.verify_key))

    @property
    def producer(self) -> Json:
        return {
            "actor_id": self.account.actor_id,
            "endpoint": self.endpoint,
            "authorization_event_ref": self.device.authorization_ref,
            "signature_key_base64url": self.public_key,
        }


@dataclass(frozen=True)
class Material:
    """An epoch's public state, from which a newcomer can check it or join it."""

    group_info: bytes
    tree: bytes

    @property
    def refs(self) -> Json:
        return {
            "group_info_ref": "ak:blob:" + digest(self.group_info),
            "ratchet_tree_ref": "ak:blob:" + digest(self.tree),
        }


@dataclass(frozen=True)
class RosterEntry:
    member: Member
    epoch: int
    record: Json
    signing_keys: Json  # its row of keys, less the record's digest


@dataclass(frozen=True)
class Epoch:
    state_ref: str  # the Event that began it
    root: Root
    secrets: list[bytes]


@dataclass
class Group:
    stream: Stream
    committer: Committer
    cipher_suite: str
    october: bool  # under the withdrawn scheme, whose ciphertext the sandbox takes but does not read
    material: Material  # the present epoch's
    changed_by: Json  # the commit that last changed the snapshot's row
    leaves: dict[int, Member] = field(default_factory=dict)
    epochs: list[Epoch] = field(default_factory=list)
    kept_material: dict[int, Material] = field(default_factory=dict)  # by epoch
    revision: int = 0
    covered_revision: int = 0
    replaced_leaves: list[int] = field(default_factory=list)  # of a member who is half way through a recovery
    roster: list[RosterEntry] = field(default_factory=list)
    # The manifest and entries that a reader is paging through, by target epoch.
    issued_rosters: dict[int, tuple[Json, list[RosterEntry]]] = field(default_factory=dict)
    roster_failures: float = 0  # how many more requests for the roster get 503
    roster_flaw: str | None = None
    salts: set[tuple[str, str, str]] = field(default_factory=set)  # each with its root and signer

    @property
    def id(self) -> str:
        return b64(arkret.group_id(self.stream.ref))

    @property
    def epoch(self) -> int:
        return len(self.epochs) - 1

    def leaves_of(self, device: Device) -> list[int]:
        return [leaf for leaf, member in self.leaves.items() if member.device is device]

    def root_at(self, context: Json) -> Root | None:
        """The root of the epoch that `context` names by its number and its Event."""
        number = int(context["epoch"])
        epoch = self.epochs[number] if number <= self.epoch else None
        return epoch.root if epoch and epoch.state_ref == context["group_state_ref"] else None

    def read(self, event: Json) -> Json:
        """Decrypt a message as another member would, who takes the producer from the roster.

        Returns its content block, or raises ValueError, which says why that member could not read it.
        """
        method = event["producer_proof"]["verification_method"]
        sender = next((e.member for e in reversed(self.roster) if e.member.device.method == method), None)
        if sender is None:
            raise ValueError("its signer is not in the roster")
        opened: Json = {}
        try:
            for slot, content_type in CONTENT_TYPES.items():
                if sealed := event["payload"].get(slot):
                    if (root := self.root_at(sealed["encryption_context"])) is None:
                        raise ValueError("it names an epoch that the group never had")
                    if sealed["content_type"] != content_type:
                        raise ValueError(f"the content type of {slot} is not {content_type}")
                    opened[slot] = parse_canonical(root.open(event, sender.producer, sealed))
            block: Json = opened.get("encrypted_content", {})
            check_content(block)
        except Refusal as refusal:
            raise ValueError(f"what it holds is not valid: {refusal.detail}") from None
        return block
