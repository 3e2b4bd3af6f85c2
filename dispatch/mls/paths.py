"""A committer's path: merging its public keys, and opening its secrets (sections 7.4 to 7.6)."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from dispatch.mls import tree_math
from dispatch.mls.crypto import SIZE, Sealed, decrypt_with_label, derive_key_pair, derive_secret
from dispatch.mls.errors import MlsError, require
from dispatch.mls.leaves import Source, verify_leaf
from dispatch.mls.messages import UpdatePath
from dispatch.mls.tree import Node, ParentNode, Tree

# Our private keys, by node.
PrivateKeys = Mapping[int, bytes]


@dataclass(frozen=True, slots=True)
class Step:
    """A node on the committer's filtered path, with its secret as sealed to each node that may open it."""

    node: int
    sealed: Mapping[int, Sealed]


def merge_path(
    tree: Tree, group_id: bytes, sender: int, path: UpdatePath, added: Collection[int]
) -> tuple[Tree, list[Step]]:
    """`added` are the leaves that the same Commit adds, which learn their secret from a Welcome instead."""
    require(path.leaf.source == Source.COMMIT, "a path's leaf has the wrong source")
    verify_leaf(path.leaf, group_id, sender)
    tree = tree.with_leaves({sender: path.leaf})
    filtered = tree.filtered_path(sender)
    require(len(path.nodes) == len(filtered), "a path has the wrong number of nodes")

    newcomers = {2 * index for index in added}
    parents: dict[int, Node] = {}
    steps, parent_hash = [], b""
    # Each parent hash covers the one above it, so this goes from the root down.
    for (node, other_child), sent in reversed(list(zip(filtered, path.nodes, strict=True))):
        recipients = [found for found in tree.resolution(other_child) if found not in newcomers]
        require(len(sent.sealed_secrets) == len(recipients), "a path's secret has the wrong number of copies")
        steps.append(Step(node, dict(zip(recipients, sent.sealed_secrets, strict=True))))
        parents[node] = parent = ParentNode(sent.encryption_key, parent_hash)
        parent_hash = tree.parent_hash(parent, other_child)
    require(path.leaf.parent_hash == parent_hash, "a path's leaf has the wrong parent hash")
    return tree.with_nodes(parents), steps[::-1]


def open_path(
    steps: Iterable[Step], tree: Tree, own_index: int, keys: PrivateKeys, context: bytes
) -> tuple[PrivateKeys, bytes]:
    """Returns the private keys of the nodes that we share with the committer, and the commit secret."""
    shared = [step for step in steps if tree_math.covers(step.node, own_index)]
    for node, sealed in shared[0].sealed.items():
        if node in keys:
            secret = decrypt_with_label(keys[node], b"UpdatePathNode", context, sealed)
            require(len(secret) == SIZE, "a key has the wrong length")
            return derive_path_keys(secret, [step.node for step in shared], tree)
    raise MlsError("no copy of the path's secret is sealed to a key of ours")


def derive_path_keys(path_secret: bytes, nodes: Iterable[int], tree: Tree) -> tuple[PrivateKeys, bytes]:
    """Takes the lowest node's secret. Returns each node's private key, and the secret that follows the last."""
    keys = {}
    for node in nodes:
        pair = derive_key_pair(derive_secret(path_secret, b"node"))
        require(pair.public == tree.key_at(node), "a path's secret does not match its public key")
        keys[node] = pair.private
        path_secret = derive_secret(path_secret, b"path")
    return keys, path_secret
