"""What pins need from storage, on the terms of `dispatch.ports.store`.

Whichever store method changes a message's state or time also applies `PinnedMessage.realign`.
"""

from collections.abc import Sequence
from typing import Protocol

from dispatch.model.deliveries import Delivery
from dispatch.model.pinned_message import PinnedMessage
from dispatch.model.pins import PinPlan


class PinStore(Protocol):
    def schedule_pins(self, holder_id: int, pins: Sequence[tuple[PinPlan, int]]) -> list[str]:
        """Each pin comes with its due time. Returns their ids."""

    def move_pin(self, holder_id: int, pk: int, due_at: int) -> tuple[Delivery, bool]:
        """Returns the pin as it now is, and False if it was frozen, erased or cancelled by command."""

    def cancel_pin(self, holder_id: int, pk: int) -> Delivery:
        """Cancel the pin for good if it is scheduled, or was only skipped. Returns it as it now is."""

    def pinned_message(self, holder_id: int, send_id: str) -> PinnedMessage | None:
        """Returns None if the message has no pin."""
