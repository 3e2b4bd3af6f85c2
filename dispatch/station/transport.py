"""HTTP with a deadline and a size cap on every request, and no redirects."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field

from yarl import URL

from dispatch.model.addresses import Networks, Untrusted, is_private_in_transit
from dispatch.model.outcomes import Result, Setback
from dispatch.protocol.canonical import JsonObject
from dispatch.station.connections import Connections, send
from dispatch.station.http1 import Response
from dispatch.station.parsing import TooManyValues, is_light, lenient_lines, parse_heavy
from dispatch.station.parsing import lenient_object as lenient_object
from dispatch.station.room import Room, pass_to_keeper

MIB = 1024 * 1024
REPLY_TOO_LARGE = "reply_too_large"

# A reply up to this size needs no room. The largest entry fits, and so does any answer to a submit.
_SMALL_REPLY = 128 * 1024
_SMALLEST_ROOM = 8 * MIB
_LONGEST_WAIT_FOR_ROOM_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Reply:
    """`json` and `lines` are quick whatever the body, since the transport has parsed a heavy one in slices.

    Loop over what they hold with `dispatch.station.slices.walk`, inside `dispatch.station.room.in_hand`.
    """

    status: int
    headers: Mapping[str, str]
    body: bytes = field(repr=False)
    parsed: list[JsonObject] | None = field(default=None, repr=False)
    # The IP address that answered, unless a proxy stands between.
    peer: str | None = None

    def json(self) -> JsonObject:
        """The body as a JSON object, or an empty one if it is anything else."""
        if self.parsed is None:
            return lenient_object(self.body)
        return self.parsed[0] if len(self.parsed) == 1 else {}

    def lines(self) -> list[JsonObject]:
        """The body as JSON Lines. If it is anything else, there are none, or an empty one is among them."""
        return lenient_lines(self.body) if self.parsed is None else self.parsed


class Transport:
    def __init__(self, timeout: int, allow_http: bool, allow_private: Networks = ()) -> None:
        self._timeout = timeout
        self._allow_http = allow_http
        # Connecting has a shorter deadline of its own, because failing there proves that nothing was sent.
        self._connections = Connections(timeout / 2000, allow_private)
        self._rooms: dict[tuple[str | None, int | None, int], Room] = {}

    async def request(
        self,
        method: str,
        url: URL,
        headers: Mapping[str, str],
        body: bytes | None = None,
        *,
        cap: int | None = 2 * MIB,
        extra_time: int = 0,
        untrusted: Untrusted | None = None,
        is_skimmed: bool = False,
    ) -> Reply | Setback:
        """With no `cap` the reply's body is not read at all."""
        if not (self._allow_http or is_private_in_transit(url)):
            return Setback(Result.RETRYABLE, "http_not_allowed")
        seconds = (self._timeout + extra_time) / 1000
        not_after = time.monotonic() + seconds
        try:
            with ExitStack() as taken:
                async with asyncio.timeout(seconds) as deadline:
                    if isinstance(connection := await self._connections.borrow(url, untrusted), Setback):
                        return connection
                    try:
                        response = send(connection, method, url, headers, body, not_after)
                        await response.await_head()
                        if cap is None:
                            return Reply(response.status, response.headers, b"")
                        room = self._room(url, cap)
                        received = await _read_capped(response, cap, room, taken, deadline)
                    finally:
                        self._connections.give_back(connection, url, untrusted)
                if received is None:
                    return Setback(Result.UNKNOWN, REPLY_TOO_LARGE)
                parsed = None
                if not ((is_skimmed and response.status == 200) or is_light(received)):
                    async with room.parsing:
                        parsed = await parse_heavy(received)
                pass_to_keeper(taken)
                return Reply(response.status, response.headers, received, parsed, connection.peer)
        except TooManyValues:
            return Setback(Result.UNKNOWN, REPLY_TOO_LARGE)
        except TimeoutError:
            return Setback(Result.UNKNOWN, "timeout")
        except OSError:
            return Setback(Result.UNKNOWN, "connection_lost")

    async def refuses(self, url: URL, untrusted: Untrusted) -> bool:
        return await self._connections.refuses(url, untrusted)

    async def close(self) -> None:
        await self._connections.close()

    def _room(self, url: URL, cap: int) -> Room:
        """Each kind of read has a cap of its own, so polls and lists leave room for what a delivery reads."""
        if (key := (url.host, url.port, cap)) not in self._rooms:
            self._rooms[key] = Room(max(cap, _SMALLEST_ROOM))
        return self._rooms[key]


async def _read_capped(
    response: Response, cap: int, room: Room, taken: ExitStack, deadline: asyncio.Timeout
) -> bytes | None:
    if (response.length or 0) > cap:
        return None
    received = bytearray()
    while chunk := await response.read():
        was_small = len(received) <= _SMALL_REPLY
        received += chunk
        if len(received) > cap:
            return None
        if was_small and len(received) > _SMALL_REPLY:
            if response.status >= 300:
                # No problem document is this long, so the status is all that the reply has to say.
                return b""
            # The wait is not the server's doing, so it does not count towards the request's deadline.
            now = asyncio.get_running_loop().time
            time_left = (deadline.when() or 0) - now()
            deadline.reschedule(now() + _LONGEST_WAIT_FOR_ROOM_SECONDS)
            await room.take(response.length or cap, until=taken)
            deadline.reschedule(now() + time_left)
    return bytes(received)
