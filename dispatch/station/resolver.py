"""Looking up host names as the system does, without letting one that hangs delay another."""

import asyncio
import socket
from functools import partial

from aiohappyeyeballs import AddrInfoType, addr_to_addr_infos

from dispatch.model.addresses import as_ip
from dispatch.station.threads import on_own_thread

_ANSWER_SECONDS = 10


class Resolver:
    """uvloop looks up two names at a time, and asyncio uses the threads that the store needs.

    A look-up is shared until it ends, so there is at most one thread for each host and port.
    """

    def __init__(self) -> None:
        self._answers: dict[tuple[str, int], asyncio.Future[list[AddrInfoType]]] = {}

    async def look_up(self, host: str, port: int) -> list[AddrInfoType]:
        if as_ip(host) and "%" not in host:
            return addr_to_addr_infos((host, port)) or []
        if (answer := self._answers.get(key := (host, port))) is None:
            answer = self._answers[key] = on_own_thread("resolver", partial(_look_up, host, port))
            answer.add_done_callback(partial(self._forget, key))
        return await asyncio.shield(answer)

    def _forget(self, key: tuple[str, int], answer: asyncio.Future[list[AddrInfoType]]) -> None:
        # Reading the exception keeps asyncio from logging it where every caller has given up.
        if answer.cancelled() or answer.exception():
            del self._answers[key]
        else:
            answer.get_loop().call_later(_ANSWER_SECONDS, self._answers.pop, key)


def _look_up(host: str, port: int) -> list[AddrInfoType]:
    try:
        return [
            *socket.getaddrinfo(host, port, socket.AF_UNSPEC, socket.SOCK_STREAM, flags=socket.AI_ADDRCONFIG)
        ]
    except UnicodeError:
        raise socket.gaierror(socket.EAI_NONAME, "not a host name") from None
