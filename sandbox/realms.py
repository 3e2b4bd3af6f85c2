"""Realms, their Strands, and every Event committed in them."""

import secrets
from dataclasses import dataclass, field
from enum import StrEnum

from sandbox.accounts import Account, Device
from sandbox.commits import Authority, Stream
from sandbox.encoding import Json
from sandbox.shapes import retype


class Purpose(StrEnum):
    COLLABORATION = "collaboration"
    DIRECT_CONVERSATION = "direct_conversation"


@dataclass
class Strand:
    id: str
    stream: Stream
    title: str | None
    revision: Json  # the commit that last changed it
    state: str = "active"


@dataclass
class Realm:
    id: str
    member: Account
    purpose: Purpose
    genesis: Json
    streams: list[Stream]  # its own, then its Circles'
    strands: list[Strand] = field(default_factory=list)


@dataclass(frozen=True)
class Committed:
    event: Json
    commit: Json
    visible: bool


class Ledger:
    def __init__(self, authority: Authority) -> None:
        self.authority = authority
        self.realms: dict[str, Realm] = {}
        self.strands: dict[str, Strand] = {}
        self.events: dict[str, Committed] = {}

    def append(self, stream: Stream, event: Json, visible: bool = True) -> Json:
        commit = stream.head = self.authority.next_commit(stream, event["event_id"])
        stream.event_ids.append(event["event_id"])
        self.events[event["event_id"]] = Committed(event, commit, visible)
        return commit

    def joined(self, account: Account, realm_id: str) -> Realm | None:
        realm = self.realms.get(realm_id)
        return realm if realm and realm.member is account else None

    def create_realm(self, account: Account, device: Device, purpose: Purpose) -> Realm:
        event = account.author(device, "ak.realm.create", {"kind": "realm_genesis"}, _new(purpose=purpose))
        realm_id = retype(event["event_id"], "realm")
        stream = Stream({"kind": "realm", "realm_id": realm_id}, event["event_id"])
        realm = self.realms[realm_id] = Realm(
            realm_id, account, purpose, self.append(stream, event), [stream]
        )
        account.realm_ids.append(realm_id)
        return realm

    def create_circle(self, realm: Realm, device: Device) -> Stream:
        parent = realm.streams[0]
        event = realm.member.author(device, "ak.circle.create", parent.ref, _new(realm_id=realm.id))
        self.append(parent, event)
        ref = {"kind": "circle", "realm_id": realm.id, "circle_id": retype(event["event_id"], "circle")}
        realm.streams.append(Stream(ref, parent.authority_ref))
        return realm.streams[-1]

    def create_strand(self, stream: Stream, device: Device, title: str | None, visible: bool) -> Strand:
        realm = self.realms[stream.ref["realm_id"]]
        payload = _new(schema="ak.schema.strand.v1", realm_id=realm.id, tracks={"discussion": {}})
        event = realm.member.author(device, "ak.strand.create", stream.ref, payload)
        strand = Strand(
            retype(event["event_id"], "strand"), stream, title, self.append(stream, event, visible)
        )
        self.strands[strand.id] = strand
        realm.strands.append(strand)
        return strand

    def archive(self, strand: Strand, device: Device) -> None:
        if strand.state == "active":
            strand.revision = self._record(strand.stream, device, "ak.strand.archive", strand_id=strand.id)
            strand.state = "archived"

    def move(self, strand: Strand, stream: Stream, device: Device) -> None:
        strand.revision = self._record(stream, device, "ak.strand.update", strand_id=strand.id)
        strand.stream = stream

    def encrypt(self, stream: Stream, device: Device) -> None:
        if stream.mls_genesis is None:
            stream.mls_genesis = self._record(stream, device, "ak.mls.genesis", effective_scope=stream.ref)

    def _record(self, stream: Stream, device: Device, kind: str, **payload: object) -> Json:
        account = self.realms[stream.ref["realm_id"]].member
        return self.append(stream, account.author(device, kind, stream.ref, payload))


def _new(**members: object) -> Json:
    # Ids are content hashes, so two objects made in one millisecond need something to differ in.
    return {"object": {**members, "nonce": secrets.token_urlsafe(12)}}
