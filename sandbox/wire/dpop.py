"""DPoP proofs (RFC 9449), with Arkret's algorithm name."""

import time
from collections import deque

from nacl.signing import VerifyKey

from sandbox.wire import keys
from sandbox.wire.encoding import b64, parse_canonical, sha256, unb64
from sandbox.wire.problems import Refusal

MAX_SKEW = 30
_JTI_MEMORY = 120


def claimed_key(proof: str) -> VerifyKey:
    """The key in a proof's header, for the one request that no token binds to a key yet."""
    try:
        return VerifyKey(unb64(parse_canonical(unb64(proof.partition(".")[0]) or b"")["jwk"]["x"]) or b"")
    except (KeyError, TypeError, ValueError, Refusal):
        raise Refusal(401, "did_proof_required", "send a DPoP proof that names its key") from None


class DpopVerifier:
    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._forget_at: deque[tuple[float, str]] = deque()

    def flaw(
        self, proof: str, key: VerifyKey, token: str | None, method: str, url: str, now: float
    ) -> str | None:
        """Returns what is wrong with a proof. A good proof gives None, and uses up its `jti`."""
        try:
            head, body, signature = proof.split(".")
            header, claims = (parse_canonical(unb64(part) or b"") for part in (head, body))
        except (ValueError, Refusal):
            return "the DPoP proof is malformed"
        if header != {"alg": "Ed25519", "jwk": keys.jwk(key), "typ": "dpop+jwt"}:
            return "the DPoP header must name Ed25519, dpop+jwt and the grant's key"
        if not isinstance(claims, dict) or not keys.verifies(key, f"{head}.{body}".encode(), signature):
            return "the DPoP signature does not verify"
        for name, expected in (("htm", method), ("htu", url), ("ath", token and b64(sha256(token.encode())))):
            if claims.get(name) != expected:
                return f"{name} must be {expected}"
        if type(claims.get("iat")) is not int or abs(claims["iat"] - now) > MAX_SKEW:
            return f"iat must be within {MAX_SKEW} s of the Station's clock"
        jti = claims.get("jti")
        if not isinstance(jti, str) or not jti or not self._first_use(jti):
            return "jti is missing or was used before"
        return None

    def _first_use(self, jti: str) -> bool:
        now = time.monotonic()
        while self._forget_at and self._forget_at[0][0] < now:
            self._seen.remove(self._forget_at.popleft()[1])
        if jti in self._seen:
            return False
        self._seen.add(jti)
        self._forget_at.append((now + _JTI_MEMORY, jti))
        return True
