from dataclasses import dataclass
from datetime import datetime

from dispatch.model.deliveries import DeliveryView
from dispatch.protocol.timestamps import to_datetime


@dataclass(frozen=True, slots=True, kw_only=True)
class Delivery:
    """A message or reminder as it stood when it was asked for. Times are in UTC."""

    id: str
    kind: str
    """`send` or `reminder`, for what this API creates."""
    holder: str
    state: str
    """`scheduled` or `frozen` while it waits, then `sent`, `failed`, `unknown`, `cancelled` or `expired`."""
    reason: str | None
    """Why it ended, or what it last ran into."""
    due_at: datetime
    finished_at: datetime | None
    attempt_count: int
    event_id: str | None
    message_id: str | None


def delivery_of(view: DeliveryView) -> Delivery:
    return Delivery(
        id=view.id,
        kind=view.kind.value,
        holder=view.holder,
        state=view.state.value,
        reason=view.reason,
        due_at=to_datetime(view.due_at),
        finished_at=None if view.finished_at is None else to_datetime(view.finished_at),
        attempt_count=view.attempt_count,
        event_id=view.event_id,
        message_id=view.message_id,
    )
