"""Ed25519 keys and signatures, in base64url."""

from nacl.exceptions import CryptoError
from nacl.signing import SigningKey, VerifyKey

from sandbox.encoding import Json, b64, canonical, sha256, unb64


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


def jwk(key: VerifyKey) -> Json:
    return {"crv": "Ed25519", "kty": "OKP", "x": b64(bytes(key))}


def thumbprint(key: VerifyKey) -> str:
    return b64(sha256(canonical(jwk(key))))
