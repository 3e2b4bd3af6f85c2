"""sendlater's log, which never configures logging for the application that imports it."""

import logging
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any


def _as_line(_logger: object, _level: str, event: Mapping[str, object]) -> tuple[tuple[str], dict[str, bool]]:
    """Without a traceback, since an exception's message may quote a private text."""
    details = (f"{name}={value}" for name, value in event.items() if name not in ("event", "exc_info"))
    return (" ".join([str(event["event"]), *details]),), {"exc_info": False}


@cache
def _standard_logger() -> Any:
    import structlog

    return structlog.wrap_logger(logging.getLogger("sendlater"), [_as_line], structlog.stdlib.BoundLogger)


class _Log:
    """structlog is slow to load and most commands log nothing, so it waits for the first event."""

    # Called once, before that event.
    set_up: Callable[[], None] | None = None

    def get_ready(self) -> None:
        if set_up := self.set_up:
            set_up()
            self.set_up = None

    def __getattr__(self, level: str) -> Callable[..., None]:
        import structlog

        self.get_ready()
        # Left unconfigured, structlog would print on the application's standard output.
        logger = structlog.get_logger() if structlog.is_configured() else _standard_logger()
        method: Callable[..., None] = getattr(logger, level)
        return method


log = _Log()
