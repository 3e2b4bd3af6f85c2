"""An HTTP server on a thread of its own, so that sync and async callers can both drive it."""

import asyncio
import socket
import threading
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Self

from aiohttp import web

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]


async def read_body(request: web.BaseRequest, limit: int) -> bytes | None:
    """Read the body, stopping once it is over `limit`. None means that the client broke off."""
    body = bytearray()
    try:
        while len(body) <= limit and (chunk := await request.content.readany()):
            body += chunk
    except (ConnectionError, web.RequestPayloadError):
        return None
    return bytes(body)


class Server:
    """Holds its port from construction to `stop`, and answers on it between `start` and `go_down`."""

    def __init__(self, host: str, port: int) -> None:
        self._host = host
        self._socket = _bind(host, port)
        self.port: int = self._socket.getsockname()[1]
        self.url = f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"
        self._lock = threading.Lock()
        self._running: tuple[asyncio.AbstractEventLoop, threading.Thread, Handler] | None = None
        self._listening: tuple[asyncio.Server, web.Server] | None = None

    def start(self, handler: Handler) -> None:
        with self._lock:
            if self._socket.fileno() < 0:
                raise RuntimeError("a stopped server cannot be started again")
            if self._running is None:
                loop = asyncio.new_event_loop()
                thread = threading.Thread(target=loop.run_forever, name=f"sandbox-{self.port}", daemon=True)
                thread.start()
                self._running = (loop, thread, handler)
        self.come_up()

    def come_up(self) -> None:
        with self._lock:
            if self._running is None:
                raise RuntimeError("the server is not running")
            loop, _, handler = self._running
            if self._listening is None:
                _run(loop, self._listen(handler))

    def go_down(self) -> None:
        with self._lock:
            if self._running and self._listening:
                _run(self._running[0], self._cut_off(keep_port=True))

    def stop(self) -> None:
        with self._lock:
            if self._running:
                loop, thread, _ = self._running
                _run(loop, self._cut_off(keep_port=False))
                loop.call_soon_threadsafe(loop.stop)
                thread.join()
                loop.close()
                self._running = None
            self._socket.close()

    async def _listen(self, handler: Handler) -> None:
        http = web.Server(handler, access_log=None, auto_decompress=False)
        listener = await asyncio.get_running_loop().create_server(http, sock=self._socket, backlog=2048)
        self._listening = (listener, http)

    async def _cut_off(self, keep_port: bool) -> None:
        if self._listening is None:
            return
        (listener, http), self._listening = self._listening, None
        # Stop accepting first, and let connections just accepted register, so that none is missed.
        asyncio.get_running_loop().remove_reader(self._socket.fileno())
        for _ in range(3):
            await asyncio.sleep(0)
        listener.close()
        if keep_port:
            # Bound but not listening: connections are refused, and nobody else is given the port.
            self._socket = _bind(self._host, self.port)
        for connection in http.connections:
            if connection.transport:
                connection.transport.abort()
        while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=0.1)


class Served(ABC):
    """A service that answers on its own `Server` from `start` to `stop`, or within a `with` block."""

    _server: Server

    @abstractmethod
    async def handler(self, request: web.BaseRequest) -> web.StreamResponse: ...

    def start(self) -> Self:
        self._server.start(self.handler)
        return self

    def stop(self) -> None:
        """Drop every connection, hung or not, and give up the port. What was recorded can still be read."""
        self._server.stop()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()


def _bind(host: str, port: int) -> socket.socket:
    bound = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    try:
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bound.bind((host, port))
    except OSError:
        bound.close()
        raise
    return bound


def _run(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, None]) -> None:
    asyncio.run_coroutine_threadsafe(work, loop).result()
