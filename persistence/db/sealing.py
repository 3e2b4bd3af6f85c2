"""Encryption at rest. Each holder has a data key, wrapped by the master key: rotation rewraps keys, not rows."""

import hmac
import os
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from dispatch.errors import BrokenSeal, DamagedHolder
from dispatch.model.holders import BUNDLE_DAMAGED, HOLDERS_REMEMBERED

KEY_BYTES = 32
_FORMAT = b"\x01"
_NONCE_END = len(_FORMAT) + 12


class Key:
    def __init__(self, secret: bytes) -> None:
        self._cipher = AESGCM(hmac.digest(secret, b"seal", "sha256"))
        self._label_key = hmac.digest(secret, b"label", "sha256")

    def seal(self, data: bytes, purpose: str) -> bytes:
        """`purpose` binds the bytes to their place, so that they open in no other row or column."""
        nonce = os.urandom(_NONCE_END - len(_FORMAT))
        return _FORMAT + nonce + self._cipher.encrypt(nonce, data, purpose.encode())

    def open(self, sealed: bytes, purpose: str) -> bytes | None:
        if not sealed.startswith(_FORMAT):
            return None
        try:
            return self._cipher.decrypt(
                sealed[len(_FORMAT) : _NONCE_END], sealed[_NONCE_END:], purpose.encode()
            )
        except (InvalidTag, ValueError):
            return None

    def label(self, text: str) -> str:
        """Returns a label that is equal for equal texts, and says nothing else about them."""
        return hmac.digest(self._label_key, text.encode(), "sha256")[:8].hex()


class Keyring:
    """The master keys, newest first."""

    def __init__(self, secrets: Sequence[bytes], reread: Callable[[], Sequence[bytes]] = tuple) -> None:
        """`reread` is asked when a key is missing, so that a rotation needs no restart where keys are in a file."""
        self._keys = _by_id(secrets)
        self._reread = reread
        self.newest_id = next(iter(self._keys))
        self.data_key = lru_cache(maxsize=HOLDERS_REMEMBERED)(self._data_key)

    def key_of(self, holder_row: Any) -> Key:
        return self.data_key(holder_row.master_key_id, holder_row.data_key)

    def has(self, key_id: str) -> bool:
        if key_id not in self._keys:
            self._keys = self._keys | _by_id(self._reread())
        return key_id in self._keys

    def wrap(self, key_id: str, secret: bytes) -> bytes:
        if not self.has(key_id):
            raise _unknown_key()
        return self._keys[key_id].seal(secret, "data key")

    def unwrap(self, key_id: str, wrapped: bytes) -> bytes:
        if not self.has(key_id):
            raise _unknown_key()
        # The id follows from the key, so this is the right key and the fault is in the stored bytes.
        if (secret := self._keys[key_id].open(wrapped, "data key")) is None:
            raise DamagedHolder(
                "A holder's stored data key is damaged", "add the holder's bundle again", BUNDLE_DAMAGED
            )
        return secret

    def _data_key(self, key_id: str, wrapped: bytes) -> Key:
        return Key(self.unwrap(key_id, wrapped))


def _by_id(secrets: Sequence[bytes]) -> dict[str, Key]:
    return {key.label("master key id"): key for key in map(Key, secrets)}


def _unknown_key() -> BrokenSeal:
    return BrokenSeal("No master key given opens the holder's data", "check SENDLATER_MASTER_KEY")
