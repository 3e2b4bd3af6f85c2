"""The public ratchet tree, as the array of RFC 9420's appendix C: leaf `i` is node `2 * i`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from sandbox.mls import tls
from sandbox.mls.tls import optional, vector
from sandbox.wire.encoding import sha256

_LEAF, _PARENT = b"\x01", b"\x02"


@dataclass
class Parent:
    key: bytes
    parent_hash: bytes
    unmerged: list[int] = field(default_factory=list)

    def __bytes__(self) -> bytes:
        return vector(self.key) + vector(self.parent_hash) + tls.numbers(self.unmerged, 4)


# A leaf is kept as its encoded LeafNode.
Node = bytes | Parent | None


def children(node: int) -> tuple[int, int]:
    step = ((node + 1) & ~node) // 2
    return node - step, node + step


class Tree:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes = list(nodes)
        self.nodes += [None] * ((1 << len(nodes).bit_length()) - 1 - len(nodes))

    @property
    def root(self) -> int:
        return len(self.nodes) // 2

    def __bytes__(self) -> bytes:
        last = max(index for index, node in enumerate(self.nodes) if node)
        return vector(
            b"".join(
                optional(None if node is None else (_PARENT if index % 2 else _LEAF) + bytes(node))
                for index, node in enumerate(self.nodes[: last + 1])
            )
        )

    def key(self, index: int) -> bytes:
        node = self.nodes[index]
        return node.key if isinstance(node, Parent) else tls.Reader(node or b"").vector()

    def hash(self, index: int) -> bytes:
        node = self.nodes[index]
        own = optional(None if node is None else bytes(node))
        if index % 2 == 0:
            return sha256(_LEAF + (index // 2).to_bytes(4) + own)
        return sha256(_PARENT + own + b"".join(vector(self.hash(child)) for child in children(index)))

    def resolution(self, index: int) -> list[int]:
        node = self.nodes[index]
        if isinstance(node, Parent):
            return [index, *(2 * leaf for leaf in node.unmerged)]
        if index % 2 == 0:
            return [index] if node else []
        return [found for child in children(index) for found in self.resolution(child)]

    def filtered_path(self, leaf: int) -> list[tuple[int, int]]:
        """Each ancestor that needs a key, lowest first, with its child on the far side from the leaf."""
        return [step for step in self._descent(leaf) if self.resolution(step[1])][::-1]

    def add(self, leaf_node: bytes | None) -> int:
        """With None, only find the place."""
        if None not in self.nodes[::2]:
            self.nodes += [None] * (len(self.nodes) + 1)
        leaf = self.nodes[::2].index(None)
        self.nodes[2 * leaf] = leaf_node
        for ancestor, _ in self._descent(leaf):
            if isinstance(parent := self.nodes[ancestor], Parent):
                parent.unmerged = sorted([*parent.unmerged, leaf])
        return leaf

    def remove(self, leaf: int) -> None:
        self._blank(leaf)
        while self.root and not any(self.nodes[self.root + 1 :: 2]):
            del self.nodes[self.root :]

    def set_path(self, leaf: int, keys: Sequence[bytes]) -> bytes:
        """Put the keys on the leaf's filtered path, and return the parent hash that its new node must have."""
        path, parent_hash = self.filtered_path(leaf), b""
        self._blank(leaf)
        for (ancestor, far), key in reversed(list(zip(path, keys, strict=True))):
            self.nodes[ancestor] = Parent(key, parent_hash)
            parent_hash = sha256(vector(key) + vector(parent_hash) + vector(self.hash(far)))
        return parent_hash

    def _blank(self, leaf: int) -> None:
        self.nodes[2 * leaf] = None
        for ancestor, _ in self._descent(leaf):
            self.nodes[ancestor] = None

    def _descent(self, leaf: int) -> Iterator[tuple[int, int]]:
        node = self.root
        while node % 2:
            left, right = children(node)
            near, far = (left, right) if 2 * leaf < node else (right, left)
            yield node, far
            node = near
