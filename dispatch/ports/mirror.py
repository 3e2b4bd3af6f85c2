"""The mirror of each holder's entries, and how far it has been read."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

from dispatch.model.claims import Claim
from dispatch.model.deliveries import Delivery, ScopeCheck
from dispatch.model.entries import Sighting
from dispatch.model.holders import Checkpoint, FeedPosition
from dispatch.model.mirror import KnownEntry


@dataclass(frozen=True, slots=True)
class OwnPlan:
    """What the command that wrote a plan knows beyond the plan itself."""

    scope: ScopeCheck | None = None
    max_late: int | None = None


@dataclass(frozen=True, slots=True)
class SyncReport:
    # The mirror holds every write made before this.
    as_of: int
    entry_count: int | None = None
    # Why the read broke off. The coverage is then partial, and it is no success.
    trouble: str | None = None
    by_feed: bool = False
    # A longer stretch since the last complete sync is recorded as a gap.
    longest_pause: int | None = None


@dataclass(frozen=True, slots=True)
class Vacancy:
    # How many more entries the holder may have.
    places: int
    # Those of the keys asked about that have a place already.
    present: Collection[str]


class MirrorStore(Protocol):
    def known_entries(self, holder_id: int) -> dict[str, KnownEntry]:
        """Returns the entries that are not known to be deleted."""

    def mirror(
        self,
        holder_id: int,
        sightings: Sequence[Sighting],
        claim: Claim | None = None,
        own: OwnPlan | None = None,
    ) -> bool:
        """Apply `dispatch.model.mirror` to each sighting. Returns False if the claim is lost."""

    def checkpoint(self, holder_id: int, report: SyncReport, claim: Claim | None = None) -> Checkpoint: ...

    def mirror_frame(self, claim: Claim, sightings: Sequence[Sighting], position: FeedPosition) -> bool:
        """Mirror a frame of the feed together with its cursor. A first frame puts every entry in doubt."""

    def vacancy(self, holder_id: int, keys: Sequence[str]) -> Vacancy: ...

    def doubted_keys(self, holder_id: int) -> list[str]:
        """Returns the entries that have not been seen since the feed's baseline began."""

    def leave_feed(self, claim: Claim, forget_cursor: bool) -> None:
        """Note that no feed follows the holder for now, so that listing takes over."""

    def snoozed_until(self, holder_id: int, target_ref: str) -> int | None:
        """Returns the end of the target's snooze, if one is live now."""

    def why_obsolete(self, firing: Delivery) -> str | None:
        """Returns the reason, if the mirror shows the firing's reminder deleted or set to another time."""
