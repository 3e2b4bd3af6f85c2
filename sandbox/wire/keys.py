"""Ed25519 keys and signatures, in base64url."""

from nacl.exceptions import CryptoError
from nacl.signing import SigningKey, VerifyKey

from sandbox.wire.encoding import Json, b64, canonical, sha256, unb64
from sandbox.wire.shapes import matches

ED25519, X25519 = b"\xed\x01", b"\xec\x01"  # the prefixes of a multikey

_BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"


def sign(key: SigningKey, message: bytes) -> str:
    return b64(key.sign(message).signature)


def verifies(key: VerifyKey, message: bytes, signature: object) -> bool:
    try:
        key.verify(message, unb64(signature) or b"")
    except CryptoError:
        return False
    return True


def seed(key: SigningKey) -> str:
    return b64(bytes(key))


def multikey(text: object, prefix: str) -> bytes:
    """The type and key that follow `prefix` in base58, or nothing if that is not what `text` is."""
    if not matches(f"{prefix}[{_BASE58[1:]}][{_BASE58}]{{1,64}}", text):
        return b""
    number = 0
    for digit in str(text).removeprefix(prefix):
        number = number * 58 + _BASE58.index(digit)
    return number.to_bytes((number.bit_length() + 7) // 8)


def multibase(prefixed_key: bytes) -> str:
    number, digits = int.from_bytes(prefixed_key), ""
    while number:
        number, digit = divmod(number, 58)
        digits = _BASE58[digit] + digits
    return "z" + digits


def other_signature() -> str:
    """A well-formed signature that verifies for nobody."""
    return sign(SigningKey.generate(), b"")


def spoilt(signed: Json) -> Json:
    """The same object with a wrong `signature`."""
    member = "sig" if "sig" in signed["signature"] else "signature"
    return {**signed, "signature": {**signed["signature"], member: other_signature()}}


def jwk(key: VerifyKey) -> Json:
    return {"crv": "Ed25519", "kty": "OKP", "x": b64(bytes(key))}


def thumbprint(key: VerifyKey) -> str:
    return b64(sha256(canonical(jwk(key))))
