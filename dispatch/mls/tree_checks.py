"""What makes a whole tree valid (sections 7.3, 7.9.2 and 12.4.3.1)."""

from dispatch.mls import tree_math
from dispatch.mls.errors import require
from dispatch.mls.extensions import Extensions
from dispatch.mls.leaves import check_support, verify_leaf
from dispatch.mls.limits import MAX_BYTES
from dispatch.mls.tree import ParentNode, Tree


def verify_tree(tree: Tree, group_id: bytes, group_extensions: Extensions) -> None:
    """Checks a tree that came from someone else. Signatures cost the most, so they come last."""
    _check_unmerged(tree)
    check_members(tree, group_extensions)
    for node, parent in tree.parents.items():
        left, right = tree_math.children(node)
        # No Commit leaves such a node behind, and with one the tree's size could change when it is stored.
        require(tree.resolution(left) and tree.resolution(right), "a parent node has nobody on one side")
        links = _is_linked(tree, parent, left, right) + _is_linked(tree, parent, right, left)
        require(links == 1, "a parent node was not set by a member below it")
    for index, leaf in tree.leaves.items():
        verify_leaf(leaf, group_id, index)


def check_members(tree: Tree, group_extensions: Extensions) -> None:
    """The checks that compare leaves with each other and with the group, and which any Commit can upset."""
    require(len(tree.data) <= MAX_BYTES, "the tree is too large")
    leaves, keys = tree.leaves.values(), tree.encryption_keys()
    require(len({leaf.signature_key for leaf in leaves}) == len(leaves), "two leaves have one signature key")
    require(len(set(keys)) == len(keys), "two nodes have one encryption key")
    check_support(leaves, group_extensions)


def _check_unmerged(tree: Tree) -> None:
    unmerged = {node: set(parent.unmerged) for node, parent in tree.parents.items()}
    for node, parent in tree.parents.items():
        require(
            list(parent.unmerged) == sorted(unmerged[node]), "unmerged leaves are not in increasing order"
        )
        for index in parent.unmerged:
            require(
                index in tree.leaves and tree_math.covers(node, index),
                "an unmerged leaf is not a member below its node",
            )
            between = 2 * index
            while (between := tree_math.parent(between)) != node:
                require(
                    between not in unmerged or index in unmerged[between],
                    "a leaf is unmerged at one node but not at a lower one",
                )


def _is_linked(tree: Tree, parent: ParentNode, child: int, other_child: int) -> bool:
    """Whether one Commit set both this parent and the next node below it on the side of `child`."""
    unmerged = {2 * index for index in parent.unmerged if tree_math.covers(child, index)}
    # `_check_unmerged` has shown that the resolution holds all of those, so exactly one more must be left.
    merged = [tree.nodes[node] for node in tree.resolution(child) if node not in unmerged]
    below = merged[0] if len(merged) == 1 else None
    return below is not None and below.parent_hash == tree.parent_hash(parent, other_child)
