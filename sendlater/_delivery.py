from dataclasses import dataclass
from datetime import datetime
from typing import Literal

Kind = Literal["send", "reminder", "notice", "pin"]
State = Literal["scheduled", "frozen", "sent", "failed", "unknown", "cancelled", "expired"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Delivery:
    """A message or reminder as it stood when it was asked for. Times are in UTC."""

    id: str
    kind: Kind
    """`send` or `reminder`, for what this API creates."""
    holder: str
    state: State
    """`scheduled` or `frozen` while it waits, then `sent`, `failed`, `unknown`, `cancelled` or `expired`."""
    reason: str | None
    """Why it ended, or what it last ran into."""
    due_at: datetime
    finished_at: datetime | None
    attempt_count: int
    event_id: str | None
    message_id: str | None

    @property
    def is_final(self) -> bool:
        return self.state not in ("scheduled", "frozen")
