"""The part of processing a Commit that needs no secret (sections 12.4.2 and 12.4.3.2)."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from dispatch.mls.errors import MlsError, require
from dispatch.mls.extensions import Extensions
from dispatch.mls.leaves import LeafNode
from dispatch.mls.messages import Commit, PublicMessage, UpdatePath, parse_message, verified_signer
from dispatch.mls.paths import Step, merge_path
from dispatch.mls.proposals import Changes, Proposed, validated_changes
from dispatch.mls.public_group import GroupContext, PublicGroup
from dispatch.mls.schedule import confirmed_transcript_hash, interim_transcript_hash
from dispatch.mls.tree import Tree
from dispatch.mls.tree_checks import check_members

_LAST_EPOCH = 2**64 - 1


@dataclass(frozen=True, slots=True)
class CommitInfo:
    """What a Commit did, for the caller to judge by its own rules."""

    authenticated_data: bytes
    # True if the committer joined by this Commit. Anybody who has seen a GroupInfo can make such a one.
    external: bool
    # The leaf whose key signed the Commit, and the same member's leaf after it.
    signer: LeafNode
    committer: LeafNode
    # Every leaf that was not in the tree before: the added, the updated and the path's.
    new_leaves: tuple[LeafNode, ...]
    removed_leaves: tuple[LeafNode, ...]
    # The group's extensions after the Commit.
    extensions: Extensions = field(hash=False)


@dataclass(frozen=True, slots=True)
class Staged:
    info: CommitInfo
    changes: Changes
    # Empty if the Commit has no path.
    steps: list[Step]
    # The context to which the path's secrets are sealed: the new one, but with the old transcript.
    provisional: GroupContext
    after: PublicGroup


def verify_external_commit(base: PublicGroup, commit: bytes) -> CommitInfo:
    """Checks all that a non-member can, which leaves out the path's secrets and the confirmation tag."""
    message = parse_message(commit, base)
    require(message.sender is None, "the Commit is not an external one")
    return stage(message, base, {}).info


def stage(message: PublicMessage, group: PublicGroup, by_reference: Mapping[bytes, Proposed]) -> Staged:
    commit, sender = message.body, message.sender
    if not isinstance(commit, Commit):
        raise MlsError("the message is not a Commit")
    signer = verified_signer(message, group)
    require(group.epoch < _LAST_EPOCH, "the group has reached its last epoch")
    changes = validated_changes(_resolve(commit, sender, by_reference), sender, group)
    require(commit.path or not changes.needs_path, "the Commit lacks the path that it needs")

    extensions = group.extensions if changes.extensions is None else changes.extensions
    tree, added = changes.apply(group.tree)
    new_leaves = [*(package.leaf for package in changes.added), *changes.updated.values()]
    steps: list[Step] = []
    if path := commit.path:
        _check_fresh(path, tree, changes, is_external=sender is None)
        if sender is None:
            tree, (sender,) = tree.with_added([path.leaf])
        tree, steps = merge_path(tree, group.group_id, sender, path, added)
        new_leaves.append(path.leaf)
    check_members(tree, extensions)

    provisional = replace(group.context, epoch=group.epoch + 1, tree_hash=tree.hash, extensions=extensions)
    confirmed_hash = confirmed_transcript_hash(group.interim_hash, message.content, message.signature)
    after = PublicGroup(
        replace(provisional, confirmed_hash=confirmed_hash),
        tree,
        interim_transcript_hash(confirmed_hash, message.confirmation_tag),
    )
    info = CommitInfo(
        message.authenticated_data,
        external=message.sender is None,
        signer=signer,
        committer=path.leaf if path else signer,
        new_leaves=tuple(new_leaves),
        removed_leaves=tuple(changes.removed.values()),
        extensions=extensions,
    )
    return Staged(info, changes, steps, provisional, after)


def _resolve(commit: Commit, sender: int | None, by_reference: Mapping[bytes, Proposed]) -> list[Proposed]:
    resolved = []
    for proposal in commit.proposals:
        if isinstance(proposal, bytes):
            require(sender is not None, "an external Commit refers to a proposal")
            require(proposal in by_reference, "a Commit refers to a proposal that we do not have")
            resolved.append(by_reference[proposal])
        else:
            resolved.append((proposal, sender))
    return resolved


def _check_fresh(path: UpdatePath, tree: Tree, changes: Changes, *, is_external: bool) -> None:
    """The tree still has the committer's old keys here. An external committer's old leaf is the one removed."""
    used = set(tree.encryption_keys())
    if is_external:
        used.update(leaf.encryption_key for leaf in changes.removed.values())
    sent = [path.leaf.encryption_key, *(node.encryption_key for node in path.nodes)]
    require(used.isdisjoint(sent), "a path reuses a key of the tree")
