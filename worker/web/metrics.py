"""What a server counts of its requests. A route is named by its pattern, so no id becomes a label."""

from prometheus_client import CollectorRegistry, Counter, Histogram

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class HttpMetrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self._requests = Counter(
            "sendlater_http_requests",
            "Requests that were answered.",
            ["route", "status"],
            registry=self.registry,
        )
        self._seconds = Histogram(
            "sendlater_http_request_seconds",
            "The time to answer a request.",
            ["route"],
            buckets=_SECONDS,
            registry=self.registry,
        )

    def note(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)
