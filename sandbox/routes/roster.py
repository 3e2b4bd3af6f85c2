"""A group's signed roster, which ties each leaf to a device, and the public state that it starts from."""

import math
import time
from dataclasses import replace

from sandbox.state.groups import Group, RosterEntry
from sandbox.state.station import Station
from sandbox.wire import keys
from sandbox.wire.calls import Call, Reply, reply
from sandbox.wire.encoding import Json, b64, canonical, digest, timestamp
from sandbox.wire.problems import Refusal
from sandbox.wire.shapes import closed, matches, require

FLAWS = ("omit_leaf", "manifest_signature", "attestation_signature", "records_digest")

_MANIFEST = "ak.mls_roster_authority_manifest.v1"
_GROUP = ("realm_id", "effective_scope", "mls_group_id")
_QUERY = (*_GROUP, "target_commit_event_ref", "target_epoch", "caller_actor_id")
_MATERIAL = ("epoch", "group_state_event_id", "group_info_ref", "ratchet_tree_ref")


def roster(station: Station, call: Call) -> Reply:
    group, body = _asked_group(station, call, "", "cursor")
    if group.roster_failures > 0:
        group.roster_failures -= 1
        raise Refusal(503, "revision_unavailable", "an attestation has yet to arrive")
    target, size = int(body["target_epoch"]), station.options.roster_page
    if target not in group.issued_rosters:
        group.issued_rosters[target] = _issue(station, group, {name: body[name] for name in _QUERY})
    manifest, entries = group.issued_rosters[target]

    # A cursor names the group's epoch, so that a Commit between two pages voids it.
    cursors = [f"ak:cursor:{group.epoch}-{target}-{index}" for index in range(manifest["page_count"])]
    if "cursor" in body and body["cursor"] not in cursors[1:]:
        raise Refusal(400, "cursor_invalid", "the cursor is not of this roster, or the group has moved on")
    index = cursors.index(body.get("cursor", cursors[0]))
    shown = entries[index * size : (index + 1) * size]
    page = {"manifest": manifest, "page_index": index, "records": [entry.record for entry in shown]}
    if index + 1 < len(cursors):
        page["next_cursor"] = cursors[index + 1]
    answer = {
        "roster": page,
        "manifest_signing_key": station.signing_key_of(station.ledger.realm_of(group.stream).governor),
        "add_signing_keys": _key_rows(shown, "add"),
    }
    recoveries = _key_rows(shown, "recovery")
    return reply({**answer, "recovery_signing_keys": recoveries} if recoveries else answer)


def material(station: Station, call: Call) -> Reply:
    group, body = _asked_group(station, call, " ".join(_MATERIAL), "")
    epoch = _epoch(body["epoch"])
    kept = group.kept_material.get(epoch)
    named = {name: body[name] for name in _MATERIAL[1:]}
    if kept is None or named != {"group_state_event_id": group.epochs[epoch].state_ref, **kept.refs}:
        raise Refusal(404, "not_found")
    suffix = station.options.names.material_suffix
    blobs = {f"group_info_{suffix}": b64(kept.group_info), f"ratchet_tree_{suffix}": b64(kept.tree)}
    return reply({name: body[name] for name in (*_GROUP, *_MATERIAL)} | blobs)


def _asked_group(station: Station, call: Call, required: str, optional: str) -> tuple[Group, Json]:
    account = station.authenticate(call).account
    body = closed(call.json, "the body", f"{' '.join(_QUERY)} {required}", optional)
    target = _epoch(body["target_epoch"])
    if body["caller_actor_id"] != account.actor_id:
        raise Refusal(403, "capability_denied", "the caller must be the session's actor")
    realm = station.ledger.require_joined(account, str(body["realm_id"]))
    stream = next((stream for stream in realm.streams if stream.ref == body["effective_scope"]), None)
    group = station.ledger.group_of(stream) if stream else None
    if (
        group is None
        or group.id != body["mls_group_id"]
        or target > group.epoch
        or group.epochs[target].state_ref != body["target_commit_event_ref"]
    ):
        raise Refusal(404, "not_found")
    return group, body


def _epoch(value: object) -> int:
    require(matches("0|[1-9][0-9]{0,18}", value), "an epoch must be a decimal string")
    return int(str(value))


def _key_rows(entries: list[RosterEntry], kind: str) -> list[Json]:
    return [
        {"record_digest": digest(canonical(entry.record)), **entry.signing_keys}
        for entry in entries
        if entry.record["kind"] == kind
    ]


def _issue(station: Station, group: Group, query: Json) -> tuple[Json, list[RosterEntry]]:
    """The roster as far as the target's Commit, with the flaw that the group has been told to give it."""
    realm, flaw = station.ledger.realm_of(group.stream), group.roster_flaw
    entries = [entry for entry in group.roster if entry.epoch <= int(query["target_epoch"])]
    if flaw in ("omit_leaf", "attestation_signature"):
        entries = _spoil_an_add(group, entries, omit=flaw == "omit_leaf")
    records = [entry.record for entry in entries]
    unsigned = {
        **query,
        **group.kept_material[0].refs,
        "governance_station_id": realm.governor.service_id,
        "genesis_event_ref": group.epochs[0].state_ref,
        "authority_head_commit_event_ref": group.epochs[-1].state_ref,
        station.options.names.record_count: len(records),
        "page_count": math.ceil(len(records) / station.options.roster_page),
        "records_digest": digest(canonical(records[1:] if flaw == "records_digest" else records)),
        "issued_at": timestamp(time.time()),
    }
    manifest = station.signed(realm.governor, _MANIFEST, unsigned)
    return keys.spoilt(manifest) if flaw == "manifest_signature" else manifest, entries


def _spoil_an_add(group: Group, entries: list[RosterEntry], omit: bool) -> list[RosterEntry]:
    """The victim is the earliest added member that is still there, so another than the reader if there is one."""
    for index, entry in enumerate(entries):
        if entry.record["kind"] == "add" and group.leaves_of(entry.member.device):
            record = {**entry.record, "attestation": keys.spoilt(entry.record["attestation"])}
            return [
                *entries[:index],
                *([] if omit else [replace(entry, record=record)]),
                *entries[index + 1 :],
            ]
    return entries
