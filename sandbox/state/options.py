"""How one sandbox behaves."""

from dataclasses import dataclass
from enum import StrEnum


class Dialect(StrEnum):
    """Upstream renames members without changing its protocol version. B is the later spelling."""

    A = "A"
    B = "B"


class SetEvent(StrEnum):
    """Whether an account-data write carries `{"event": E}` or E itself."""

    WRAPPED = "wrapped"
    BARE = "bare"


@dataclass(frozen=True)
class Options:
    advertise_limit: bool
    retry_hints: bool
    snapshot_bytes: int
    queue_capacity: int
    realms_per_page: int
    sovereign: bool
    grant_lifetime: float
    dialect: Dialect
    unlock_dialect: Dialect
    set_event: SetEvent
    feed: bool
    latency: float
    poll_seconds: float
    frames_per_reply: int
    page_size: int
