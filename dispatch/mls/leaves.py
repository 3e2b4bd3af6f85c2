"""A member's leaf, and what makes one valid (sections 7.2 and 7.3)."""

from collections.abc import Collection
from dataclasses import dataclass, field
from enum import IntEnum

from dispatch.mls.codec import SUITE, VERSION, Reader, decode, items, u16, u32, vector
from dispatch.mls.crypto import is_signed, read_key
from dispatch.mls.errors import require
from dispatch.mls.extensions import (
    DEFAULT_EXTENSIONS,
    DEFAULT_PROPOSALS,
    REQUIRED_CAPABILITIES,
    Extensions,
    read_extensions,
)

BASIC_CREDENTIAL = 1


class Source(IntEnum):
    KEY_PACKAGE = 1
    UPDATE = 2
    COMMIT = 3


@dataclass(frozen=True, slots=True)
class Lifetime:
    """In seconds since 1970."""

    not_before: int
    not_after: int


@dataclass(frozen=True, slots=True)
class Capabilities:
    versions: tuple[int, ...]
    cipher_suites: tuple[int, ...]
    extensions: tuple[int, ...]
    proposals: tuple[int, ...]
    credentials: tuple[int, ...]

    def encode(self) -> bytes:
        lists = (self.versions, self.cipher_suites, self.extensions, self.proposals, self.credentials)
        return b"".join(items(map(u16, values)) for values in lists)


@dataclass(frozen=True, slots=True)
class LeafNode:
    encryption_key: bytes
    signature_key: bytes
    identity: bytes
    capabilities: Capabilities
    source: int
    lifetime: Lifetime | None
    parent_hash: bytes | None
    extensions: Extensions = field(hash=False)
    signature: bytes = field(repr=False)
    data: bytes = field(repr=False)


def read_leaf(reader: Reader) -> LeafNode:
    start = reader.at
    encryption_key, signature_key = read_key(reader), read_key(reader)
    require(reader.u16() == BASIC_CREDENTIAL, "a credential is not a basic one")
    identity = reader.vector()
    capabilities = Capabilities(reader.u16s(), reader.u16s(), reader.u16s(), reader.u16s(), reader.u16s())
    source = reader.u8()
    require(Source.KEY_PACKAGE <= source <= Source.COMMIT, "a leaf has an unknown source")
    return LeafNode(
        encryption_key,
        signature_key,
        identity,
        capabilities,
        source,
        lifetime=Lifetime(reader.u64(), reader.u64()) if source == Source.KEY_PACKAGE else None,
        parent_hash=reader.vector() if source == Source.COMMIT else None,
        extensions=read_extensions(reader),
        signature=reader.vector(),
        data=reader.since(start),
    )


def verify_leaf(leaf: LeafNode, group_id: bytes = b"", index: int = 0) -> None:
    """Checks what a leaf shows by itself. A KeyPackage's leaf is signed without a group or an index."""
    listed = leaf.capabilities
    require(VERSION in listed.versions, "a leaf does not list MLS 1.0")
    require(SUITE in listed.cipher_suites, "a leaf does not list suite 1")
    # All leaves have basic credentials, so this also shows that each member supports every other's.
    require(BASIC_CREDENTIAL in listed.credentials, "a leaf does not list basic credentials")
    require(
        (leaf.extensions.keys() - DEFAULT_EXTENSIONS).issubset(listed.extensions),
        "a leaf has an extension that it does not list",
    )
    content = leaf.data.removesuffix(vector(leaf.signature))
    if leaf.source != Source.KEY_PACKAGE:
        content += vector(group_id) + u32(index)
    require(
        is_signed(leaf.signature, leaf.signature_key, b"LeafNodeTBS", content), "a leaf's signature is wrong"
    )


def check_support(leaves: Collection[LeafNode], group_extensions: Extensions) -> None:
    """Every member must support the group's extensions (section 13.4) and what it requires (section 11.1)."""
    in_use = group_extensions.keys() - DEFAULT_EXTENSIONS
    extensions, proposals, credentials = _required(group_extensions)
    for listed in (leaf.capabilities for leaf in leaves):
        require(
            extensions.issubset(listed.extensions)
            and proposals.issubset(listed.proposals)
            and credentials.issubset(listed.credentials),
            "a leaf lacks a capability that the group requires",
        )
        require(in_use.issubset(listed.extensions), "a leaf does not support an extension of the group")


def _required(group_extensions: Extensions) -> tuple[set[int], set[int], set[int]]:
    if (data := group_extensions.get(REQUIRED_CAPABILITIES)) is None:
        return set(), set(), set()
    extensions, proposals, credentials = decode(data, lambda reader: [set(reader.u16s()) for _ in range(3)])
    return extensions - DEFAULT_EXTENSIONS, proposals - DEFAULT_PROPOSALS, credentials
