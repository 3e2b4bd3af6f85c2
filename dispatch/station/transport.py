"""HTTP with a deadline and a size cap on every request, and no redirects."""

import asyncio
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import aiohttp
import orjson
from yarl import URL

from dispatch.outcomes import Result, Setback
from dispatch.station.addresses import is_private_in_transit

MIB = 1024 * 1024
REPLY_TOO_LARGE = "reply_too_large"


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: bytes = field(repr=False)

    def json(self) -> dict[str, Any]:
        """The body as a JSON object, or an empty one if it is anything else."""
        return lenient_object(self.body)


def lenient_object(data: bytes) -> dict[str, Any]:
    try:
        value = orjson.loads(data)
    except ValueError:
        # orjson refuses a whole list for one unpaired surrogate, which should cost only its own entry.
        try:
            value = json.loads(data)
        except (ValueError, RecursionError):
            return {}
    return value if isinstance(value, dict) else {}


class Transport:
    def __init__(self, timeout: int, allow_http: bool) -> None:
        self._timeout = timeout
        self._allow_http = allow_http
        self._session = aiohttp.ClientSession(
            # Callers bound their own concurrency. A shared pool limit would let one Station starve another.
            connector=aiohttp.TCPConnector(limit=0),
            # Connecting has a shorter deadline of its own, because failing there proves that nothing was sent.
            timeout=aiohttp.ClientTimeout(total=None, connect=timeout / 2000),
            cookie_jar=aiohttp.DummyCookieJar(),
            # A compressed reply could outgrow its cap after the check.
            auto_decompress=False,
            headers={"Accept-Encoding": "identity", "User-Agent": "sendlater"},
        )
        # Else aiohttp repeats a PUT or DELETE whose reply was lost, unasked and with a spent DPoP proof.
        self._session._retry_connection = False

    async def request(
        self,
        method: str,
        url: URL,
        headers: Mapping[str, str],
        body: bytes | None = None,
        *,
        cap: int | None = 2 * MIB,
        extra_time: int = 0,
    ) -> Reply | Setback:
        """With no `cap` the reply's body is not read at all."""
        if not (self._allow_http or is_private_in_transit(url)):
            return Setback(Result.RETRYABLE, "http_not_allowed")
        try:
            async with (
                asyncio.timeout((self._timeout + extra_time) / 1000),
                self._session.request(
                    method, url, headers=headers, data=body, allow_redirects=False
                ) as response,
            ):
                received = b"" if cap is None else await _read_capped(response, cap)
        except aiohttp.ClientSSLError:
            return Setback(Result.RETRYABLE, "tls_failed")
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            return Setback(Result.RETRYABLE, "unreachable")
        except TimeoutError:
            return Setback(Result.UNKNOWN, "timeout")
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError):
            return Setback(Result.UNKNOWN, "connection_lost")
        if received is None:
            return Setback(Result.UNKNOWN, REPLY_TOO_LARGE)
        return Reply(response.status, response.headers, received)

    async def close(self) -> None:
        await self._session.close()


async def _read_capped(response: aiohttp.ClientResponse, cap: int) -> bytes | None:
    if (response.content_length or 0) > cap:
        return None
    received = bytearray()
    while chunk := await response.content.readany():
        received += chunk
        if len(received) > cap:
            return None
    return bytes(received)
