"""The sandbox as its callers see it."""

import secrets
from collections.abc import Mapping
from typing import Any

from aiohttp import web
from nacl.signing import SigningKey

from sandbox.app.holder import Holder
from sandbox.app.page import app_routes
from sandbox.faults import Fault, Injection
from sandbox.routes.table import ROUTES
from sandbox.serving.front import Front
from sandbox.serving.server import Served, Server
from sandbox.state.limits import RateLimiter
from sandbox.state.options import Options
from sandbox.state.records import Push, Request, Submit, Unreadable
from sandbox.state.station import Station
from sandbox.wire import keys


class Sandbox(Served):
    """A Station, its Account Authority and a push gateway on one port, in memory.

    Every method may be called from any thread. `public_url` is the address that clients use, where
    a proxy or a container makes it differ from the one listened on. `rate_limit`, `rate_window` and
    `class_limits` are as in `RateLimiter`. Any other keyword is a field of `Options`.
    """

    def __init__(
        self,
        host: str = "127.0.0.1",
        port: int = 0,
        rate_limit: int | None = None,
        rate_window: float = 60,
        class_limits: Mapping[str, int] | None = None,
        public_url: str | None = None,
        **options: Any,
    ) -> None:
        self._options = Options(**options)
        self.limiter = RateLimiter(rate_limit, rate_window, class_limits=class_limits)
        self._server = Server(host, port)
        self._station = Station((public_url or self._server.url).rstrip("/"), self._options, self.limiter)
        self._newcomers: dict[str, Holder] = {}  # by name
        self._front = Front(self._station, (*ROUTES, *app_routes(self._newcomers)))
        self.port = self._server.port
        self.service_id = self._station.service_id
        self.other_station_id = self._station.other_authority.service_id

    def go_down(self) -> None:
        """Drop every connection and refuse new ones. State is kept; requests under way are lost."""
        self._server.go_down()

    def come_up(self) -> None:
        self._server.come_up()

    async def handler(self, request: web.BaseRequest) -> web.StreamResponse:
        """A caller with an event loop of its own may serve this, instead of calling `start`."""
        return await self._front.handle(request)

    @property
    def url(self) -> str:
        return self._station.url

    @url.setter
    def url(self, public_url: str) -> None:
        self._station.url = public_url.rstrip("/")

    def describe_as(self, **members: Any) -> None:
        """Replace top-level members of describe, such as `service_id`. With none, tell the truth again."""
        self._station.described_as = members

    def set_rate_limit(self, limit: int | None) -> None:
        """A window that is open keeps its count. Requests are not counted while there is no limit."""
        with self._station.lock:
            self.limiter.limit = limit

    def set_latency(self, seconds: float) -> None:
        self._options.latency = seconds

    def set_grant_lifetime(self, seconds: float) -> None:
        """For the grants that are issued from now on."""
        self._options.grant_lifetime = seconds

    def set_sovereign(self, sovereign: bool) -> None:
        self._options.sovereign = sovereign

    def set_snapshot_bytes(self, size: int) -> None:
        self._options.snapshot_bytes = size

    def add_holder(self, name: str, plaintext: bool = True, encrypted: bool = False) -> Holder:
        """Without `plaintext`, the holder's first Realm names no reader of plaintext.

        With `encrypted`, their bundle consents to the worker joining encrypted conversations.
        """
        with self._station.lock:
            holder = Holder(self._station, name, plaintext=plaintext)
            if encrypted:
                holder.mls.opt_in()
            return holder

    def add_newcomer(self, name: str, backup: str | None = "recovery_public_key") -> Holder:
        """An account with only its first device, which has a page at `app_url`. See `Holder.back_up`."""
        with self._station.lock:
            holder = self._newcomers[name] = Holder(self._station, name, enrolled=False)
            if backup:
                holder.back_up(backup)
            return holder

    def expire_logins(self) -> None:
        """End every handoff now."""
        with self._station.lock:
            self._station.gate.handoffs.clear()

    def expire_pairings(self) -> None:
        """End every pairing that has not been approved."""
        with self._station.lock:
            for pairing in self._station.gate.pairings.values():
                pairing.cut_short = True

    def add_push_service(self) -> dict[str, str]:
        """Register a service that may call the gateway, whose own id is the sandbox's `service_id`."""
        scid, key = "z" + secrets.token_hex(16), SigningKey.generate()
        service_id, key_id = f"ak:did_core:webvh:{scid}", f"did:webvh:{scid}:notifier.example#key"
        with self._station.lock:
            self._station.push_services[key_id] = (service_id, key.verify_key)
        return {"service_id": service_id, "key_id": key_id, "key": keys.seed(key)}

    def inject(
        self,
        fault: Fault,
        operation: str = "submit",
        holder: Holder | str | None = None,
        times: int | None = 1,
        match: str | None = None,
    ) -> Injection:
        """Apply `fault` to the next `times` matching requests, or with None until it is cleared.

        `match` is looked for in the body and in the decoded path and query. A request meets at most
        one fault: the earliest injected that matches it.
        """
        names = [route.name for route in self._front.routes]
        if operation != "*" and operation not in names:
            raise ValueError(f"operation must be * or one of {', '.join(names)}")
        name = holder.name if isinstance(holder, Holder) else holder
        injection = Injection(fault, operation, name, times, match)
        with self._station.lock:
            self._front.injections.append(injection)
        return injection

    @property
    def submits(self) -> list[Submit]:
        with self._station.lock:
            return list(self._front.submits)

    @property
    def requests(self) -> list[Request]:
        with self._station.lock:
            return list(self._front.requests)

    @property
    def request_bytes(self) -> list[bytes]:
        """The target, headers and body of each request."""
        if not self._options.keep_requests:
            raise ValueError("requests are kept only with keep_requests=True")
        with self._station.lock:
            return list(self._front.request_bytes)

    @property
    def unreadable(self) -> list[Unreadable]:
        with self._station.lock:
            return list(self._station.unreadable)

    @property
    def pushes(self) -> list[Push]:
        """The wake-ups that the gateway accepted, each once."""
        with self._station.lock:
            return list(self._station.pushes.values())
