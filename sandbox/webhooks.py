"""A Standard Webhooks endpoint that records what it is sent."""

import base64
import secrets
import threading
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from aiohttp import web

from sandbox.serving.forgery import peek
from sandbox.serving.server import Served, Server, read_body

_MAX_BODY_BYTES = 1 << 20


@dataclass(frozen=True)
class Webhook:
    headers: Mapping[str, str]  # looked up in any case
    body: bytes
    json: Any
    verified: bool
    received_at: float
    status: int


class WebhookReceiver(Served):
    """Answers 204 to a request that verifies and 401 to any other, unless told to fail."""

    def __init__(self, host: str = "127.0.0.1", port: int = 0) -> None:
        # Imported here so that the rest of the sandbox runs without the library.
        import standardwebhooks

        self.secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
        self._verifier = standardwebhooks.Webhook
        self._refusals = (standardwebhooks.WebhookVerificationError, ValueError)
        self._server = Server(host, port)
        self.url = self._server.url + "/webhook"
        self._lock = threading.Lock()
        self._received: list[Webhook] = []
        self._failures: deque[tuple[int, Mapping[str, str]]] = deque()

    @property
    def received(self) -> list[Webhook]:
        """Every request, including those that were failed on purpose."""
        with self._lock:
            return list(self._received)

    def fail_next(self, status: int, times: int = 1, headers: Mapping[str, str] | None = None) -> None:
        with self._lock:
            self._failures.extend([(status, headers or {})] * times)

    async def handler(self, request: web.BaseRequest) -> web.Response:
        body = await read_body(request, _MAX_BODY_BYTES) or b""
        try:
            self._verifier(self.secret).verify(body, dict(request.headers), json_parse=False)
        except self._refusals:
            verified = False
        else:
            verified = True
        with self._lock:
            status, headers = self._failures.popleft() if self._failures else (204 if verified else 401, {})
            self._received.append(Webhook(request.headers, body, peek(body), verified, time.time(), status))
        return web.Response(status=status, headers=headers)
