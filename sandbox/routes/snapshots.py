"""A Realm's signed snapshot, which holds every visible message and so grows with the conversation."""

import time
from collections.abc import Iterator

from sandbox.state.groups import Group
from sandbox.state.realms import Ledger, Realm, Strand
from sandbox.state.station import Station
from sandbox.wire.calls import Call, Reply
from sandbox.wire.encoding import Json, canonical, timestamp
from sandbox.wire.problems import Refusal
from sandbox.wire.shapes import content_id, retype

_ENTRIES = b'"current_state_entries":['


def snapshot(station: Station, call: Call) -> Reply:
    account = station.authenticate(call).account
    if "realm_id" not in call.query:
        raise Refusal(400, "param_missing", "realm_id is required")
    realm = station.ledger.require_joined(account, call.query["realm_id"])
    if realm.snapshot_failures > 0:
        realm.snapshot_failures -= 1
        raise Refusal(503, "realm_state_snapshot_unavailable")
    now = timestamp(time.time())
    document: Json = {
        "realm_id": realm.id,
        "governance_generation": realm.governor.generation,
        "visible_stream_heads": [
            {"stream_ref": stream.ref, **_revision(stream.head)} for stream in realm.streams if stream.head
        ],
        "current_state_entries": [],
        "retention_and_history_floor": {},
        "created_at": now,
    }
    rows = b",".join(
        [*_message_rows(station.ledger, realm), canonical(list(_state_rows(station.ledger, realm)))[1:-1]]
    )

    def encoded() -> bytes:
        # The rows are spliced in, so that they are not encoded again for the id and the signature.
        return canonical(document).replace(_ENTRIES, _ENTRIES + rows, 1)

    document["snapshot_id"] = content_id("realm_snapshot", encoded())
    document["signature"] = realm.governor.sign_bytes("ak.realm_snapshot_signature.v1", encoded(), now)
    if len(body := encoded()) > station.options.snapshot_bytes:
        raise Refusal(413, "payload_too_large", "the snapshot is too large to serve")
    return Reply(200, body)


def _message_rows(ledger: Ledger, realm: Realm) -> Iterator[bytes]:
    for message_id, row in realm.message_rows.items():
        if row is None:
            found = ledger.events[retype(message_id, "event")]
            selector = {"kind": "message_revision", "message_id": message_id}
            row = canonical(_row(selector, found.commit, found.event["payload"]))
            realm.message_rows[message_id] = row
        yield row


def _state_rows(ledger: Ledger, realm: Realm) -> Iterator[Json]:
    yield _row({"kind": "realm_genesis"}, realm.genesis, {"purpose": realm.purpose})
    for kind, setting in (("profile", realm.profile), ("plaintext_visible_services", realm.plaintext)):
        if setting:
            yield _row({"kind": f"realm_{kind}"}, setting.commit, setting.event["payload"])
    for account, commit in {realm.member: realm.genesis, **realm.others}.items():
        yield _row({"kind": "member_state", "actor_id": account.actor_id}, commit, {"membership": "join"})
    for circle in realm.circles.values():
        value = {"id": circle.id, "realm_id": realm.id, "state": circle.state}
        yield _row({"kind": "circle", "circle_id": circle.id}, circle.revision, value)
    yield from map(_strand_row, realm.strands)
    yield from (_mls_row(group) for stream in realm.streams if (group := ledger.group_of(stream)))


def _revision(commit: Json) -> Json:
    return {"commit_id": commit["commit_id"], "stream_position": commit["stream_position"]}


def _row(selector: Json, commit: Json, value: Json) -> Json:
    return {
        "selector": selector,
        "source_stream_ref": commit["stream_ref"],
        "revision": _revision(commit),
        "value": value,
    }


def _strand_row(strand: Strand) -> Json:
    scope = strand.stream.ref
    value = {
        "id": strand.id,
        "realm_id": scope["realm_id"],
        "state": strand.state,
        "tracks": strand.tracks,
    }
    if strand.title is not None:
        value["metadata"] = {"title": strand.title}
    if "circle_id" in scope:
        value["scope_circle_id"] = scope["circle_id"]
    return _row({"kind": "strand", "strand_id": strand.id}, strand.revision, value)


def _mls_row(group: Group) -> Json:
    counters = {
        "epoch": group.epoch,
        "current_key_access_revision": group.revision,
        "covered_key_access_revision": group.covered_revision,
    }
    value: Json = {
        "effective_scope": group.stream.ref,
        "genesis_event_ref": group.epochs[0].state_ref,
        "current_mls_commit_event_ref": group.epochs[-1].state_ref,
        "public_tree_ref": group.material.refs["ratchet_tree_ref"],
    }
    if group.october:
        value |= counters
    else:
        value |= {"cipher_suite": group.cipher_suite, **{name: str(n) for name, n in counters.items()}}
    return _row({"kind": "mls_group", "scope_ref": group.stream.ref}, group.changed_by, value)
