"""KeyPackages: making our own, and verifying those of others (section 10)."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from dispatch.mls.codec import (
    SUITE,
    VERSION,
    Reader,
    decode,
    decode_stored,
    encode_stored,
    u8,
    u16,
    u64,
    vector,
)
from dispatch.mls.crypto import SIZE, is_signed, new_key_pair, read_key, ref_hash, sign, signature_key_of
from dispatch.mls.errors import require
from dispatch.mls.extensions import DEFAULT_EXTENSIONS, Extensions, encode_extensions, read_extensions
from dispatch.mls.leaves import (
    BASIC_CREDENTIAL,
    Capabilities,
    LeafNode,
    Lifetime,
    Source,
    read_leaf,
    verify_leaf,
)

# Far from the numbers of a stored group's layouts, so that neither can be read as the other.
_LAYOUT = 0x81


@dataclass(frozen=True, slots=True)
class KeyPackage:
    init_key: bytes
    leaf: LeafNode
    signature: bytes = field(repr=False)
    data: bytes = field(repr=False)

    @property
    def ref(self) -> bytes:
        """The name by which a Welcome addresses this package."""
        return ref_hash(b"MLS 1.0 KeyPackage Reference", self.data)


@dataclass(frozen=True, slots=True)
class OwnKeyPackage:
    package: KeyPackage
    init_private_key: bytes = field(repr=False)
    leaf_private_key: bytes = field(repr=False)

    def to_bytes(self) -> bytes:
        """The result holds both private keys."""
        return encode_stored(_LAYOUT, self.package.data + self.init_private_key + self.leaf_private_key)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return decode_stored(
            data, _LAYOUT, lambda reader: cls(read_key_package(reader), reader.take(SIZE), reader.take(SIZE))
        )


def make_key_package(
    *,
    identity: bytes,
    signature_seed: bytes,
    lifetime: Lifetime,
    extension_types: Sequence[int] = (),
    leaf_extensions: Extensions | None = None,
) -> OwnKeyPackage:
    """`extension_types` are those that the caller supports, in leaves and in groups."""
    init_keys, leaf_keys = new_key_pair(), new_key_pair()
    listed = tuple(kind for kind in extension_types if kind not in DEFAULT_EXTENSIONS)
    leaf = (
        vector(leaf_keys.public)
        + vector(signature_key_of(signature_seed))
        + u16(BASIC_CREDENTIAL)
        + vector(identity)
        + Capabilities((VERSION,), (SUITE,), listed, (), (BASIC_CREDENTIAL,)).encode()
        + u8(Source.KEY_PACKAGE)
        + u64(lifetime.not_before)
        + u64(lifetime.not_after)
        + encode_extensions(leaf_extensions or {})
    )
    leaf += vector(sign(signature_seed, b"LeafNodeTBS", leaf))
    package = u16(VERSION) + u16(SUITE) + vector(init_keys.public) + leaf + encode_extensions({})
    package += vector(sign(signature_seed, b"KeyPackageTBS", package))
    return OwnKeyPackage(parse_key_package(package), init_keys.private, leaf_keys.private)


def parse_key_package(data: bytes) -> KeyPackage:
    """Reads and verifies a KeyPackage that has no MLSMessage around it."""
    package = decode(data, read_key_package)
    verify_key_package(package)
    return package


def read_key_package(reader: Reader) -> KeyPackage:
    start = reader.at
    reader.version()
    reader.suite()
    init_key, leaf = read_key(reader), read_leaf(reader)
    read_extensions(reader)
    return KeyPackage(init_key, leaf, reader.vector(), reader.since(start))


def verify_key_package(package: KeyPackage) -> None:
    leaf = package.leaf
    require(leaf.source == Source.KEY_PACKAGE, "a KeyPackage's leaf has the wrong source")
    require(package.init_key != leaf.encryption_key, "a KeyPackage's two keys are the same")
    verify_leaf(leaf)
    content = package.data.removesuffix(vector(package.signature))
    require(
        is_signed(package.signature, leaf.signature_key, b"KeyPackageTBS", content),
        "a KeyPackage's signature is wrong",
    )
