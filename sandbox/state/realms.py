"""Realms, their Strands, and every Event committed in them."""

import secrets
import time
from dataclasses import dataclass, field, replace
from enum import StrEnum

from sandbox.mls import arkret
from sandbox.mls.content import STRATEGY
from sandbox.state.accounts import Account
from sandbox.state.commits import Authority, Stream
from sandbox.state.groups import Group
from sandbox.wire.encoding import Json, canonical, digest, timestamp
from sandbox.wire.problems import Refusal
from sandbox.wire.shapes import retype


class Purpose(StrEnum):
    COLLABORATION = "collaboration"
    DIRECT_CONVERSATION = "direct_conversation"


@dataclass
class Strand:
    id: str
    stream: Stream
    title: str | None
    revision: Json  # the commit that last changed it
    tracks: Json
    state: str = "active"


@dataclass
class Circle:
    id: str
    revision: Json
    state: str = "active"


@dataclass(frozen=True)
class Committed:
    event: Json
    commit: Json
    visible: bool
    withheld: bool = False  # its commit can be read, but not the Event

    @property
    def view(self) -> Json:
        is_shown = self.visible and not self.withheld
        shown = {"event": self.event} if is_shown else {"event_disclosure": {"status": "withheld"}}
        return {"commit": self.commit, **shown}


@dataclass
class Direct:
    """What makes a Realm a direct conversation."""

    peer: Account
    pair_key: str
    coordinates: Json
    suspended: bool = False
    hides_causes: bool = False

    @property
    def state(self) -> str:
        return "suspended" if self.suspended else "found"

    @property
    def citation(self) -> Json:
        """The two members that every Event in it must have."""
        binding = {"id": self.coordinates["binding_event_ref"], "role": "direct_conversation_binding"}
        authority = "ak.authority.direct_conversation_participant.v1"
        return {"authorization_ref": authority, "semantic_refs": [{**binding, "critical": True}]}


@dataclass
class Realm:
    id: str
    member: Account
    purpose: Purpose
    governor: Authority
    streams: list[Stream]  # its own, then its Circles'
    genesis: Json = field(default_factory=dict)
    others: dict[Account, Json] = field(default_factory=dict)  # each with the commit by which they joined
    direct: Direct | None = None
    profile: Committed | None = None
    plaintext: Committed | None = None  # the Event that names the services that may read plaintext
    strands: list[Strand] = field(default_factory=list)
    circles: dict[str, Circle] = field(default_factory=dict)
    # The messages that the member can read, by id, each with its snapshot row once that has been encoded.
    message_rows: dict[str, bytes | None] = field(default_factory=dict)
    snapshot_failures: float = 0  # how many more requests for the snapshot get 503


