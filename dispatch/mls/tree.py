"""The ratchet tree's public part (sections 4 and 7). A change returns a new tree."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count, islice

from dispatch.mls import tree_math
from dispatch.mls.codec import Reader, items, optional, u8, u32, vector
from dispatch.mls.crypto import digest, read_key
from dispatch.mls.errors import MlsError, require
from dispatch.mls.leaves import LeafNode, read_leaf
from dispatch.mls.limits import MAX_LEAVES

_LEAF, _PARENT = 1, 2


@dataclass(frozen=True, slots=True)
class ParentNode:
    encryption_key: bytes
    parent_hash: bytes
    # The indices of leaves below that were added after the key was set, and so do not know its private key.
    unmerged: tuple[int, ...] = ()

    @property
    def data(self) -> bytes:
        return vector(self.encryption_key) + vector(self.parent_hash) + items(map(u32, self.unmerged))


Node = LeafNode | ParentNode | None


@dataclass(frozen=True)
class Tree:
    # A full tree, in which None is a blank node.
    nodes: tuple[Node, ...] = field(repr=False)

    @cached_property
    def leaves(self) -> Mapping[int, LeafNode]:
        return {at // 2: node for at, node in enumerate(self.nodes) if isinstance(node, LeafNode)}

    @cached_property
    def parents(self) -> Mapping[int, ParentNode]:
        return {at: node for at, node in enumerate(self.nodes) if isinstance(node, ParentNode)}

    @cached_property
    def data(self) -> bytes:
        end = max((at + 1 for at, node in enumerate(self.nodes) if node), default=0)
        return items(
            optional(u8(_PARENT if at % 2 else _LEAF) + node.data if node else None)
            for at, node in enumerate(self.nodes[:end])
        )

    def encryption_keys(self) -> list[bytes]:
        return [node.encryption_key for node in self.nodes if node]

    def key_at(self, node: int) -> bytes | None:
        found = self.nodes[node] if node < len(self.nodes) else None
        return found.encryption_key if found else None

    def direct_path(self, index: int) -> list[int]:
        return tree_math.direct_path(index, len(self.nodes))

    def resolution(self, node: int) -> list[int]:
        """The nodes whose keys between them reach every member below this node (section 4.1.1)."""
        found = self.nodes[node]
        if isinstance(found, ParentNode):
            return [node, *(2 * index for index in found.unmerged)]
        if node % 2 == 0:
            return [node] if found else []
        left, right = tree_math.children(node)
        return self.resolution(left) + self.resolution(right)

    def filtered_path(self, index: int) -> list[tuple[int, int]]:
        """Each node above a leaf that has members on its other side, with its child on that side."""
        path = self.direct_path(index)
        others = map(tree_math.sibling, [2 * index, *path])
        return [(node, other) for node, other in zip(path, others, strict=False) if self.resolution(other)]

    @property
    def hash(self) -> bytes:
        return self.hashes[tree_math.root(len(self.nodes))]

    @cached_property
    def hashes(self) -> Sequence[bytes]:
        """The tree hash of every node (section 7.8), computed a level at a time."""
        nodes, hashes = self.nodes, [b""] * len(self.nodes)
        for at in range(0, len(nodes), 2):
            hashes[at] = _leaf_hash(at // 2, nodes[at])
        for step in (2**level for level in range(len(nodes).bit_length() - 1)):
            for at in range(2 * step - 1, len(nodes), 4 * step):
                hashes[at] = _inner_hash(nodes[at], hashes[at - step], hashes[at + step])
        return hashes

    def parent_hash(self, parent: ParentNode, other_child: int) -> bytes:
        """What the next node below `parent` holds, on the side away from `other_child` (section 7.9)."""
        original = self._hash_without(other_child, parent.unmerged)
        return digest(vector(parent.encryption_key) + vector(parent.parent_hash) + vector(original))

    def _hash_without(self, node: int, indices: Iterable[int]) -> bytes:
        """The tree hash that a node had before these leaves were added."""
        below = {index for index in indices if tree_math.covers(node, index)}
        if not below:
            return self.hashes[node]
        if node % 2 == 0:
            return _leaf_hash(node // 2, None)
        if parent := self.parents.get(node):
            parent = replace(parent, unmerged=tuple(index for index in parent.unmerged if index not in below))
        left, right = tree_math.children(node)
        return _inner_hash(parent, self._hash_without(left, below), self._hash_without(right, below))

    def with_nodes(self, changes: Mapping[int, Node]) -> "Tree":
        return Tree(tuple(changes.get(at, node) for at, node in enumerate(self.nodes)))

    def with_leaves(self, leaves: Mapping[int, LeafNode | None]) -> "Tree":
        """Replaces leaves, and blanks the nodes above them, whose private keys the old leaves knew."""
        changes: dict[int, Node] = {node: None for index in leaves for node in self.direct_path(index)}
        changes.update((2 * index, leaf) for index, leaf in leaves.items())
        return self.with_nodes(changes) if changes else self

    def without(self, indices: Collection[int]) -> "Tree":
        """Removes members, and halves the tree while its right half is empty (section 12.1.3)."""
        if not indices:
            return self
        tree = self.with_leaves(dict.fromkeys(indices))
        return Tree(tree.nodes[: tree_math.width_for(2 * max(tree.leaves, default=0) + 1)])

    def with_added(self, leaves: Sequence[LeafNode]) -> tuple["Tree", list[int]]:
        """Puts each leaf in the leftmost free place, and returns their indices too (section 12.1.1)."""
        if not leaves:
            return self, []
        indices = list(islice((index for index in count() if index not in self.leaves), len(leaves)))
        require(indices[-1] < MAX_LEAVES, "the group has too many members")
        grown = _padded(self.nodes, 2 * indices[-1] + 1)
        changes: dict[int, Node] = {2 * index: leaf for index, leaf in zip(indices, leaves, strict=True)}
        newly_unmerged = defaultdict(list)
        for index in indices:
            for node in grown.direct_path(index):
                newly_unmerged[node].append(index)
        for node, added in newly_unmerged.items():
            if parent := self.parents.get(node):
                changes[node] = replace(parent, unmerged=tuple(sorted([*parent.unmerged, *added])))
        return grown.with_nodes(changes), indices


def _padded(nodes: tuple[Node, ...], at_least: int = 0) -> Tree:
    return Tree(nodes + (None,) * (tree_math.width_for(max(len(nodes), at_least)) - len(nodes)))


def _leaf_hash(index: int, leaf: Node) -> bytes:
    return digest(u8(_LEAF) + u32(index) + optional(leaf.data if leaf else None))


def _inner_hash(parent: Node, left: bytes, right: bytes) -> bytes:
    return digest(u8(_PARENT) + optional(parent.data if parent else None) + vector(left) + vector(right))


def read_tree(reader: Reader) -> Tree:
    """Reads the `ratchet_tree` of section 12.4.3.3. Nothing in it is to be trusted before `verify_tree`."""
    positions = count()

    def read_node(inner: Reader) -> Node:
        at = next(positions)
        return inner.optional(lambda _: _read_node(inner, at))

    nodes = reader.items(read_node, 2 * MAX_LEAVES - 1)
    require(nodes and nodes[-1], "the tree ends with a blank node")
    return _padded(nodes)


def _read_node(reader: Reader, at: int) -> Node:
    kind = reader.u8()
    if kind == _LEAF and at % 2 == 0:
        return read_leaf(reader)
    if kind == _PARENT and at % 2 == 1:
        return ParentNode(read_key(reader), reader.vector(), reader.u32s(most=2 ** tree_math.level(at)))
    raise MlsError("a node is of the wrong kind for its place")
