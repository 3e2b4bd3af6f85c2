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
    body: bytes | None,
    key_id: str,
    key: SigningKey,
    now: int,
) -> dict[str, str]:
    """Answers `headers`, all of which are covered, with the signature and any body's digest added."""
    digest = {"Content-Digest": f"sha-256={_byte_sequence(hashlib.sha256(body).digest())}"} if body else {}
    covered = {**digest, **headers}
    components = {"@method": method, "@target-uri": url, "@authority": authority}
    components |= {name.lower(): value for name, value in covered.items()}
    created = now // 1000
    parameters = f'created={created};expires={created + _LIFETIME_SECONDS};keyid="{key_id}";alg="ed25519"'
    return covered | sign_components(components, parameters, key)


def sign_components(components: Mapping[str, str], parameters: str, key: SigningKey) -> dict[str, str]:
    names = " ".join(f'"{name}"' for name in components)
    signature_input = f"({names});{parameters}"
    lines = {**components, "@signature-params": signature_input}
    base = "\n".join(f'"{name}": {value}' for name, value in lines.items())
    signature = _byte_sequence(key.sign(base.encode()))
    return {"Signature-Input": f"sig1={signature_input}", "Signature": f"sig1={signature}"}


def _byte_sequence(data: bytes) -> str:
    return f":{base64.b64encode(data).decode()}:"
