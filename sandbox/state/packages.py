"""A device's KeyPackages, each of which gets it into one group, and the claims on them."""

import time
from dataclasses import dataclass
from enum import StrEnum

from sandbox.mls.leaves import KeyPackage
from sandbox.wire.calls import Reply
from sandbox.wire.encoding import Json


class PackageState(StrEnum):
    PUBLISHED = "published"
    CLAIMED = "claimed"
    CONSUMED = "consumed"
    REVOKED = "revoked"


@dataclass
class Package:
    ref: str
    contents: KeyPackage
    capabilities: list[str]
    expires_at: float
    state: PackageState = PackageState.PUBLISHED

    @property
    def has_expired(self) -> bool:
        return self.state is PackageState.PUBLISHED and time.time() >= self.expires_at

    @property
    def is_usable(self) -> bool:
        return self.state is PackageState.PUBLISHED and not self.has_expired


@dataclass
class Claim:
    id: str
    package: Package
    answer: Json  # what a query is told
    expires_at: float
    kept_until: float
    # What a receipt must repeat of the Welcome. None until one has been queued.
    welcomed: Json | None = None
    # The request that consumed it, and what that was told.
    consumed: tuple[bytes, Reply] | None = None
