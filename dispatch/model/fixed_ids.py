"""Ids that follow from what was asked for, so that asking twice meets the Station's compare-and-set."""

import hmac
import json
import re
import unicodedata
from dataclasses import dataclass
from uuid import UUID

from dispatch.errors import BadInput
from dispatch.model.deliveries import Delivery
from dispatch.model.holders import Holder
from dispatch.protocol.plans import PLAN_PREFIX, Plan
from dispatch.protocol.reminders import REMINDER_PREFIX, Reminder

LONGEST_KEY = 200
# Such a key is its own id. Messages with one due time go by id, so this keeps them in the order of their making.
ORDERED_KEY_PREFIX = "sendlater.uuid7:"
_UUID7 = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}")


@dataclass(frozen=True, slots=True)
class FixedId:
    """One UUID for each of the holder's account secrets, newest first, so that a rotation forgets nothing."""

    uuids: tuple[str, ...]

    @classmethod
    def of(cls, holder: Holder, *parts: str | int) -> "FixedId":
        """Keyed, since the Station sees the id and could otherwise test guesses at a text against it.

        Changing this derivation would schedule everything that was ever imported a second time.
        """
        message = json.dumps(["sendlater.fixed-id/v1", *parts]).encode()
        return cls(tuple(uuid7_of(hmac.digest(secret, message, "sha256")) for secret in holder.secrets))

    @classmethod
    def of_key(cls, holder: Holder, key: str) -> "FixedId":
        check_key(key)
        if key.startswith(ORDERED_KEY_PREFIX) and (own := _UUID7.fullmatch(key, len(ORDERED_KEY_PREFIX))):
            return cls((own[0],))
        return cls.of(holder, "key", unicodedata.normalize("NFC", key))

    @property
    def plan_id(self) -> str:
        return self.plan_keys[0].removeprefix(PLAN_PREFIX)

    @property
    def plan_keys(self) -> list[str]:
        return [f"{PLAN_PREFIX}ak:scheduled_send:{uuid}" for uuid in self.uuids]

    @property
    def reminder_keys(self) -> list[str]:
        return [REMINDER_PREFIX + uuid for uuid in self.uuids]


def check_key(key: str) -> str:
    if not (key.strip() and len(key) <= LONGEST_KEY):
        raise BadInput(f"A key is 1 to {LONGEST_KEY} characters, and not blank", "choose another")
    return key


def is_unedited(delivery: Delivery) -> bool:
    return delivery.revision == 1


def subject_and_text(delivery: Delivery) -> tuple[str, str | None] | None:
    """A plan's Strand and text, or a reminder's target and note. None once retention has erased them."""
    if isinstance(value := delivery.plan, Plan):
        return value.strand_id, value.payload.get("content", {}).get("body")
    return (value.target_ref, value.note) if isinstance(value, Reminder) else None


def uuid7_of(digest: bytes) -> str:
    """Version 7 in form only, as Arkret demands: its time bits are part of the digest."""
    raw = bytearray(digest[:16])
    raw[6], raw[8] = 0x70 | raw[6] & 0x0F, 0x80 | raw[8] & 0x3F
    return str(UUID(bytes=bytes(raw)))
