"""What the Account Authority remembers of logins and pairings, and the Station of key backups."""

import time
from dataclasses import dataclass, field

from nacl.signing import VerifyKey

from sandbox.state.accounts import Account, Grant
from sandbox.wire.encoding import Json, digest, parse_timestamp

CLIENT_ID = "sendlater"
ISSUER_PATH = "/sandbox/login"


@dataclass(frozen=True)
class Login:
    """An authorization code that has not been redeemed."""

    account: Account
    request: dict[str, str]
    expires_at: float


@dataclass
class Handoff:
    token: str
    account: Account
    dpop_key: VerifyKey
    expires_at: float
    # The request that consumed it, and what that was given.
    issued: tuple[bytes, Grant] | None = None

    @property
    def subject(self) -> str:
        return digest(self.account.did.encode())


@dataclass
class Pairing:
    request: Json
    answer: Json
    key: VerifyKey
    account: Account | None = None
    proof: Json | None = None
    event_id: str | None = None
    failures: int = 0
    cut_short: bool = False

    @property
    def state(self) -> str:
        if self.event_id:
            return "authorized"
        if self.cut_short or time.time() >= parse_timestamp(self.answer["expires_at"]):
            return "expired"
        return "ready_for_claim" if self.proof else "staged"


@dataclass
class Gate:
    logins: dict[str, Login] = field(default_factory=dict)  # by code
    handoffs: dict[str, Handoff] = field(default_factory=dict)  # by token
    pairings: dict[str, Pairing] = field(default_factory=dict)  # by request id
    challenges: dict[str, Json] = field(default_factory=dict)  # by challenge id
