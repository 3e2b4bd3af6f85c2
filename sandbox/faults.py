"""What can be made to go wrong with a request. Pass one of these to `Sandbox.inject`."""

import asyncio
import concurrent.futures
import contextlib
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class DropRequest:
    """Close the connection without doing the work."""


@dataclass(frozen=True)
class DropReply:
    """Do the work, then close the connection."""


@dataclass(frozen=True)
class Truncate:
    """Do the work, then break off half way through the reply's body."""


@dataclass(frozen=True, init=False)
class Problem:
    """Answer with a problem document. `retry_after` is seconds, rounded up, or the header's own text."""

    status: int
    code: str
    retry_after: float | str | None
    extras: Mapping[str, Any]

    def __init__(self, status: int, code: str, retry_after: float | str | None = None, **extras: Any) -> None:
        vars(self).update(status=status, code=code, retry_after=retry_after, extras=extras)


@dataclass(frozen=True)
class RetryableUnavailable:
    """Answer 200 `retryable_unavailable`."""

    reason_code: str = "authority_unavailable"


@dataclass(frozen=True)
class Rejected:
    """Answer 200 `rejected`; on a push, for each device."""

    reason_code: str


@dataclass(frozen=True)
class RawReply:
    """Answer with these bytes, as a proxy in the way might."""

    status: int
    body: bytes | str = b""
    content_type: str = "application/json"
    headers: Mapping[str, str] | None = None
    after_work: bool = False


@dataclass(frozen=True)
class WrongCommit:
    """Answer 200 `committed` with a well-signed commit of another Event, and commit nothing."""


@dataclass(frozen=True)
class Delay:
    """Wait, then carry on."""

    seconds: float


@dataclass(frozen=True)
class Meanwhile:
    """Call `action` just before the work, or just after it. With `drop_reply`, then close the connection."""

    action: Callable[[], object]
    after_work: bool = False
    drop_reply: bool = False


class Gate:
    """Park requests until `open` is called, before the work or with the reply already built.

    A parked request goes on even if its client has left, as it would on a real server.
    """

    def __init__(self, after_work: bool = False) -> None:
        self.after_work = after_work
        self.reached = threading.Event()
        self._opened: concurrent.futures.Future[None] = concurrent.futures.Future()
        # A running future cannot be cancelled, so one abandoned request does not release the others.
        self._opened.set_running_or_notify_cancel()

    def open(self) -> None:
        with contextlib.suppress(concurrent.futures.InvalidStateError):
            self._opened.set_result(None)

    async def park(self) -> None:
        self.reached.set()
        await asyncio.wrap_future(self._opened)


Fault = (
    DropRequest
    | DropReply
    | Truncate
    | Problem
    | RetryableUnavailable
    | Rejected
    | RawReply
    | WrongCommit
    | Delay
    | Meanwhile
    | Gate
)


@dataclass
class Injection:
    """A fault and the requests that it applies to. `hits` counts those that it has met."""

    fault: Fault
    operation: str
    holder: str | None
    times: int | None
    match: str | None
    hits: int = 0
    cleared: bool = False

    def clear(self) -> None:
        """Spare later requests. Those parked at a gate stay there."""
        self.cleared = True

    @property
    def spent(self) -> bool:
        return self.cleared or (self.times is not None and self.hits >= self.times)

    def applies(self, operation: str, holder: str | None, path: str, body: bytes) -> bool:
        return (
            self.operation in (operation, "*")
            and self.holder in (holder, None)
            and (self.match is None or self.match in path or self.match.encode() in body)
        )
