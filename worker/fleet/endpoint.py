"""The HTTP endpoint for Prometheus and for health checks."""

import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from prometheus_client import CollectorRegistry, generate_latest

from dispatch.errors import SendlaterError, refusing

# A check returns what is wrong, or None.
Check = Callable[[], str | None]


class Endpoint(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    block_on_close = False

    def __init__(
        self,
        address: tuple[str, int],
        registry: CollectorRegistry,
        checks: Mapping[str, Check],
        chosen_by: str = "SENDLATER_METRICS_ADDR",
    ) -> None:
        self.registry = registry
        self.checks = checks
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        cause = f"Metrics cannot be served on {address[0]}:{address[1]}"
        with refusing(OSError, cause, f"choose another address with {chosen_by}", SendlaterError):
            super().__init__(address, _Handler)
        threading.Thread(target=self.serve_forever, name="endpoint", daemon=True).start()

    @property
    def url(self) -> str:
        host, port = self.socket.getsockname()[:2]
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class _Handler(BaseHTTPRequestHandler):
    server: Endpoint
    timeout = 10

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if path == "/metrics":
            self._answer(HTTPStatus.OK, generate_latest(self.server.registry), "text/plain; version=0.0.4")
        elif check := self.server.checks.get(path):
            fault = check()
            self._answer(
                HTTPStatus.SERVICE_UNAVAILABLE if fault else HTTPStatus.OK, f"{fault or 'ok'}\n".encode()
            )
        else:
            self._answer(HTTPStatus.NOT_FOUND, b"Try /metrics, /healthz or /readyz.\n")

    def _answer(self, status: HTTPStatus, body: bytes, content_type: str = "text/plain") -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{content_type}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        # The client may have stopped waiting.
        with suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:  # noqa: A002
        """Requests to this endpoint are too frequent to log."""
