"""Notices tell a holder that something went wrong. Each is stored in the same transaction as its cause."""

import json
from dataclasses import dataclass
from enum import StrEnum

from dispatch.protocol.canonical import JsonObject


class NoticeType(StrEnum):
    SEND_FAILED = "send.failed"
    SEND_EXPIRED = "send.expired"
    SEND_UNKNOWN = "send.unknown"
    SEND_AT_RISK = "send.at_risk"
    SEND_EDITED_TOO_LATE = "send.edited_too_late"
    SERIES_MISSED = "series.missed"
    PIN_FAILED = "pin.failed"
    PIN_EXPIRED = "pin.expired"
    PIN_UNKNOWN = "pin.unknown"
    ENTRY_UNREADABLE = "entry.unreadable"
    HOLDER_SECRET_STALE = "holder.secret_stale"
    HOLDER_PAUSED = "holder.paused"


@dataclass(frozen=True, slots=True)
class Notice:
    type: NoticeType
    reason: str
    # Tells this cause from another of the same type about the same thing.
    occasion: str = ""
    delivery_id: str | None = None
    entry_key: str | None = None

    @property
    def cause(self) -> str:
        """A holder gets one notice for each."""
        return f"{self.type} {self.delivery_id or ''} {self.entry_key or ''} {self.occasion}"

    @property
    def details(self) -> dict[str, str]:
        named = {"entry_key": self.entry_key, "id": self.delivery_id, "reason": self.reason}
        return {name: value for name, value in named.items() if value}

    def as_plan(self) -> bytes:
        return json.dumps({"type": self.type, "data": self.details}).encode()

    @classmethod
    def parse(cls, stored: JsonObject) -> "Notice":
        details = stored["data"]
        about = {"delivery_id": details.get("id"), "entry_key": details.get("entry_key")}
        return cls(NoticeType(stored["type"]), details.get("reason", ""), **about)
