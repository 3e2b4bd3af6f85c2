from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from dispatch.protocol import canonical
from dispatch.protocol.dpop import DpopKey, grant_hash
from dispatch.protocol.encoding import from_b64u

URL = "https://station.example/_arkret/self/account_data/a%3Ab"


def test_a_proof_binds_the_request_and_verifies_with_the_key_in_its_header():
    proof = DpopKey(bytes(32)).proof("PUT", URL, "grant", 1_800_000_000_999, "once")
    header, claims, signature = (from_b64u(part, "it") for part in proof.split("."))

    assert canonical.decode_canonical(claims) == {
        "ath": grant_hash("grant"),
        "htm": "PUT",
        "htu": URL,
        "iat": 1_800_000_000,
        "jti": "once",
    }
    public_key = Ed25519PublicKey.from_public_bytes(from_b64u(canonical.decode(header)["jwk"]["x"], "it"))
    public_key.verify(signature, proof.rpartition(".")[0].encode())
