"""Keeps the internal errors and logs from reaching an application as they are."""

import logging
import re
from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import structlog

from dispatch import errors
from dispatch.errors import WriteUnknown
from sendlater._errors import BadInput, Conflict, Error, OutcomeUnknown

_PUBLIC: dict[type[Exception], type[Error]] = {
    errors.BadInput: BadInput,
    errors.Conflict: Conflict,
    errors.StoreUnavailable: OutcomeUnknown,
    WriteUnknown: OutcomeUnknown,
}
_OPTION = re.compile(r"--(holder|realm|reply-to|strand)(?: NAME)?")
_is_in_a_call = ContextVar("is_in_a_call", default=False)


@contextmanager
def public_call() -> Iterator[None]:
    if not structlog.is_configured():
        # Left alone, structlog would print our events on the application's standard output.
        structlog.configure(processors=[_divert, *structlog.get_config()["processors"]])
    token = _is_in_a_call.set(True)
    try:
        yield
    except errors.SendlaterError as error:
        message = _OPTION.sub(lambda option: f"{option[1].replace('-', '_')}=", str(error))
        public = next((ours for theirs, ours in _PUBLIC.items() if isinstance(error, theirs)), Error)
        raise public(message) from None
    finally:
        _is_in_a_call.reset(token)


def _divert(_logger: object, level: str, event: MutableMapping[str, Any]) -> MutableMapping[str, Any]:
    if not _is_in_a_call.get():
        return event
    details = " ".join(
        f"{name}={value}" for name, value in event.items() if name not in ("event", "exc_info")
    )
    log(f"{event['event']} {details}", logging.getLevelNamesMapping().get(level.upper(), logging.ERROR))
    raise structlog.DropEvent


def log(message: str, level: int = logging.WARNING) -> None:
    # The application's handler may pass the record on to structlog, from where it must not come back.
    token = _is_in_a_call.set(False)
    try:
        logging.getLogger("sendlater").log(level, "%s", message)
    finally:
        _is_in_a_call.reset(token)
