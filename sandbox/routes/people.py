"""A Realm's members and their profiles, and the holder's contacts and direct conversations."""

from sandbox.routes.paging import asked_limit, paged
from sandbox.state.accounts import Account
from sandbox.state.realms import Direct
from sandbox.state.station import Station
from sandbox.wire.calls import Call, Reply, reply
from sandbox.wire.encoding import Json, canonical
from sandbox.wire.problems import Refusal
from sandbox.wire.shapes import closed, require

_MOST_PROFILES = 64


def read_realm(station: Station, call: Call) -> Reply:
    realm = station.ledger.require_joined(station.authenticate(call).account, call.argument)
    members = [account.actor_id for account in (realm.member, *realm.others)]
    return reply(
        {"realm_id": realm.id, "member_ids": members, "archived": False, "frozen": False, "deleted": False}
    )


def read_circle(station: Station, call: Call) -> Reply:
    """Nobody joins a Circle here but the holder who made it."""
    account = station.authenticate(call).account
    for realm_id in account.realm_ids:
        if circle := station.ledger.realms[realm_id].circles.get(call.argument):
            return reply({"realm_id": realm_id, "state": circle.state, "member_ids": [account.actor_id]})
    raise Refusal(404, "not_found")


def profiles(station: Station, call: Call) -> Reply:
    account = station.authenticate(call).account
    body = closed(call.json, "the body", "realm_id actor_ids")
    asked = body["actor_ids"]
    require(isinstance(asked, list) and 1 <= len(asked) <= _MOST_PROFILES, "actor_ids takes 1 to 64 actors")
    realm = station.ledger.require_joined(account, str(body["realm_id"]))
    local = [member for member in (account, *realm.others) if member.id["station_id"] == station.service_id]
    known = {canonical(member.actor_id): member for member in local}
    found, failures = [], []
    for key, actor_id in {canonical(actor_id): actor_id for actor_id in asked}.items():
        if member := known.get(key):
            profile = {"display_name": member.name, **({"handle": member.handle} if member.handle else {})}
            found.append(
                {"actor_id": actor_id, "actor_profile": profile, "profile_event": {}, "profile_commit": {}}
            )
        else:
            failures.append({"actor_id": actor_id, "reason": "profile_unavailable"})
    return reply({"profiles": found, **({"failures": failures} if failures else {})})


def contacts(station: Station, call: Call) -> Reply:
    account = station.authenticate(call).account
    page, onward = paged(station, call, list(account.contacts), asked_limit(call, 50, 200))
    rows = []
    for contact in page:
        row = {"peer": _peer(contact), "state": "accepted"}
        if direct := _conversation(station, account, contact):
            row["direct_conversation"] = {**direct.coordinates, "state": direct.state}
        rows.append(row)
    return reply({"contacts": rows, **onward})


def resolve_direct(station: Station, call: Call) -> Reply:
    account = station.authenticate(call).account
    peer = closed(call.json, "the body", "peer")["peer"]
    contact = next((contact for contact in account.contacts if _peer(contact) == peer), None)
    if contact is None:
        raise Refusal(404, "not_found")
    direct = _conversation(station, account, contact)
    if direct is None or direct.suspended:
        return reply({"state": direct.state if direct else "creation_required"})
    state_ref = station.ledger.groups[direct.coordinates["realm_id"]].epochs[-1].state_ref
    coordinates = {**direct.coordinates, "pair_key": direct.pair_key}
    return reply({"state": direct.state, "coordinates": coordinates, "group_state_ref": state_ref})


def _peer(contact: Account) -> Json:
    return {"kind": "human", "account_id": contact.id}


def _conversation(station: Station, account: Account, contact: Account) -> Direct | None:
    realm_id = account.contacts[contact]
    return station.ledger.realms[realm_id].direct if realm_id else None
