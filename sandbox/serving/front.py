"""Takes each HTTP request through the log, any injected fault, and its handler."""

import asyncio
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from urllib.parse import unquote

from aiohttp import web

from sandbox import faults
from sandbox.routes.table import MAX_BODY_BYTES, PUSH_PATH, Route, resolve, screen
from sandbox.serving.forgery import forge, peek, text_at
from sandbox.serving.server import read_body
from sandbox.state.records import Request, Submit
from sandbox.state.station import Station
from sandbox.wire.calls import Call, Reply, refuse
from sandbox.wire.problems import Refusal


@dataclass(frozen=True)
class _Lines:
    """Where one request stands in the logs. It is entered on arrival and amended as it goes."""

    request: int
    submit: int | None


class Front:
    def __init__(self, station: Station, routes: Sequence[Route]) -> None:
        self._station = station
        self.routes = routes
        self.injections: list[faults.Injection] = []
        self.requests: list[Request] = []
        self.submits: list[Submit] = []
        self.request_bytes: list[bytes] = []

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        raw_path = request.raw_path.partition("?")[0]
        throttled = self._count(request.remote or "", raw_path)
        try:
            route, argument = resolve(self.routes, request.method, raw_path)
        except Refusal as refusal:
            refused = throttled or refuse(refusal)
            with self._station.lock:
                self.requests.append(Request("unknown", None, refused.status, time.time()))
            return _response(refused)
        body = await read_body(request, MAX_BODY_BYTES)
        if body is None:
            return _hang_up(request)
        call = Call(
            method=request.method,
            raw_path=raw_path,
            target=request.raw_path,
            argument=argument,
            query=request.query,
            headers=request.headers,
            body=body,
            received_at=time.time(),
            connected=lambda: request.transport is not None,
        )
        with self._station.lock:
            holder = self._holder(route, call)
            lines = self._enter(route, call, holder)
            fault = self._take_fault(route, holder, unquote(request.raw_path), body)

        answer = None
        try:
            answer = await self._answer(route, call, fault, lines, throttled)
        finally:
            self._amend(lines, answer, isinstance(fault, faults.Truncate))
        if answer is None:
            return _hang_up(request)
        response = _response(answer)
        if answer.status < 300 and route.operation:
            response.headers.setdefault("Arkret-Operation", route.operation)
        if isinstance(fault, faults.Truncate):
            return await _break_off(request, response, answer.body)
        return response

    def _count(self, peer: str, path: str) -> Reply | None:
        """Count a request as it arrives, whatever becomes of it. Returns its 429 if it is over the limit."""
        if path == PUSH_PATH:  # the gateway is another service, with no share in the Station's limit
            return None
        with self._station.lock:
            wait = self._station.limiter.count(peer, path)
        if not wait:
            return None
        if not self._station.options.retry_hints:
            return Reply(429, b"<h1>429 Too Many Requests</h1>", "rate_limited", "text/html")
        seconds, milliseconds = math.ceil(wait), math.ceil(wait * 1000)
        return refuse(Refusal(429, "rate_limited", retry_after=str(seconds), retry_after_ms=milliseconds))

    async def _answer(
        self, route: Route, call: Call, fault: faults.Fault | None, lines: _Lines, throttled: Reply | None
    ) -> Reply | None:
        if wait := self._station.options.latency + (fault.seconds if isinstance(fault, faults.Delay) else 0):
            await asyncio.sleep(wait)
        if isinstance(fault, faults.DropRequest):
            return None
        if isinstance(fault, faults.Gate) and not fault.after_work:
            await fault.park()
        if isinstance(fault, faults.Meanwhile) and not fault.after_work:
            fault.action()
        with self._station.lock:
            forged = forge(self._station, fault, route.name, call)
        if forged and not (isinstance(fault, faults.RawReply) and fault.after_work):
            return forged

        answer = throttled or await self._work(route, call)
        if lines.submit is not None:
            with self._station.lock:
                self.submits[lines.submit] = replace(self.submits[lines.submit], outcome=answer.answer)

        if isinstance(fault, faults.Gate) and fault.after_work:
            await fault.park()
        if isinstance(fault, faults.Meanwhile):
            if fault.after_work:
                fault.action()
            return None if fault.drop_reply else answer
        return None if isinstance(fault, faults.DropReply) else forged or answer

    async def _work(self, route: Route, call: Call) -> Reply:
        try:
            with self._station.lock:
                screen(self._station, route, call)
                answer = route.handler(self._station, call)
            return answer if isinstance(answer, Reply) else await answer
        except Refusal as refusal:
            return refuse(refusal)

    def _holder(self, route: Route, call: Call) -> str | None:
        if route.name == "push":
            target = text_at(peek(call.body), "notification", "push_target_id")
            account = self._station.push_targets.get(target or "")
            return account.name if account else None
        grant = self._station.grants.get(call.token or "")
        return grant.account.name if grant else None

    def _take_fault(self, route: Route, holder: str | None, path: str, body: bytes) -> faults.Fault | None:
        self.injections = [injection for injection in self.injections if not injection.spent]
        for injection in self.injections:
            if injection.applies(route.name, holder, path, body):
                injection.hits += 1
                return injection.fault
        return None

    def _enter(self, route: Route, call: Call, holder: str | None) -> _Lines:
        self.requests.append(Request(route.name, holder, None, call.received_at))
        if self._station.options.keep_requests:
            head = [call.target, *(f"{name}: {value}" for name, value in call.headers.items()), ""]
            self.request_bytes.append("\n".join(head).encode(errors="replace") + call.body)
        if route.name != "submit":
            return _Lines(len(self.requests) - 1, None)
        body = peek(call.body)
        event_id = text_at(body, "event", "event_id")
        text = text_at(body, "event", "payload", "content", "body")
        self.submits.append(Submit(holder, event_id, text, call.body, call.token, call.received_at))
        return _Lines(len(self.requests) - 1, len(self.submits) - 1)

    def _amend(self, lines: _Lines, answer: Reply | None, truncated: bool) -> None:
        with self._station.lock:
            if answer:
                self.requests[lines.request] = replace(self.requests[lines.request], status=answer.status)
            if lines.submit is not None:
                word = "dropped" if answer is None else "truncated" if truncated else answer.answer
                self.submits[lines.submit] = replace(self.submits[lines.submit], answer=word)


def _response(answer: Reply) -> web.Response:
    headers = {"Content-Type": answer.content_type, **answer.headers}
    return web.Response(status=answer.status, body=answer.body, headers=headers)


def _hang_up(request: web.BaseRequest) -> web.Response:
    if request.transport:
        request.transport.close()
    return web.Response()  # aiohttp wants one, and finds nowhere to write it


async def _break_off(request: web.BaseRequest, whole: web.Response, body: bytes) -> web.StreamResponse:
    response = web.StreamResponse(status=whole.status, headers=whole.headers)
    response.content_length = len(body)
    if request.transport and not request.transport.is_closing():
        await response.prepare(request)
        await response.write(body[: len(body) // 2])
        _hang_up(request)
    return response
