"""What is counted. No label names a holder, a Strand or a plan."""

from typing import Literal, Protocol

from dispatch.model.deliveries import Kind, State
from dispatch.model.holders import Coverage
from dispatch.model.outcomes import Result


class Metrics(Protocol):
    def attempt(self, kind: Kind, result: Result, seconds: float | None) -> None: ...

    def lateness(self, kind: Kind, seconds: float) -> None: ...

    def finished(self, kind: Kind, state: State) -> None: ...

    def station_request(self, operation: str, code: str) -> None: ...

    def sync(self, coverage: Coverage) -> None: ...

    def lease_expired(self) -> None: ...

    def event_pushed(self, is_taken: bool) -> None: ...

    def group_step(
        self, step: Literal["welcome", "commit"], result: Literal["applied", "refused"]
    ) -> None: ...


class NoMetrics:
    """For commands, which nothing scrapes."""

    def _ignore(self, *_: object, **__: object) -> None:
        pass

    attempt = lateness = finished = station_request = sync = lease_expired = event_pushed = group_step = (
        _ignore
    )
