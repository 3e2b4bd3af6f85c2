"""The Recovery Key. It also yields the account's root keys, so no message here repeats any word of it."""

import re
import unicodedata

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from mnemonic import Mnemonic
from pyhpke import KEMKeyPair

from dispatch.errors import BadInput
from dispatch.protocol.key_backups import HPKE

WORD_COUNT = 24


class WrongWords(BadInput):
    pass


def words_in(typed: str) -> list[str]:
    """Numbering, commas and line breaks come along when words are copied from an app or a note."""
    return re.findall(r"[^\W\d_]+", unicodedata.normalize("NFKC", typed).lower())


def normalise(typed: str) -> str:
    words, english = words_in(typed), Mnemonic("english")
    if len(words) != WORD_COUNT:
        raise WrongWords(f"A Recovery Key has {WORD_COUNT} words, and that was {len(words)}")
    for position, word in enumerate(words, 1):
        if word not in english.wordlist:
            raise WrongWords(f"Word {position} is not one that a Recovery Key can have")
    if not english.check(phrase := " ".join(words)):
        raise WrongWords("One of the words is wrong or out of order")
    return phrase


def backup_key_material(words: str, passphrase: str = "") -> bytes:
    """Apps use no BIP-39 passphrase. The published example does."""
    derivation = HKDF(SHA256(), 32, b"arkret-identity-recovery-kdf-v1", b"arkret/backup-hpke/v1")
    return derivation.derive(Mnemonic.to_seed(words, passphrase))


def backup_key_pair(words: str, passphrase: str = "") -> KEMKeyPair:
    return HPKE.kem.derive_key_pair(backup_key_material(words, passphrase))
