"""Noting the Stations whose clock disagrees with the database's, and ending impossible waits."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True, slots=True)
class LongestWaits:
    """How far ahead a right clock can have put things off."""

    wait: int
    lease: int
    longest_lease: int
    # A command's hold on a delivery.
    hold: int


@dataclass(frozen=True, slots=True)
class SkewedStation:
    id: int
    url: str
    # How far its clock is ahead of the database's.
    skew: int


class ClockStore(Protocol):
    def last_tick_lead(self) -> int:
        """Returns how far in the future the last tick lies, which is zero unless the clock was set back."""

    def skewed_stations(self) -> list[SkewedStation]: ...

    def record_clock_skews(self, skews: Mapping[int, int]) -> None:
        """The skews are by Station. While a Station's is not zero, nothing of its holders is pruned."""

    def end_long_throttles(self, waits: LongestWaits) -> None: ...

    def holders_waiting_too_long(self, waits: LongestWaits, agreeing: Collection[int]) -> list[int]:
        """`agreeing` are the Stations that are known to agree with the database's clock."""

    def end_long_waits(
        self, holder_ids: Sequence[int], waits: LongestWaits, agreeing: Collection[int]
    ) -> bool:
        """Make due what these holders wait too long for. Returns False if it passed over one that was locked."""
