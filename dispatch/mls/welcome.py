"""Joining a group by a Welcome (section 12.4.3.1)."""

from collections.abc import Mapping
from dataclasses import dataclass

from dispatch.mls import tree_math
from dispatch.mls.codec import Reader, WireFormat, decode, decode_message
from dispatch.mls.crypto import Sealed, decrypt_with_label, open_aead, read_key, read_sealed
from dispatch.mls.errors import MlsError, require
from dispatch.mls.extensions import RATCHET_TREE
from dispatch.mls.group import Group
from dispatch.mls.key_packages import OwnKeyPackage
from dispatch.mls.leaves import LeafNode
from dispatch.mls.limits import MAX_LEAVES
from dispatch.mls.paths import derive_path_keys
from dispatch.mls.public_group import GroupInfo, read_group_info, verified_group
from dispatch.mls.schedule import (
    EpochSecrets,
    PskId,
    Psks,
    confirmed_secrets,
    epoch_secret,
    psk_secret,
    read_psk_id,
    welcome_key_and_nonce,
)
from dispatch.mls.tree import read_tree


@dataclass(frozen=True, slots=True)
class Joined:
    group: Group
    # The member who signed the GroupInfo, and so made the Commit that added us.
    signer: LeafNode


def welcome_recipients(welcome: bytes) -> tuple[bytes, ...]:
    """The `ref` of each KeyPackage that a Welcome addresses."""
    return tuple(decode_message(welcome, WireFormat.WELCOME, _read_welcome)[0])


def join(
    welcome: bytes, own: OwnKeyPackage, *, tree: bytes | None = None, psks: Psks | None = None
) -> Joined:
    """Takes a Welcome in an MLSMessage. `tree` is needed only if the Welcome does not carry one."""
    info, secrets, path_secret = open_welcome(welcome, own, psks or {})
    if (tree := info.extensions.get(RATCHET_TREE, tree)) is None:
        raise MlsError("the Welcome has no tree")
    public = verified_group(info, decode(tree, read_tree))

    own_index = next((index for index, leaf in public.leaves.items() if leaf == own.package.leaf), None)
    if own_index is None:
        raise MlsError("the tree does not hold our leaf")
    require(own_index != info.signer, "the GroupInfo is signed by our own leaf")
    keys = {2 * own_index: own.leaf_private_key}
    if path_secret is not None:
        path = public.tree.filtered_path(info.signer)
        shared = [node for node, _ in path if tree_math.covers(node, own_index)]
        keys.update(derive_path_keys(path_secret, shared, public.tree)[0])
    group = Group(public.context, public.tree, public.interim_hash, own_index, keys, secrets)
    return Joined(group, public.leaves[info.signer])


def open_welcome(
    welcome: bytes, own: OwnKeyPackage, psks: Psks
) -> tuple[GroupInfo, EpochSecrets, bytes | None]:
    """Returns a GroupInfo whose signature is still unchecked, its epoch's secrets, and any path secret."""
    recipients, sealed_info = decode_message(welcome, WireFormat.WELCOME, _read_welcome)
    if (sealed := recipients.get(own.package.ref)) is None:
        raise MlsError("the Welcome is not for this KeyPackage")
    opened = decrypt_with_label(own.init_private_key, b"Welcome", sealed_info, sealed)
    joiner, path_secret, psk_ids = decode(opened, _read_group_secrets)
    psk = psk_secret(psk_ids, psks)
    if (plain_info := open_aead(*welcome_key_and_nonce(joiner, psk), sealed_info)) is None:
        raise MlsError("the Welcome's GroupInfo does not open")
    info = decode(plain_info, read_group_info)
    secret = epoch_secret(joiner, psk, info.context.data)
    return info, confirmed_secrets(secret, info.context.confirmed_hash, info.confirmation_tag), path_secret


def _read_welcome(reader: Reader) -> tuple[Mapping[bytes, Sealed], bytes]:
    reader.suite()
    recipients = reader.items(lambda inner: (inner.vector(), read_sealed(inner)), MAX_LEAVES)
    return dict(recipients), reader.vector()


def _read_group_secrets(reader: Reader) -> tuple[bytes, bytes | None, tuple[PskId, ...]]:
    return read_key(reader), reader.optional(read_key), reader.items(read_psk_id, MAX_LEAVES)
