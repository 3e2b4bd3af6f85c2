"""Ed25519 keys and the two JWS forms that Arkret uses."""

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from dispatch.protocol.encoding import b64u

# Arkret names the algorithm "Ed25519" and refuses JOSE's usual "EdDSA".
ALGORITHM = "Ed25519"
_DETACHED_HEADER = b64u(b'{"alg":"Ed25519"}')


class SigningKey:
    def __init__(self, seed: bytes) -> None:
        self._key = Ed25519PrivateKey.from_private_bytes(seed)
        self.public_key = self._key.public_key().public_bytes_raw()

    def sign(self, message: bytes) -> bytes:
        return self._key.sign(message)

    def compact_jws(self, encoded_header: str, payload: bytes) -> str:
        signing_input = f"{encoded_header}.{b64u(payload)}"
        return f"{signing_input}.{b64u(self.sign(signing_input.encode('ascii')))}"

    def detached_jws(self, payload: bytes) -> str:
        header, _, signature = self.compact_jws(_DETACHED_HEADER, payload).split(".")
        return f"{header}..{signature}"
