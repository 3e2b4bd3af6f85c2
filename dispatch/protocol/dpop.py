"""DPoP proofs, which bind each request to the key that a session grant was issued for."""

import hashlib

from yarl import URL

from dispatch.protocol import canonical
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.encoding import b64u
from dispatch.protocol.http_signatures import sign_request
from dispatch.protocol.signing import ALGORITHM, SigningKey


def grant_hash(session_grant: str) -> str:
    return b64u(hashlib.sha256(session_grant.encode("ascii")).digest())


class DpopKey:
    def __init__(self, seed: bytes) -> None:
        self._key = SigningKey(seed)
        jwk = {"crv": "Ed25519", "kty": "OKP", "x": b64u(self._key.public_key)}
        self._header = b64u(canonical.encode({"alg": ALGORITHM, "jwk": jwk, "typ": "dpop+jwt"}))
        self.thumbprint = b64u(hashlib.sha256(canonical.encode(jwk)).digest())

    def sign(self, claims: JsonObject) -> str:
        return self._key.compact_jws(self._header, canonical.encode(claims))

    def proof(
        self,
        method: str,
        url: str,
        session_grant: str | None,
        now: int,
        unique: str,
        nonce: str | None = None,
    ) -> str:
        """`url` has no query, and is percent-encoded exactly as the request's path is."""
        claims: JsonObject = {"htm": method, "htu": url, "iat": now // 1000, "jti": unique}
        if session_grant is not None:
            claims["ath"] = grant_hash(session_grant)
        return self.sign(claims if nonce is None else claims | {"nonce": nonce})

    def signature_headers(
        self, method: str, target: URL, operation_id: str, body: bytes | None, now: int, **also_covered: str
    ) -> dict[str, str]:
        """What a sovereign Station demands beside the proof. Unlike the proof, it covers the query."""
        authority, covered = (
            target.host_port_subcomponent or "",
            {"Arkret-Operation": operation_id, **also_covered},
        )
        return sign_request(method, str(target), authority, covered, body, self.thumbprint, self._key, now)
