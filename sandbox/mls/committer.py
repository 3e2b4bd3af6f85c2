"""A group as all its committing members see it. Any of them commits by presenting its key."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from nacl.signing import SigningKey

from sandbox.mls import suite, tls
from sandbox.mls.leaves import KeyPackage, Signer
from sandbox.mls.suite import Schedule
from sandbox.mls.tls import optional, vector
from sandbox.mls.tree import Tree
from sandbox.wire import hpke

ADD, REMOVE, EXTERNAL_INIT, CONTEXT_EXTENSIONS = (kind.to_bytes(2) for kind in (1, 3, 6, 7))
PUBLIC_MESSAGE, WELCOME, GROUP_INFO = (kind.to_bytes(2) for kind in (1, 3, 4))

_MEMBER, _NEW_MEMBER = b"\x01", b"\x04"
_INLINE, _COMMIT = b"\x01", b"\x03"
_RATCHET_TREE, _EXTERNAL_KEY = 2, 4


@dataclass(frozen=True)
class GroupContext:
    group_id: bytes
    epoch: int
    tree_hash: bytes
    confirmed_hash: bytes
    extensions: tls.Extensions

    def __bytes__(self) -> bytes:
        head = suite.VERSION + suite.NUMBER + vector(self.group_id) + self.epoch.to_bytes(8)
        return head + vector(self.tree_hash) + vector(self.confirmed_hash) + tls.extensions(self.extensions)


@dataclass(frozen=True)
class Commit:
    message: bytes  # an MLSMessage
    proposals: list[bytes]
    sender: int
    path_secrets: dict[
        int, bytes
    ]  # the one that each added leaf shares with the sender, in the order of the Adds


def frame(context: GroupContext, sender: int | None, authenticated_data: bytes, commit: bytes) -> bytes:
    """The wire format and the FramedContent. An external Commit has no `sender`."""
    who = _NEW_MEMBER if sender is None else _MEMBER + sender.to_bytes(4)
    head = PUBLIC_MESSAGE + vector(context.group_id) + context.epoch.to_bytes(8) + who
    return head + vector(authenticated_data) + _COMMIT + commit


def sign_frame(key: SigningKey, framed: bytes, context: GroupContext) -> bytes:
    return suite.sign(key, "FramedContentTBS", suite.VERSION + framed + bytes(context))


def membership_tag(key: bytes, framed: bytes, context: GroupContext, authentication: bytes) -> bytes:
    return suite.mac(key, suite.VERSION + framed + bytes(context) + authentication)


class Committer:
    def __init__(self, group_id: bytes, creator: Signer, extensions: tls.Extensions) -> None:
        self.tree = Tree([creator.first_leaf()])
        self.context = GroupContext(group_id, 0, self.tree.hash(0), b"", extensions)
        self.schedule = Schedule.begin(secrets.token_bytes(32), secrets.token_bytes(32), bytes(self.context))
        self._confirmation_tag = suite.mac(self.schedule.derive("confirm"), b"")

    def commit(
        self,
        sender: int,
        signer: Signer,
        extensions: tls.Extensions,
        adds: Sequence[KeyPackage] = (),
        removes: Sequence[int] = (),
        flaw: str | None = None,
    ) -> Commit:
        """`flaw` names a part to get wrong: `signature`, `confirmation_tag` or `membership_tag`."""
        proposals = [
            *(REMOVE + leaf.to_bytes(4) for leaf in removes),
            *(ADD + package.raw for package in adds),
            CONTEXT_EXTENSIONS + tls.extensions(extensions),
        ]
        for leaf in removes:
            self.tree.remove(leaf)
        added = [self.tree.add(package.leaf) for package in adds]
        return self._advance(sender, signer, proposals, extensions, added, flaw=flaw)

    def commit_externally(self, signer: Signer, authenticated_data: bytes) -> Commit:
        joiner = hpke.sender(suite.AEAD, self._external_key(), b"")
        return self._advance(
            self.tree.add(None),
            signer,
            [EXTERNAL_INIT + vector(joiner.enc)],
            self.context.extensions,
            added=[],
            external_init=joiner.export(b"MLS 1.0 external init secret"),
            authenticated_data=authenticated_data,
        )

    def group_info(self, sender: int, signer: Signer) -> bytes:
        """An MLSMessage, for publishing. The tree is published beside it."""
        extensions = {_EXTERNAL_KEY: vector(self._external_key())}
        return suite.VERSION + GROUP_INFO + self._group_info(sender, signer, extensions)

    def welcome(self, commit: Commit, signer: Signer, leaf: int, package: KeyPackage) -> bytes:
        """An MLSMessage for one of the leaves that the latest Commit added."""
        info = self._group_info(commit.sender, signer, {_RATCHET_TREE: bytes(self.tree)})
        key = suite.expand(self.schedule.welcome, "key", length=16)
        sealed_info = AESGCM(key).encrypt(suite.expand(self.schedule.welcome, "nonce", length=12), info, b"")
        told = vector(self.schedule.joiner) + optional(vector(commit.path_secrets[leaf])) + vector(b"")
        entry = vector(package.reference) + suite.encrypt(package.init_key, "Welcome", sealed_info, told)
        return suite.VERSION + WELCOME + suite.NUMBER + vector(entry) + vector(sealed_info)

    def _external_key(self) -> bytes:
        return suite.public_key_from(self.schedule.derive("external"))

    def _group_info(self, sender: int, signer: Signer, extensions: tls.Extensions) -> bytes:
        body = bytes(self.context) + tls.extensions(extensions) + vector(self._confirmation_tag)
        body += sender.to_bytes(4)
        return body + vector(suite.sign(signer.key, "GroupInfoTBS", body))

    def _advance(
        self,
        sender: int,
        signer: Signer,
        proposals: list[bytes],
        extensions: tls.Extensions,
        added: list[int],
        external_init: bytes | None = None,
        authenticated_data: bytes = b"",
        flaw: str | None = None,
    ) -> Commit:
        def part(name: str, value: bytes) -> bytes:
            return vector(value[::-1] if flaw == name else value)

        old, old_schedule = self.context, self.schedule
        self.context = replace(old, epoch=old.epoch + 1, extensions=extensions)
        path, commit_secret, shared = self._update_path(sender, signer, added)
        body = vector(b"".join(_INLINE + proposal for proposal in proposals)) + optional(path)
        framed = frame(old, None if external_init else sender, authenticated_data, body)
        signature = part("signature", sign_frame(signer.key, framed, old))

        interim = suite.interim_hash(old.confirmed_hash, self._confirmation_tag)
        self.context = replace(self.context, confirmed_hash=suite.confirmed_hash(interim, framed + signature))
        init = external_init or old_schedule.derive("init")
        self.schedule = Schedule.begin(init, commit_secret, bytes(self.context))
        tag = part(
            "confirmation_tag", suite.mac(self.schedule.derive("confirm"), self.context.confirmed_hash)
        )
        self._confirmation_tag = tls.Reader(tag).vector()

        message = suite.VERSION + framed + signature + tag
        if not external_init:
            key = old_schedule.derive("membership")
            message += part("membership_tag", membership_tag(key, framed, old, signature + tag))
        return Commit(message, proposals, sender, shared)

    def _update_path(
        self, sender: int, signer: Signer, added: list[int]
    ) -> tuple[bytes, bytes, dict[int, bytes]]:
        """Give the sender's path new keys. Returns the UpdatePath, the commit secret and the added leaves' secrets."""
        tree = self.tree
        path, chain = tree.filtered_path(sender), [secrets.token_bytes(32)]
        for _ in path:
            chain.append(suite.expand(chain[-1], "path"))
        keys = [suite.public_key_from(suite.expand(secret, "node")) for secret in chain[:-1]]
        leaf = signer.commit_leaf(tree.set_path(sender, keys), self.context.group_id, sender)
        tree.nodes[2 * sender] = leaf
        # Secrets are encrypted under the new epoch, tree and extensions, but the old transcript.
        self.context = replace(self.context, tree_hash=tree.hash(tree.root))
        provisional = bytes(self.context)

        nodes, shared = [], dict.fromkeys(added, b"")
        for (_, far), key, secret in zip(path, keys, chain, strict=False):
            ciphertexts = []
            for reader in tree.resolution(far):
                if reader % 2 == 0 and reader // 2 in shared:
                    shared[reader // 2] = secret
                else:
                    ciphertexts.append(suite.encrypt(tree.key(reader), "UpdatePathNode", provisional, secret))
            nodes.append(vector(key) + vector(b"".join(ciphertexts)))
        return leaf + vector(b"".join(nodes)), chain[-1], shared
