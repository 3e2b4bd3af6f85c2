"""Rate limits per client address, in fixed windows."""

import math
import time

from sandbox.encoding import Json
from sandbox.options import Dialect, Options
from sandbox.problems import Refusal

DESCRIBE_PATH = "/_arkret/describe"
_API_PATHS = "/_arkret/*"
_DESCRIBE_LIMIT = 600


class RateLimiter:
    def __init__(self, options: Options) -> None:
        self._options = options
        limit = options.rate_limit
        # Describe has a bucket of its own, so that a busy client can still check whom it talks to.
        self._limits = (
            {} if limit is None else {DESCRIBE_PATH: max(limit, _DESCRIBE_LIMIT), _API_PATHS: limit}
        )
        self._windows: dict[tuple[str, str], tuple[float, int]] = {}

    def admit(self, peer: str, path: str) -> None:
        if not self._limits:
            return
        endpoint = path if path == DESCRIBE_PATH else _API_PATHS
        now = time.monotonic()
        ends, count = self._windows.get((peer, endpoint), (now, 0))
        if now >= ends:
            ends, count = now + self._options.rate_window, 0
        if count >= self._limits[endpoint]:
            wait = ends - now
            raise Refusal(
                429, "rate_limited", retry_after=str(math.ceil(wait)), retry_after_ms=math.ceil(wait * 1000)
            )
        self._windows[peer, endpoint] = (ends, count + 1)

    def policy(self) -> Json:
        """The limits as describe advertises them, most specific first."""
        member = "max_requests" if self._options.dialect is Dialect.A else "max_request_count"
        window = math.ceil(self._options.rate_window)
        entries = [
            {"endpoint": endpoint, "rate_limit_scope": "ip", "window_seconds": window, member: limit}
            for endpoint, limit in self._limits.items()
        ]
        return {"policy_version": "1", "entries": entries}
