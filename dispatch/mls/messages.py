"""Proposals and Commits as they are on the wire, in PublicMessages (sections 6, 7.6, 12.1 and 12.4)."""

from dataclasses import dataclass

from dispatch.mls.codec import VERSION, Reader, WireFormat, decode, decode_message, u16
from dispatch.mls.crypto import Sealed, is_mac, is_signed, read_key, read_sealed, ref_hash
from dispatch.mls.errors import MlsError, require
from dispatch.mls.extensions import Extensions, read_extensions
from dispatch.mls.key_packages import KeyPackage, read_key_package, verify_key_package
from dispatch.mls.leaves import LeafNode, read_leaf
from dispatch.mls.limits import MAX_LEAVES
from dispatch.mls.public_group import GroupContext, PublicGroup
from dispatch.mls.schedule import PskId, read_psk_id

_MEMBER, _NEW_MEMBER_COMMIT = 1, 4
_PROPOSAL, _COMMIT = 2, 3
_BY_VALUE, _BY_REFERENCE = 1, 2


@dataclass(frozen=True, slots=True)
class Add:
    package: KeyPackage


@dataclass(frozen=True, slots=True)
class Update:
    leaf: LeafNode


@dataclass(frozen=True, slots=True)
class Remove:
    index: int


@dataclass(frozen=True, slots=True)
class ExternalInit:
    kem_output: bytes


@dataclass(frozen=True, slots=True)
class NewExtensions:
    """A GroupContextExtensions proposal."""

    extensions: Extensions


Proposal = Add | Update | Remove | PskId | ExternalInit | NewExtensions


@dataclass(frozen=True, slots=True)
class PathNode:
    encryption_key: bytes
    sealed_secrets: tuple[Sealed, ...]


@dataclass(frozen=True, slots=True)
class UpdatePath:
    leaf: LeafNode
    nodes: tuple[PathNode, ...]


@dataclass(frozen=True, slots=True)
class Commit:
    # Bytes are a reference to a proposal that came in a message of its own.
    proposals: tuple[Proposal | bytes, ...]
    path: UpdatePath | None


@dataclass(frozen=True, slots=True)
class PublicMessage:
    group_id: bytes
    epoch: int
    # A member's leaf index, or None for someone who joins by this message.
    sender: int | None
    authenticated_data: bytes
    body: Proposal | Commit
    # The encoded FramedContent, which holds all of the above.
    content: bytes
    signature: bytes
    confirmation_tag: bytes
    # The encoded FramedContentAuthData, which holds those two.
    auth: bytes
    membership_tag: bytes

    @property
    def proposal_ref(self) -> bytes:
        authenticated = u16(WireFormat.PUBLIC_MESSAGE) + self.content + self.auth
        return ref_hash(b"MLS 1.0 Proposal Reference", authenticated)

    def signed_under(self, context: GroupContext) -> bytes:
        return u16(VERSION) + u16(WireFormat.PUBLIC_MESSAGE) + self.content + context.data


def parse_message(data: bytes, group: PublicGroup) -> PublicMessage:
    """Reads a message that is addressed to the group in its present epoch."""
    message = decode_message(data, WireFormat.PUBLIC_MESSAGE, read_message)
    require(message.group_id == group.group_id, "the message is for another group")
    require(message.epoch == group.epoch, "the message is for another epoch")
    return message


def check_membership_tag(message: PublicMessage, context: GroupContext, membership_key: bytes) -> None:
    tagged = message.signed_under(context) + message.auth
    require(is_mac(message.membership_tag, membership_key, tagged), "the membership tag is wrong")


def verified_signer(message: PublicMessage, group: PublicGroup) -> LeafNode:
    if message.sender is not None:
        require(message.sender in group.leaves, "the sender is not a member")
        signer = group.leaves[message.sender]
    elif isinstance(message.body, Commit) and message.body.path:
        signer = message.body.path.leaf
    else:
        raise MlsError("a new member sent something other than a Commit with a path")
    signed = message.signed_under(group.context)
    require(
        is_signed(message.signature, signer.signature_key, b"FramedContentTBS", signed),
        "the message's signature is wrong",
    )
    return signer


def parse_add_proposal(data: bytes) -> KeyPackage:
    """Reads an Add that has no message around it, and verifies its KeyPackage."""
    proposal = decode(data, read_proposal)
    if not isinstance(proposal, Add):
        raise MlsError("the proposal is not an Add")
    verify_key_package(proposal.package)
    return proposal.package


def read_message(reader: Reader) -> PublicMessage:
    start = reader.at
    group_id, epoch, sender_type = reader.vector(), reader.u64(), reader.u8()
    require(sender_type in (_MEMBER, _NEW_MEMBER_COMMIT), "the sender is of an unsupported kind")
    sender = reader.u32() if sender_type == _MEMBER else None
    authenticated_data, content_type = reader.vector(), reader.u8()
    require(content_type in (_PROPOSAL, _COMMIT), "the message is neither a proposal nor a Commit")
    body = _read_commit(reader) if content_type == _COMMIT else read_proposal(reader)
    content, auth_start = reader.since(start), reader.at
    return PublicMessage(
        group_id,
        epoch,
        sender,
        authenticated_data,
        body,
        content,
        signature=reader.vector(),
        confirmation_tag=reader.vector() if content_type == _COMMIT else b"",
        auth=reader.since(auth_start),
        membership_tag=reader.vector() if sender_type == _MEMBER else b"",
    )


def read_proposal(reader: Reader) -> Proposal:
    match reader.u16():
        case 1:
            return Add(read_key_package(reader))
        case 2:
            return Update(read_leaf(reader))
        case 3:
            return Remove(reader.u32())
        case 4:
            return read_psk_id(reader)
        case 5:
            raise MlsError("reinitialising a group is not supported")
        case 6:
            return ExternalInit(reader.vector())
        case 7:
            return NewExtensions(read_extensions(reader))
    raise MlsError("a proposal is of an unknown kind")


def _read_commit(reader: Reader) -> Commit:
    return Commit(reader.items(_read_proposal_or_ref, MAX_LEAVES), reader.optional(read_path))


def _read_proposal_or_ref(reader: Reader) -> Proposal | bytes:
    kind = reader.u8()
    require(kind in (_BY_VALUE, _BY_REFERENCE), "a proposal is neither a value nor a reference")
    return read_proposal(reader) if kind == _BY_VALUE else reader.vector()


def read_path(reader: Reader) -> UpdatePath:
    return UpdatePath(read_leaf(reader), reader.items(_read_path_node, MAX_LEAVES.bit_length()))


def _read_path_node(reader: Reader) -> PathNode:
    return PathNode(read_key(reader), reader.items(read_sealed, MAX_LEAVES // 2))
