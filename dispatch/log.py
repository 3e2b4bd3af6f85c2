"""sendlater's log, which never configures logging for the application that imports it."""

import logging
from collections.abc import Callable, Mapping

import structlog


def _as_line(_logger: object, _level: str, event: Mapping[str, object]) -> tuple[tuple[str], dict[str, bool]]:
    """Without a traceback, since an exception's message may quote a private text."""
    details = (f"{name}={value}" for name, value in event.items() if name not in ("event", "exc_info"))
    return (" ".join([str(event["event"]), *details]),), {"exc_info": False}


_STANDARD = structlog.wrap_logger(logging.getLogger("sendlater"), [_as_line], structlog.stdlib.BoundLogger)


class _Log:
    def __getattr__(self, level: str) -> Callable[..., None]:
        # Left unconfigured, structlog would print on the application's standard output.
        logger = structlog.get_logger() if structlog.is_configured() else _STANDARD
        method: Callable[..., None] = getattr(logger, level)
        return method


log = _Log()
