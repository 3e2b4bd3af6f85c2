"""Describe, and reading back Events, Realms and the account."""

import time

from sandbox import login, pairing
from sandbox.accounts import Account
from sandbox.calls import Call, Reply, reply
from sandbox.commits import Stream
from sandbox.encoding import Json, canonical, timestamp
from sandbox.options import Dialect
from sandbox.problems import Refusal
from sandbox.realms import Realm, Strand
from sandbox.shapes import UUID7, closed, content_id, matches, require
from sandbox.station import Station

GATE_PATH = "/_arkret/gate/account"


def describe(station: Station, call: Call) -> Reply:
    if call.query.get("service_kind", "station") != "station":
        raise Refusal(400, "param_invalid", "this service is a station")
    auth_member = "auth_metadata" if station.options.dialect is Dialect.A else "authentication_metadata"
    document = {
        "protocol_version": "1.0",
        "service_kind": "station",
        "service_id": station.service_id,
        "trust_domain": "ak:trust_domain:sandbox.example",
        "transport_bindings": [
            {"kind": "http_json", "base_url": station.url + "/", "extension_profile_required": None}
        ],
        "supported_operation_bundles": [
            "ak.operation_bundle.station.describe.v1",
            "ak.operation_bundle.station.http_core.v1",
            pairing.BUNDLE,
        ],
        auth_member: {
            "account_authority": {"origin": station.url, "gate_account_base_url": station.url + GATE_PATH},
            "methods": [
                {"method": "passkey", "grant_exchange": {"kind": "account_handoff"}},
                login.method(station),
            ],
            "did_binding_methods": ["session_dpop"],
        },
        "supported_profiles": [],
        "supported_features": [],
        "limits": {},
        "rate_limit_policy": station.limiter.policy(),
        "development_mode": False,
    }
    return reply(document | station.described_as)


def current_principal(station: Station, call: Call) -> Reply:
    account = station.authenticate(call).account
    body = closed(call.json, "the body", "request_id account_id")
    require(matches(f"ak:request:{UUID7}", body["request_id"]), "request_id must be ak:request:<uuidv7>")
    if body["account_id"] != account.id:
        raise Refusal(403, "capability_denied", "account_id must be the grant's own account")
    return reply({**body, "principal_control_realm_id": account.control_realm_id})


def read_event(station: Station, call: Call) -> Reply:
    account = station.authenticate(call).account
    found = station.ledger.events.get(call.argument)
    if not (found and found.visible and station.ledger.joined(account, found.commit["realm_id"])):
        raise Refusal(404, "not_found")
    return reply({"commit": found.commit, "event": found.event})


def list_strands(station: Station, call: Call) -> Reply:
    realm = _realm(station, station.authenticate(call).account, call.argument)
    cursor = call.query.get("cursor", "ak:cursor:0")
    if not matches("ak:cursor:[0-9]{1,9}", cursor):
        raise Refusal(400, "param_invalid", "cursor is not one that this list gave")
    start = int(cursor.removeprefix("ak:cursor:"))
    end = start + station.options.page_size
    rows = [
        {"strand_id": strand.id, "realm_id": realm.id, "state": strand.state}
        | {"is_default": strand is realm.strands[0]}
        | ({} if strand.title is None else {"title": strand.title})
        for strand in realm.strands[start:end]
    ]
    total = len(realm.strands)
    page = {"realm_id": realm.id, "strands": rows, "total": total, "has_more": end < total}
    return reply({**page, "next_cursor": f"ak:cursor:{end}"} if end < total else page)


def snapshot(station: Station, call: Call) -> Reply:
    account = station.authenticate(call).account
    if "realm_id" not in call.query:
        raise Refusal(400, "param_missing", "realm_id is required")
    realm = _realm(station, account, call.query["realm_id"])
    now = timestamp(time.time())
    document: Json = {
        "realm_id": realm.id,
        "governance_generation": station.authority.generation,
        "visible_stream_heads": [
            {"stream_ref": stream.ref, **_revision(stream.head)} for stream in realm.streams if stream.head
        ],
        "current_state_entries": [
            _row({"kind": "realm_genesis"}, realm.genesis, {"purpose": realm.purpose}),
            *(_strand_row(strand) for strand in realm.strands),
            *(_mls_row(stream, stream.mls_genesis) for stream in realm.streams if stream.mls_genesis),
        ],
        "retention_and_history_floor": {},
        "created_at": now,
    }
    document["snapshot_id"] = content_id("realm_snapshot", canonical(document))
    signature = station.authority.signature("ak.realm_snapshot_signature.v1", document, now)
    return reply({**document, "signature": signature})


def _realm(station: Station, account: Account, realm_id: str) -> Realm:
    if realm := station.ledger.joined(account, realm_id):
        return realm
    raise Refusal(404, "not_found")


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
        "tracks": {"discussion": {}},
    }
    if "circle_id" in scope:
        value["scope_circle_id"] = scope["circle_id"]
    return _row({"kind": "strand", "strand_id": strand.id}, strand.revision, value)


def _mls_row(stream: Stream, genesis: Json) -> Json:
    value = {
        "effective_scope": stream.ref,
        "epoch": 0,
        "genesis_event_ref": genesis["event_ref"],
        "current_mls_commit_event_ref": genesis["event_ref"],
        "current_key_access_revision": 0,
        "covered_key_access_revision": 0,
        "public_tree_ref": "ak:blob:" + genesis["signature"]["signed_digest"],
    }
    return _row({"kind": "mls_group", "scope_ref": stream.ref}, genesis, value)
