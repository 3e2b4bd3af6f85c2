"""Errors meant for a person. Each message is one sentence that names the cause and the way out."""


class SendlaterError(Exception):
    exit_status = 1


class BadInput(SendlaterError):
    exit_status = 2


class Conflict(SendlaterError):
    """Too late, or someone else changed it first."""

    exit_status = 3


class StoreUnavailable(SendlaterError):
    """The database did not answer. Whether the last write took effect is unknown."""


class BrokenSeal(SendlaterError):
    """Stored bytes were damaged, or sealed under another key."""
