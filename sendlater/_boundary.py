"""Words sendlater's errors and warnings for a Python program."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from dispatch import errors
from sendlater._errors import BadInput, Conflict, Error, NotFound, OutcomeUnknown

# The most specific comes first.
_PUBLIC: dict[type[Exception], type[Error]] = {
    errors.NotFound: NotFound,
    errors.BadInput: BadInput,
    errors.Conflict: Conflict,
    errors.StoreUnavailable: OutcomeUnknown,
    errors.WriteUnknown: OutcomeUnknown,
}
_METHODS = {"show": "get()", "cancel": "cancel()", "edit": "edit()"}
# What only an operator can do keeps its name on the command line.
_PYTHON = errors.Wording(
    lambda name: f"{name}=", lambda words: _METHODS.get(words) or errors.COMMAND_LINE.command(words)
)


@contextmanager
def public_call() -> Iterator[None]:
    try:
        yield
    except errors.SendlaterError as error:
        public = next((ours for theirs, ours in _PUBLIC.items() if isinstance(error, theirs)), Error)
        raised = public(errors.word(error.message, _PYTHON))
        raised.code, raised.delivery_id = error.code, error.delivery_id
        raise raised from None


def warn(message: str) -> None:
    logging.getLogger("sendlater").warning("%s", errors.word(message, _PYTHON))
