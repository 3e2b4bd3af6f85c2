"""Looking up host names as the system does, without letting one that hangs delay another."""

import asyncio
import socket
from functools import partial

from aiohttp.abc import AbstractResolver, ResolveResult

from dispatch.station.threads import on_own_thread


class Resolver(AbstractResolver):
    """uvloop looks up two names at a time, and asyncio uses the threads that the store needs.

    A look-up is shared until it ends, so there is at most one thread for each host and port.
    """

    def __init__(self) -> None:
        self._under_way: dict[tuple[str, int, int], asyncio.Future[list[ResolveResult]]] = {}

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        if (answer := self._under_way.get(key := (host, port, family))) is None:
            answer = self._under_way[key] = on_own_thread("resolver", partial(_look_up, host, port, family))
            # Reading the exception keeps asyncio from logging it where every caller has given up.
            answer.add_done_callback(lambda _: self._under_way.pop(key).exception())
        return await asyncio.shield(answer)

    async def close(self) -> None:
        """It keeps nothing open."""


def _look_up(host: str, port: int, family: socket.AddressFamily) -> list[ResolveResult]:
    try:
        found = socket.getaddrinfo(host, port, family, socket.SOCK_STREAM, flags=socket.AI_ADDRCONFIG)
    except UnicodeError:
        raise socket.gaierror(socket.EAI_NONAME, "not a host name") from None
    return [
        ResolveResult(
            hostname=host,
            # Unlike the address's first member, this keeps the zone of a link-local address.
            host=socket.getnameinfo(address, socket.NI_NUMERICHOST | socket.NI_NUMERICSERV)[0],
            port=port,
            family=found_family,
            proto=protocol,
            flags=socket.AI_NUMERICHOST | socket.AI_NUMERICSERV,
        )
        for found_family, _, protocol, _, address in found
    ]
