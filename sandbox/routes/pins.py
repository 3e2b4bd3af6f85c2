"""Admitting a pin Event: scope safety first, then what it expects of the roster."""

from sandbox.routes.ciphertext import check_encryption, spend_salts
from sandbox.state.accounts import Device
from sandbox.state.commits import Stream
from sandbox.state.realms import Ledger, Realm
from sandbox.wire.encoding import Json
from sandbox.wire.problems import Refusal
from sandbox.wire.shapes import retype


def commit_pin(ledger: Ledger, realm: Realm, device: Device, event: Json) -> Json:
    payload = event["payload"]
    home, target = payload["pin_scope"]["id"], payload["target_ref"]
    stream = _home_stream(ledger, realm, home)
    # One answer for every miss, so that it tells nobody whether the target exists.
    if (
        stream is None
        or stream.ref != event["scope_ref"]
        or _object_scope(ledger, realm, target) not in (stream.ref, realm.streams[0].ref)
    ):
        raise Refusal(404, "not_found")
    group = ledger.group_of(stream)
    check_encryption(group, realm.member, device, payload)

    rank = stream.pin_ranks.get((home, target))
    if event["kind"] == "ak.pin.reorder" and rank is None:
        raise Refusal(
            409, "failed_precondition", "the target is not pinned", reason_code="pin_target_not_pinned"
        )
    is_in_conflict = any((home, target) in other.pin_ranks for other in realm.streams if other is not stream)
    if "expected_rank" in payload and (is_in_conflict or payload["expected_rank"] != rank):
        raise Refusal(409, "failed_precondition", "the pin does not have the expected rank")

    stream.pin_ranks[home, target] = payload.get("rank")
    if group:
        spend_salts(group, device, payload)
    return ledger.append(stream, event)


def _home_stream(ledger: Ledger, realm: Realm, home: str) -> Stream | None:
    if strand := ledger.strands.get(home):
        return strand.stream if strand in realm.strands else None
    return next((s for s in realm.streams if s.ref.get("circle_id", realm.id) == home), None)


def _object_scope(ledger: Ledger, realm: Realm, target: str) -> Json | None:
    if strand := ledger.strands.get(target):
        return strand.stream.ref
    if target in realm.message_rows:
        return dict(ledger.events[retype(target, "event")].event["scope_ref"])
    return None
