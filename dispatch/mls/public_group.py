"""What anybody may know of a group: its context, its tree, and the GroupInfo that vouches for both."""

from collections.abc import Mapping
from dataclasses import dataclass

from dispatch.mls.codec import SUITE, VERSION, Reader, WireFormat, decode, decode_message, u16, u64, vector
from dispatch.mls.crypto import is_signed
from dispatch.mls.errors import require
from dispatch.mls.extensions import Extensions, encode_extensions, read_extensions
from dispatch.mls.leaves import LeafNode
from dispatch.mls.schedule import interim_transcript_hash
from dispatch.mls.tree import Tree, read_tree
from dispatch.mls.tree_checks import verify_tree


@dataclass(frozen=True, slots=True)
class GroupContext:
    """Section 8.1."""

    group_id: bytes
    epoch: int
    tree_hash: bytes
    confirmed_hash: bytes
    extensions: Extensions

    @property
    def data(self) -> bytes:
        return (
            u16(VERSION)
            + u16(SUITE)
            + vector(self.group_id)
            + u64(self.epoch)
            + vector(self.tree_hash)
            + vector(self.confirmed_hash)
            + encode_extensions(self.extensions)
        )


@dataclass(frozen=True, slots=True)
class GroupInfo:
    """Section 12.4.3."""

    context: GroupContext
    extensions: Extensions
    confirmation_tag: bytes
    signer: int
    signed: bytes
    signature: bytes


@dataclass(frozen=True)
class PublicGroup:
    context: GroupContext
    tree: Tree
    interim_hash: bytes

    @property
    def group_id(self) -> bytes:
        return self.context.group_id

    @property
    def epoch(self) -> int:
        return self.context.epoch

    @property
    def extensions(self) -> Extensions:
        return self.context.extensions

    @property
    def leaves(self) -> Mapping[int, LeafNode]:
        """The members, by leaf index."""
        return self.tree.leaves


def read_context(reader: Reader) -> GroupContext:
    reader.version()
    reader.suite()
    return GroupContext(
        reader.vector(), reader.u64(), reader.vector(), reader.vector(), read_extensions(reader)
    )


def read_group_info(reader: Reader) -> GroupInfo:
    start = reader.at
    return GroupInfo(
        context=read_context(reader),
        extensions=read_extensions(reader),
        confirmation_tag=reader.vector(),
        signer=reader.u32(),
        signed=reader.since(start),
        signature=reader.vector(),
    )


def verify_group_info(group_info: bytes, tree: bytes) -> PublicGroup:
    """Takes a GroupInfo in an MLSMessage, and a bare tree. Only a member could check the confirmation tag too."""
    info = decode_message(group_info, WireFormat.GROUP_INFO, read_group_info)
    return verified_group(info, decode(tree, read_tree))


def verified_group(info: GroupInfo, tree: Tree) -> PublicGroup:
    context = info.context
    require(tree.hash == context.tree_hash, "the tree is not the one that the GroupInfo names")
    require(info.signer in tree.leaves, "the GroupInfo's signer is not a member")
    require(
        is_signed(info.signature, tree.leaves[info.signer].signature_key, b"GroupInfoTBS", info.signed),
        "the GroupInfo's signature is wrong",
    )
    verify_tree(tree, context.group_id, context.extensions)
    return PublicGroup(context, tree, interim_transcript_hash(context.confirmed_hash, info.confirmation_tag))
