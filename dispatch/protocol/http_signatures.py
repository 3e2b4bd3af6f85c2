"""HTTP message signatures (RFC 9421), in the one form that Arkret services use."""

import base64
import hashlib
from collections.abc import Mapping

from dispatch.protocol.signing import SigningKey

_LIFETIME_SECONDS = 60


def sign_request(
    method: str,
    url: str,
    authority: str,
    headers: Mapping[str, str],
    body: bytes,
    key_id: str,
    key: SigningKey,
    now: int,
) -> dict[str, str]:
    """Answers `headers`, all of which are covered, with the digest and the signature added."""
    covered = {"Content-Digest": f"sha-256={_byte_sequence(hashlib.sha256(body).digest())}", **headers}
    components = {"@method": method, "@target-uri": url, "@authority": authority}
    components |= {name.lower(): value for name, value in covered.items()}
    names, created = " ".join(f'"{name}"' for name in components), now // 1000
    parameters = (
        f'({names});created={created};expires={created + _LIFETIME_SECONDS};keyid="{key_id}";alg="ed25519"'
    )
    base = "\n".join(
        f'"{name}": {value}' for name, value in (components | {"@signature-params": parameters}).items()
    )
    signature = _byte_sequence(key.sign(base.encode()))
    return covered | {"Signature-Input": f"sig1={parameters}", "Signature": f"sig1={signature}"}


def _byte_sequence(data: bytes) -> str:
    return f":{base64.b64encode(data).decode()}:"
