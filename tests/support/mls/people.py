"""Other members of an MLS group, and the leaves, KeyPackages and proposals that they make, valid or not."""

import secrets
from dataclasses import dataclass, field

from dispatch.mls import Capabilities, Lifetime, make_key_package
from dispatch.mls.codec import items, u8, u16, u32, u64, vector
from dispatch.mls.crypto import new_key_pair, sign, signature_key_of
from dispatch.mls.extensions import encode_extensions
from dispatch.mls.leaves import Source

PRIVATE_TYPES = (0xF1C0, 0xF1C1, 0xF1C2)
LIFETIME = Lifetime(1_700_000_000, 1_900_000_000)
CAPABILITIES = Capabilities((1,), (1,), PRIVATE_TYPES, (), (1,))


@dataclass(frozen=True)
class Person:
    identity: bytes = b"somebody"
    seed: bytes = field(default_factory=lambda: secrets.token_bytes(32))
    capabilities: Capabilities = CAPABILITIES
    extensions: dict = field(default_factory=dict)
    credential_type: int = 1

    @property
    def signature_key(self):
        return signature_key_of(self.seed)

    def leaf(self, source=Source.KEY_PACKAGE, place=(b"", 0), *, key=None, parent_hash=b"", signed_by=None):
        """`place` is the group's id and the leaf's index."""
        leaf = vector(key or new_key_pair().public) + vector(self.signature_key)
        leaf += u16(self.credential_type) + vector(self.identity) + self.capabilities.encode() + u8(source)
        if source == Source.KEY_PACKAGE:
            leaf += u64(LIFETIME.not_before) + u64(LIFETIME.not_after)
        elif source == Source.COMMIT:
            leaf += vector(parent_hash)
        leaf += encode_extensions(self.extensions)
        bound_to = b"" if source == Source.KEY_PACKAGE else vector(place[0]) + u32(place[1])
        return leaf + vector(sign((signed_by or self).seed, b"LeafNodeTBS", leaf + bound_to))

    def key_package(self, *, version=1, suite=1, init_key=None, leaf=None, extensions=b"\0", signed_by=None):
        package = u16(version) + u16(suite) + vector(init_key or new_key_pair().public)
        package += (leaf or self.leaf()) + extensions
        return package + vector(sign((signed_by or self).seed, b"KeyPackageTBS", package))

    def own_key_package(self):
        """One that the product makes, for a person whom the product plays."""
        return make_key_package(
            identity=self.identity,
            signature_seed=self.seed,
            lifetime=LIFETIME,
            extension_types=self.capabilities.extensions,
            leaf_extensions=self.extensions,
        )


def add(key_package):
    return u16(1) + key_package


def update(leaf):
    return u16(2) + leaf


def remove(index):
    return u16(3) + u32(index)


def psk(name, *, usage=1, nonce=bytes(32)):
    """`name` is an external key's id, or a group's id and an epoch."""
    if isinstance(name, bytes):
        return u16(4) + u8(1) + vector(name) + vector(nonce)
    return u16(4) + u8(2) + u8(usage) + vector(name[0]) + u64(name[1]) + vector(nonce)


def external_init(kem_output):
    return u16(6) + vector(kem_output)


def new_extensions(extensions):
    return u16(7) + encode_extensions(extensions)


def required(extensions=(), proposals=(), credentials=()):
    """A `required_capabilities` extension, to merge into a group's."""
    return {3: b"".join(items(map(u16, values)) for values in (extensions, proposals, credentials))}
