"""HTTP message signatures (RFC 9421), as the push gateway demands them."""

import base64
import re
from urllib.parse import urlsplit

from sandbox import keys
from sandbox.calls import Call
from sandbox.encoding import b64, sha256
from sandbox.problems import Refusal
from sandbox.station import Station

_COVERED = {
    "@method",
    "@target-uri",
    "@authority",
    "content-digest",
    "arkret-operation",
    "source-service-id",
    "destination-service-id",
    "idempotency-key",
}
_PARAMETER = r';([a-z]+)=(?:([0-9]{1,15})|"([^"\\]*)")'
_INPUT = re.compile(rf'([a-z][a-z0-9_-]*)=(\(("[^" ]+"(?: "[^" ]+")*)\)((?:{_PARAMETER})+))')


def signing_service(station: Station, call: Call) -> str:
    """Return the id of the registered service that signed this request."""
    parsed = _INPUT.fullmatch(call.headers.get("Signature-Input", ""))
    if parsed is None:
        raise _invalid("Signature-Input is missing or malformed")
    label, signature_params, names, tail = parsed.group(1, 2, 3, 4)
    components = [name.strip('"') for name in names.split(" ")]
    if not set(components) >= _COVERED or len(set(components)) != len(components):
        raise _invalid(f"the signature must cover, once each, {' '.join(sorted(_COVERED))}")

    parameters = re.findall(_PARAMETER, tail)
    numbers = {name: int(number) for name, number, _ in parameters if number}
    strings = {name: text for name, number, text in parameters if not number}
    created, expires, now = numbers.get("created", 0), numbers.get("expires", 0), call.received_at
    if abs(created - now) > 30 or expires <= now or not 1 <= expires - created <= 300:
        raise _invalid("created must be within 30 s of now, and expires ahead, 1 to 300 s after it")
    signer = station.push_services.get(strings.get("keyid", ""))
    if signer is None or strings.get("alg") != "ed25519":
        raise _invalid("keyid must be a registered key, and alg ed25519")
    if call.headers.get("Content-Digest") != f"sha-256=:{base64.b64encode(sha256(call.body)).decode()}:":
        raise _invalid("Content-Digest does not match the body")

    derived = {
        "@method": call.method,
        "@target-uri": station.url + call.raw_path,
        "@authority": urlsplit(station.url).netloc,
    }
    lines = []
    for name in components:
        value = derived.get(name) or call.headers.get(name)
        if not value:
            raise _invalid(f"{name} is covered but not sent")
        lines.append(f'"{name}": {value}')
    base = "\n".join([*lines, f'"@signature-params": {signature_params}']).encode(errors="surrogateescape")
    signature = re.fullmatch(f"{label}=:([A-Za-z0-9+/]{{86}}==):", call.headers.get("Signature", ""))
    service_id, key = signer
    if signature is None or not keys.verifies(key, base, b64(base64.b64decode(signature[1]))):
        raise _invalid("the signature does not verify")
    return service_id


def _invalid(detail: str) -> Refusal:
    return Refusal(401, "signature_invalid", detail)
