"""A device's queue of to-device messages, which only an acknowledgement empties."""

import secrets
import time
from collections import deque
from dataclasses import dataclass, field
from itertools import islice

from uuid6 import uuid7

from sandbox.state.entries import Write
from sandbox.state.options import Dialect
from sandbox.wire.encoding import Json, loose, timestamp
from sandbox.wire.problems import Refusal

TOKEN_MEMBER = {Dialect.A: "ack_token", Dialect.B: "acknowledgement_token"}
ITEMS_PER_PAGE = 100
_BYTES_PER_PAGE = 512 << 10
_LIFETIME_SECONDS = 24 * 3600


@dataclass(frozen=True, slots=True)
class Update:
    """Tells the account's other devices of one write."""

    write: Write
    sender_id: str
    id: str = field(default_factory=lambda: f"ak:device_message:{uuid7()}")
    sent_at: float = field(default_factory=time.time)

    def delivery(self, recipient_id: str) -> Json:
        account_id, entry = self.write.event["actor_id"]["account_id"], self.write.entry()
        content = {name: value for name, value in entry.items() if value is not None}
        message = {
            "device_message_id": self.id,
            "kind": "ak.account_data.update",
            "sender_account_id": account_id,
            "sender_device_id": self.sender_id,
            "recipient_account_id": account_id,
            "recipient_device_id": recipient_id,
            "sent_at": timestamp(self.sent_at),
            "expires_at": timestamp(self.sent_at + _LIFETIME_SECONDS),
            "content": {"operation": "put" if "content" in content else "delete", **content},
        }
        return {"delivery_kind": "device_message", "device_message": message}


@dataclass(frozen=True, slots=True)
class Welcome:
    body: Json

    def delivery(self, recipient_id: str) -> Json:
        return {"delivery_kind": "mls_welcome", "mls_welcome": self.body}


class Inbox:
    """A position counts every item ever queued, acknowledged or not."""

    def __init__(self) -> None:
        self.items: deque[Update | Welcome] = deque()
        self.refused = 0
        self._acknowledged = 0
        self._tokens: dict[str, int] = {}

    @property
    def end(self) -> int:
        return self._acknowledged + len(self.items)

    def offer(self, item: Update | Welcome, capacity: int) -> None:
        if len(self.items) < capacity:
            self.items.append(item)
        else:
            self.refused += 1

    def page(
        self, position: int, device_id: str, dialect: Dialect, limit: int = ITEMS_PER_PAGE
    ) -> tuple[Json | None, int]:
        """One page if anything lies after `position`, and the position after that."""
        skipped = max(0, position - self._acknowledged)
        deliveries: list[Json] = []
        size = 0
        for item in islice(self.items, skipped, skipped + limit):
            delivery = item.delivery(device_id)
            if (size := size + len(loose(delivery))) > _BYTES_PER_PAGE and deliveries:
                break
            deliveries.append(delivery)
        if not deliveries:
            return None, position
        token = secrets.token_urlsafe(16)
        end = self._tokens[token] = self._acknowledged + skipped + len(deliveries)
        return {"deliveries": deliveries, TOKEN_MEMBER[dialect]: token}, end

    def acknowledge(self, token: str) -> int:
        """Remove everything up to the end of the token's page, and say how many items that was."""
        if token not in self._tokens:
            raise Refusal(400, "param_invalid", "not a token that this device was given")
        pruned = max(0, self._tokens[token] - self._acknowledged)
        for _ in range(pruned):
            self.items.popleft()
        self._acknowledged += pruned
        return pruned
