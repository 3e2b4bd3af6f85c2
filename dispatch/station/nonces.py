"""The nonces that a server may want in DPoP proofs (RFC 9449, sections 8 and 9)."""

import re

from yarl import URL

from dispatch.station.transport import Reply

USE_DPOP_NONCE = "use_dpop_nonce"

_NONCE = re.compile(r"[!#-\[\]-~]{1,2048}")


def nonce_in(reply: Reply) -> str | None:
    nonce = reply.headers.get("DPoP-Nonce")
    return nonce if nonce and _NONCE.fullmatch(nonce) else None


def wants_nonce(reply: Reply) -> bool:
    """A gate says so with a 400 and in the body, and a Station with a 401 and in its challenge."""
    if reply.status not in (400, 401):
        return False
    problem = reply.json()
    return (
        USE_DPOP_NONCE in reply.headers.get("WWW-Authenticate", "")
        or problem.get("error") == USE_DPOP_NONCE
        or str(problem.get("type")).endswith(f"/{USE_DPOP_NONCE}")
    )


class Nonces:
    """The latest of each server. Any reply may bring the next one."""

    def __init__(self) -> None:
        self._latest: dict[URL, str] = {}

    def of(self, url: URL) -> str | None:
        return self._latest.get(url.origin()) if self._latest else None

    def note(self, url: URL, reply: Reply) -> None:
        if nonce := nonce_in(reply):
            self._latest[url.origin()] = nonce
