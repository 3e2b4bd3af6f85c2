"""What happens to every request, whichever route it finds."""

import time

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dispatch.log import log
from dispatch.ports.calls import StoreThreads, store_threads
from worker.web.limits import LARGEST_BODY
from worker.web.metrics import HttpMetrics
from worker.web.problems import problem

_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class Edge:
    def __init__(self, app: ASGIApp, metrics: HttpMetrics, threads: StoreThreads) -> None:
        self._app = app
        self._metrics = metrics
        self._threads = threads

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, status = time.monotonic(), 0

        async def answer(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, headers = message["status"], MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            with store_threads(self._threads):
                await self._app(scope, _limited(scope, receive), answer)
        except Exception as error:
            log.error("request_failed", route=_route_of(scope), exc_info=error)
            if not status:
                detail = (
                    f"An unexpected {type(error).__name__} stopped the request; the server's log shows where."
                )
                await problem(500, "internal_error", detail)(scope, receive, answer)
        finally:
            self._metrics.note(_route_of(scope), status, time.monotonic() - began)


def _route_of(scope: Scope) -> str:
    route = scope.get("route")
    return (
        f"{scope['method']} {route.path}"
        if scope["method"] in getattr(route, "methods", ()) and route
        else "other"
    )


def _limited(scope: Scope, receive: Receive) -> Receive:
    """Starlette has a limit of its own, but answers it in plain text."""
    announced, received = int(Headers(scope=scope).get("Content-Length", 0)), 0

    async def receive_within_limit() -> Message:
        nonlocal received
        if announced <= LARGEST_BODY:
            message = await receive()
            if (received := received + len(message.get("body", b""))) <= LARGEST_BODY:
                return message
        raise HTTPException(413, f"The body is over {LARGEST_BODY // 1024} KiB")

    return receive_within_limit
