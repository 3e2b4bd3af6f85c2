"""One person with an account on the sandbox, and everything that can happen to that account."""

import copy
import secrets
import time
from urllib.parse import quote

from nacl.signing import SigningKey

from sandbox.app.client import App
from sandbox.app.encryption import Encryption
from sandbox.app.realms import RealmMember
from sandbox.app.vault import Vault, new_recovery_key, recovery_private_key
from sandbox.authority import pairing
from sandbox.state.accounts import Device, Grant, GrantState
from sandbox.state.options import SetEvent
from sandbox.state.records import Message
from sandbox.state.station import Station
from sandbox.wire import keys
from sandbox.wire.encoding import Json, b64
from sandbox.wire.problems import Refusal


class Holder(RealmMember):
    def __init__(self, station: Station, name: str, enrolled: bool = True, plaintext: bool = True) -> None:
        self.name = name
        account = station.add_account(name)
        super().__init__(
            station, account, Encryption(station, account, self._worker, self._opt_in), plaintext
        )
        self._secrets = [secrets.token_bytes(32)]
        self.push_target_id = account.push_target_id
        self.app = App(station, self._account, self._secrets, self.strand_id)
        self._bundle: Json = {}
        self._device: Device | None = None
        self._vault: Vault | None = None
        self._words: str | None = None
        self._consent: Json = {}  # what opting in adds to a bundle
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

    # Enrolment

    @property
    def app_url(self) -> str:
        return f"{self._station.url}/sandbox/app/{quote(self.name, safe='')}"

    @property
    def recovery_key(self) -> str:
        """The words are made when first asked for, and from then on the account's recovery policy is for them."""
        with self._station.lock:
            if self._words is None:
                if self._consent:
                    raise ValueError(
                        "the bundle has a key that no words yield; call back_up before opting in"
                    )
                self._words = new_recovery_key()
                self._account.recovery.private_key = recovery_private_key(self._words)
            return self._words

    def back_up(self, method: str = "recovery_public_key", secret: bytes | None = None) -> None:
        """Start a backup series by one of `Vault`'s methods. A `secret` is put there in place of the real one."""
        with self._station.lock:
            dialect = self._station.options.dialect
            self._vault = Vault(self._account, dialect, self.recovery_key, method)
            self._vault.write_series(secret or self._secrets[0])

    def _opt_in(self) -> None:
        """Put the recovery key into the bundle and all later ones. Whoever has enrolled has a backup series."""
        with self._station.lock:
            if self._vault is None:
                self._vault = Vault(self._account, self._station.options.dialect, None, "recovery_public_key")
                self._vault.write_series(self._secrets[0])
            self._consent = {"recovery_public_key": b64(self._account.recovery.public_key)}
            self._bundle |= self._consent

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

    def _worker(self) -> Device:
        if self._device is None:
            raise Refusal(404, "not_found", "no device has been paired")
        return self._device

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
                **self._consent,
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
            self._worker().revoked = True
            self._account.tell_app()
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
