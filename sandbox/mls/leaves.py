"""Leaf nodes and KeyPackages: making those of the sandbox's own members, and reading anyone's."""

import secrets
import time
from dataclasses import dataclass

from nacl.signing import SigningKey

from sandbox.mls import arkret, suite, tls
from sandbox.mls.tls import vector
from sandbox.wire.encoding import sha256

BASIC_CREDENTIAL = 1
CAPABILITIES = ["ak.content.v1", "mimi.content.v1"]

_FROM_KEY_PACKAGE, _FROM_COMMIT = 1, 3
_HOUR, _DAY = 3600, 24 * 3600


@dataclass(frozen=True)
class Signer:
    identity: bytes
    key: SigningKey

    def first_leaf(self) -> bytes:
        now = int(time.time())
        lifetime = (now - _HOUR).to_bytes(8) + (now + 84 * _DAY).to_bytes(8)
        return self._leaf(_FROM_KEY_PACKAGE.to_bytes() + lifetime, b"")

    def commit_leaf(self, parent_hash: bytes, group_id: bytes, index: int) -> bytes:
        return self._leaf(_FROM_COMMIT.to_bytes() + vector(parent_hash), vector(group_id) + index.to_bytes(4))

    def key_package(self) -> bytes:
        body = suite.VERSION + suite.NUMBER + vector(_unheld_key()) + self.first_leaf() + tls.extensions({})
        return body + vector(suite.sign(self.key, "KeyPackageTBS", body))

    def _leaf(self, source: bytes, place: bytes) -> bytes:
        supported = ([1], [1], arkret.PRIVATE_EXTENSIONS, (), [BASIC_CREDENTIAL])
        body = (
            vector(_unheld_key())
            + vector(bytes(self.key.verify_key))
            + BASIC_CREDENTIAL.to_bytes(2)
            + vector(self.identity)
            + b"".join(map(tls.numbers, supported))
            + source
            + tls.extensions({arkret.LEAF_CAPABILITIES: arkret.cbor(CAPABILITIES)})
        )
        return body + vector(suite.sign(self.key, "LeafNodeTBS", body + place))


def _unheld_key() -> bytes:
    # The sandbox's members share one view of the group, so none of them needs to decrypt a path.
    return suite.public_key_from(secrets.token_bytes(32))


@dataclass(frozen=True)
class KeyPackage:
    raw: bytes
    init_key: bytes
    leaf: bytes
    signature_key: bytes
    identity: bytes
    extension_types: list[int]
    leaf_extensions: tls.Extensions
    not_before: int
    not_after: int

    @property
    def reference(self) -> bytes:
        return sha256(suite.labelled("KeyPackage Reference", self.raw))


def read_key_package(raw: bytes) -> KeyPackage:
    """Raises ValueError, which says why, unless it is a well-signed KeyPackage for suite 1."""
    reader = tls.Reader(raw)
    _expect(reader.take(4) == suite.VERSION + suite.NUMBER, "it is not for MLS 1.0 and suite 1")
    init_key, leaf_start = reader.vector(), reader.position
    encryption_key, signature_key = reader.vector(), reader.vector()
    _expect(len(init_key) == len(encryption_key) == 32, "an HPKE key does not have 32 bytes")
    _expect(init_key != encryption_key, "the init key is the leaf's key")
    _expect(reader.number(2) == BASIC_CREDENTIAL, "the credential is not basic")
    identity = reader.vector()
    versions, suites, extension_types, _, credentials = (reader.numbers() for _ in range(5))
    _expect(1 in versions and 1 in suites, "the leaf does not list its own version and suite")
    _expect(BASIC_CREDENTIAL in credentials, "the leaf does not list its own kind of credential")
    _expect(reader.number(1) == _FROM_KEY_PACKAGE, "the leaf has another source")
    not_before, not_after, leaf_extensions = reader.number(8), reader.number(8), reader.extensions()
    signed = raw[leaf_start : reader.position]
    _expect(suite.verifies(signature_key, "LeafNodeTBS", signed, reader.vector()), "the leaf is badly signed")
    leaf = raw[leaf_start : reader.position]
    reader.extensions()
    signed = raw[: reader.position]
    _expect(suite.verifies(signature_key, "KeyPackageTBS", signed, reader.vector()), "it is badly signed")
    _expect(reader.at_end, "there are bytes after its end")
    return KeyPackage(
        raw, init_key, leaf, signature_key, identity, extension_types, leaf_extensions, not_before, not_after
    )


def _expect(condition: bool, flaw: str) -> None:
    if not condition:
        raise ValueError(flaw)
