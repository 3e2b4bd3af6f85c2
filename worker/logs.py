"""Structured logs on standard error, for our own events and for those of libraries."""

import logging
import sys
import traceback
from collections.abc import MutableMapping
from enum import Enum
from functools import partial
from typing import Any

from dispatch.errors import SendlaterError
from dispatch.log import log
from dispatch.protocol.errors import ProtocolError

Event = MutableMapping[str, Any]


class _StandardError:
    """One write a line and no lock, so that lines never mix and a fork cannot inherit a held lock."""

    def msg(self, line: str) -> None:
        sys.stderr.write(line + "\n")

    debug = info = warning = error = critical = msg


class _LibraryHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        import structlog

        level = min(logging.CRITICAL, max(logging.DEBUG, record.levelno // 10 * 10))
        message = record.getMessage().strip().partition("\n")[0]
        log.get_ready()
        structlog.get_logger().log(
            level, "library", logger=record.name, message=message, exc_info=record.exc_info
        )


def configure_logs(log_format: str | None, level: str, when_needed: bool = False) -> None:
    """Waiting until it is needed only pays while structlog has not been loaded."""
    log.set_up = partial(_configure_structlog, log_format, level)
    if not when_needed or "structlog" in sys.modules:
        log.get_ready()
    logging.basicConfig(level=logging.WARNING, handlers=[_LibraryHandler()], force=True)
    logging.captureWarnings(True)


def _configure_structlog(log_format: str | None, level: str) -> None:
    import structlog

    as_text = log_format == "text" or (log_format is None and sys.stderr.isatty())
    text = structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty(), pad_event_to=18, sort_keys=False)
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("iso"),
            _plain_values,
            text if as_text else structlog.processors.JSONRenderer(),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _StandardError(),
    )


def _plain_values(_logger: object, _method: str, event: Event) -> Event:
    if error := _exception_of(event.pop("exc_info", None)):
        # A stranger's message may quote the text that it choked on, so only ours are logged.
        own = isinstance(error, SendlaterError | ProtocolError)
        event["error"] = type(error).__name__ + (f": {error}" if own else "")
        event["where"] = [
            f"{at.filename}:{at.lineno} {at.name}" for at in traceback.extract_tb(error.__traceback__)
        ]
    return {
        key: value.value if isinstance(value, Enum) else value
        for key, value in event.items()
        if value is not None
    }


def _exception_of(exc_info: object) -> BaseException | None:
    if exc_info is True:
        return sys.exception()
    if isinstance(exc_info, tuple):
        exc_info = exc_info[1]
    return exc_info if isinstance(exc_info, BaseException) else None
