"""Words sendlater's errors and warnings for a Python program."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from dispatch import errors
from dispatch.when.durations import SECOND
from sendlater._errors import BadInput, Conflict, Error, NotAllowed, NotFound, OutcomeUnknown

# The most specific comes first.
_PUBLIC: dict[type[Exception], type[Error]] = {
    errors.NotFound: NotFound,
    errors.BadInput: BadInput,
    errors.Conflict: Conflict,
    errors.Forbidden: NotAllowed,
    errors.Unauthenticated: NotAllowed,
    errors.StoreUnavailable: OutcomeUnknown,
    errors.WriteUnknown: OutcomeUnknown,
}
_METHODS = {
    "agenda": "agenda()",
    "cancel": "cancel()",
    "edit": "edit()",
    "list": "list()",
    "retry": "retry()",
    "series list": "list_series()",
    "series pause": "pause_series()",
    "series resume": "resume_series()",
    "series show": "get_series()",
    "series skip": "skip_series()",
    "series stop": "stop_series()",
    "series unskip": "unskip_series()",
    "show": "get()",
    "strands": "strands()",
}
_ARGUMENTS = {"from": "since", "mention": "mentions"}
# What only an operator can do keeps its name on the command line.
_PYTHON = errors.Wording(
    lambda name: f"{_ARGUMENTS.get(name, name)}=",
    lambda words: _METHODS.get(words) or errors.COMMAND_LINE.command(words),
)


@contextmanager
def public_call(is_repeatable: bool = True, key: str | None = None) -> Iterator[None]:
    """A call is repeatable if making it twice comes to the same as making it once."""
    try:
        yield
    except errors.SendlaterError as error:
        public = next((ours for theirs, ours in _PUBLIC.items() if isinstance(error, theirs)), Error)
        raised = public(errors.word(error.message, _PYTHON))
        raised.code, raised.delivery_id = error.code, error.delivery_id
        raised.retryable = error.is_transient and (is_repeatable or public is not OutcomeUnknown)
        raised.retry_after = error.retry_after / SECOND if error.retry_after else None
        if isinstance(raised, OutcomeUnknown):
            raised.key = key
        raise raised from None


def warn(message: str) -> None:
    logging.getLogger("sendlater").warning("%s", errors.word(message, _PYTHON))
