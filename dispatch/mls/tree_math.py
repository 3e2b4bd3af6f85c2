"""Positions in a full binary tree that lies in an array (appendix C).

A *node* is a position in the array, and a leaf's *index* counts leaves only, so the leaf of index 3 is node 6.
"""


def level(node: int) -> int:
    """Leaves have level 0. It is the number of one bits at the end of the position."""
    return (~node & node + 1).bit_length() - 1


def width_for(nodes: int) -> int:
    """The size of the smallest full tree that has at least this many nodes."""
    return (1 << nodes.bit_length()) - 1


def root(width: int) -> int:
    return width // 2


def children(node: int) -> tuple[int, int]:
    step = 1 << level(node) - 1
    return node - step, node + step


def parent(node: int) -> int:
    step = 1 << level(node)
    return node - step if node & step << 1 else node + step


def sibling(node: int) -> int:
    return 2 * parent(node) - node


def covers(node: int, index: int) -> bool:
    """Whether the leaf is this node or lies below it."""
    return abs(2 * index - node) < 1 << level(node)


def direct_path(index: int, width: int) -> list[int]:
    """The nodes above a leaf, from its parent to the root."""
    node, path = 2 * index, []
    while node != root(width):
        path.append(node := parent(node))
    return path
