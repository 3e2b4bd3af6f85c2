class Error(Exception):
    """The call failed. Its message is one sentence that names the cause and the way out."""

    code = "failed"
    """The same code that the command line prints with `--json`."""
    delivery_id: str | None = None
    """The delivery that a write with an unknown outcome was about."""


class BadInput(Error, ValueError):
    """An argument or a setting is wrong, and nothing was changed."""


class NotFound(Error, LookupError):
    """The holder has no delivery with that id."""


class Conflict(Error):
    """It is too late, someone else changed it first, or the key names something else."""


class OutcomeUnknown(Error):
    """The Station or the database stopped answering, so the call may have taken effect.

    Repeating it is safe, unless it is a `send` or `remind` without a key, or an `edit` with a shift.
    """
