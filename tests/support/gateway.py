"""A reverse proxy on loopback that loses or replaces answers, as one in front of `sendlater serve` might."""

import threading
from collections import deque
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import urlsplit

from tests.support.servers import HOST

_PREFIX = "/scheduling"


class Mishap(NamedTuple):
    """Without a status, the connection is closed in place of an answer."""

    reaches_server: bool = True
    status: int | None = None
    headers: tuple = ()
    hangs: bool = False


class Gateway(ThreadingHTTPServer):
    """Each request meets the next of `mishaps`, if there is one. `url` has a path, which is stripped."""

    def __init__(self, url, tls=None):
        super().__init__((HOST, 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.target = urlsplit(url).port
        self.url = f"{'https' if tls else 'http'}://{HOST}:{self.server_port}{_PREFIX}"
        self.mishaps, self.requests, self.closing = deque(), [], threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def _handle(self):
        gateway, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        gateway.requests.append(self.command)
        mishap = gateway.mishaps.popleft() if gateway.mishaps else None
        answer = self._forward(body) if mishap is None or mishap.reaches_server else None
        if mishap is None:
            self._answer(*answer)
        elif mishap.hangs:
            gateway.closing.wait()
        elif mishap.status:
            self._answer(mishap.status, mishap.headers, b"<h1>From the gateway</h1>")

    do_DELETE = do_GET = do_PATCH = do_POST = _handle

    def _forward(self, body):
        connection = HTTPConnection(HOST, self.server.target, timeout=60)
        try:
            connection.request(self.command, self.path.removeprefix(_PREFIX), body, dict(self.headers))
            reply = connection.getresponse()
            return reply.status, reply.getheaders(), reply.read()
        finally:
            connection.close()

    def _answer(self, status, headers, body):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
