"""The draft value: a text in progress, for a message or for one field of a Strand."""

import hashlib
import re
from dataclasses import dataclass, field

from dispatch.protocol import canonical
from dispatch.protocol.account_data import target_segment
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.hlc import Hlc
from dispatch.protocol.ids import check_uuid_id
from dispatch.protocol.reminders import targeted_members
from dispatch.protocol.timestamps import format_timestamp, parse_timestamp

DRAFT_PREFIX = "ak.draft.v1:"
COMPOSE = "compose"
FIELD_SLOT = re.compile(r"field_[0-9a-f]{64}")

_MEMBERS = frozenset(
    {"content", "draft_slot", "kind", "origin_device_id", "retention_expires_at", "target_ref", "updated_hlc"}
)


@dataclass(frozen=True, slots=True)
class Place:
    """What a draft is for. A holder has one draft in each place."""

    target_ref: str = field(repr=False)
    slot: str = COMPOSE

    @property
    def kind(self) -> str:
        return "message" if self.slot == COMPOSE else "strand_field"

    def key(self, secret: bytes) -> str:
        return f"{DRAFT_PREFIX}{self.kind}:{target_segment(secret, self.target_ref)}:{self.slot}"


def field_slot(path: str) -> str:
    """The path is one dotted JSON string, as in the reference client's tests."""
    return "field_" + hashlib.sha256(canonical.encode(path)).hexdigest()


@dataclass(frozen=True, slots=True)
class Draft:
    place: Place
    content: JsonObject = field(repr=False)
    updated_hlc: Hlc
    origin_device_id: str
    expires_at: int

    @classmethod
    def parse(cls, value: object, key: str | None = None) -> "Draft":
        if not isinstance(value, dict):
            raise ProtocolError("the draft is not a JSON object")
        slot = value.get("draft_slot")
        if not (isinstance(slot, str) and (slot == COMPOSE or FIELD_SLOT.fullmatch(slot))):
            raise ProtocolError("a draft's slot is 'compose', or 'field_' and a SHA-256 digest")
        place = Place(value.get("target_ref", ""), slot)
        # The spec names the members that a draft has at least, so others are let pass.
        members = targeted_members(value, place.kind, _MEMBERS, frozenset(value))
        if not isinstance(members["content"], dict):
            raise ProtocolError("a draft's content is not a JSON object")
        if key and not (key.startswith(f"{DRAFT_PREFIX}{place.kind}:") and key.endswith(f":{slot}")):
            raise ProtocolError("the draft is stored under the key of another kind or slot")
        return cls(
            place,
            members["content"],
            Hlc.parse(members["updated_hlc"]),
            check_uuid_id(members["origin_device_id"], "device"),
            parse_timestamp(members["retention_expires_at"]),
        )

    @property
    def text(self) -> str | None:
        body = self.content.get("body")
        return body if isinstance(body, str) else None

    @property
    def precedence(self) -> tuple[Hlc, str]:
        """The last writer wins. As in the reference client, the higher device id breaks a tie."""
        return self.updated_hlc, self.origin_device_id

    def has_expired(self, now: int) -> bool:
        return self.expires_at <= now

    def says_the_same_as(self, other: "Draft") -> bool:
        # Compared as bytes, because to Python `true` equals `1`.
        return canonical.encode(self.content) == canonical.encode(other.content)

    def as_json(self) -> JsonObject:
        return {
            "content": self.content,
            "draft_slot": self.place.slot,
            "kind": self.place.kind,
            "origin_device_id": self.origin_device_id,
            "retention_expires_at": format_timestamp(self.expires_at),
            "target_ref": self.place.target_ref,
            "updated_hlc": str(self.updated_hlc),
        }
