"""Enrolment from top to bottom. Each step is saved as it ends, and skipped if it has been done."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

from dispatch.enrolment import pairing
from dispatch.enrolment.backup import KeyBackup
from dispatch.enrolment.consent import agree_to_change, warn_unless_recoverable
from dispatch.enrolment.granting import grant_request, request_grant
from dispatch.enrolment.login import log_in
from dispatch.enrolment.offer import Offer, read_offer
from dispatch.enrolment.person import Person
from dispatch.enrolment.record import Choices, Device, Handoff, Record, dpop_key_of, new_key
from dispatch.enrolment.requests import AGAIN, Caller, CallFailed, Credentials
from dispatch.enrolment.unlocking import have_recognised, open_with_typed_words
from dispatch.errors import Conflict, SendlaterError, argument, command
from dispatch.model.outcomes import DEVICE_REFUSALS
from dispatch.model.policy import Policy
from dispatch.protocol.ids import did_core_of
from dispatch.when.durations import MINUTE, SECOND

_TERMS = """\
This makes sendlater one of the devices of your account at {url}.

Whoever runs sendlater, or steals its keys, can then do what your own devices can:
  - send messages as you, and not only those that you schedule;
  - read and change your scheduled messages, reminders, drafts and saved items;
  - read the conversations that are not end-to-end encrypted.
They also hold your account secret, which your apps use to protect other private data.
This lasts until you revoke the device in an Arkret app.

