"""The log of outcome events. The database itself writes one whenever a delivery ends."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from dispatch.model.events import Cursor, EventPage


class EventNews(NamedTuple):
    latest: Cursor
    # The number of the latest event of each holder who has any new ones.
    by_holder: Mapping[int, int]


class EventStore(Protocol):
    def number_events(self) -> bool:
        """Number one batch of committed events, which makes them readable. Returns whether more may wait."""

    def latest_cursor(self) -> Cursor: ...

    def read_events(self, holder_id: int | None, after: Cursor | None, limit: int) -> EventPage:
        """Raises `Conflict` for a cursor that cannot be continued without a gap."""

    def event_news(self, after: int) -> EventNews: ...

    def prune_events(self, keep: int) -> int | None:
        """Delete a bounded number of old events. Returns how many, or None if nothing more is that old."""
