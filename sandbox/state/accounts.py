"""What the Station keeps for each account: devices, session grants, entries and messages."""

import secrets
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum

from nacl.signing import SigningKey, VerifyKey
from uuid6 import uuid7

from sandbox.state.entries import Store
from sandbox.state.inbox import Inbox
from sandbox.state.packages import Claim, Package
from sandbox.state.records import Message
from sandbox.state.recovery import Recovery
from sandbox.wire.backups import sequence_of
from sandbox.wire.calls import Reply
from sandbox.wire.encoding import Json, timestamp
from sandbox.wire.events import check_proof, sign_event
from sandbox.wire.problems import Refusal
from sandbox.wire.shapes import content_id

# Only a recovery of the whole account raises it, and no holder of the sandbox goes through one.
DEVICE_GENERATION = 1


@dataclass
class Device:
    id: str
    method: str
    verify_key: VerifyKey
    # None for a paired device, whose key the sandbox never sees.
    signing_key: SigningKey | None = None
    revoked: bool = False
    inbox: Inbox = field(default_factory=Inbox)
    # A paired device has a real Event and key for these.
    authorization_ref: str = field(default_factory=lambda: content_id("event", secrets.token_bytes(16)))
    hpke_key: bytes = field(default_factory=lambda: secrets.token_bytes(32))
    packages: dict[str, Package] = field(default_factory=dict)  # by ref
    stock: deque[Package] = field(default_factory=deque)  # those that may still be usable, oldest first
    claims: dict[str, Claim] = field(default_factory=dict)
    packages_to_reject: int = 0

    def publish(self, package: Package) -> None:
        """A package that is already known stays as it is, so a repeated upload brings none back."""
        if self.packages.setdefault(package.ref, package) is package:
            self.stock.append(package)

    def next_package(self) -> Package | None:
        while self.stock and not self.stock[0].is_usable:
            self.stock.popleft()
        return self.stock[0] if self.stock else None

    @property
    def key(self) -> SigningKey:
        if self.signing_key is None:
            raise ValueError("the sandbox cannot sign for a paired device")
        return self.signing_key


@dataclass
class Feed:
    """The change feed's open polls, and what it has been told to do to the next one."""

    watchers: set[Callable[[], object]] = field(default_factory=set)
    generation: int = 0  # cursors of an earlier generation have expired
    interruption: Json | None = None
    closed_until: float = 0

    def wake(self) -> None:
        for watcher in self.watchers:
            watcher()


class Account:
    def __init__(self, name: str, station_id: str, handle: str | None = None) -> None:
        scid = "z" + secrets.token_hex(16)
        self.name = name
        self.handle = handle
        self.created_at = time.time()
        self.did = f"did:webvh:{scid}:holder.example"
        self.id = {"principal_id": f"ak:did_core:webvh:{scid}", "station_id": station_id}
        self.actor_id = {"kind": "account", "account_id": self.id}
        self.control_realm_id = content_id("realm", self.did.encode())
        self.control_scope = {"kind": "realm", "realm_id": self.control_realm_id}
        self.push_target_id = "ak:pseudonym:push:" + secrets.token_urlsafe(32)
        self.devices: dict[str, Device] = {}  # by verification method
        self.grants: list[Grant] = []
        self.realm_ids: list[str] = []
        self.messages: list[Message] = []
        self.store = Store()
        self.writes: dict[str, tuple[bytes, Reply]] = {}  # by Event id, to answer replays
        self.feed = Feed()
        self.contacts: dict[Account, str | None] = {}  # each with the Realm of their direct conversation
        self.recovery = Recovery()
        self.backups: list[Json] = []
        self.root_backups: dict[str, Json] = {}  # those that came over HTTP, by id
        self.backup_keys: dict[str, str] = {}  # the backup that each idempotency key was used for
        self.active_series_id: str | None = None
        self.unlocked_at: list[float] = []
        self.control_commit_ids: list[str] = []  # one for each device that was authorised
        # Called when there may be a device for the holder's app to add to a group, or to remove.
        self.tell_app: Callable[[], None] = lambda: None
        self.app_device = self.add_device()  # the first device, which authors every change to a Realm

    def add_device(self) -> Device:
        key = SigningKey.generate()
        return self.admit_device(f"ak:device:{uuid7()}", key.verify_key, key)

    def admit_device(self, device_id: str, verify_key: VerifyKey, key: SigningKey | None = None) -> Device:
        device = Device(device_id, f"{self.did}#{device_id}", verify_key, key)
        self.devices[device.method] = device
        self.control_commit_ids.append(content_id("realm_commit", device.method.encode()))
        return device

    def tail_of(self, series_id: str | None) -> Json | None:
        return max((b for b in self.backups if b["series_id"] == series_id), key=sequence_of, default=None)

    def envelope(self, kind: str, scope: Json, at: str | None = None) -> Json:
        """An Event less its payload, id and proof."""
        realm = {"realm_id": scope["realm_id"]} if "realm_id" in scope else {}
        date = at or timestamp(time.time())
        return {"kind": kind, "scope_ref": scope, "actor_id": self.actor_id, "created_at": date, **realm}

    def author(
        self,
        device: Device,
        kind: str,
        scope: Json,
        payload: Json,
        at: str | None = None,
        /,
        **members: object,
    ) -> Json:
        unsigned = {**self.envelope(kind, scope, at), **members, "payload": payload}
        return sign_event(unsigned, device.key, device.method)

    def active_device(self, method: str) -> Device:
        device = self.devices.get(method)
        if device is None:
            raise Refusal(403, "device_unauthorized", "the signer is not a device of this account")
        if device.revoked:
            raise Refusal(409, "device_revoked", "the signer has been revoked")
        return device

    def check_signer(self, event: Json) -> Device:
        """Any active device of the account may sign, not only the one that holds the grant."""
        device = self.active_device(event["producer_proof"]["verification_method"])
        check_proof(event, device.verify_key)
        return device


class GrantState(StrEnum):
    ACTIVE = "active"
    SUPERSEDED = "superseded"
    REVOKED = "revoked"
    LOGGED_OUT = "logged_out"


@dataclass(frozen=True)
class Rotation:
    request: bytes
    successor: "Grant"


@dataclass
class Grant:
    id: str
    token: str
    account: Account
    device: Device
    dpop_key: VerifyKey
    expires_at: float
    state: GrantState = GrantState.ACTIVE
    rotation: Rotation | None = None

    @property
    def expired(self) -> bool:
        return time.time() >= self.expires_at
