"""Housekeeping before and after a delivery."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from dispatch.model.claims import Claim
from dispatch.model.deliveries import Delivery, ScopeCheck
from dispatch.model.notices import Notice
from dispatch.ports.pipeline import Settled

DELIVERIES_PER_BATCH = 500


@dataclass(frozen=True, slots=True)
class Rescope:
    delivery: Delivery
    # None keeps what was known.
    check: ScopeCheck | None
    reason: str | None
    next_at: int | None
    notice: Notice | None = None


@dataclass(frozen=True, slots=True)
class Retirement:
    delivery: Delivery
    next_at: int | None
    # A read-back found the message of an `unknown` delivery.
    landed: bool = False
    # We deleted the plan of a sent message, which the mirror needs only to note.
    deleted: bool = False


@dataclass(frozen=True, slots=True)
class Pruned:
    bodies: int
    attempts: int
    has_more: bool
    draft_copies: int = 0
    events: int = 0


class UpkeepStore(Protocol):
    def due_for_scope_check(self, limits: Sequence[tuple[Claim, int]]) -> list[list[Delivery]]: ...

    def record_scopes(self, rescopes: Sequence[tuple[Claim, Rescope]]) -> list[None]: ...

    def latest_scope(self, holder_id: int, strand_id: str) -> ScopeCheck | None:
        """Returns the answer that is furthest along its streams, of those that the Strand's deliveries carry."""

    def overrule_scopes(
        self, holder_id: int, strand_id: str, news: ScopeCheck, learnt_at: int, claim: Claim | None
    ) -> None:
        """Outdate the answers about that Realm which `news` overrules. The Strand's own become `news`."""

    def due_for_retirement(self, limits: Sequence[tuple[Claim, int]]) -> list[list[Delivery]]: ...

    def record_retirements(self, retirements: Sequence[tuple[Claim, Retirement]]) -> list[Settled]: ...

    def prune(self, keep_bodies: int, keep_attempts: int, limit: int) -> Pruned:
        """Prune one bounded batch, over all holders, of deliveries that finished at least that long ago."""

    def add_up_counts(self) -> None:
        """Keep the counts of deliveries quick to read. They are right without it."""
