"""The key schedule, pre-shared keys and transcript hashes (section 8)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dispatch.mls.codec import Reader, WireFormat, u16, vector
from dispatch.mls.crypto import (
    SIZE,
    ZEROS,
    derive_key_pair,
    derive_secret,
    digest,
    expand_with_label,
    extract,
    is_mac,
    receive_export,
)
from dispatch.mls.errors import MlsError, require

# An external key is named by its id, and a resumption key by its group's id and epoch.
PskName = bytes | tuple[bytes, int]
Psks = Mapping[PskName, bytes]

_EXTERNAL, _RESUMPTION = 1, 2
_FOR_APPLICATION = 1


@dataclass(frozen=True, slots=True)
class PskId:
    name: PskName
    data: bytes


@dataclass(frozen=True, slots=True, repr=False)
class EpochSecrets:
    """Those that a passive member needs. Neither a message's keys nor an earlier epoch's follow from them."""

    init: bytes
    membership: bytes
    exporter: bytes
    external: bytes
    resumption: bytes
    authentication: bytes

    @classmethod
    def derive(cls, epoch_secret: bytes) -> "EpochSecrets":
        labels = (b"init", b"membership", b"exporter", b"external", b"resumption", b"authentication")
        return cls(*(derive_secret(epoch_secret, label) for label in labels))

    def export(self, label: bytes, context: bytes, length: int) -> bytes:
        return expand_with_label(derive_secret(self.exporter, label), b"exported", digest(context), length)

    def external_init(self, kem_output: bytes) -> bytes:
        """The init secret that an external Commit uses in place of ours (section 8.3)."""
        private_key = derive_key_pair(self.external).private
        return receive_export(private_key, kem_output, b"MLS 1.0 external init secret")


def joiner_secret(init_secret: bytes, commit_secret: bytes, context: bytes) -> bytes:
    return expand_with_label(extract(init_secret, commit_secret), b"joiner", context, SIZE)


def welcome_key_and_nonce(joiner: bytes, psk: bytes) -> tuple[bytes, bytes]:
    secret = derive_secret(extract(joiner, psk), b"welcome")
    return expand_with_label(secret, b"key", b"", 16), expand_with_label(secret, b"nonce", b"", 12)


def epoch_secret(joiner: bytes, psk: bytes, context: bytes) -> bytes:
    return expand_with_label(extract(joiner, psk), b"epoch", context, SIZE)


def confirmed_secrets(secret: bytes, confirmed_hash: bytes, confirmation_tag: bytes) -> EpochSecrets:
    """The secrets of an epoch, provided that the tag shows its author to have reached the same ones."""
    key = derive_secret(secret, b"confirm")
    require(is_mac(confirmation_tag, key, confirmed_hash), "the confirmation tag is wrong")
    return EpochSecrets.derive(secret)


def confirmed_transcript_hash(interim_hash: bytes, content: bytes, signature: bytes) -> bytes:
    return digest(interim_hash + u16(WireFormat.PUBLIC_MESSAGE) + content + vector(signature))


def interim_transcript_hash(confirmed_hash: bytes, confirmation_tag: bytes) -> bytes:
    return digest(confirmed_hash + vector(confirmation_tag))


def read_psk_id(reader: Reader) -> PskId:
    start, kind = reader.at, reader.u8()
    name: PskName
    if kind == _EXTERNAL:
        name = reader.vector()
    elif kind == _RESUMPTION:
        # The other uses start a new group from an old one, which only the old one's state could vouch for.
        require(reader.u8() == _FOR_APPLICATION, "a pre-shared key is for a branch or a reinitialisation")
        name = reader.vector(), reader.u64()
    else:
        raise MlsError("a pre-shared key is of an unknown kind")
    require(len(reader.vector()) == SIZE, "a pre-shared key's nonce has the wrong length")
    return PskId(name, reader.since(start))


def psk_secret(ids: Sequence[PskId], known: Psks) -> bytes:
    secret = ZEROS
    for position, psk_id in enumerate(ids):
        require(psk_id.name in known, "a pre-shared key is not available")
        label = psk_id.data + u16(position) + u16(len(ids))
        psk_input = expand_with_label(extract(ZEROS, known[psk_id.name]), b"derived psk", label, SIZE)
        secret = extract(psk_input, secret)
    return secret
