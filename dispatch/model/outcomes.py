"""How one request turned out."""

from dataclasses import dataclass
from enum import StrEnum

DEVICE_REFUSALS = frozenset(
    {"device_generation_fenced", "device_revocation_pending", "device_revoked", "device_unauthorized"}
)


class Result(StrEnum):
    COMMITTED = "committed"
    DUPLICATE = "duplicate"
    RETRYABLE = "retryable"
    THROTTLED = "throttled"
    UNKNOWN = "unknown"
    REJECTED = "rejected"
    UNAUTHORIZED = "unauthorized"
    INVARIANT_VIOLATION = "invariant_violation"


@dataclass(frozen=True, slots=True)
class Accepted:
    result: Result = Result.COMMITTED
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class Setback:
    """Any answer but the one hoped for, or none. Only `UNKNOWN` leaves open that it took effect."""

    result: Result
    reason: str
    # The least wait that the other side asked for, in milliseconds.
    retry_after: int = 0
    # Held back on our side: no request left, so nothing has failed.
    held_back: bool = False
    # Refused credentials have been replaced since, so there is nothing to wait for.
    mended: bool = False


Outcome = Accepted | Setback


def held_back(reason: str, wait: int) -> Setback:
    return Setback(Result.THROTTLED, reason, wait, held_back=True)
