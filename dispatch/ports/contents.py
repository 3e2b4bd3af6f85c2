"""The port for reading what many deliveries say. These reads take no lock."""

from collections.abc import Sequence
from typing import Protocol

from dispatch.model.contents import Content, Planned


class ContentStore(Protocol):
    def contents(self, holder_id: int, pks: Sequence[int]) -> dict[int, Content]: ...

    def planned(self, holder_id: int, since: int | None, until: int, limit: int) -> list[Planned]:
        """Returns what is due in that span, in no order, without notices or what was cancelled.

        With no `since` the span begins now, and whatever is overdue is added.
        """

    def lanes_of_strand(self, holder_id: int, strand_id: str) -> tuple[str, ...]:
        """Returns the lanes of its messages, its pins and the reminders about it."""
