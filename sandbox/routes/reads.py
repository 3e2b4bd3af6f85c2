"""Describe, and reading back Events, Realms and the account."""

import time

from sandbox.authority import login, pairing
from sandbox.routes.paging import paged
from sandbox.state.options import Dialect
from sandbox.state.station import Station
from sandbox.wire.calls import Call, Reply, reply
from sandbox.wire.encoding import timestamp
from sandbox.wire.problems import Refusal
from sandbox.wire.shapes import check_request_id, closed, matches, require

GATE_PATH = "/_arkret/gate/account"


def describe(station: Station, call: Call) -> Reply:
    if call.query.get("service_kind", "station") != "station":
        raise Refusal(400, "param_invalid", "this service is a station")
    auth_member = "auth_metadata" if station.options.dialect is Dialect.A else "authentication_metadata"
    limits = station.limiter.entries(station.options.dialect) if station.options.advertise_limit else []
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
        "rate_limit_policy": {"policy_version": "1", "entries": limits},
        "development_mode": False,
    }
    return reply(document | station.described_as)


def current_principal(station: Station, call: Call) -> Reply:
    account = station.authenticate(call).account
    body = closed(call.json, "the body", "request_id account_id")
    check_request_id(body["request_id"])
    if body["account_id"] != account.id:
        raise Refusal(403, "capability_denied", "account_id must be the grant's own account")
    return reply({**body, "principal_control_realm_id": account.control_realm_id})


def read_event(station: Station, call: Call) -> Reply:
    account = station.authenticate(call).account
    found = station.ledger.events.get(call.argument)
    if not (found and found.visible and station.ledger.joined(account, found.commit["realm_id"])):
        raise Refusal(404, "not_found")
    return reply(found.view)


def authority_bundle(station: Station, call: Call) -> Reply:
    """Anyone may ask, so this shows a Realm's first Event even to a member from whom it is withheld."""
    body = closed(call.json, "the body", "realm_id nonce")
    require(matches("[A-Za-z0-9_-]{22,128}", body["nonce"]), "nonce has 22 to 128 base64url characters")
    realm = station.ledger.realms.get(str(body["realm_id"]))
    if realm is None or realm.id == realm.member.control_realm_id:
        raise Refusal(404, "not_found")
    governor, now = realm.governor, timestamp(time.time())
    current = {"current_generation": governor.generation, "current_service_id": governor.service_id}
    assertion = {**body, **current}
    signature = governor.signature("ak.realm_authority_current_assertion.v1", assertion, now)
    return reply(
        {
            "realm_id": realm.id,
            "genesis_event": station.ledger.events[realm.genesis["event_ref"]].event,
            "genesis_commit": realm.genesis,
            "authority_transitions": [],
            **current,
            "current_route_record": {"service_id": governor.service_id, "service_kind": "station"},
            "realm_stream_head": realm.streams[0].head,
            "bundle_issued_at": now,
            "current_assertion": {**assertion, "signature": signature},
        }
    )


def list_strands(station: Station, call: Call) -> Reply:
    realm = station.ledger.require_joined(station.authenticate(call).account, call.argument)
    strands, onward = paged(station, call, realm.strands, station.options.page_size)
    rows = [
        {"strand_id": strand.id, "realm_id": realm.id, "state": strand.state}
        | {"is_default": strand is realm.strands[0]}
        | ({} if strand.title is None else {"title": strand.title})
        for strand in strands
    ]
    return reply({"realm_id": realm.id, "strands": rows, "total": len(realm.strands), **onward})
