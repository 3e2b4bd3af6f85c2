"""The scheduled-send value: a holder's private plan to send one message."""

from dataclasses import dataclass, field

from dispatch.protocol.canonical import JsonObject, closed_object, encode
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.events import MESSAGE_CREATE, Scope, unsigned_event
from dispatch.protocol.hlc import Hlc
from dispatch.protocol.ids import AccountId, check_uuid_id
from dispatch.protocol.messages import check_payload
from dispatch.protocol.timestamps import format_timestamp, parse_timestamp

PLAN_PREFIX = "ak.scheduled_send.v1:"
_MEMBERS = frozenset({"kind", "message_payload", "scheduled_send_id", "send_at", "updated_hlc"})


@dataclass(frozen=True, slots=True)
class Plan:
    id: str
    send_at: int
    payload: JsonObject = field(repr=False)
    updated_hlc: Hlc

    @classmethod
    def parse(cls, value: object, key: str) -> "Plan":
        members = closed_object(value, "the plan", _MEMBERS)
        if members["kind"] != "scheduled_send":
            raise ProtocolError("the value is not a scheduled send")
        plan = cls(
            check_uuid_id(members["scheduled_send_id"], "scheduled_send"),
            parse_timestamp(members["send_at"]),
            check_payload(members["message_payload"]),
            Hlc.parse(members["updated_hlc"]),
        )
        if plan.key != key:
            raise ProtocolError("the plan is stored under another plan's key")
        return plan

    @property
    def key(self) -> str:
        return PLAN_PREFIX + self.id

    @property
    def strand_id(self) -> str:
        return str(self.payload["strand_id"])

    def is_due(self, now: int) -> bool:
        return self.send_at <= now

    def as_json(self) -> JsonObject:
        return {
            "kind": "scheduled_send",
            "message_payload": self.payload,
            "scheduled_send_id": self.id,
            "send_at": format_timestamp(self.send_at),
            "updated_hlc": str(self.updated_hlc),
        }

    def as_event(self, account: AccountId, scope: Scope) -> JsonObject:
        """Dated `send_at`, as the holder's own app dates it, so that both derive the same Event id."""
        return unsigned_event(MESSAGE_CREATE, account, scope, self.send_at, self.payload)


def merge_plans(local: Plan, remote: Plan | None) -> Plan:
    """Settle a compare-and-set conflict: the later version wins."""
    if remote is None:
        return local
    if remote.id != local.id:
        raise ProtocolError("two different plans cannot be merged")
    # Compared as bytes, because to Python `true` equals `1`.
    if remote.updated_hlc == local.updated_hlc and encode(remote.as_json()) != encode(local.as_json()):
        raise ProtocolError("two versions of the plan differ but carry the same HLC")
    return local if local.updated_hlc > remote.updated_hlc else remote
