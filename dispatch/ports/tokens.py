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

    def add_session(self, token_id: str, secret_hash: bytes, lifetime: int, most: int) -> None:
        """Also deletes every session that has expired, and all but the `most` newest of that token.

        A token that has been revoked or removed meanwhile gets none.
        """

    def token_of_session(self, secret_hash: bytes) -> Token | None:
        """Returns None once the session has expired."""

    def delete_session(self, secret_hash: bytes) -> None: ...
