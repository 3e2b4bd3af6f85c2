"""The holder's other Arkret client: a second device that schedules, edits and sends on its own."""

import secrets
import time

from uuid6 import uuid7

from sandbox.routes import account_data, submit
from sandbox.state.accounts import Account
from sandbox.state.station import Station
from sandbox.wire import sealing
from sandbox.wire.encoding import Json, b64, timestamp
from sandbox.wire.problems import Refusal
from sandbox.wire.shapes import matches

_PLAN_ID = "ak:scheduled_send:"
_REMINDERS = "ak.reminders.v1:"


def _key(plan_id_or_key: str) -> str:
    return f"ak.scheduled_send.v1:{plan_id_or_key}" if plan_id_or_key.startswith(_PLAN_ID) else plan_id_or_key


class App:
    """Skips HTTP, faults and the request log, but passes the same checks and the same compare-and-set."""

    def __init__(
        self, station: Station, account: Account, account_secrets: list[bytes], strand_id: str
    ) -> None:
        self.device_id = account.app_device.id
        self._station = station
        self._account = account
        self._device = account.app_device
        self._secrets = account_secrets  # newest first, and shared with the Holder that rotates them
        self._strand_id = strand_id
        self._node = secrets.token_hex(4)
        self._clock = 0

    def schedule(
        self,
        text: str,
        at: float,
        strand_id: str | None = None,
        plan_id: str | None = None,
        payload: Json | None = None,
    ) -> str:
        """Write a plan and return its id. A `payload` is used whole, in place of `text` and `strand_id`."""
        plan_id = plan_id or f"{_PLAN_ID}{uuid7()}"
        if payload is None:
            payload = {
                "strand_id": strand_id or self._strand_id,
                "track_name": "discussion",
                "content": {"kind": "ak.content.text", "body": text, "format": "plain"},
            }
        plan = {"scheduled_send_id": plan_id, "send_at": timestamp(at), "message_payload": payload}
        self._write_stamped(_key(plan_id), {"kind": "scheduled_send", **plan})
        return plan_id

    def edit(self, plan_id: str, text: str | None = None, at: float | None = None) -> None:
        with self._station.lock:
            plan = self._plan(plan_id)
            if text is not None:
                plan["message_payload"]["content"]["body"] = text
            if at is not None:
                plan["send_at"] = timestamp(at)
            self._write_stamped(_key(plan_id), plan)

    def send_now(self, plan_id: str, delete: bool = True) -> str:
        """Send the plan dated `send_at`, as the first-party client does, and return the Event's id."""
        with self._station.lock:
            plan = self._plan(plan_id)
            payload = plan["message_payload"]
            scope = self._station.ledger.strands[payload["strand_id"]].stream.ref
            event = self._account.author(self._device, "ak.message.create", scope, payload, plan["send_at"])
            try:
                outcome = submit.admit(self._station, self._account, event)
            except Refusal as refusal:
                if refusal.code != "duplicate_conflict":  # which means that a sibling sent it first
                    raise
            else:
                if outcome["status"] == "rejected":
                    raise Refusal(200, outcome["reason_code"], "the Station rejected the message")
            if delete:
                self.delete(plan_id)
            return str(event["event_id"])

    def remind(self, target_ref: str, at: float, note: str | None = None, key: str | None = None) -> str:
        key = _REMINDERS + (key or str(uuid7())).removeprefix(_REMINDERS)
        reminder = {"kind": "reminder", "target_ref": target_ref, "due_at": timestamp(at)}
        self._write_stamped(key, reminder if note is None else {**reminder, "note": note})
        return key

    def snooze(self, target_ref: str, until: float) -> str:
        key = "ak.snooze.v1:" + sealing.segment(sealing.namespace_key(self._secrets[0]), target_ref)
        snooze = {"kind": "snooze", "target_ref": target_ref, "snooze_expires_at": timestamp(until)}
        self._write_stamped(key, snooze)
        return key

    def read(self, plan_id_or_key: str) -> Json | None:
        """The decrypted value, or None if none is live. One that will not decrypt raises ValueError."""
        key = _key(plan_id_or_key)
        with self._station.lock:
            live = self._account.store.live.get(key)
            return sealing.unseal(self._secrets, self._account.actor_id, key, live.content) if live else None

    def write(self, key: str, value: Json) -> None:
        """Encrypt and store any value as it stands."""
        self._set(_key(key), self._seal(_key(key), value))

    def write_unreadable(self, plan_id_or_key: str) -> None:
        """Store an envelope that names the current secret but whose ciphertext is noise."""
        key = _key(plan_id_or_key)
        self._set(key, {**self._seal(key, {}), "ciphertext": b64(secrets.token_bytes(64))})

    def delete(self, plan_id_or_key: str) -> None:
        key = _key(plan_id_or_key)
        with self._station.lock:
            if key in self._account.store.live:
                self._set(key, None)

    def _plan(self, plan_id: str) -> Json:
        plan = self.read(plan_id)
        if plan is None:
            raise KeyError(f"there is no live plan {plan_id}")
        return plan

    def _seal(self, key: str, value: Json) -> Json:
        return sealing.seal(self._secrets[0], self._account.actor_id, key, value)

    def _write_stamped(self, key: str, value: Json) -> None:
        self.write(key, {**value, "updated_hlc": self._tick(value.get("updated_hlc"))})

    def _tick(self, seen: str | None) -> str:
        """An HLC later than any that this app gave, and than `seen`."""
        with self._station.lock:
            # Milliseconds above a 16-bit counter, so that a full counter carries into the next one.
            if seen and matches("[0-9a-f]{12}-[0-9a-f]{4}-[0-9a-f]{8}", seen):
                self._clock = max(self._clock, int(seen[:12] + seen[13:17], 16))
            self._clock = max(self._clock + 1, int(time.time() * 1000) << 16)
            return f"{self._clock >> 16:012x}-{self._clock & 0xFFFF:04x}-{self._node}"

    def _set(self, key: str, content: Json | None) -> None:
        account = self._account
        value: Json = {"tombstone": True} if content is None else {"encrypted_payload": content}
        with self._station.lock:
            payload = {"key": key, "expected_server_revision": account.store.revision(key), **value}
            event = account.author(self._device, "ak.account_data.set", account.control_scope, payload)
            account_data.apply(self._station, account, key, event, deleting=content is None)
