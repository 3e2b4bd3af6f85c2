"""One action on many deliveries: what was chosen, and what came of it."""

from dataclasses import dataclass
from enum import StrEnum

from dispatch.errors import SendlaterError
from dispatch.model.deliveries import DeliveryView

MOST_SELECTED = 100_000


class BulkAction(StrEnum):
    RETRY = "retry"
    CANCEL = "cancel"
    ABANDON = "abandon"


@dataclass(frozen=True, slots=True)
class Selection:
    """An action is applied to these and no others, whatever has come to match its filter since."""

    action: BulkAction
    # In the order in which they leave.
    deliveries: tuple[DeliveryView, ...]
    # How they were chosen, for the audit. It names no Strand.
    description: str


@dataclass(frozen=True, slots=True)
class BulkFailure:
    id: str
    error: SendlaterError


@dataclass(frozen=True, slots=True)
class BulkResult:
    # As they are afterwards.
    done: list[DeliveryView]
    failed: list[BulkFailure]
