"""Typed identifiers. All of them compare byte for byte."""

import base64
import re
from dataclasses import dataclass

import uuid6

from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.encoding import b64u
from dispatch.protocol.errors import ProtocolError

_SHA256_SUITE = 0x01
_TOKEN = re.compile(r"[A-Za-z0-9_-]{44}")
# In base64url the suite byte of SHA-256 is an A and the top two bits of the next character.
_SHA256_TOKEN = re.compile(r"A[Q-Za-f][A-Za-z0-9_-]{42}")
_UUID7 = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}")
_DID = re.compile(r"did:([a-z0-9]+):([^\s/?#]+)")
_DID_CORE = re.compile(r"ak:did_core:[a-z0-9]+:[^\s/?#]+")


def token_id(kind: str, sha256: bytes) -> str:
    return f"ak:{kind}:{b64u(bytes([_SHA256_SUITE]) + sha256)}"


def check_token_id(value: object, kind: str) -> str:
    """Return `value` if it is a content-bound id of this kind, such as a Strand's or an Event's."""
    prefix = f"ak:{kind}:"
    if isinstance(value, str) and value.startswith(prefix):
        if _SHA256_TOKEN.fullmatch(value, len(prefix)):
            return value
        if _TOKEN.fullmatch(value, len(prefix)):
            if base64.urlsafe_b64decode(value[-44:-40])[0] >> 4:
                raise ProtocolError(f"the {kind} id sets reserved bits")
            raise ProtocolError(f"the {kind} id is not a SHA-256 id", "unsupported_digest_algorithm")
    raise ProtocolError(f"a {kind} id is '{prefix}' followed by 44 base64url characters")


def retype(content_bound_id: str, kind: str) -> str:
    """The id of the object that an Event creates, or of the Event that created an object."""
    return f"ak:{kind}:{content_bound_id.rpartition(':')[2]}"


def new_uuid_id(kind: str) -> str:
    return f"ak:{kind}:{uuid6.uuid7()}"


def check_uuid_id(value: object, kind: str) -> str:
    prefix = f"ak:{kind}:"
    if not (isinstance(value, str) and value.startswith(prefix) and _UUID7.fullmatch(value, len(prefix))):
        raise ProtocolError(f"a {kind} id is '{prefix}' followed by a lower-case version 7 UUID")
    return value


def check_did_core(value: object) -> str:
    if not (isinstance(value, str) and len(value) <= 512 and _DID_CORE.fullmatch(value)):
        raise ProtocolError("a principal or Station id reads 'ak:did_core:<method>:<id>'")
    return value


def did_core_of(did: str) -> str:
    """Project a DID to its core. There is no way back, so a signer must be given its full DID."""
    match = _DID.fullmatch(did) if len(did) <= 2048 else None
    if match is None:
        raise ProtocolError("a DID reads 'did:<method>:<id>'")
    method, rest = match.groups()
    return check_did_core(f"ak:did_core:{method}:{rest.partition(':')[0] if method == 'webvh' else rest}")


@dataclass(frozen=True, slots=True)
class AccountId:
    principal_id: str
    station_id: str

    def as_json(self) -> JsonObject:
        return {"principal_id": self.principal_id, "station_id": self.station_id}

    def as_actor(self) -> JsonObject:
        return {"account_id": self.as_json(), "kind": "account"}
