"""A holder is the owner of an account for which sendlater acts as a device."""

from dataclasses import dataclass, field
from datetime import tzinfo
from enum import StrEnum
from functools import cached_property, lru_cache

from dispatch.model.bundle import Bundle
from dispatch.model.channels import Channel
from dispatch.model.stations import StationIdentity
from dispatch.protocol.dpop import DpopKey
from dispatch.protocol.encoding import from_b64u
from dispatch.protocol.events import Signer
from dispatch.protocol.ids import AccountId
from dispatch.protocol.key_packages import Device
from dispatch.protocol.signing import SigningKey
from dispatch.when.times import find_zone

# Each claim reads its holder afresh, so a process keeps the opened bundles and keys of this many.
HOLDERS_REMEMBERED = 1024

PAUSED_BY_HAND = "paused_by_hand"
# What is stored of the holder does not open, or is not valid. Adding the bundle again mends either.
BUNDLE_DAMAGED = "bundle_damaged"
CHANNEL_DAMAGED = "channel_damaged"
DAMAGE_REASONS = (BUNDLE_DAMAGED, CHANNEL_DAMAGED)


class HolderState(StrEnum):
    ACTIVE = "active"
    PAUSED = "paused"


class Coverage(StrEnum):
    COMPLETE = "complete"
    # Some entries would not open. They are counted, kept and never touched.
    UNVERIFIED = "unverified"
    # The read broke off.
    PARTIAL = "partial"


@dataclass(frozen=True, slots=True)
class Checkpoint:
    last_attempt_at: int | None = None
    last_success_at: int | None = None
    coverage: Coverage | None = None
    reason: str | None = None
    # Entries of every family, since a list returns them all.
    entry_count: int = 0
    unreadable_count: int = 0


@dataclass(frozen=True, slots=True)
class FeedPosition:
    cursor: str | None = None
    # A baseline can span several polls, and until it is complete the feed vouches for nothing.
    in_baseline: bool = True


@dataclass(frozen=True, slots=True)
class RecordedStation:
    id: int
    identity: StationIdentity
    # Until when a 429, drawn by any worker, throttles this Station.
    held_until: int = 0


@dataclass(frozen=True, kw_only=True)
class Holder:
    id: int
    # Rises with every change of credentials or state, so that a stale copy can be told from a current one.
    version: int
    bundle: Bundle = field(repr=False)
    station: RecordedStation
    control_realm_id: str
    pause_reason: str | None = None
    added_at: int = 0
    device_added_at: int = 0
    checkpoint: Checkpoint = field(default_factory=Checkpoint)
    feed: FeedPosition = field(default_factory=FeedPosition)
    followed_at: int | None = None
    channel: Channel | None = None
    # Half way from when the grant reached us to its expiry.
    refresh_at: int = 0
    # A refresh that was sent, or was about to be, and whose answer has not been stored.
    refresh_request: bytes | None = field(default=None, repr=False)

    def zone(self, name: str | None) -> tzinfo:
        """The zone of that name, or else the holder's own, or else this machine's."""
        return find_zone(name or self.bundle.timezone)

    @property
    def name(self) -> str:
        return self.bundle.name

    @property
    def is_paused(self) -> bool:
        return self.pause_reason is not None

    @property
    def is_refused(self) -> bool:
        """Paused other than by hand, mostly because the Station no longer accepts the device or its grant."""
        return self.pause_reason not in (None, PAUSED_BY_HAND)

    @cached_property
    def account(self) -> AccountId:
        return AccountId(self.bundle.account_id.principal_id, self.bundle.account_id.station_id)

    @cached_property
    def signer(self) -> Signer:
        return Signer(f"{self.bundle.did}#{self.bundle.device_id}", _device_key(self.bundle.device_key))

    @cached_property
    def device(self) -> Device:
        return Device(self.account, self.bundle.device_id, self.signer)

    @cached_property
    def dpop_key(self) -> DpopKey:
        return _dpop_key(self.bundle.dpop_key)

    @cached_property
    def recovery_key(self) -> bytes | None:
        """The public key that roots are backed up to. None unless the holder consents to encrypted scopes."""
        spelled = self.bundle.recovery_public_key
        return None if spelled is None else from_b64u(spelled, "the recovery public key")

    @cached_property
    def secrets(self) -> tuple[bytes, ...]:
        """The current account secret first."""
        spelled = (self.bundle.account_secret, *self.bundle.earlier_account_secrets)
        return tuple(from_b64u(secret, "an account secret") for secret in spelled)


@dataclass(frozen=True, slots=True, kw_only=True)
class HolderView:
    id: int
    name: str
    state: HolderState
    reason: str | None
    station_url: str
    gate_url: str
    principal_id: str
    grant_expires_at: int
    refresh_at: int
    channel: str | None
    checkpoint: Checkpoint
    grant_has_expired: bool
    # Some entries are under an account secret that the bundle does not have.
    lacks_secret: bool


@lru_cache(maxsize=HOLDERS_REMEMBERED)
def _device_key(seed: str) -> SigningKey:
    return SigningKey(from_b64u(seed, "the device key"))


@lru_cache(maxsize=HOLDERS_REMEMBERED)
def _dpop_key(seed: str) -> DpopKey:
    return DpopKey(from_b64u(seed, "the DPoP key"))


def last_quarter_at(half_life_at: int, expires_at: int) -> int:
    """Until the last quarter of a grant's life, its refresh can give way to messages that are due."""
    return (half_life_at + expires_at) // 2
