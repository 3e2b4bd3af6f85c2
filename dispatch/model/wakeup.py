"""What is frozen for a reminder or a notice. It is the same for every channel."""

import hmac
import json
from dataclasses import dataclass, field

from dispatch.model.holders import Holder
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.timestamps import format_timestamp

REMINDER_DUE = "reminder.due"
CHANNEL_TEST = "channel.test"


@dataclass(frozen=True, slots=True)
class WakeUp:
    # Lets the receiver drop repeats. Opaque, and the same even after a restore from backup.
    id: str
    type: str
    timestamp: str
    data: JsonObject = field(repr=False)

    @classmethod
    def of(cls, holder: Holder, delivery_id: str, type_: str, due_at: int, details: JsonObject) -> "WakeUp":
        opaque = hmac.digest(holder.bundle.device_key.encode(), f"wake-up {delivery_id}".encode(), "sha256")
        data = {"holder": holder.name, "id": delivery_id, **details}
        return cls(f"msg_{opaque[:16].hex()}", type_, format_timestamp(due_at), data)

    @classmethod
    def thaw(cls, frozen: bytes) -> "WakeUp":
        return cls(**json.loads(frozen))

    @property
    def reveals(self) -> bool:
        return "target_ref" in self.data
