"""Series and their occurrences."""

from typing import Protocol

from dispatch.model.claims import Claim
from dispatch.model.series import Advance, Occurrence, Series
from dispatch.model.series_revision import Revision


class SeriesStore(Protocol):
    def add_series(self, series: Series, first_id: str, wake_at: int) -> None:
        """The series' first occurrence is the delivery `first_id`, due at `series.reached`.

        Nothing changes if its id exists, as when two imports of one file run at once.
        """

    def find_series(self, holder_id: int | None, ending: str = "") -> list[Series]:
        """Returns the series whose id ends so, oldest first and without their templates."""

    def open_series(self, holder_id: int, ending: str = "") -> list[Series]:
        """Returns what `find_series` does, with the templates of those that have not ended."""

    def due_series(self, claim: Claim, limit: int) -> list[Series]: ...

    def series_wake_at(self, holder_id: int) -> int | None: ...

    def reserve_occurrence(self, claim: Claim | None, series: Series, occurrence: Occurrence) -> bool:
        """Durably note an occurrence before it is written. Returns False if it is over or the series has moved on."""

    def advance_series(self, claim: Claim | None, series: Series, step: Advance) -> None:
        """Changes nothing if the series has moved on since it was read. Ending it erases its template."""

    def revise_series(self, revision: Revision, wake_at: int) -> bool:
        """Returns False, and changes nothing, if the series or any of its occurrences has changed meanwhile."""

    def forget_withdrawn(self, series: Series, occurrence: Occurrence) -> None:
        """Open its time for a replacement, unless it has been sent, scheduled again or skipped since."""

    def skip_occurrence(self, series: Series, occurrence: Occurrence) -> Occurrence:
        """Cancel an occurrence that has no delivery yet. It is returned without one if a write may be under way."""

    def stop_series(self, series: Series) -> list[Occurrence]:
        """End the series, treat each occurrence that is not over as `skip_occurrence` does, and return those."""
