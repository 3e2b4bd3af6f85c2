"""Tokens for HTTP, each under the hash of its secret."""

from dataclasses import asdict
from typing import Any

from sqlalchemy import delete, insert, select, update

from dispatch.model.tokens import Token
from dispatch.ports.tokens import TokenStore
from persistence.db.queries import Query
from persistence.store.shared.locks import lock_holder
from persistence.store.shared.part import Part
from persistence.tables import console_sessions, tokens

_TOKENS = """
    SELECT t.id, t.holder_id, h.name AS holder, t.read_only, t.label, t.created_at, t.expires_at, t.revoked_at
    FROM tokens AS t LEFT JOIN holders AS h ON h.id = t.holder_id
"""
_BY_HASH = Query(f"{_TOKENS} WHERE t.secret_hash = :secret_hash")
_BY_ID = Query(f"{_TOKENS} WHERE t.id = :id")
_BY_SESSION = Query(f"""
    {_TOKENS} JOIN console_sessions AS s ON s.token_id = t.id
    WHERE s.secret_hash = :secret_hash AND s.expires_at > {{now}}
""")
# With a shared lock, a stream of sign-ins could keep a revocation waiting.
_LOCK_UNREVOKED = Query(
    "SELECT 1 FROM tokens WHERE id = :id AND revoked_at IS NULL /*pg FOR NO KEY UPDATE */"
)
_ALL = Query(f"{_TOKENS} ORDER BY t.created_at, t.id")


class SqlTokenStore(Part, TokenStore):
    def add_token(self, token: Token, secret_hash: bytes) -> None:
        row = {name: value for name, value in asdict(token).items() if name != "holder"}
        with self.database.transaction() as tx:
            if token.holder_id is not None:
                lock_holder(tx, token.holder_id)
            tx.execute(insert(tokens).values(secret_hash=secret_hash, **row))

    def token_by_hash(self, secret_hash: bytes) -> Token | None:
        return next(map(_to_token, self.database.read(_BY_HASH, secret_hash=secret_hash)), None)

    def token(self, token_id: str) -> Token | None:
        return next(map(_to_token, self.database.read(_BY_ID, id=token_id)), None)

    def tokens(self, holder_id: int | None) -> list[Token]:
        return [_to_token(row) for row in self.database.read(_ALL) if holder_id in (None, row.holder_id)]

    def revoke_token(self, token_id: str) -> None:
        with self.database.transaction() as tx:
            live = update(tokens).where(tokens.c.id == token_id, tokens.c.revoked_at.is_(None))
            tx.execute(live.values(revoked_at=tx.now))

    def add_session(self, token_id: str, secret_hash: bytes, lifetime: int, most: int) -> None:
        row = console_sessions.c
        newest_first = select(row.secret_hash).where(row.token_id == token_id).order_by(row.expires_at.desc())
        with self.database.transaction() as tx:
            if not tx.run(_LOCK_UNREVOKED, id=token_id):
                return
            # Expired sessions may be anybody's, so none of them is waited for.
            expired = (
                select(row.secret_hash).where(row.expires_at <= tx.now).with_for_update(skip_locked=True)
            )
            for unwanted in (newest_first.offset(most - 1), expired):
                tx.execute(delete(console_sessions).where(row.secret_hash.in_(unwanted)))
            tx.execute(
                insert(console_sessions).values(
                    secret_hash=secret_hash, token_id=token_id, expires_at=tx.now + lifetime
                )
            )

    def token_of_session(self, secret_hash: bytes) -> Token | None:
        return next(map(_to_token, self.database.read(_BY_SESSION, secret_hash=secret_hash)), None)

    def delete_session(self, secret_hash: bytes) -> None:
        with self.database.transaction() as tx:
            tx.execute(delete(console_sessions).where(console_sessions.c.secret_hash == secret_hash))


def _to_token(row: Any) -> Token:
    return Token(**row._asdict() | {"read_only": bool(row.read_only)})
