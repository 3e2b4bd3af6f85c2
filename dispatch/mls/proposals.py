"""Which lists of proposals a Commit may hold, and what they do to the tree (sections 12.1 to 12.3)."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from dispatch.mls.errors import MlsError, require
from dispatch.mls.extensions import Extensions
from dispatch.mls.key_packages import KeyPackage, verify_key_package
from dispatch.mls.leaves import LeafNode, Source, verify_leaf
from dispatch.mls.messages import Add, ExternalInit, NewExtensions, Proposal, Remove, Update
from dispatch.mls.public_group import PublicGroup
from dispatch.mls.schedule import PskId
from dispatch.mls.tree import Tree

# A proposal and its sender's leaf index, which is None for an external Commit's.
Proposed = tuple[Proposal, int | None]


@dataclass
class Changes:
    """A valid list of proposals, sorted by kind. Leaves are keyed by their index."""

    updated: dict[int, LeafNode] = field(default_factory=dict)
    removed: dict[int, LeafNode] = field(default_factory=dict)
    added: list[KeyPackage] = field(default_factory=list)
    psks: list[PskId] = field(default_factory=list)
    extensions: Extensions | None = None
    external_init: ExternalInit | None = None

    @property
    def needs_path(self) -> bool:
        """Only Adds and pre-shared keys may come without one, and an empty Commit may not (section 12.4)."""
        if self.updated or self.removed or self.external_init or self.extensions is not None:
            return True
        return not (self.added or self.psks)

    def apply(self, tree: Tree) -> tuple[Tree, list[int]]:
        """Returns the new tree and the indices of the added leaves."""
        tree = tree.with_leaves(self.updated).without(self.removed)
        return tree.with_added([package.leaf for package in self.added])


def validated_changes(proposals: Sequence[Proposed], committer: int | None, group: PublicGroup) -> Changes:
    """A client that is added twice, or is a member already, is caught later, by its key in the new tree."""
    changes = Changes()
    for proposal, sender in proposals:
        match proposal:
            case Add(package):
                require(committer is not None, "an external Commit holds a proposal that it may not")
                changes.added.append(package)
            case Update(leaf):
                if sender is None or sender == committer:
                    raise MlsError("a Commit holds an Update by its own sender")
                _check_untouched(changes, sender)
                _verify_update(leaf, sender, group)
                changes.updated[sender] = leaf
            case Remove(index):
                require(index != committer, "a Commit removes its own sender")
                require(index in group.leaves, "a Remove names a leaf that is not a member")
                _check_untouched(changes, index)
                changes.removed[index] = group.leaves[index]
            case PskId():
                changes.psks.append(proposal)
            case NewExtensions(extensions):
                require(committer is not None, "an external Commit holds a proposal that it may not")
                require(changes.extensions is None, "a Commit replaces the group's extensions twice")
                changes.extensions = extensions
            case ExternalInit():
                require(committer is None, "a member's Commit holds an ExternalInit")
                require(changes.external_init is None, "an external Commit needs exactly one ExternalInit")
                changes.external_init = proposal
    require(len(set(changes.psks)) == len(changes.psks), "a Commit names a pre-shared key twice")
    if committer is None:
        require(changes.external_init, "an external Commit needs exactly one ExternalInit")
        require(len(changes.removed) <= 1, "an external Commit removes more than one member")
    for package in changes.added:
        verify_key_package(package)
    return changes


def _check_untouched(changes: Changes, index: int) -> None:
    require(index not in changes.updated and index not in changes.removed, "a Commit changes a leaf twice")


def _verify_update(leaf: LeafNode, index: int, group: PublicGroup) -> None:
    require(leaf.source == Source.UPDATE, "an Update's leaf has the wrong source")
    require(leaf.encryption_key != group.leaves[index].encryption_key, "an Update keeps the leaf's old key")
    verify_leaf(leaf, group.group_id, index)
