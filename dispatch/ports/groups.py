"""Membership of encrypted scopes. Only the groups duty changes a group; everyone else reads, and asks."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from dispatch.model.claims import Claim
from dispatch.model.groups import Membership, StoredPackage, Welcome
from dispatch.protocol.events import Scope


@dataclass(frozen=True, slots=True)
class GroupWork:
    # All but the retired ones.
    packages: Sequence[StoredPackage]
    # Those that are due.
    welcomes: Sequence[Welcome]
    groups: Sequence[Membership]
    # When the first Welcome or group is due, these included.
    next_at: int | None
    # How often the queue has been asked for, so that a reader can tell whether it has served the last ask.
    queue_asks: int
    # A message waits to be let into a group.
    is_awaited: bool
    has_due_messages: bool


@dataclass(frozen=True, slots=True)
class GroupChange:
    # Its version is the one that was read.
    membership: Membership
    # The MLS state of a new epoch. Without one, the stored state stays for as long as the membership has an epoch.
    state: bytes | None = field(default=None, repr=False)
    # What has become of the Welcome that caused the change, and the KeyPackage whose keys that has used up.
    welcome: Welcome | None = None
    used_package: str | None = None


class GroupStore(Protocol):
    def membership(self, holder_id: int, scope: Scope) -> Membership:
        """Reads one row, takes no lock, and leaves the MLS state alone."""

    def memberships(self, holder_id: int) -> dict[Scope, Membership]: ...

    def ask_for_group(
        self,
        holder_id: int,
        scope: Scope,
        stale_epoch: int | None = None,
        urgent: bool = True,
        claim: Claim | None = None,
    ) -> None:
        """Have the scope's stream scanned now or, if the device is not in the group, have the queue read.

        If `stale_epoch` is the stored epoch, the group is behind from now on. One that is behind keeps its backoff.
        """

    def ask_for_queue(self, claim: Claim) -> None: ...

    def keep_welcomes(self, claim: Claim, welcomes: Sequence[Welcome]) -> bool:
        """Durably store those that are new. Returns whether the queue may be acknowledged past them all.

        It may not while there is no room for one, or while one that came lately is unopened.
        """

    def group_work(self, claim: Claim, limit: int) -> GroupWork | None:
        """Returns None if the claim is lost. What does not open is set aside, so that it hides nothing else."""

    def group_state(self, holder_id: int, membership: Membership) -> bytes | None:
        """Returns None if the state is damaged, or is not that of the membership's epoch."""

    def live_packages(self, holder_id: int) -> list[StoredPackage]:
        """Returns those that the Station may still offer."""

    def key_package(self, holder_id: int, refs: Collection[str]) -> StoredPackage | None:
        """Returns one of these, if its private keys are stored."""

    def save_packages(self, claim: Claim, packages: Sequence[StoredPackage]) -> bool:
        """Durably add new packages, and change the state of the others unless they are retired or gone."""

    def save_welcome(self, claim: Claim, welcome: Welcome) -> bool: ...

    def save_group(self, claim: Claim, change: GroupChange) -> Membership | None:
        """Durably make the whole change, and wake what waited for it. Returns None if it was overtaken."""

    def prune_groups(self, limit: int) -> int:
        """Delete one bounded batch of old KeyPackages, Welcomes and lost groups. Returns how many."""
