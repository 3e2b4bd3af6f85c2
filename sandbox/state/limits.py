"""Rate limits for each client address and class of path, in fixed windows."""

import math
import time
from collections.abc import Callable, Mapping

from sandbox.state.options import Dialect
from sandbox.wire.encoding import Json

DESCRIBE_PATH = "/_arkret/describe"
_API_PREFIX = "/_arkret/"
_USUAL_LIMITS = {"describe": 600, "login": 60, "api": 300, "other": 600}
# Most specific first, which is the order that describe gives them in.
_CLASSES = {
    DESCRIBE_PATH: "describe",
    "/_arkret/gate/account/register": "login",
    "/_arkret/gate/account/session-grants": "login",
    "/_arkret/gate/account/agent-key-pair": "login",
    f"{_API_PREFIX}*": "api",
    "*": "other",
}


class RateLimiter:
    """A window opens with the first request after the last one closed, and lasts `window` seconds.

    `limit` is for the API class and may be changed at any time; with None, nothing is counted. The other
    classes have a Station's usual limits, raised in step with a `limit` above the usual one, unless
    `class_limits` names them.
    """

    def __init__(
        self,
        limit: int | None,
        window: float = 60,
        clock: Callable[[], float] = time.monotonic,
        class_limits: Mapping[str, int] | None = None,
    ) -> None:
        self.limit = limit
        self.window = window
        self.clock = clock
        self._class_limits = dict(class_limits or {})
        if self._class_limits.keys() - {"describe", "login", "other"}:
            raise ValueError("class_limits takes describe, login and other")
        self._windows: dict[tuple[str, str], tuple[float, int]] = {}

    def count(self, peer: str = "", path: str = _API_PREFIX) -> float:
        """Count a request. Returns 0 if it is admitted, and otherwise the seconds left in its window."""
        if self.limit is None:
            return 0
        name = _CLASSES.get(path) or ("api" if path.startswith(_API_PREFIX) else "other")
        now = self.clock()
        ends, admitted = self._windows.get((peer, name), (now, 0))
        if now >= ends:
            ends, admitted = now + self.window, 0
        if admitted >= self._ceiling(name, self.limit):
            return ends - now
        self._windows[peer, name] = (ends, admitted + 1)
        return 0

    def entries(self, dialect: Dialect) -> list[Json]:
        """The limits as describe advertises them."""
        if self.limit is None:
            return []
        member = "max_requests" if dialect is Dialect.A else "max_request_count"
        common = {"rate_limit_scope": "ip", "window_seconds": math.ceil(self.window)}
        return [
            {"endpoint": endpoint, **common, member: self._ceiling(name, self.limit)}
            for endpoint, name in _CLASSES.items()
        ]

    def _ceiling(self, name: str, api_limit: int) -> int:
        if name == "api":
            return api_limit
        usual = _USUAL_LIMITS[name]
        return self._class_limits.get(name, max(usual, usual * api_limit // _USUAL_LIMITS["api"]))
