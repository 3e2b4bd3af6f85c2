"""Plays every other member of an MLS group. It checks nothing, so it commits whatever it is given.

It borrows the product's tree and key schedule, which the RFC's vectors and another implementation vouch for.
"""

import secrets
from contextlib import suppress
from dataclasses import dataclass, replace

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from dispatch.mls import MlsError, schedule, tree_math
from dispatch.mls.codec import decode, items, optional, u8, u16, u32, u64, vector
from dispatch.mls.crypto import HPKE, ZEROS, derive_key_pair, derive_secret, labelled, mac, ref_hash, sign
from dispatch.mls.extensions import RATCHET_TREE, encode_extensions
from dispatch.mls.leaves import Source, read_leaf
from dispatch.mls.messages import Add, NewExtensions, Remove, Update, read_proposal
from dispatch.mls.proposals import Changes
from dispatch.mls.public_group import GroupContext
from dispatch.mls.tree import ParentNode, Tree
from tests.support.mls.people import Person, add, external_init

_PUBLIC_MESSAGE = u16(1) + u16(1)


@dataclass(frozen=True)
class Sent:
    commit: bytes
    welcome: bytes | None


@dataclass(frozen=True)
class Standalone:
    """A proposal in a message of its own, which a Commit then refers to."""

    message: bytes
    ref: bytes
    proposal: bytes
    sender: int


class _Bends(dict):
    """Faults by the name of the value that they spoil. Each is a function of the right value, or its replacement."""

    def __init__(self, bends):
        super().__init__(bends)
        self.unused = set(bends)

    def __call__(self, name, value):
        self.unused.discard(name)
        bend = self.get(name, value)
        return bend(value) if callable(bend) else bend


def seal(public_key, label, context, secret):
    key = HPKE.kem.deserialize_public_key(public_key)
    kem_output, sender = HPKE.create_sender_context(key, labelled(label, context))
    return vector(kem_output) + vector(sender.seal(secret))


