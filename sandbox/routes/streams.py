"""Listing a Realm's streams, and reading a stream's commits page by page."""

from sandbox.routes.paging import asked_limit, paged
from sandbox.state.station import Station
from sandbox.wire.calls import Call, Reply, reply
from sandbox.wire.problems import Refusal
from sandbox.wire.shapes import check_id, closed, require

_BOUNDS = ("after_position", "before_position")


def list_streams(station: Station, call: Call) -> Reply:
    realm = station.ledger.require_joined(station.authenticate(call).account, call.argument)
    streams, onward = paged(station, call, realm.streams, asked_limit(call, 100, 500))
    rows = [
        {"stream_ref": stream.ref, "next_position": len(stream.event_ids)}
        | ({"head_commit_ref": stream.head["commit_id"]} if stream.head else {})
        for stream in streams
    ]
    return reply({"realm_id": realm.id, "streams": rows, **onward})


def scan(station: Station, call: Call) -> Reply:
    account = station.authenticate(call).account
    require(isinstance(call.json, dict), "the body must be an object")
    # A bound is the one member that may be null, which stands for that end of the stream.
    bounds = {name: call.json[name] for name in _BOUNDS if name in call.json}
    rest = {name: value for name, value in call.json.items() if name not in bounds}
    body = closed(rest, "the body", "realm_id stream_ref limit")
    check_id(body["realm_id"], "realm")
    require(type(body["limit"]) is int and 1 <= body["limit"] <= 1000, "limit must be 1 to 1000")
    require(len(bounds) == 1, "the body takes exactly one of after_position and before_position")
    [(side, bound)] = bounds.items()
    require(bound is None or (type(bound) is int and bound >= 0), f"{side} must be a position or null")

    realm = station.ledger.joined(account, body["realm_id"])
    stream = next((s for s in realm.streams if s.ref == body["stream_ref"]), None) if realm else None
    if stream is None:
        raise Refusal(404, "not_found")

    if side == "after_position":
        event_ids = stream.event_ids[0 if bound is None else bound + 1 :]
    else:
        event_ids = stream.event_ids[:bound][::-1]
    views = [station.ledger.events[event_id].view for event_id in event_ids[: body["limit"]]]
    return reply({"committed_events": views, "truncated": len(views) < len(event_ids)})
