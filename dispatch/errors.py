"""Errors meant for a person. Each message is one sentence that names the cause and the way out."""

from collections.abc import Iterable


class SendlaterError(Exception):
    exit_status = 1


class BadInput(SendlaterError):
    exit_status = 2


class Conflict(SendlaterError):
    """Too late, or someone else changed it first."""

    exit_status = 3


class StoreUnavailable(SendlaterError):
    """The database did not answer. Whether the last write took effect is unknown."""


class RowLocked(StoreUnavailable):
    """Another transaction holds a row that this one needs. Nothing was written, so the call may be repeated."""

    def __init__(self, holder_ids: Iterable[int] = ()) -> None:
        super().__init__("Another transaction holds a lock in the database; try again in a moment.")
        # Empty if it is not known whose row that is.
        self.holder_ids = frozenset(holder_ids)


class BrokenSeal(SendlaterError):
    """Stored bytes were damaged, or sealed under another key."""


class DamagedHolder(BrokenSeal):
    """The master key is at hand, and yet what is stored of the holder does not open or is not valid."""

    def __init__(self, message: str, pause_reason: str) -> None:
        super().__init__(message)
        self.pause_reason = pause_reason


class WriteUnknown(SendlaterError):
    """The Station may or may not have the write."""


class DoneInPart(WriteUnknown):
    """Some of a command's writes took effect, so it stays in the audit."""
