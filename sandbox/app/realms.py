"""A holder's Realms and Strands, and everything that can happen in them."""

import math
from collections.abc import Sequence

from sandbox.app.encryption import Encryption
from sandbox.state.accounts import Account
from sandbox.state.realms import Purpose
from sandbox.state.station import Station
from sandbox.wire.encoding import Json, timestamp
from sandbox.wire.shapes import retype


class RealmMember:
    def __init__(self, station: Station, account: Account, mls: Encryption, plaintext: bool) -> None:
        self.mls = mls
        self._station = station
        self._ledger = station.ledger
        self._account = account
        self.realm_id = self.add_realm(plaintext=plaintext, title="Home")
        self.strand_id = self.add_strand(title="General")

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
            governor = self._station.governor(foreign)
            realm = self._ledger.create_realm(self._account, Purpose(purpose), governor)
            if title is not None:
                self._ledger.set_title(realm, title)
            if plaintext:
                self.set_plaintext(realm.id)
            if encrypted:
                self.mls.encrypt(realm.streams[0])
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
                self.mls.encrypt(stream)
            return self._ledger.create_strand(stream, title, create_event_visible, discussion).id

    def encrypt(self, strand_id: str) -> None:
        """Turn the Strand's scope encrypted for good, with every other Strand in it."""
        with self._station.lock:
            self.mls.encrypt(self._ledger.strands[strand_id].stream)

    def rename(self, strand_or_realm_id: str, title: str) -> None:
        with self._station.lock:
            if realm := self._ledger.realms.get(strand_or_realm_id):
                self._ledger.set_title(realm, title)
            else:
                self._ledger.rename(self._ledger.strands[strand_or_realm_id], title)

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

    def add_member(
        self, name: str, handle: str | None = None, realm_id: str | None = None, foreign: bool = False
    ) -> Json:
        """Someone with this display name joins a Realm. Returns their account id."""
        with self._station.lock:
            realm, person = (
                self._ledger.realms[realm_id or self.realm_id],
                self._station.new_person(name, handle, foreign),
            )
            self._ledger.join(realm, person)
            self._cover(realm.id)
            return dict(person.id)

    def remove_member(self, account_id: Json, realm_id: str | None = None) -> None:
        with self._station.lock:
            realm = self._ledger.realms[realm_id or self.realm_id]
            [person] = (person for person in realm.others if person.id == account_id)
            self._ledger.leave(realm, person)
            self._cover(realm.id)

    def _cover(self, realm_id: str) -> None:
        if realm_id in self._ledger.groups:
            self.mls.scope(realm_id).cover()
