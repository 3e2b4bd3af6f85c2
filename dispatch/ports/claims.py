"""Ticks, and leases on holders."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from dispatch.model.claims import Claim, Duty, Release
from dispatch.model.deliveries import Kind, State


@dataclass(frozen=True, slots=True)
class Tick:
    now: int
    due_duties: frozenset[Duty]
    # Deliveries that reached a final state outside the pipeline, handed to exactly one caller to count.
    finished: Sequence[tuple[Kind, State]]
    # Outcome events wait to be numbered or pushed.
    has_events: bool


@dataclass(frozen=True, slots=True)
class Claimed:
    claims: list[Claim]
    # There was room for another due holder, but it was locked just then.
    passed_over: bool


class ClaimStore(Protocol):
    def now(self) -> int: ...

    def tick(self, ahead: Mapping[Duty, int]) -> Tick: ...

    def claim(
        self, duty: Duty, limit: int, ahead: int, lease: int, skip_stations: Collection[int] = ()
    ) -> Claimed:
        """Lease the holders whose duty is due within `ahead`, longest due first, and count takeovers."""

    def claim_one(self, holder_id: int, duty: Duty, lease: int) -> Claim | None:
        """Lease one holder's duty, due or not. Returns None if someone else has it."""

    def renew(self, claims: Sequence[Claim], lease: int) -> list[bool]:
        """Returns whether each claim still stands. A lock on its holder's row does not hold a renewal up."""

    def release(self, releases: Sequence[Release]) -> list[int | None]:
        """Returns when each duty is next due."""
