"""The words, the key that they yield, and the envelopes that it opens."""

import copy

import pytest

from dispatch.enrolment.envelopes import account_secret
from dispatch.enrolment.recovery_key import WrongWords, backup_key_material, backup_key_pair, normalise
from dispatch.protocol.encoding import b64u
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.key_backups import x25519_multikey
from sandbox.app.vault import Vault
from sandbox.state.accounts import Account
from sandbox.state.options import Dialect
from tests.support.laptop import put

WORDS = "abandon " * 23 + "art"
OTHER_WORDS = "zoo " * 23 + "vote"
SECRET = bytes(range(32))


def envelope_by(method):
    account = Account("alice", "ak:did_core:web:station.example")
    Vault(account, Dialect.A, WORDS, method).write_series(SECRET)
    return account.backups[1]


@pytest.fixture(scope="module")
def envelopes():
    return {method: envelope_by(method) for method in ("recovery_public_key", "argon2id")}


def test_the_published_example_yields_its_backup_key():
    public = backup_key_pair(WORDS, "TREZOR").public_key.to_public_bytes()

    assert backup_key_material(WORDS, "TREZOR").hex() == (
        "576d246fe84963831b11bfb6ea2de14759d384cfcc01bb7a8ccff54146fe4fd1"
    )
    assert public.hex() == "df788d7169420382ba1358ff083c77f48a8d98cf4b6f08efdc2555af8f41b06f"
    assert x25519_multikey(public) == "z6LSriWhVBzW9Vz2PvqbieSz7Aa2hPLzTKJuDwXTMKFeomeW"


@pytest.mark.parametrize("between", ["  ", ", ", "\r\n", "\u00a0", "-", " 12. "])
def test_words_are_read_however_they_were_copied(between):
    assert normalise(f" {between.join(WORDS.title().split())}\n") == WORDS


def test_a_shorter_phrase_is_counted():
    with pytest.raises(WrongWords, match="that was 12"):
        normalise("abandon " * 11 + "about")


@pytest.mark.parametrize("method", ["recovery_public_key", "argon2id"])
def test_an_envelope_opens_with_its_own_words_alone(envelopes, method):
    assert account_secret(envelopes[method], WORDS) == b64u(SECRET)
    with pytest.raises(WrongWords):
        account_secret(envelopes[method], normalise(OTHER_WORDS))


@pytest.mark.parametrize(
    ("method", "path", "value", "said"),
    [
        ("recovery_public_key", "ciphertext", "AAAA", "damaged"),
        ("recovery_public_key", "encryption.hpke_suite", "ak.hpke_other.v1", "HPKE suite"),
        ("argon2id", "encryption.kdf.params.memory_kib", 2**31, "memory_kib is not between"),
        ("argon2id", "encryption.kdf.params.iterations", 10**6, "iterations is not between"),
        ("argon2id", "encryption.kdf.name", "scrypt", "key derivation"),
        ("argon2id", "encryption.aead.nonce", "A" * 32, "nonce"),
        ("argon2id", "domain_separation.aead_aad_extensions", {}, "altered"),
    ],
)
def test_an_altered_or_too_costly_envelope_is_refused_by_name(envelopes, method, path, value, said):
    put(path, value)(envelope := copy.deepcopy(envelopes[method]))

    with pytest.raises(ProtocolError, match=said):
        account_secret(envelope, WORDS)
