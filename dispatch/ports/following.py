"""Following feeds for a long time, at next to no cost while they bring nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from dispatch.model.claims import Claim
from dispatch.model.holders import Coverage


@dataclass(frozen=True, slots=True)
class IdlePoll:
    """A poll that brought nothing, on a claim that has already recorded its holder as caught up."""

    claim: Claim
    # What the claim recorded then.
    coverage: Coverage
    cursor: str
    # The mirror holds every write made before this. With None, neither it nor the cursor is stored.
    as_of: int | None


class FollowingStore(Protocol):
    def beat(self, heartbeat: int, claims: Sequence[Claim], lease: int) -> list[bool]:
        """Keep these claims, and no others, for as long as the heartbeat goes on. Returns whether each stands.

        A kept claim needs no renewal. Once its heartbeat has stopped for `lease`, a tick frees it.
        """

    def note_idle_polls(self, polls: Sequence[IdlePoll]) -> list[bool]:
        """Returns whether each claim may poll again as it is. Nothing is stored for one that may not.

        It may not if it is lost, its holder has changed, or others at its Station are waiting for a turn.
        """
