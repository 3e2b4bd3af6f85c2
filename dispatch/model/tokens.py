"""The tokens by which a holder or an operator is known over HTTP. Only a hash of each is stored."""

import hashlib
import re
import secrets
from dataclasses import dataclass
from enum import StrEnum

_SECRET = re.compile(r"slt_[A-Za-z0-9_-]{43}")
_ID = re.compile(r"tok_[0-9a-f]{16}")


class Role(StrEnum):
    HOLDER = "holder"
    OPERATOR = "operator"
    # Has the database and the master key, and needs no token.
    LOCAL = "local"


@dataclass(frozen=True, slots=True, kw_only=True)
class Token:
    id: str
    # Both are None for an operator's token.
    holder_id: int | None
    holder: str | None
    read_only: bool
    label: str | None
    created_at: int
    expires_at: int | None
    revoked_at: int | None = None

    @property
    def role(self) -> Role:
        return Role.OPERATOR if self.holder_id is None else Role.HOLDER

    @property
    def actor(self) -> str:
        """What the audit calls it."""
        return f"token {self.id}" + (f" ({self.label})" if self.label else "")

    def state(self, now: int) -> str:
        if self.revoked_at is not None:
            return "revoked"
        return "expired" if self.expires_at is not None and self.expires_at <= now else "active"


def new_token_id() -> str:
    return f"tok_{secrets.token_hex(8)}"


def is_token_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None


def new_secret() -> str:
    return f"slt_{secrets.token_urlsafe(32)}"


def is_secret(text: str) -> bool:
    return _SECRET.fullmatch(text) is not None


def hash_of(secret: str) -> bytes:
    """A secret is 256 random bits, so neither a salt nor a slow hash would add anything."""
    return hashlib.sha256(secret.encode()).digest()
