"""How one sandbox behaves."""

from dataclasses import dataclass
from enum import StrEnum

_MAX_FRAMES = 16


class Dialect(StrEnum):
    """Upstream renames members without changing its protocol version. B is the later spelling."""

    A = "A"
    B = "B"


class SetEvent(StrEnum):
    """Whether an account-data write carries `{"event": E}` or E itself."""

    WRAPPED = "wrapped"
    BARE = "bare"


@dataclass(frozen=True)
class Names:
    """The members about MLS that a Station writes in one of two ways."""

    welcome: str
    commit: str
    suffix: str
    material_suffix: str
    record_count: str
    signature: str


_NAMES = {
    Dialect.A: Names("ciphertext_b64", "commit_bytes_b64", "b64u", "bytes_b64", "total_records", "sig"),
    Dialect.B: Names(
        "ciphertext_base64url",
        "commit_base64url",
        "base64url",
        "base64url",
        "total_record_count",
        "signature",
    ),
}


@dataclass
class Options:
    """The keywords of `Sandbox`. A test may give the enumerations as plain strings."""

    dialect: Dialect = Dialect.A
    # For a Station that has renamed an unlock proof's members at another time than the rest.
    unlock_dialect: Dialect | None = None
    set_event: SetEvent = SetEvent.WRAPPED
    sovereign: bool = False
    grant_lifetime: float = 8 * 3600
    latency: float = 0
    advertise_limit: bool = True
    retry_hints: bool = True  # without them, a 429 is a proxy's bare page
    feed: bool = True
    poll_seconds: float = 30
    frames_per_reply: int = 8
    queue_capacity: int = 10_000
    page_size: int = 50
    realms_per_page: int = 20
    snapshot_bytes: int = 8 << 20
    mls_spelling: Dialect = Dialect.B
    roster_page: int = 8
    claim_seconds: float = 300
    unlocks_per_day: int = 64
    keep_requests: bool = False

    @property
    def names(self) -> Names:
        return _NAMES[self.mls_spelling]

    def __post_init__(self) -> None:
        self.dialect, self.set_event = Dialect(self.dialect), SetEvent(self.set_event)
        self.unlock_dialect = self.unlock_dialect and Dialect(self.unlock_dialect)
        if not 1 <= self.frames_per_reply < _MAX_FRAMES:  # one frame is kept for catchup_complete
            raise ValueError(f"frames_per_reply must be 1 to {_MAX_FRAMES - 1}")
        self.mls_spelling = Dialect(self.mls_spelling)
        if not 1 <= self.roster_page <= 8:
            raise ValueError("roster_page must be 1 to 8")
        if self.page_size < 1:
            raise ValueError("page_size must be 1 or more")