You need a browser, an Arkret app that is signed in and has key backup on, and your 24-word Recovery Key.
"""
# A login or grant this near its end would run out on the way.
_MARGIN = 10 * SECOND


class Goal(Enum):
    ENROL = auto()
    LOGIN = auto()
    UNLOCK = auto()


class Records(Protocol):
    def all(self) -> Sequence[Record]: ...

    def save(self, record: Record) -> None: ...


@dataclass(frozen=True, slots=True)
class Request:
    goal: Goal
    station_url: str
    name: str | None
    choices: Choices
    paste: bool
    accept_station_change: bool


def enrol(request: Request, known: Record | None, records: Records, person: Person, policy: Policy) -> Record:
    """Returns a record that has all that a bundle needs."""
    caller = Caller(policy, person)
    offer = read_offer(caller, request.station_url)
    if known:
        agree_to_change(person, known.choices.encrypted, request.choices.encrypted)
    record = known or _begin(request, offer, caller, records, person)
    if record.station != offer.identity:
        _accept_change(request, record, offer)
    record.choices = request.choices
    if not record.choices.encrypted:
        record.recovery_public_key = None
    records.save(record)
    _Enrolment(request, record, offer, caller, records, person).finish()
    return record


def _begin(request: Request, offer: Offer, caller: Caller, records: Records, person: Person) -> Record:
    _require_pairing(offer)
    person.tell(_TERMS.format(url=request.station_url))
    if not person.confirm("Go on?"):
        raise SendlaterError("Nothing was enrolled")
    agree_to_change(person, False, request.choices.encrypted)
    dpop_key = new_key()
    login = log_in(caller, person, offer, dpop_key, request.choices.client_id, request.paste)
    record = Record(
        name=request.name or re.sub(r"^\W+|[^\w.@+-]", "", login.handle.replace(":", "@"))[:64] or "holder",
        station=offer.identity,
        did=login.did,
        handle=login.handle,
        choices=request.choices,
        dpop_key=dpop_key,
        handoff=login.handoff,
    )
    for other in records.all():
        if other.account == record.account:
            raise Conflict(
                "That account is already enrolled from here", f"use {argument('holder')} {other.name}"
            )
        if other.name == record.name:
            raise Conflict(
                f"Another account is enrolled from here as {other.name}", f"add {argument('holder')} NAME"
            )
    if not person.confirm(f"You logged in as {login.handle} ({login.did}). Enrol this account?"):
        raise SendlaterError(
            "Nothing was enrolled", f"{AGAIN}, and log in to the right account in a new private window"
        )
    return record


def _require_pairing(offer: Offer) -> None:
    if not offer.pairs_devices:
        raise SendlaterError(
            f"The Station at {offer.identity.url} does not offer device pairing, and there is no other way in",
            "ask its operator to turn it on",
        )


def _accept_change(request: Request, record: Record, offer: Offer) -> None:
    if offer.identity.service_id != record.station.service_id:
        raise Conflict(
            f"Another Station than {record.name}'s now answers at {request.station_url}",
            f"if that is expected, run {command(f'enrol --forget --holder {record.name}')} and enrol again",
        )
    if not request.accept_station_change:
        raise Conflict(
            "The Station's trust domain or login has changed since you enrolled",
            f"if its operator confirms that, add {argument('accept_station_change')}",
        )
    record.station, record.handoff = offer.identity, None


@dataclass(frozen=True)
class _Enrolment:
    request: Request
    record: Record
    offer: Offer
    caller: Caller
    records: Records
    person: Person

    def finish(self) -> None:
        try:
            self._steps()
        except CallFailed as failure:
            if failure.reason in DEVICE_REFUSALS:
                self._replace_device(failure.reason)
            elif failure.is_signed_out:
                self.person.tell("The login has ended, so another is needed.")
                self.record.handoff = self.record.grant = None
            else:
                raise
            self._save()
            self._steps()

    def _steps(self) -> None:
        if not self.record.device.is_approved:
            self._pair()
        grant = self._grant()
        self._check_approval(grant)
        if self.request.goal is Goal.LOGIN and not self.record.needs_recovery_key:
            self._warn_of_rotation(grant)
        else:
            self._get_secret(grant)
        if self.record.recovery_public_key:
            warn_unless_recoverable(self.caller, self.person, self.record, grant)

    def _pair(self) -> None:
        record, caller, device = self.record, self.caller, self.record.device
        if device.pairing is None or not pairing.look_for_approval(caller, record, device.pairing):
            _require_pairing(self.offer)
            device.pairing = pairing.request_pairing(caller, record, self._under(self._handoff().token))
        self._save()
        if device.is_approved:
            return
        self.person.show_qr(pairing.approval_link(record, device.pairing))
        minutes = max(1, round((device.pairing.expires_at - caller.now()) / MINUTE))
        self.person.tell(
            f"In an Arkret app that is signed in as {record.handle}, open Settings, Devices, Pair, and enter "
            f"the code. The device is called '{pairing.DISPLAY_NAME}'."
        )
        self.person.tell(f"\n  Pairing code: {device.pairing.code}\n")
        self.person.tell(f"Waiting for your approval, for up to {minutes} min.")
        if not pairing.await_approval(caller, record, device.pairing):
            raise SendlaterError(
                "The pairing code expired before it was approved",
                f"{AGAIN} for a new one, and check that your app is signed in as {record.handle}",
            )
        self._save()

    def _handoff(self) -> Handoff:
        record = self.record
        if record.handoff is None or record.handoff.expires_at < self.caller.now() + _MARGIN:
            client_id, paste = record.choices.client_id, self.request.paste
            login = log_in(self.caller, self.person, self.offer, record.dpop_key, client_id, paste)
            if did_core_of(login.did) != record.account.principal_id:
                raise Conflict(
                    f"You logged in as {login.handle}, but this enrolment is {record.handle}'s",
                    f"{AGAIN} in a new "
                    f"private window, or enrol the other account with {command('enrol STATION_URL --holder NAME')}",
                )
            record.did, record.handoff = login.did, login.handoff
            self._save()
        return record.handoff

    def _grant(self) -> Credentials:
        record = self.record
        if record.grant is None or record.grant.expiry < self.caller.now() + _MARGIN:
            handoff = self._handoff()
            handoff.grant_request = handoff.grant_request or grant_request(record, handoff, self.caller.now())
            self._save()
            try:
                record.grant = request_grant(
                    self.caller, record, handoff.grant_request, self._under(handoff.token)
                )
                record.handoff = None
            except CallFailed as failure:
                if not failure.is_passing:
                    handoff.grant_request = None
                raise
            finally:
                self._save()
        return self._under(record.grant.session_grant)

    def _check_approval(self, grant: Credentials) -> None:
        if (approved := self.record.device.pairing) and not approved.is_checked:
            pairing.check_approval(self.caller, self.record, approved, grant)
            approved.is_checked = True
            self._save()
            self.person.tell(f"Approved for {self.record.handle} ({self.record.account.principal_id}).")

    def _warn_of_rotation(self, grant: Credentials) -> None:
        try:
            series_id = KeyBackup(self.caller, self.record, grant).active_series()
        except SendlaterError as failure:
            # A login is wanted whether or not key backup answers.
            if isinstance(failure, CallFailed) and failure.is_signed_out:
                raise
            return
        if series_id not in (None, self.record.series_id):
            self.person.tell("Warning: your key backup has changed; run 'sendlater enrol --unlock' as well.")

    def _get_secret(self, grant: Credentials) -> None:
        record = self.record
        backup = KeyBackup(self.caller, record, grant)
        series_id = backup.active_series()
        is_asked_for = self.request.goal is Goal.UNLOCK and not record.has_fresh_secret
        if series_id in (None, record.series_id) and not (is_asked_for or record.needs_recovery_key):
            return
        if series_id is None:
            raise SendlaterError(
                "This account has no key backup, which is the only source of its secret",
                f"turn backup on in your app and {AGAIN}, with no new pairing",
            )
        secret, public_key = open_with_typed_words(self.person, backup.envelope(series_id))
        if record.secrets[:1] == [secret]:
            self.person.tell("The backup holds the secret that you had already.")
        else:
            have_recognised(self.caller, self.person, record, grant, secret)
        record.secrets = list(dict.fromkeys([secret, *record.secrets]))
        record.recovery_public_key = public_key if record.choices.encrypted else None
        record.series_id, record.has_fresh_secret = series_id, True
        self._save()

    def _replace_device(self, reason: str) -> None:
        refused = f"The Station no longer accepts this device ({reason})"
        if self.request.goal is not Goal.ENROL:
            raise SendlaterError(
                f"{refused}",
                "pair a new one with "
                + command(f"enrol {self.request.station_url} --holder {self.record.name}"),
            )
        if not self.person.confirm(f"{refused}. Pair a new one, with the same powers?"):
            raise SendlaterError("No new device was paired")
        self.record.device, self.record.grant = Device(), None

    def _under(self, token: str) -> Credentials:
        return Credentials(dpop_key_of(self.record.dpop_key), token)

    def _save(self) -> None:
        self.records.save(self.record)
