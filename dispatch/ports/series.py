"""Series and their occurrences."""

from typing import Protocol

from dispatch.model.claims import Claim
from dispatch.model.series import Advance, Occurrence, Series


class SeriesStore(Protocol):
    def add_series(self, series: Series, first_id: str, wake_at: int) -> None:
        """Its first occurrence is the delivery `first_id`, due at `series.reached`."""

    def find_series(self, holder_id: int | None, ending: str = "") -> list[Series]:
        """Those whose id ends so, oldest first."""

    def due_series(self, claim: Claim, limit: int) -> list[Series]: ...

    def series_wake_at(self, holder_id: int) -> int | None: ...

    def reserve_occurrence(self, claim: Claim, series: Series, occurrence: Occurrence) -> bool:
        """Durably note that it is about to be written. False if it was skipped, or the series has ended."""

    def advance_series(self, claim: Claim, series: Series, step: Advance) -> None:
        """Changes nothing if the series has ended. Ending it erases its template."""

    def skip_occurrence(self, series: Series, occurrence: Occurrence) -> Occurrence:
        """Cancel it unless it has a delivery already. It is answered without one if a write may be under way."""

    def stop_series(self, series: Series) -> list[Occurrence]:
        """End it, treat each occurrence that is not over as `skip_occurrence` does, and answer those."""
