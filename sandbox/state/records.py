"""What the sandbox saw, for tests to read back. Times are epoch seconds."""

from dataclasses import dataclass

from sandbox.wire.encoding import Json


@dataclass(frozen=True)
class Message:
    """An encrypted one has an `epoch`. Its `text` and `content` are what another member decrypted, if anything."""

    event_id: str
    message_id: str
    strand_id: str
    text: str | None
    created_at: float
    committed_at: float
    raw: bytes
    device_id: str
    content: Json | None = None
    epoch: int | None = None


@dataclass(frozen=True)
class Unreadable:
    """A message or a backup that the Station accepted, and that those whom it is for could not use."""

    holder: str
    id: str
    why: str


@dataclass(frozen=True)
class Submit:
    """One submit request.

    `answer` is what the client was given: `pending` until there is one, then a status such as
    `committed`, a problem code, or `dropped`, `truncated`, `raw` or `wrong_commit` under a fault.
    `outcome` is what the Station itself decided, and None where a fault kept it from deciding.
    """

    holder: str | None
    event_id: str | None
    text: str | None
    body: bytes
    grant: str | None
    received_at: float
    answer: str = "pending"
    outcome: str | None = None


@dataclass(frozen=True)
class Request:
    """One request of any kind. It has no `status` while it is open, or if it got no reply."""

    operation: str
    holder: str | None
    status: int | None
    time: float


@dataclass(frozen=True)
class Push:
    holder: str
    push_target_id: str
    device_ids: tuple[str, ...]
    wakeup_kind: str
    idempotency_key: str
    body: bytes
    received_at: float
