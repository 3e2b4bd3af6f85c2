"""The status that a process exits with, whether the command line or Celery started it."""

from dispatch.errors import BadInput, Conflict, SendlaterError


def exit_status(error: SendlaterError) -> int:
    return 2 if isinstance(error, BadInput) else 3 if isinstance(error, Conflict) else 1
