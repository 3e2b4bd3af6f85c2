"""The way by which a request leaves: directly or by proxy, and only to addresses that it may reach."""

import asyncio
import ssl
from base64 import b64encode
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from math import inf
from typing import cast

from aiohappyeyeballs import AddrInfoType, start_connection
from yarl import URL

from dispatch.model.addresses import ADDRESS_NOT_ALLOWED, EVERY_NETWORK, Networks, Untrusted, may_reach
from dispatch.model.outcomes import Result, Setback
from dispatch.station.http1 import Connection, Response
from dispatch.station.proxies import Proxies, UnusableProxy
from dispatch.station.resolver import Resolver

# An unused connection is closed within twice this many seconds.
_IDLE_SECONDS = 7.5
_NEXT_ADDRESS_AFTER_SECONDS = 0.25
# A compressed reply could outgrow its cap after the check.
_USUAL_HEADERS = {"Accept": "*/*", "Accept-Encoding": "identity", "User-Agent": "sendlater"}

# A pooled connection is not judged again, so requests share a pool only if the same rule governs them.
_Pool = tuple[str, str, Untrusted | None]


class AddressRefused(OSError):
    pass


@cache
def tls_context() -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.set_alpn_protocols(["http/1.1"])
    return context


class Connections:
    """Callers bound their own concurrency. A limit here would let one Station starve another."""

    def __init__(self, connect_seconds: float, allowed: Networks) -> None:
        self._connect_seconds = connect_seconds
        self._allowed = allowed
        self._resolver = Resolver()
        self._proxies = Proxies()
        self._idle: defaultdict[_Pool, list[Connection]] = defaultdict(list)
        self._sweep: asyncio.TimerHandle | None = None
        self._is_closed = False

    async def borrow(self, url: URL, untrusted: Untrusted | None) -> Connection | Setback:
        """A setback means that nothing of the request has left. A connection goes back with `give_back`."""
        rule = self._rule(untrusted)
        idle = self._idle.get((url.scheme, url.raw_authority, rule))
        while idle:
            if not (connection := idle.pop()).transport.is_closing():
                return connection
        try:
            async with asyncio.timeout(self._connect_seconds):
                if proxy := self._proxies.of(url):
                    return await self._open_by_proxy(proxy, url, rule)
                return await _open(url, await self._addresses(url, rule))
        except (OSError, UnusableProxy) as error:
            return Setback(Result.RETRYABLE, _reason(error))

    def give_back(self, connection: Connection, url: URL, untrusted: Untrusted | None) -> None:
        if self._is_closed:
            connection.transport.abort()
        if connection.finish():
            loop = asyncio.get_running_loop()
            connection.idle_since = loop.time()
            self._idle[url.scheme, url.raw_authority, self._rule(untrusted)].append(connection)
            self._sweep = self._sweep or loop.call_later(_IDLE_SECONDS, self._close_unused)

    async def refuses(self, url: URL, untrusted: Untrusted) -> bool:
        """Whether the address is known to be out of bounds. One that cannot be looked up now is not."""
        try:
            async with asyncio.timeout(self._connect_seconds):
                await self._addresses(url, untrusted)
        except OSError as error:
            return isinstance(error, AddressRefused)
        return False

    async def close(self) -> None:
        self._is_closed = True
        if self._sweep:
            self._sweep.cancel()
        self._close_unused()
        # The sockets close on the loop's next turn.
        await asyncio.sleep(0)

    def _close_unused(self) -> None:
        loop, pools, self._idle = asyncio.get_running_loop(), self._idle, defaultdict(list)
        for pool, connections in pools.items():
            for connection in connections:
                if self._is_closed or loop.time() - connection.idle_since > _IDLE_SECONDS:
                    connection.transport.abort()
                else:
                    self._idle[pool].append(connection)
        self._sweep = loop.call_later(_IDLE_SECONDS, self._close_unused) if self._idle else None

    async def _addresses(self, url: URL, rule: Untrusted | None) -> list[AddrInfoType]:
        """These are the very addresses that are connected to, however the host was spelt or looked up."""
        found = await self._resolver.look_up(url.raw_host or "", url.port or 0)
        if usable := [each for each in found if not rule or may_reach(each[4][0], rule, self._allowed)]:
            return usable
        raise AddressRefused

    async def _open_by_proxy(self, proxy: URL, url: URL, rule: Untrusted | None) -> Connection:
        # Given the name, the proxy would look it up again, and might get another answer.
        far = url.with_host((await self._addresses(url, rule))[0][4][0]) if rule else url
        try:
            connection = await _open(proxy, await self._addresses(proxy, None))
        except OSError:
            raise UnusableProxy from None
        connection.peer, login = None, _login("Proxy-Authorization", proxy)
        if url.scheme == "http":
            connection.prefix, connection.extra_headers = str(far.origin()), login
            return connection
        try:
            await _tunnel(connection, f"{far.host_subcomponent}:{far.port}", login)
            secured = await asyncio.get_running_loop().start_tls(
                connection.transport, connection, tls_context(), server_hostname=_tls_name(url)
            )
        except BaseException:
            connection.transport.abort()
            raise
        connection.transport = cast(asyncio.Transport, secured)
        return connection

    def _rule(self, untrusted: Untrusted | None) -> Untrusted | None:
        if untrusted is None or self._allowed == EVERY_NETWORK:
            return None
        # A Station's address that anyone may reach needs no pool of its own.
        is_public = may_reach(untrusted.station_address or "", Untrusted(), self._allowed)
        return Untrusted() if is_public else untrusted


