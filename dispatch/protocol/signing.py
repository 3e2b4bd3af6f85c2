"""Ed25519 keys and the two JWS forms that Arkret uses."""

from nacl import bindings as sodium

from dispatch.protocol.encoding import b64u

# Arkret names the algorithm "Ed25519" and refuses JOSE's usual "EdDSA".
ALGORITHM = "Ed25519"
_DETACHED_HEADER = b64u(b'{"alg":"Ed25519"}')


class SigningKey:
    def __init__(self, seed: bytes) -> None:
        self.public_key, self._secret_key = sodium.crypto_sign_seed_keypair(seed)

    def sign(self, message: bytes) -> bytes:
        return sodium.crypto_sign(message, self._secret_key)[: sodium.crypto_sign_BYTES]

    def compact_jws(self, encoded_header: str, payload: bytes) -> str:
        signing_input = f"{encoded_header}.{b64u(payload)}"
        return f"{signing_input}.{b64u(self.sign(signing_input.encode('ascii')))}"

    def detached_jws(self, payload: bytes) -> str:
        header, _, signature = self.compact_jws(_DETACHED_HEADER, payload).split(".")
        return f"{header}..{signature}"
