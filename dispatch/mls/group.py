"""Our membership of a group in one epoch: following a Commit to the next (section 12.4.2), and storing it."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass, field, fields
from typing import Self

from dispatch.mls.codec import (
    Reader,
    WireFormat,
    decode_message,
    decode_stored,
    encode_stored,
    items,
    u32,
    vector,
)
from dispatch.mls.commits import CommitInfo, Staged, stage
from dispatch.mls.crypto import SIZE, ZEROS
from dispatch.mls.errors import MlsError, require
from dispatch.mls.leaves import LeafNode
from dispatch.mls.limits import MAX_LEAVES
from dispatch.mls.messages import (
    Commit,
    PublicMessage,
    check_membership_tag,
    parse_message,
    read_message,
    verified_signer,
)
from dispatch.mls.paths import PrivateKeys, open_path
from dispatch.mls.proposals import Proposed
from dispatch.mls.public_group import PublicGroup, read_context
from dispatch.mls.schedule import (
    EpochSecrets,
    Psks,
    confirmed_secrets,
    epoch_secret,
    interim_transcript_hash,
    joiner_secret,
    psk_secret,
)
from dispatch.mls.tree import read_tree

# Stored groups outlive a release. A new layout takes the next number, and the old ones must stay readable.
_LAYOUT = 0x01


@dataclass(frozen=True, slots=True)
class Applied:
    group: "Group"
    commit: CommitInfo


@dataclass(frozen=True, slots=True)
class Removed:
    """The Commit removes our leaf. Its secrets are not for us, so its confirmation tag goes unchecked."""

    commit: CommitInfo


@dataclass(frozen=True)
class Group(PublicGroup):
    own_index: int
    keys: PrivateKeys = field(repr=False)
    secrets: EpochSecrets = field(repr=False)

    @property
    def own_leaf(self) -> LeafNode:
        return self.leaves[self.own_index]

    @property
    def epoch_authenticator(self) -> bytes:
        return self.secrets.authentication

    def export(self, label: bytes, context: bytes, length: int) -> bytes:
        """MLS-Exporter (section 8.5)."""
        return self.secrets.export(label, context, length)

    def was_begun_by(self, commit: bytes) -> bool:
        """Whether this MLSMessage has our epoch's confirmation tag, which no other epoch's secrets yield."""
        tag = decode_message(commit, WireFormat.PUBLIC_MESSAGE, read_message).confirmation_tag
        return interim_transcript_hash(self.context.confirmed_hash, tag) == self.interim_hash

    def apply(
        self, commit: bytes, *, proposals: Iterable[bytes] = (), psks: Psks | None = None
    ) -> Applied | Removed:
        """Takes MLSMessages: a Commit, and any proposals of this epoch that it refers to. This group is unchanged."""
        message = self._receive(commit)
        staged = stage(message, self, dict(map(self._receive_proposal, proposals)))
        if self.own_index in staged.changes.removed:
            return Removed(staged.info)

        after, changes = staged.after, staged.changes
        psk = psk_secret(changes.psks, {**(psks or {}), (self.group_id, self.epoch): self.secrets.resumption})
        keys, commit_secret = self._keys_after(staged)
        external = changes.external_init
        init_secret = self.secrets.external_init(external.kem_output) if external else self.secrets.init
        context = after.context.data
        secret = epoch_secret(joiner_secret(init_secret, commit_secret, context), psk, context)
        secrets = confirmed_secrets(secret, after.context.confirmed_hash, message.confirmation_tag)
        group = Group(after.context, after.tree, after.interim_hash, self.own_index, keys, secrets)
        return Applied(group, staged.info)

    def _receive(self, data: bytes) -> PublicMessage:
        message = parse_message(data, self)
        if message.sender is not None:
            check_membership_tag(message, self.context, self.secrets.membership)
        require(message.sender != self.own_index, "the message is from our own leaf, which sends none")
        return message

    def _receive_proposal(self, data: bytes) -> tuple[bytes, Proposed]:
        message = self._receive(data)
        if isinstance(message.body, Commit):
            raise MlsError("the message is not a proposal")
        verified_signer(message, self)
        return message.proposal_ref, (message.body, message.sender)

    def _keys_after(self, staged: Staged) -> tuple[PrivateKeys, bytes]:
        """Returns the commit secret too. Keys of nodes that the Commit blanks or replaces are dropped."""
        tree = staged.after.tree
        kept = {node: key for node, key in self.keys.items() if tree.key_at(node) == self.tree.key_at(node)}
        if not staged.steps:
            return kept, ZEROS
        new, commit_secret = open_path(staged.steps, tree, self.own_index, kept, staged.provisional.data)
        return {**kept, **new}, commit_secret

    def to_bytes(self) -> bytes:
        """The result holds this epoch's secrets and our private keys."""
        public = self.context.data + self.tree.data + vector(self.interim_hash) + u32(self.own_index)
        keys = items(u32(node) + key for node, key in sorted(self.keys.items()))
        return encode_stored(_LAYOUT, public + keys + b"".join(astuple(self.secrets)))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """The tree was verified before it was stored, and is not verified again."""
        return decode_stored(data, _LAYOUT, cls._read)

    @classmethod
    def _read(cls, reader: Reader) -> Self:
        return cls(
            context=read_context(reader),
            tree=read_tree(reader),
            interim_hash=reader.vector(),
            own_index=reader.u32(),
            keys=dict(reader.items(lambda inner: (inner.u32(), inner.take(SIZE)), MAX_LEAVES.bit_length())),
            secrets=EpochSecrets(*(reader.take(SIZE) for _ in fields(EpochSecrets))),
        )
