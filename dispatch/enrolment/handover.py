"""Sealing a bundle to a fleet, so that it can travel by mail or chat. Needs none of the enrol extra."""

import hashlib
import hmac
import json
from collections.abc import Sequence

from nacl.exceptions import CryptoError
from nacl.public import PrivateKey, PublicKey, SealedBox

from dispatch.errors import BadInput, argument, command
from dispatch.model.bundle import Bundle
from dispatch.protocol.encoding import b64u, from_b64u
from dispatch.station.transport import lenient_object

_SCHEMA = "sendlater.sealed-holder/v1"
_PREFIX = "slpub_"
_CHECK_BYTES = 4


def _private_key(master_key: bytes) -> PrivateKey:
    return PrivateKey(hmac.digest(master_key, b"handover", "sha256"))


def _spelled(key: bytes) -> str:
    return _PREFIX + b64u(key + hashlib.sha256(key).digest()[:_CHECK_BYTES])


def public_key_of(master_key: bytes) -> str:
    return _spelled(bytes(_private_key(master_key).public_key))


def parse_public_key(text: str) -> PublicKey:
    try:
        key = from_b64u(text.removeprefix(_PREFIX), "it", 32 + _CHECK_BYTES)[:32]
        if _spelled(key) == text:
            return PublicKey(key)
    except ValueError:
        pass
    raise BadInput(
        f"{argument('to')} is not a whole public key",
        f"copy all of the {_PREFIX}… that {command('keys public')} prints",
    )


def seal(bundle: Bundle, public_key: str) -> bytes:
    sealed = SealedBox(parse_public_key(public_key)).encrypt(bundle.to_bytes())
    return json.dumps({"schema": _SCHEMA, "to": public_key, "sealed": b64u(sealed)}, indent=2).encode()


def sealed_to(data: bytes) -> str | None:
    """The public key that a file names, or None if it is not a sealed bundle."""
    document = lenient_object(data)
    return str(document.get("to")) if document.get("schema") == _SCHEMA else None


def unseal(data: bytes, master_keys: Sequence[bytes]) -> bytes:
    recipient = sealed_to(data)
    for master_key in master_keys:
        if public_key_of(master_key) == recipient:
            try:
                sealed = from_b64u(lenient_object(data).get("sealed"), "it")
                return SealedBox(_private_key(master_key)).decrypt(sealed)
            except (CryptoError, ValueError):
                raise BadInput("The sealed bundle is damaged", "get a fresh copy of it") from None
    raise BadInput(
        "The bundle is sealed to another fleet, or to a master key that has been dropped",
        f"have its holder run {command(f'enrol --login --to {public_key_of(master_keys[0])}')}",
    )
