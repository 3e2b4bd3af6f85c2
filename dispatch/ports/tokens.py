"""Tokens for HTTP. Those that are revoked or expired stay, since the audit names them."""

from typing import Protocol

from dispatch.model.tokens import Token


class TokenStore(Protocol):
    def add_token(self, token: Token, secret_hash: bytes) -> None: ...

    def token_by_hash(self, secret_hash: bytes) -> Token | None: ...

    def token(self, token_id: str) -> Token | None: ...

    def tokens(self, holder_id: int | None) -> list[Token]:
        """Returns one holder's, or else all, oldest first."""

    def revoke_token(self, token_id: str) -> None:
        """A token that is revoked already keeps the time of that."""
