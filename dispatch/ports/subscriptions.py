"""Subscriptions to outcome events, and the leases under which workers push to them."""

from collections.abc import Sequence
from typing import Protocol

from dispatch.model.events import OutcomeEvent
from dispatch.model.subscriptions import Push, Receiver


class SubscriptionStore(Protocol):
    def add_subscription(self, subscription_id: str, holder_id: int | None, receiver: Receiver) -> None:
        """It is owed every event that is numbered from now on."""

    def receivers(self, subscription_ids: Sequence[str]) -> dict[str, Receiver]:
        """Leaves out those that are damaged."""

    def rotate_secret(self, subscription_id: str, secret: str, overlap: int) -> None: ...

    def resume_subscription(self, subscription_id: str) -> None:
        """Enable it and end its wait. It goes on from the first event that its receiver has not taken."""

    def remove_subscription(self, subscription_id: str) -> None: ...

    def claim_pushes(self, limit: int, lease: int) -> list[Push]:
        """Lease the subscriptions that are owed events and are not waiting, longest due first."""

    def refused_event(self, number: int) -> OutcomeEvent | None: ...

    def untried_events(self, push: Push, limit: int) -> list[OutcomeEvent]: ...

    def record_push(self, push: Push, wait: int) -> Receiver | None:
        """Store the progress, and let nobody claim it for `wait`. Returns None if the lease was lost."""
