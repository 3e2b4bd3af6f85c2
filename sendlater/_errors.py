class Error(Exception):
    """The call failed. Its message is one sentence that names the cause and the way out."""

    code = "failed"
    """The same code that the command line prints with `--json`."""
    retryable = False
    """Whether the very same call is safe to repeat, and may succeed later without anybody's help."""
    retry_after: float | None = None
    """The seconds to wait first, if a rate limit has named them."""
    delivery_id: str | None = None
    """The delivery that a write with an unknown outcome, or a `wait`, was about."""


class BadInput(Error, ValueError):
    """An argument or a setting is wrong, and nothing was changed."""


class NotFound(Error, LookupError):
    """The holder has no delivery or series with that id."""


class Conflict(Error):
    """It is too late, someone else changed it first, or the key names something else."""


class NotAllowed(Error):
    """The token is unknown, revoked, expired, an operator's, or read-only on a write."""


class Timeout(Error, TimeoutError):
    """`wait` gave up. The delivery goes on."""

    code = "timeout"
    retryable = True


class OutcomeUnknown(Error):
    """The Station, the database or the server stopped answering, so the call may have taken effect.

    It is `retryable` unless repeating it could do the thing twice.
    """

    key: str | None = None
    """After a `send` or a `remind`, repeating the call with this key is safe, even if it was given none."""
