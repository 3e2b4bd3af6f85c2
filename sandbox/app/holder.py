"""One person with an account on the sandbox, and everything that can happen to that account."""

import copy
import math
import secrets
import time
from collections.abc import Sequence
from functools import cached_property
from urllib.parse import quote

from nacl.signing import SigningKey

from sandbox.app.client import App
from sandbox.app.vault import Vault, new_recovery_key
from sandbox.authority import pairing
from sandbox.state.accounts import Device, Grant, GrantState
from sandbox.state.options import SetEvent
from sandbox.state.realms import Purpose
from sandbox.state.records import Message
from sandbox.state.station import Station
from sandbox.wire import keys
from sandbox.wire.encoding import Json, b64, timestamp
from sandbox.wire.problems import Refusal
from sandbox.wire.shapes import retype


class Holder:
    def __init__(self, station: Station, name: str, enrolled: bool = True, plaintext: bool = True) -> None:
        self.name = name
        self._station = station
        self._ledger = station.ledger
        self._account = station.add_account(name)
        self._secrets = [secrets.token_bytes(32)]
        self.push_target_id = self._account.push_target_id
        self.realm_id = self.add_realm(plaintext=plaintext, title="Home")
        self.strand_id = self.add_strand(title="General")
        self.app = App(station, self._account, self._secrets, self.strand_id)
        self._bundle: Json = {}
        self._device: Device | None = None
        self._vault: Vault | None = None
        if enrolled:
            self.new_bundle(new_device=True)

    @property
    def bundle(self) -> Json:
        """The latest bundle made for the enrolled worker device."""
        return copy.deepcopy(self._bundle)

    @property
    def messages(self) -> list[Message]:
        with self._station.lock:
            return list(self._account.messages)

    @property
    def entries(self) -> dict[str, int]:
        """The revision of each live key."""
        with self._station.lock:
            return {key: write.revision for key, write in self._account.store.live.items()}

    @property
    def queue_length(self) -> int:
        """How many to-device messages the worker's device has yet to acknowledge."""
        with self._station.lock:
            return len(self._device.inbox.items) if self._device else 0

    @property
    def queue_refusals(self) -> int:
        """How many to-device messages found that device's queue full."""
        with self._station.lock:
            return self._device.inbox.refused if self._device else 0

    # Realms and Strands

    def add_realm(
        self,
        purpose: str = "collaboration",
        encrypted: bool = False,
        plaintext: bool = True,
        foreign: bool = False,
        title: str | None = None,
    ) -> str:
        """With `plaintext` it names its governing Station as a reader. Another Station governs a `foreign` one."""
        with self._station.lock:
            governor = self._station.other_authority if foreign else self._station.authority
            realm = self._ledger.create_realm(self._account, Purpose(purpose), governor)
            if title is not None:
                self._ledger.set_title(realm, title)
            if plaintext:
                self.set_plaintext(realm.id)
            if encrypted:
                self._ledger.encrypt(realm.streams[0])
            return realm.id

    def set_plaintext(
        self,
        realm_id: str | None = None,
        service_ids: Sequence[str] | None = None,
        expires_at: float | None = None,
        data_classes: Sequence[str] = ("message_content",),
        visibility: str = "private_plaintext",
    ) -> None:
        """Replace the Realm's readers of plaintext with `service_ids`, by default its governing Station."""
        terms = {
            "service_kind": "station",
            "purposes": ["message_delivery"],
            "visibility": visibility,
            "data_classes": list(data_classes),
            **({} if expires_at is None else {"expires_at": timestamp(expires_at)}),
        }
        with self._station.lock:
            realm = self._ledger.realms[realm_id or self.realm_id]
            named = [realm.governor.service_id] if service_ids is None else service_ids
            services = [{"service_id": service_id, **terms} for service_id in named]
            self._ledger.set_plaintext(realm, services)

    def fail_snapshots(self, realm_id: str | None = None, times: int | None = None) -> None:
        """Answer 503 for the Realm's snapshot the next `times` times. None is lasting, and 0 ends it."""
        with self._station.lock:
            realm = self._ledger.realms[realm_id or self.realm_id]
            realm.snapshot_failures = math.inf if times is None else times

    def add_strand(
        self,
        realm_id: str | None = None,
        circle: bool = False,
        encrypted: bool = False,
        title: str | None = None,
        create_event_visible: bool = True,
        discussion: bool = True,
    ) -> str:
        """Add a Strand, by default to the holder's first Realm.

        Encryption belongs to a whole scope, so an encrypted Strand with neither a Realm nor a Circle
        named gets a new Realm, which leaves the default Strand in plaintext.
        """
        with self._station.lock:
            realm_id = realm_id or (self.add_realm() if encrypted and not circle else self.realm_id)
            realm = self._ledger.realms[realm_id]
            stream = self._ledger.create_circle(realm) if circle else realm.streams[0]
            if encrypted:
                self._ledger.encrypt(stream)
            return self._ledger.create_strand(stream, title, create_event_visible, discussion).id

    def encrypt(self, strand_id: str) -> None:
        """Turn the Strand's scope encrypted for good, with every other Strand in it."""
        with self._station.lock:
            self._ledger.encrypt(self._ledger.strands[strand_id].stream)

    def move_to_new_circle(self, strand_id: str) -> None:
        with self._station.lock:
            strand = self._ledger.strands[strand_id]
            self._ledger.move(strand, self._ledger.create_circle(self._ledger.realm_of(strand.stream)))

    def archive(self, strand_id: str) -> None:
        with self._station.lock:
            self._ledger.set_strand_active(self._ledger.strands[strand_id], False)

    def restore(self, strand_id: str) -> None:
        with self._station.lock:
            self._ledger.set_strand_active(self._ledger.strands[strand_id], True)

    def set_discussion(self, strand_id: str, enabled: bool) -> None:
        """Switch the Strand's discussion track, adding one if there is none."""
        with self._station.lock:
            self._ledger.set_discussion(self._ledger.strands[strand_id], enabled)

    def set_circle_active(self, strand_id: str, active: bool) -> None:
        """Archive or restore the Circle that the Strand is in."""
        with self._station.lock:
            stream = self._ledger.strands[strand_id].stream
            if "circle_id" not in stream.ref:
                raise ValueError(f"{strand_id} is not in a Circle")
            self._ledger.set_circle_active(stream, active)

    def post(self, text: str, strand_id: str | None = None, visible: bool = True) -> str:
        """Add to the conversation, unchecked and outside `messages`, and return the message's id.

        One that is not `visible` lies outside the history that the holder may read.
        """
        with self._station.lock:
            strand = self._ledger.strands[strand_id or self.strand_id]
            content = {"kind": "ak.content.text", "body": text}
            payload = {"strand_id": strand.id, "track_name": "discussion", "content": content}
            event = self._ledger.author(strand.stream, "ak.message.create", payload)
            self._ledger.add_message(strand, event, visible)
            return retype(event["event_id"], "message")

    def redact(self, message_id: str) -> None:
        with self._station.lock:
            self._ledger.redact(message_id)

    # Enrolment

    @property
    def app_url(self) -> str:
        return f"{self._station.url}/sandbox/app/{quote(self.name, safe='')}"

    @cached_property
    def recovery_key(self) -> str:
        return new_recovery_key()

    def back_up(self, method: str = "recovery_public_key", secret: bytes | None = None) -> None:
        """Start a backup series by one of `Vault`'s methods. A `secret` is put there in place of the real one."""
        with self._station.lock:
            dialect = self._station.options.dialect
            self._vault = Vault(self._account, dialect, self.recovery_key, method)
            self._vault.write_series(secret or self._secrets[0])

    def back_up_content_roots(self, count: int) -> None:
        """Append the keys of `count` epochs of encrypted history to the active backup series."""
        with self._station.lock:
            if self._vault is None:
                raise ValueError("there is no backup series yet; call back_up first")
            self._vault.append_content_roots(count)

    def approve(self, code: str) -> str:
        """Authorise the device that shows this code, and return its id. It becomes the worker's device."""
        with self._station.lock:
            self._device = pairing.approve(self._station, self._account, code)
            return self._device.id

    # Credentials

    def new_bundle(self, new_device: bool = False) -> Json:
        """Log in again, on the same device or on a new one. Earlier grants and devices stay as they are."""
        station, account = self._station, self._account
        with station.lock:
            if new_device or self._device is None or self._device.signing_key is None:
                self._device, self._dpop_key = account.add_device(), SigningKey.generate()
            grant = station.issue_grant(account, self._device, self._dpop_key.verify_key)
            bundle: Json = {
                "schema": "sendlater.holder/v1",
                "name": self.name,
                "station_url": station.url,
                "account_id": account.id,
                "did": account.did,
                "device_id": self._device.id,
                "device_key": keys.seed(self._device.key),
                "dpop_key": keys.seed(self._dpop_key),
                "account_secret": b64(self._secrets[0]),
                "grant": station.grant_document(grant),
            }
            if earlier := self._secrets[1:]:
                bundle["earlier_account_secrets"] = [b64(secret) for secret in earlier]
            if station.options.set_event is SetEvent.BARE:
                bundle["dialect"] = {"set_event": "bare"}
            self._bundle = bundle
            return self.bundle

    def rotate_secret(self) -> None:
        """The app writes under a new account secret from now on, which only later bundles and backups hold."""
        with self._station.lock:
            self._secrets.insert(0, secrets.token_bytes(32))
            if self._vault:
                self._vault.write_series(self._secrets[0])

    def revoke_device(self, keep_grant: bool = False) -> None:
        """Revoke the bundle's device.

        The grant is checked first, so the device itself is told 401, and `device_revoked` is for
        its Events sent under another grant. With `keep_grant` the Station has yet to hear that the
        grant has ended, as happens for up to two minutes, and the device is told `device_revoked`.
        """
        with self._station.lock:
            if self._device is None:
                raise Refusal(404, "not_found", "no device has been paired")
            self._device.revoked = True
            if not keep_grant:
                self.kill_grant()

    def kill_grant(self) -> None:
        """Revoke the device's grants, refreshed ones included."""
        self._end_grants(GrantState.REVOKED)

    def log_out(self) -> None:
        """End the browser login behind the device's grants."""
        self._end_grants(GrantState.LOGGED_OUT)

    def expire_grant(self) -> None:
        """Make the device's grants run out now, whatever `expires_at` they were issued with."""
        with self._station.lock:
            for grant in self._active_grants():
                grant.expires_at = time.time()
            self._account.feed.wake()

    def _end_grants(self, state: GrantState) -> None:
        with self._station.lock:
            for grant in self._active_grants():
                grant.state = state
            self._account.feed.wake()

    def _active_grants(self) -> list[Grant]:
        return [g for g in self._account.grants if g.device is self._device and g.state is GrantState.ACTIVE]

    # The change feed

    def drop_feed(self, reconnect_after_ms: int | None = None) -> None:
        """End the open poll, or else the next one, with `dropped`."""
        self._interrupt("dropped", reconnect_after_ms)

    def require_resync(self, reconnect_after_ms: int | None = None) -> None:
        """End the open poll, or else the next one, with `resync_required`."""
        self._interrupt("resync_required", reconnect_after_ms)

    def expire_cursors(self) -> None:
        """Refuse every cursor issued so far. A poll that is already open ends with a good one."""
        with self._station.lock:
            self._account.feed.generation += 1

    def _interrupt(self, kind: str, reconnect_after_ms: int | None) -> None:
        delay = {} if reconnect_after_ms is None else {"reconnect_after_ms": reconnect_after_ms}
        with self._station.lock:
            self._account.feed.interruption = {"kind": kind, **delay}
            self._account.feed.wake()
