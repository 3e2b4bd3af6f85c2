"""The way by which a request leaves: directly or by proxy, and only to addresses that it may reach."""

import asyncio
import socket
from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import aiohttp
from aiohttp.connector import Connection
from yarl import URL

from dispatch.model.addresses import ADDRESS_NOT_ALLOWED, EVERY_NETWORK, Networks, Untrusted, as_ip, may_reach
from dispatch.model.outcomes import Result, Setback
from dispatch.station.proxies import Proxies, UnusableProxy
from dispatch.station.resolver import Resolver


class AddressRefused(OSError):
    """It has no message, since aiohttp reports the failures for a name as one only if they read alike."""


_NOT_CONNECTED = (
    AddressRefused,
    UnusableProxy,
    aiohttp.ClientConnectorError,
    aiohttp.ClientHttpProxyError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.InvalidURL,
    socket.gaierror,
)


class Response(aiohttp.ClientResponse):
    # The IP address at the other end of the connection, which is let go as soon as a short body has arrived.
    peer: str | None = None

    async def start(self, connection: Connection) -> Self:
        if connection.transport and (peer := connection.transport.get_extra_info("peername")):
            self.peer = peer[0]
        await super().start(connection)
        return self


class Connections:
    def __init__(self, connect_seconds: float, allowed: Networks) -> None:
        self._connect_seconds = connect_seconds
        self._allowed = allowed
        self._resolver = Resolver()
        self._proxies = Proxies()
        # A pooled connection is not judged again, so requests share a pool only if the same rule governs them.
        self._sessions: dict[Untrusted | None, aiohttp.ClientSession] = {}

    async def send(
        self,
        method: str,
        url: URL,
        headers: Mapping[str, str],
        body: bytes | None,
        untrusted: Untrusted | None,
    ) -> Response | Setback:
        """A setback means that nothing of the request has left. Any later failure is raised."""
        rule = self._rule(untrusted)
        options: dict[str, Any] = {}
        try:
            if proxy := self._proxies.of(url):
                options["proxy"] = proxy
                if rule is not None:
                    # Given the name, the proxy would look it up again, and might get another answer.
                    options["server_hostname"] = url.raw_host if url.scheme == "https" else None
                    headers = {**headers, "Host": url.host_port_subcomponent or ""}
                    url, rule = url.with_host(await self._reachable_address(url, rule)), None
            response = await self._session(rule).request(
                method, url, headers=headers, data=body, allow_redirects=False, **options
            )
        except _NOT_CONNECTED as error:
            return Setback(Result.RETRYABLE, _reason(error))
        assert isinstance(response, Response)
        if proxy:
            response.peer = None
        return response

    async def refuses(self, url: URL, untrusted: Untrusted) -> bool:
        """Whether the address is known to be out of bounds. One that cannot be looked up now is not."""
        try:
            await self._reachable_address(url, untrusted)
        except OSError as error:
            return isinstance(error, AddressRefused)
        return False

    async def close(self) -> None:
        for session in list(self._sessions.values()):
            await session.close()

    async def _reachable_address(self, url: URL, untrusted: Untrusted) -> str:
        host = url.raw_host or ""
        for address in [host] if as_ip(host) else await self._look_up(host, url.port or 0):
            if may_reach(address, untrusted, self._allowed):
                return address
        raise AddressRefused

    async def _look_up(self, host: str, port: int) -> list[str]:
        try:
            async with asyncio.timeout(self._connect_seconds):
                return [each["host"] for each in await self._resolver.resolve(host, port, socket.AF_UNSPEC)]
        except TimeoutError:
            raise socket.gaierror(socket.EAI_AGAIN, "no answer in time") from None

    def _rule(self, untrusted: Untrusted | None) -> Untrusted | None:
        if untrusted is None or self._allowed == EVERY_NETWORK:
            return None
        # A Station's address that anyone may reach needs no pool of its own.
        return (
            Untrusted()
            if may_reach(untrusted.station_address or "", Untrusted(), self._allowed)
            else untrusted
        )

    def _session(self, rule: Untrusted | None) -> aiohttp.ClientSession:
        if (session := self._sessions.get(rule)) is None:
            session = self._sessions[rule] = aiohttp.ClientSession(
                # Callers bound their own concurrency. A shared pool limit would let one Station starve another.
                connector=aiohttp.TCPConnector(
                    limit=0,
                    resolver=self._resolver,
                    socket_factory=partial(self._open_socket, rule) if rule else None,
                ),
                timeout=aiohttp.ClientTimeout(total=None, connect=self._connect_seconds),
                cookie_jar=aiohttp.DummyCookieJar(),
                # A compressed reply could outgrow its cap after the check.
                auto_decompress=False,
                headers={"Accept-Encoding": "identity", "User-Agent": "sendlater"},
                response_class=Response,
            )
            # Else aiohttp repeats a PUT or DELETE whose reply was lost, unasked and with a spent DPoP proof.
            session._retry_connection = False
        return session

    def _open_socket(self, rule: Untrusted, target: aiohttp.AddrInfoType) -> socket.socket:
        """This is the very address that is connected to next, however it was spelt or looked up."""
        family, kind, protocol, _, address = target
        if not may_reach(address[0], rule, self._allowed):
            raise AddressRefused
        return socket.socket(family, kind, protocol)


def _reason(error: Exception) -> str:
    if isinstance(error, aiohttp.ClientSSLError):
        return "tls_failed"
    if isinstance(getattr(error, "os_error", error), AddressRefused):
        return ADDRESS_NOT_ALLOWED
    # With a 5xx the proxy says that it could not reach the other side.
    is_turned_away = isinstance(error, aiohttp.ClientHttpProxyError) and error.status < 500
    if is_turned_away or isinstance(error, UnusableProxy | aiohttp.ClientProxyConnectionError):
        return "proxy_failed"
    return "unreachable"
