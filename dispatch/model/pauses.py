"""An operator's pause of the fleet or of one Station. It holds messages and pins, and nothing else."""

from dataclasses import dataclass, field

from dispatch.model.claims import DELIVERING, Duty

HELD_DUTIES = DELIVERING - {Duty.WAKE}


@dataclass(frozen=True, slots=True)
class Pauses:
    """Since when each is paused. The fleet's pause and a Station's are independent."""

    fleet_since: int | None = None
    # By base URL.
    stations: dict[str, int] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return self.fleet_since is not None or bool(self.stations)

    def named(self) -> list[tuple[str, int]]:
        fleet = [] if self.fleet_since is None else [("the fleet", self.fleet_since)]
        return [*fleet, *self.stations.items()]

    def since(self, station_url: str) -> int | None:
        """Since when that Station's messages are held, by either pause."""
        times = (self.fleet_since, self.stations.get(station_url))
        return min((at for at in times if at is not None), default=None)


@dataclass(frozen=True, slots=True)
class Resumption:
    """What ending one pause lets go. Whatever another pause still holds is not counted."""

    was_paused: bool
    overdue: int
    # Those of the overdue that are past their time limit, and so end unsent.
    expiring: int
    oldest_due_at: int | None
    still_paused: Pauses