class Ledger:
    """Every change to a Realm is an Event in one of its streams, so a scan misses none."""

    def __init__(self) -> None:
        self.realms: dict[str, Realm] = {}
        self.strands: dict[str, Strand] = {}
        self.events: dict[str, Committed] = {}
        self.groups: dict[str, Group] = {}  # by the id of the Realm or Circle

    def append(self, stream: Stream, event: Json, visible: bool = True) -> Json:
        commit = stream.head = self.realm_of(stream).governor.next_commit(stream, event["event_id"])
        stream.event_ids.append(event["event_id"])
        self.events[event["event_id"]] = Committed(event, commit, visible)
        return commit

    def realm_of(self, stream: Stream) -> Realm:
        return self.realms[stream.ref["realm_id"]]

    def group_of(self, stream: Stream) -> Group | None:
        return self.groups.get(arkret.scope_id(stream.ref))

    def joined(self, account: Account, realm_id: str) -> Realm | None:
        realm = self.realms.get(realm_id)
        return realm if realm and realm.member is account else None

    def require_joined(self, account: Account, realm_id: str) -> Realm:
        if realm := self.joined(account, realm_id):
            return realm
        raise Refusal(404, "not_found")

    def create_realm(
        self, account: Account, purpose: Purpose, governor: Authority, strategy: str | None = STRATEGY
    ) -> Realm:
        backed_up = {"initial_encryption_backup_strategy": strategy} if strategy else {}
        payload = _new(purpose=purpose, governance_station_id=governor.service_id, **backed_up)
        event = account.author(account.app_device, "ak.realm.create", {"kind": "realm_genesis"}, payload)
        realm_id = retype(event["event_id"], "realm")
        stream = Stream({"kind": "realm", "realm_id": realm_id}, event["event_id"])
        realm = self.realms[realm_id] = Realm(realm_id, account, purpose, governor, [stream])
        realm.genesis = self.append(stream, event)
        account.realm_ids.append(realm_id)
        return realm

    def set_title(self, realm: Realm, title: str) -> None:
        realm.profile = self._record(realm.streams[0], "ak.realm.profile", title=title)

    def set_plaintext(self, realm: Realm, services: list[Json]) -> None:
        kind = "ak.realm.plaintext_visible_services"
        realm.plaintext = self._record(realm.streams[0], kind, services=services)

    def create_circle(self, realm: Realm) -> Stream:
        parent = realm.streams[0]
        created = self._record(parent, "ak.circle.create", **_new(realm_id=realm.id))
        circle_id = retype(created.event["event_id"], "circle")
        realm.circles[circle_id] = Circle(circle_id, created.commit)
        ref = {"kind": "circle", "realm_id": realm.id, "circle_id": circle_id}
        realm.streams.append(Stream(ref, parent.authority_ref))
        return realm.streams[-1]

    def set_circle_active(self, stream: Stream, active: bool) -> None:
        realm = self.realm_of(stream)
        circle = realm.circles[stream.ref["circle_id"]]
        kind, circle.state = ("ak.circle.restore", "active") if active else ("ak.circle.archive", "archived")
        circle.revision = self._record(realm.streams[0], kind, target_ref=circle.id).commit

    def create_strand(self, stream: Stream, title: str | None, visible: bool, discussion: bool) -> Strand:
        realm = self.realm_of(stream)
        tracks: Json = {"discussion" if discussion else "synthesis": {}}
        payload = _new(schema="ak.schema.strand.v1", realm_id=realm.id, tracks=tracks)
        event = self.author(stream, "ak.strand.create", payload)
        commit = self.append(stream, event, visible)
        strand = Strand(retype(event["event_id"], "strand"), stream, title, commit, tracks)
        self.strands[strand.id] = strand
        realm.strands.append(strand)
        return strand

    def set_strand_active(self, strand: Strand, active: bool) -> None:
        kind, state = ("ak.strand.restore", "active") if active else ("ak.strand.archive", "archived")
        if strand.state != state:
            strand.revision = self._record(strand.stream, kind, target_ref=strand.id).commit
            strand.state = state

    def rename(self, strand: Strand, title: str) -> None:
        patch = {"metadata.title": {"$op": "set", "value": title}}
        strand.revision = self._record(
            strand.stream, "ak.strand.update", target_ref=strand.id, patch=patch
        ).commit
        strand.title = title

    def set_discussion(self, strand: Strand, enabled: bool) -> None:
        patch = {"tracks.discussion.enabled": {"$op": "set", "value": enabled}}
        kind = "ak.strand.tracks.update"
        strand.revision = self._record(strand.stream, kind, target_ref=strand.id, patch=patch).commit
        strand.tracks = {**strand.tracks, "discussion": {"enabled": enabled}}

    def move(self, strand: Strand, stream: Stream) -> None:
        strand.revision = self._record(stream, "ak.strand.update", target_ref=strand.id).commit
        strand.stream = stream

    def join(self, realm: Realm, person: Account) -> None:
        realm.others[person] = self._set_membership(realm, person, "join")

    def leave(self, realm: Realm, person: Account) -> None:
        self._set_membership(realm, person, "leave")
        del realm.others[person]

    def _set_membership(self, realm: Realm, person: Account, state: str) -> Json:
        stream = realm.streams[0]
        commit = self._record(stream, "ak.member.state", actor_id=person.actor_id, membership=state).commit
        if group := self.group_of(stream):
            group.revision, group.changed_by = group.revision + 1, commit
        return commit

    def bind(self, realm: Realm, peer: Account, strand: Strand) -> None:
        """Make the Realm its member's direct conversation with `peer`."""
        pair_key = digest(canonical(sorted(account.did for account in (realm.member, peer))))
        bound = self._record(realm.streams[0], "ak.direct_conversation.bound", pair_key=pair_key)
        coordinates = {"realm_id": realm.id, "main_strand_id": strand.id}
        realm.direct = Direct(peer, pair_key, {**coordinates, "binding_event_ref": bound.event["event_id"]})
        realm.member.contacts[peer] = realm.id

    def withhold(self, event_id: str, even_its_commit: bool = False) -> None:
        self.events[event_id] = replace(self.events[event_id], withheld=True, visible=not even_its_commit)

    def add_message(self, strand: Strand, event: Json, visible: bool = True) -> Json:
        if visible:
            self.realm_of(strand.stream).message_rows[retype(event["event_id"], "message")] = None
        return self.append(strand.stream, event, visible)

    def redact(self, message_id: str) -> None:
        message = self.events[retype(message_id, "event")]
        stream = self.strands[message.event["payload"]["strand_id"]].stream
        self._record(stream, "ak.message.redact", message_id=message_id)
        self.realm_of(stream).message_rows.pop(message_id, None)
        self.events[message.event["event_id"]] = replace(message, visible=False)

    def author(self, stream: Stream, kind: str, payload: Json) -> Json:
        """Ids are content hashes, so an Event that repeats another within a millisecond is dated later."""
        account, at = self.realm_of(stream).member, time.time()
        while True:
            event = account.author(account.app_device, kind, stream.ref, payload, timestamp(at))
            if event["event_id"] not in self.events:
                return event
            at += 0.001

    def _record(self, stream: Stream, kind: str, **payload: object) -> Committed:
        event = self.author(stream, kind, payload)
        self.append(stream, event)
        return self.events[event["event_id"]]


def _new(**members: object) -> Json:
    # Ids are content hashes, so two objects made in one millisecond need something to differ in.
    return {"object": {**members, "nonce": secrets.token_urlsafe(12)}}
