"""Each Station's ledger of requests."""

from dataclasses import dataclass
from typing import Protocol

from dispatch.model.allowance import Outlook, PacerReport
from dispatch.model.stations import RateLimit


@dataclass(frozen=True, slots=True)
class Crowd:
    """The messages that are due at one Station within some stretch of time."""

    messages: int
    lanes: int


class AllowanceStore(Protocol):
    def serve_allowance(self, station_id: int, report: PacerReport) -> Outlook:
        """Take the report to the Station's ledger, one at a time across the fleet."""

    def learnt_limit(self, station_id: int) -> RateLimit | None: ...

    def crowd(self, station_id: int, since: int, until: int) -> Crowd: ...
