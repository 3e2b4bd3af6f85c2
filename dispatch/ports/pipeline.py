"""The transitions of a delivery, in batches across holders."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

from dispatch.model.claims import Claim
from dispatch.model.deliveries import AttemptEnd, Delivery, Frozen, Verdict
from dispatch.model.holders import Holder
from dispatch.model.notices import Notice


@dataclass(frozen=True, slots=True)
class Load:
    claim: Claim
    limit: int
    ahead: int
    busy_lanes: Collection[str] = ()


@dataclass(frozen=True, slots=True)
class Loaded:
    holder: Holder
    station_held_until: int
    deliveries: Sequence[Delivery]
    # The earliest time of whatever was added or moved since this claim last loaded, in busy lanes too.
    earliest_news: int | None
    # The fleet or the Station is paused, so nothing was loaded and what is in hand cannot leave.
    is_held: bool


@dataclass(frozen=True, slots=True)
class Freeze:
    claim: Claim
    delivery: Delivery
    frozen: Frozen
    # When the read began that confirmed `delivery.revision`.
    confirmed_at: int


@dataclass(frozen=True, slots=True)
class Settlement:
    claim: Claim
    delivery: Delivery
    # None closes the attempt and decides nothing.
    verdict: Verdict | None
    attempt: AttemptEnd | None
    # For the deliveries behind this one that have no limit of their own: they wait no longer than this.
    max_late: int
    # Stored only if the verdict is.
    notice: Notice | None = None


@dataclass(frozen=True, slots=True)
class Settled:
    verdict_applied: bool
    attempt_recorded: bool


class PipelineStore(Protocol):
    def load(self, loads: Sequence[Load]) -> list[Loaded | None]:
        """Returns each holder's deliveries that wake within `ahead`, or None if the claim is lost."""

    def mark_alone(self, claim: Claim, delivery: Delivery) -> bool: ...

    def acquit(self, delivery: Delivery) -> None:
        """Forget a suspect's crashes. It needs no claim, since it is for a worker that has outlived one."""

    def freeze(self, freezes: Sequence[Freeze]) -> list[bool]:
        """Durably store the bytes and open the first attempt.

        Refused unless the delivery is due, still at the confirmed revision, freshly confirmed, not
        held by a command, first in its lane, and no pause holds it. The bytes of a
        delivery that is superseded take the place of its closed Event, and need no confirm.
        """

    def open_attempts(self, retries: Sequence[tuple[Claim, Delivery]]) -> list[bool]:
        """Durably put a retry on record. Refused unless it is first in its lane, and no pause holds it."""

    def reached_addresses(self, delivery: Delivery) -> set[str]:
        """Returns the labels of the addresses that took a wake-up in its earlier attempts."""

    def record_reached(self, delivery: Delivery, labels: Collection[str]) -> None:
        """For the attempt under way. Like its result, this is a fact, and needs no claim."""

    def settle(self, settlements: Sequence[Settlement]) -> list[Settled]:
        """An attempt's result is written once, even under a lost claim. The verdict needs a live one."""