class Committer:
    """Every Commit moves it to the next epoch. `copy.copy` gives one that goes its own way from here."""

    def __init__(self, creator=None, group_id=b"a group", extensions=None, psks=None):
        creator = creator or Person(b"creator")
        self._people, self.psks = {creator.signature_key: creator}, psks or {}
        self.tree = Tree((decode(creator.leaf(), read_leaf),))
        self._enter(GroupContext(group_id, 0, self.tree.hash, b"", extensions or {}), secrets.token_bytes(32))

    def _enter(self, context, epoch_secret):
        self.context, self.secrets = context, schedule.EpochSecrets.derive(epoch_secret)
        self.epoch_secret = epoch_secret
        self._tag = mac(derive_secret(epoch_secret, b"confirm"), context.confirmed_hash)
        self.psks = {**self.psks, (context.group_id, context.epoch): self.secrets.resumption}

    def person(self, index):
        return self._people[self.tree.leaves[index].signature_key]

    def know(self, person):
        """Lets the committer act as this person too."""
        self._people[person.signature_key] = person
        return person

    def adding(self, person):
        return add(self.know(person).key_package())

    def new_leaf(self, index, source=Source.UPDATE, *, person=None, **options):
        return self.know(person or self.person(index)).leaf(source, (self.context.group_id, index), **options)

    def propose(self, proposal, by, **bends):
        bend = _Bends(bends)
        content = self._content(by, b"", u8(2) + proposal, bend)
        auth = vector(self._sign(bend("signer", self.person(by)), content))
        ref = ref_hash(b"MLS 1.0 Proposal Reference", u16(1) + content + auth)
        message = self._message(by, content, auth, bend)
        assert not bend.unused
        return Standalone(message, ref, proposal, by)

    def commit(self, *proposals, by=0, path=True, authenticated_data=b"", **bends):
        """`by` is a leaf's index, or a Person who joins by an external Commit."""
        bend, init_secret = _Bends(bends), self.secrets.init
        sender, person = (None, self.know(by)) if isinstance(by, Person) else (by, self.person(by))
        if sender is None:
            external_key = HPKE.kem.derive_key_pair(self.secrets.external).public_key
            kem_output, hpke = HPKE.create_sender_context(external_key)
            init_secret = hpke.export(b"MLS 1.0 external init secret", 32)
            proposals = (*bend("external_inits", [external_init(kem_output)]), *proposals)
        changes = self._changes(proposals, sender)
        tree, added = changes.apply(self.tree)
        context = replace(self.context, epoch=(self.context.epoch + 1) % 2**64, extensions=changes.extensions)
        index, path_secrets, commit_secret, sent_path = sender, {}, ZEROS, None
        if sender is None:
            tree, (index,) = tree.with_added([decode(person.leaf(), read_leaf)])
        if path:
            tree, path_secrets, commit_secret = self._new_path(tree, index, person, bend)
            sent_path = self._seal_path(tree, index, added, path_secrets, context, bend)

        listed = (u8(2) + vector(p.ref) if isinstance(p, Standalone) else u8(1) + p for p in proposals)
        body = bend("body", u8(3) + items(listed) + optional(sent_path))
        content = self._content(sender, authenticated_data, body, bend)
        signature = self._sign(bend("signer", person), content)
        interim_hash = schedule.interim_transcript_hash(self.context.confirmed_hash, self._tag)
        confirmed_hash = schedule.confirmed_transcript_hash(interim_hash, content, signature)
        context = replace(context, tree_hash=tree.hash, confirmed_hash=confirmed_hash)
        joiner = schedule.joiner_secret(init_secret, commit_secret, context.data)
        psk = schedule.psk_secret(changes.psks, self.psks)
        epoch_secret = schedule.epoch_secret(joiner, psk, context.data)
        tag = bend("confirmation_tag", mac(derive_secret(epoch_secret, b"confirm"), confirmed_hash))
        message = self._message(sender, content, vector(signature) + vector(tag), bend)

        self.tree = tree
        self._enter(context, epoch_secret)
        newcomers = dict(zip(added, changes.added, strict=True))
        welcome = self._welcome(index, newcomers, joiner, changes.psks, path_secrets, bend) if added else None
        assert not bend.unused, f"this Commit has no value named {bend.unused}"
        return Sent(message, welcome)

    def group_info(self, by=0, **bends):
        """In an MLSMessage. The tree that goes with it is `tree.data`."""
        bend = _Bends(bends)
        info = self._group_info(
            by, self.context, {4: vector(derive_key_pair(self.secrets.external).public)}, bend
        )
        assert not bend.unused
        return u16(1) + u16(4) + info

    def _changes(self, proposals, committer):
        changes = Changes(extensions=self.context.extensions)
        for proposed in proposals:
            is_standalone = isinstance(proposed, Standalone)
            with suppress(MlsError):
                match proposal := decode(proposed.proposal if is_standalone else proposed, read_proposal):
                    case Add(package):
                        changes.added.append(package)
                    case Update(leaf):
                        changes.updated[proposed.sender if is_standalone else committer or 0] = leaf
                    case Remove(index) if index in self.tree.leaves and index != committer:
                        changes.removed[index] = None
                    case NewExtensions(extensions):
                        changes.extensions = extensions
                    case schedule.PskId(name) if name in self.psks:
                        changes.psks.append(proposal)
        return changes

    def _new_path(self, tree, index, person, bend):
        tree = tree.with_leaves({index: tree.leaves[index]})
        filtered, path_secrets, secret = tree.filtered_path(index), {}, secrets.token_bytes(32)
        for node, _ in filtered:
            path_secrets[node], secret = secret, derive_secret(secret, b"path")
        keys = [derive_key_pair(derive_secret(secret, b"node")).public for secret in path_secrets.values()]
        nodes, parent_hash = {}, b""
        for (node, other), key in reversed(list(zip(filtered, bend("path_keys", keys), strict=True))):
            nodes[node] = ParentNode(key, parent_hash)
            parent_hash = tree.parent_hash(nodes[node], other)
        leaf = self.know(bend("new_self", person)).leaf(
            bend("leaf_source", Source.COMMIT),
            bend("leaf_place", (self.context.group_id, index)),
            key=bend("leaf_key", None),
            parent_hash=bend("parent_hash", parent_hash),
        )
        return tree.with_nodes({**nodes, 2 * index: decode(leaf, read_leaf)}), path_secrets, secret

    def _seal_path(self, tree, index, added, path_secrets, context, bend):
        provisional, nodes = bend("provisional", replace(context, tree_hash=tree.hash)).data, []
        for node, other in tree.filtered_path(index):
            secret = bend("path_secret", path_secrets[node])
            recipients = [at for at in tree.resolution(other) if at % 2 or at // 2 not in added]
            copies = [seal(tree.key_at(at), b"UpdatePathNode", provisional, secret) for at in recipients]
            nodes.append(vector(tree.key_at(node)) + items(bend("copies", copies)))
        return tree.leaves[index].data + items(bend("path_nodes", nodes))

    def _content(self, sender, authenticated_data, body, bend):
        sent_by = bend("sender", u8(4) if sender is None else u8(1) + u32(sender))
        group = vector(bend("group_id", self.context.group_id)) + u64(bend("epoch", self.context.epoch))
        return group + sent_by + vector(authenticated_data) + body

    def _sign(self, person, content):
        return sign(person.seed, b"FramedContentTBS", _PUBLIC_MESSAGE + content + self.context.data)

    def _message(self, sender, content, auth, bend):
        if sender is None:
            return _PUBLIC_MESSAGE + content + auth
        tag = mac(self.secrets.membership, _PUBLIC_MESSAGE + content + self.context.data + auth)
        return _PUBLIC_MESSAGE + content + auth + vector(bend("membership_tag", tag))

    def _group_info(self, by, context, extensions, bend, tag=None):
        info = context.data + encode_extensions(bend("info_extensions", extensions))
        info = bend("info", info + vector(bend("info_tag", tag or self._tag)) + u32(bend("info_index", by)))
        return info + vector(sign(bend("info_signer", self.person(by)).seed, b"GroupInfoTBS", info))

    def _welcome(self, by, newcomers, joiner, psk_ids, path_secrets, bend):
        # A bent tree gets a hash, secrets and a tag that fit it, so that only the tree's own checks can refuse it.
        tree = bend("tree", self.tree)
        context, psk = replace(self.context, tree_hash=tree.hash), schedule.psk_secret(psk_ids, self.psks)
        confirmation_key = derive_secret(schedule.epoch_secret(joiner, psk, context.data), b"confirm")
        tag = mac(confirmation_key, context.confirmed_hash)
        info = self._group_info(by, context, {RATCHET_TREE: tree.data}, bend, tag)
        key, nonce = schedule.welcome_key_and_nonce(joiner, psk)
        sealed_info, entries = bend("sealed_info", AESGCM(key).encrypt(nonce, info, None)), []
        for index, package in newcomers.items():
            shared = [secret for node, secret in path_secrets.items() if tree_math.covers(node, index)]
            path_secret = bend("welcome_path_secret", shared[0] if shared else None)
            group_secrets = vector(joiner) + optional(path_secret and vector(path_secret))
            group_secrets = bend("group_secrets", group_secrets + items(psk_id.data for psk_id in psk_ids))
            entries.append(
                vector(package.ref) + seal(package.init_key, b"Welcome", sealed_info, group_secrets)
            )
        return u16(1) + u16(3) + u16(bend("welcome_suite", 1)) + items(entries) + vector(sealed_info)
