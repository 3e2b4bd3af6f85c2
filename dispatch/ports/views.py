"""Reads for commands and metrics. They take no lock, and open nothing sealed."""

from dataclasses import dataclass
from typing import Protocol

from dispatch.model.deliveries import AttemptView, AuditView, DeliveryView, Kind, State, SupersededView
from dispatch.model.filters import EVERY_DELIVERY, DeliveryFilter
from dispatch.model.forecast import Batch
from dispatch.model.groups import Standing
from dispatch.model.history import History
from dispatch.model.holders import Coverage, HolderState, HolderView
from dispatch.model.pauses import Pauses
from dispatch.model.stations import StationView
from dispatch.model.subscriptions import SubscriptionState, SubscriptionView


@dataclass(frozen=True, slots=True)
class GroupVitals:
    standings: dict[Standing, int]
    # Since when the group that has lagged longest has been joining or behind.
    lagging_since: int | None
    # Messages that wait for a group, future ones included, by reason.
    waits: dict[str, int]


@dataclass(frozen=True, slots=True)
class SubscriptionVitals:
    states: dict[SubscriptionState, int]
    # When the oldest event happened that is owed to a subscription which is not disabled.
    behind_since: int | None


@dataclass(frozen=True, slots=True)
class Vitals:
    """The state of the whole fleet. What is paused counts towards no age, since its waiting is intended."""

    now: int
    backlog: dict[tuple[Kind, State], int]
    holders: dict[HolderState, int]
    # Of those that are due by now.
    first_due_at: int | None
    oldest_sync_at: int | None
    first_grant_expiry: int | None
    last_tick_at: int | None
    # Stations whose clock disagrees with the database's.
    skewed_stations: int
    # Grants in the last quarter of their life, by when no refresh is put off any more.
    overdue_grants: int
    # Holders who have more at their Station than is read, by reason.
    over_limit: dict[str, int]
    groups: GroupVitals
    subscriptions: SubscriptionVitals
    pauses: Pauses
    # The overdue messages and pins that they hold.
    held_by_pauses: int


@dataclass(frozen=True, slots=True)
class Activity:
    outcomes: dict[State, int]
    # Active holders, by the coverage of their last sync. None: not yet synced.
    coverage: dict[Coverage | None, int]
    next_due_at: int | None
    claims: int
    held_stations: int


class Views(Protocol):
    def holders(self, name: str | None = None, limit: int | None = None) -> list[HolderView]: ...

    def deliveries(
        self,
        which: DeliveryFilter = EVERY_DELIVERY,
        limit: int | None = None,
        after: tuple[int, int] | None = None,
        oldest_first: bool = False,
    ) -> list[DeliveryView]:
        """Returns the latest due first, unless told otherwise. `after` is the (due_at, pk) of the last one seen."""

    def with_id(self, delivery_id: str, holder_id: int | None) -> list[DeliveryView]:
        """Returns two at most."""

    def matching(self, ending: str, holder_id: int | None, limit: int = 5) -> list[DeliveryView]:
        """Returns the deliveries with this id or, if there is none, those whose id ends so."""

    def history(self, delivery: DeliveryView) -> History: ...

    def attempts(self, delivery: DeliveryView) -> list[AttemptView]: ...

    def superseded(self, delivery: DeliveryView) -> list[SupersededView]: ...
    def subscriptions(self, holder_id: int | None) -> list[SubscriptionView]:
        """Returns that holder's own, or else every one, oldest first."""

    def audit(self, holder_id: int | None, limit: int) -> list[AuditView]: ...

    def pauses(self) -> Pauses: ...

    def activity(self, span: int) -> Activity:
        """Returns what became of the deliveries that were due in the last `span`, and what comes next."""

    def vitals(self) -> Vitals: ...

    def stations(self) -> list[StationView]:
        """Returns those that have holders, the most troubled first."""

    def workload(self, station_id: int, since: int, until: int) -> list[Batch]:
        """Returns what its active holders have due in that span, in order, with their series expanded."""
