"""A subscription has the outcome events of one holder, or of all, pushed to a webhook."""

from dataclasses import dataclass, field
from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field
from yarl import URL

from dispatch.model.channels import WebhookChannel
from dispatch.when.durations import MINUTE

# For each holder, and again for those that cover all holders.
MOST_SUBSCRIPTIONS = 10
# How old an event that is still to be pushed may be before its subscription counts as behind.
TOLERATED_LAG = 5 * MINUTE
RECEIVER_DAMAGED = "receiver_damaged"


class SubscriptionState(StrEnum):
    ACTIVE = "active"
    FAILING = "failing"
    DISABLED = "disabled"


class Receiver(BaseModel):
    """The part of a subscription that is stored sealed."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    webhook: WebhookChannel
    # After a rotation, events carry a signature by the secret before it too, until this time.
    old_secret: str | None = Field(default=None, repr=False)
    old_secret_until: int = 0

    @property
    def shown_url(self) -> str:
        """Without the parts in which an address usually holds a password or a token."""
        return str(URL(self.webhook.url).with_user(None).with_query(None).with_fragment(None))

    def secrets(self, now: int) -> list[str]:
        overlaps = self.old_secret is not None and now < self.old_secret_until
        return [self.webhook.secret, *([str(self.old_secret)] if overlaps else [])]


@dataclass(frozen=True, slots=True, kw_only=True)
class SubscriptionView:
    id: str
    # None for a subscription to all holders.
    holder: str | None
    state: SubscriptionState
    reason: str | None
    created_at: int
    last_success_at: int | None
    # When the oldest event happened that the receiver has not yet taken.
    behind_since: int | None
    # Events that retention deleted before the receiver took them.
    missed: int


@dataclass(frozen=True, slots=True)
class Subscription:
    view: SubscriptionView
    # None if it is damaged.
    receiver: Receiver | None


@dataclass(slots=True, kw_only=True)
class Push:
    """A worker's lease on a subscription, and how far the pushing has come."""

    id: str
    token: int
    holder_id: int | None
    receiver: Receiver
    # Every event up to this number has been taken by the receiver, or is among the refused.
    tried_through: int
    # The number and time of each event that is to be tried again, the next one first.
    refused: list[tuple[int, int]] = field(default_factory=list)
    failures: int
    # Since when the receiver has taken nothing, although it was asked to.
    failing_since: int | None
    last_success_at: int | None
    reason: str | None
    is_disabled: bool = False
    # Refused events that were found to be deleted since the last record.
    newly_missed: int = 0
