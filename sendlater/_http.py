"""One request to `sendlater serve`, with its problems turned back into the errors that they were."""

import asyncio
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf
from urllib.parse import urlencode

from yarl import URL

from dispatch import errors
from dispatch.errors import BadInput, SendlaterError, argument, command
from dispatch.model.addresses import EVERY_NETWORK, http_url, is_private_in_transit
from dispatch.model.outcomes import Setback
from dispatch.protocol.canonical import JsonObject
from dispatch.station.connections import Connections, send
from dispatch.station.errors import CHECK_PROXY
from dispatch.station.http1 import Response
from dispatch.when.durations import SECOND
from sendlater._boundary import warn
from sendlater._form import AnswerLost
from sendlater._requests import MEMBERS
from worker.http_wording import unword

UNREACHABLE = "unreachable"

_SECONDS_TO_CONNECT = 10
_CHECK_URL = f"check that {argument('url')} is where {command('serve')} listens"
_NOT_CONNECTED = {
    "proxy_failed": ("cannot be reached through the proxy", CHECK_PROXY),
    "tls_failed": ("has a TLS certificate that cannot be verified", "name its authority in SSL_CERT_FILE"),
}
_BY_CODE = {
    "database_unavailable": errors.StoreUnavailable,
    "outcome_unknown": errors.WriteUnknown,
    "relay_only": BadInput,
}
_BY_STATUS = {
    401: errors.Unauthenticated,
    403: errors.Forbidden,
    404: errors.NotFound,
    409: errors.Conflict,
    413: BadInput,
    422: BadInput,
}


@dataclass(frozen=True, slots=True)
class Server:
    url: str
    token: str = field(repr=False)
    timeout: float

    @classmethod
    def checked(cls, url: str, token: str, timeout: float, allow_http: bool) -> "Server":
        """No refusal quotes the address or the token, since the two may have been swapped."""
        try:
            address = http_url(url)
        except ValueError as error:
            raise BadInput(f"{argument('url')} is not valid: {error}", _CHECK_URL) from None
        if address.user or address.password or address.query_string or address.fragment:
            raise BadInput(f"{argument('url')} has a user, a query or a fragment", "leave that out")
        if not (allow_http or is_private_in_transit(address)):
            remedy = f"use https://, or give {argument('allow_http')}True on a network that you trust"
            raise BadInput("The token and the texts would cross the network as plain HTTP", remedy)
        if not re.fullmatch(r"[!-~]{1,200}", token := token.strip()):
            raise BadInput(
                f"{argument('token')} is not a token", f"give what {command('token create')} printed"
            )
        if not 0 < timeout < inf:
            raise BadInput(f"{argument('timeout')} is not a positive number of seconds", "give one like 60")
        return cls(str(address).rstrip("/").removesuffix("/v1"), token, timeout)


class Http:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._subject = f"The server at {server.url}"
        self._connections = Connections(min(_SECONDS_TO_CONNECT, server.timeout / 2), EVERY_NETWORK)

    async def close(self) -> None:
        await self._connections.close()

    def not_sendlater(self, status: int) -> BadInput:
        return BadInput(f"{self._subject} answered {status}, and not as sendlater does", _CHECK_URL)

    async def get(self, path: str, **query: object) -> JsonObject:
        given = {name: value for name, value in query.items() if value is not None}
        return await self.request(
            "GET", f"{path}?{urlencode(given, errors='surrogatepass')}" if given else path
        )

    async def request(
        self, method: str, path: str, body: JsonObject | None = None, headers: Mapping[str, str] | None = None
    ) -> JsonObject:
        """`path` is already percent-encoded. A redirect is never followed, so the token goes nowhere else."""
        url, data = (
            URL(self._server.url + path, encoded=True),
            None if body is None else json.dumps(body).encode(),
        )
        own = {"Authorization": f"Bearer {self._server.token}", "Content-Type": "application/json"}
        try:
            async with asyncio.timeout(self._server.timeout):
                if isinstance(connection := await self._connections.borrow(url, None), Setback):
                    raise self._not_connected(connection)
                try:
                    response = send(connection, method, url, {**own, **(headers or {})}, data)
                    document = await _document_in(response)
                finally:
                    self._connections.give_back(connection, url, None)
        except TimeoutError:
            raise self._lost(f"did not answer within {self._server.timeout:g} s") from None
        except OSError:
            raise self._lost("broke off the connection") from None
        if response.status >= 300 or document is None:
            raise self._refusal(method, response, document or {})
        for warning in document.get("warnings", ()):
            warn(unword(warning, MEMBERS))
        return document

    def _not_connected(self, setback: Setback) -> SendlaterError:
        cause, remedy = _NOT_CONNECTED.get(
            setback.reason, ("cannot be reached", "check that it is up and try again")
        )
        may_pass = setback.reason not in _NOT_CONNECTED
        return SendlaterError(f"{self._subject} {cause}", remedy, code=UNREACHABLE, is_transient=may_pass)

    def _lost(self, how: str) -> AnswerLost:
        remedy = f"the call may have taken effect, so see {command('agenda')} before you do it anew"
        return AnswerLost(f"{self._subject} {how}", remedy)

    def _refusal(self, method: str, response: Response, problem: JsonObject) -> SendlaterError:
        status, named_wait = response.status, response.headers.get("Retry-After", "")
        wait = int(named_wait) * SECOND if re.fullmatch("[0-9]{1,6}", named_wait) else None
        code, detail = problem.get("code"), problem.get("detail")
        if not (isinstance(code, str) and isinstance(detail, str)):
            # It is a proxy that speaks, or something else altogether.
            if status == 429:
                cause = f"{self._subject} allows no more requests for now"
                return errors.RateLimited(cause, "slow down", retry_after=wait, is_transient=True)
            if status >= 500 or (status < 300 and method != "GET"):
                return self._lost(f"gave no answer of its own (HTTP {status})")
            return self.not_sendlater(status)
        message = unword(detail, MEMBERS)
        if status == 500 and method != "GET":
            return errors.WriteUnknown(message)
        kind = _BY_CODE.get(code) or _BY_STATUS.get(status, SendlaterError)
        may_pass = problem.get("transient") is True
        return kind(
            message, code=code, delivery_id=problem.get("id"), retry_after=wait, is_transient=may_pass
        )


async def _document_in(response: Response) -> JsonObject | None:
    body = bytearray()
    while piece := await response.read():
        body += piece
    with suppress(ValueError, RecursionError):
        if isinstance(document := json.loads(body), dict):
            return document
    return None
