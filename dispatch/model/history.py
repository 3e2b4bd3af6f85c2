"""Why a delivery has not left, or left late. Most tries end before an attempt, so its attempts do not tell."""

from dataclasses import dataclass
from typing import Literal

from dispatch.model.notices import Notice

# What a delivery waits on while the one ahead of it in its lane is failing.
EARLIER_DELIVERY = "earlier_delivery"

PausedBy = Literal["fleet", "station", "holder"]


@dataclass(frozen=True, slots=True)
class WaitView:
    reason: str
    first_at: int
    last_at: int
    times: int


@dataclass(frozen=True, slots=True)
class History:
    # One for each reason, earliest first.
    waits: list[WaitView]
    # What holds it now, if it is unfinished: a pause, and the id of the overdue delivery at the head of its lane.
    paused: PausedBy | None = None
    behind: str | None = None
    # Only while it waits for nothing but that time.
    next_try_at: int | None = None
    # What it says, if it is a notice that retention has not erased.
    notice: Notice | None = None