def send(
    connection: Connection,
    method: str,
    url: URL,
    headers: Mapping[str, str],
    body: bytes | None,
    not_after: float = inf,
) -> Response:
    complete = {
        "Host": url.host_port_subcomponent or "",
        **_USUAL_HEADERS,
        **connection.extra_headers,
        **_login("Authorization", url),
        **headers,
    }
    if body is not None or method != "GET":
        complete["Content-Length"] = str(len(body or b""))
    return connection.send(method, connection.prefix + url.raw_path_qs, complete, body or b"", not_after)


async def _open(url: URL, addresses: list[AddrInfoType]) -> Connection:
    opened = await start_connection(addresses, happy_eyeballs_delay=_NEXT_ADDRESS_AFTER_SECONDS)
    try:
        peer, is_tls = opened.getpeername()[0], url.scheme == "https"
        _, connection = await asyncio.get_running_loop().create_connection(
            Connection,
            sock=opened,
            ssl=tls_context() if is_tls else None,
            server_hostname=_tls_name(url) if is_tls else None,
        )
    except BaseException:
        opened.close()
        raise
    connection.peer = peer
    return connection


async def _tunnel(connection: Connection, authority: str, login: Mapping[str, str]) -> None:
    response = connection.send("CONNECT", authority, {"Host": authority, **login})
    await response.await_head()
    connection.forget_response()
    # With a 5xx the proxy says that it could not reach the other side.
    if response.status >= 300:
        raise ConnectionError if response.status >= 500 else UnusableProxy


def _tls_name(url: URL) -> str:
    return (url.raw_host or "").rstrip(".")


def _login(header: str, url: URL) -> dict[str, str]:
    if not (url.raw_user or url.raw_password):
        return {}
    secret = f"{url.user or ''}:{url.password or ''}".encode("latin-1", "replace")
    return {header: f"Basic {b64encode(secret).decode()}"}


def _reason(error: Exception) -> str:
    if isinstance(error, ssl.SSLError):
        return "tls_failed"
    if isinstance(error, AddressRefused):
        return ADDRESS_NOT_ALLOWED
    return "proxy_failed" if isinstance(error, UnusableProxy) else "unreachable"
