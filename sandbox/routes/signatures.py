"""HTTP message signatures (RFC 9421), as the push gateway and a sovereign Station demand them."""

import base64
import re
from collections.abc import Callable, Mapping
from functools import partial
from urllib.parse import urlsplit

from nacl.signing import VerifyKey

from sandbox.state.station import Station
from sandbox.wire import keys
from sandbox.wire.calls import Call
from sandbox.wire.encoding import b64, sha256
from sandbox.wire.problems import Refusal

_ALWAYS_COVERED = {"@method", "@target-uri", "@authority", "arkret-operation"}
_SERVICE_COVERED = {"content-digest", "source-service-id", "destination-service-id", "idempotency-key"}
_PARAMETER = r';([a-z]+)=(?:([0-9]{1,15})|"([^"\\]*)")'
_INPUT = re.compile(rf'([a-z][a-z0-9_-]*)=(\(("[^" ]+"(?: "[^" ]+")*)\)((?:{_PARAMETER})+))')


def signing_service(station: Station, call: Call) -> str:
    """Returns the id of the registered service that signed this request."""
    signers = {key_id: key for key_id, (_, key) in station.push_services.items()}
    key_id = _verify(station.url, call, _SERVICE_COVERED, signers, partial(Refusal, 401, "signature_invalid"))
    return station.push_services[key_id][0]


def check_session_signature(station: Station, call: Call) -> None:
    """Any Station verifies a signature that is present. A sovereign one also demands it."""
    if "Signature-Input" not in call.headers:
        if station.options.sovereign:
            raise Refusal(401, "unauthenticated", "this deployment requires an RFC 9421 signature")
        return
    grant = station.grants.get(call.token or "")
    signers = {keys.thumbprint(grant.dpop_key): grant.dpop_key} if grant else {}
    covered = {name for name in ("idempotency-key", "x-arkret-wait-for") if name in call.headers}
    covered |= {"content-digest"} if call.body else set()
    _verify(station.url, call, covered, signers, partial(Refusal, 401, "unauthenticated"))


def _verify(
    url: str,
    call: Call,
    also_covered: set[str],
    signers: Mapping[str, VerifyKey],
    refusal: Callable[[str], Refusal],
) -> str:
    """Returns the id of the key that signed. Each caller refuses a flaw under a problem code of its own."""
    parsed = _INPUT.fullmatch(call.headers.get("Signature-Input", ""))
    if parsed is None:
        raise refusal("Signature-Input is missing or malformed")
    label, signature_params, names, tail = parsed.group(1, 2, 3, 4)
    components, covered = [name.strip('"') for name in names.split(" ")], _ALWAYS_COVERED | also_covered
    if not set(components) >= covered or len(set(components)) != len(components):
        raise refusal(f"the signature must cover, once each, {' '.join(sorted(covered))}")

    parameters = re.findall(_PARAMETER, tail)
    numbers = {name: int(number) for name, number, _ in parameters if number}
    strings = {name: text for name, number, text in parameters if not number}
    created, expires, now = numbers.get("created", 0), numbers.get("expires", 0), call.received_at
    if abs(created - now) > 30 or expires <= now or not 1 <= expires - created <= 300:
        raise refusal("created must be within 30 s of now, and expires ahead, 1 to 300 s after it")
    key_id: str = strings.get("keyid", "")
    if key_id not in signers or strings.get("alg") != "ed25519":
        raise refusal("keyid must be a registered key, and alg ed25519")
    if "content-digest" in components:
        if "content-digest" not in covered:
            raise refusal("content-digest is covered only with a body")
        if call.headers.get("Content-Digest") != f"sha-256=:{base64.b64encode(sha256(call.body)).decode()}:":
            raise refusal("Content-Digest does not match the body")

    derived = {"@method": call.method, "@target-uri": url + call.target, "@authority": urlsplit(url).netloc}
    lines = []
    for name in components:
        value = derived.get(name) or call.headers.get(name)
        if not value:
            raise refusal(f"{name} is covered but not sent")
        lines.append(f'"{name}": {value}')
    base = "\n".join([*lines, f'"@signature-params": {signature_params}']).encode(errors="surrogateescape")
    signature = re.fullmatch(f"{label}=:([A-Za-z0-9+/]{{86}}==):", call.headers.get("Signature", ""))
    if signature is None or not keys.verifies(signers[key_id], base, b64(base64.b64decode(signature[1]))):
        raise refusal("the signature does not verify")
    return key_id
