"""Unpadded base64url and SHA-256 digests, spelled as Arkret spells them."""

import base64
import binascii
import hashlib

from dispatch.protocol.errors import ProtocolError

_TO_URL_SAFE = bytes.maketrans(b"+/", b"-_")


def b64u(data: bytes) -> str:
    return binascii.b2a_base64(data).translate(_TO_URL_SAFE, b"=\n").decode("ascii")


def from_b64u(text: object, what: str, length: int | None = None) -> bytes:
    """Decode `text`, refusing every spelling but the canonical one."""
    try:
        data = base64.urlsafe_b64decode(text + "==") if isinstance(text, str) else None
    except ValueError:
        data = None
    if data is None or b64u(data) != text:
        raise ProtocolError(f"{what} is not unpadded base64url")
    if length is not None and len(data) != length:
        raise ProtocolError(f"{what} holds {len(data)} bytes instead of {length}")
    return data


def digest(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()
