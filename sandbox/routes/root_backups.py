"""Storing the backup of an epoch's root, and the two reads that a device needs to make one."""

import time

from cryptography.exceptions import InvalidTag
from nacl.exceptions import CryptoError

from sandbox.mls import arkret
from sandbox.state.accounts import DEVICE_GENERATION, Account, Device
from sandbox.state.records import Unreadable
from sandbox.state.recovery import PolicyState
from sandbox.state.station import Station
from sandbox.wire import backups, hpke, keys
from sandbox.wire.calls import Call, Reply, reply
from sandbox.wire.encoding import Json, b64, canonical, timestamp, unb64
from sandbox.wire.problems import Refusal
from sandbox.wire.shapes import closed, require

_MOST_KEY_BYTES = 128
_DAY = 24 * 3600


def recovery_policy(station: Station, call: Call) -> Reply:
    account = station.authenticate(call).account
    recovery = account.recovery
    if recovery.state is PolicyState.NONE:
        return reply({"active_policy": None})
    ends = (
        account.created_at - _DAY
        if recovery.state is PolicyState.EXPIRED
        else account.created_at + 365 * _DAY
    )
    window = {"not_before": timestamp(account.created_at - 2 * _DAY), "expires_at": timestamp(ends)}
    sealing_key = {
        "key_agreement_ref": recovery.key_ref,
        "hpke_suites": [backups.HPKE_SUITE],
        "public_key_multibase": recovery.named_key,
    }
    method = {"kind": "recovery_unlock", "keys": [{**window, "backup_hpke": sealing_key | window}]}
    policy = {"policy_id": recovery.policy_id, "version": recovery.version, "methods": [method]}
    return reply({"active_policy": policy})


def query_keys(station: Station, call: Call) -> Reply:
    account = station.authenticate(call).account
    asked = closed(call.json, "the body", "device_keys")["device_keys"]
    require(isinstance(asked, list), "device_keys must be an array")
    found, failures = [], []
    for entry in asked:
        closed(entry, "an entry", "account_id device_ids")
        require(isinstance(entry["device_ids"], list), "device_ids must be an array")
        if entry["account_id"] != account.id:
            failures.append({"account_id": entry["account_id"], "reason_code": "not_found"})
            continue
        active = [d for d in account.devices.values() if not d.revoked and d.id in entry["device_ids"]]
        found.append({"account_id": account.id, "device_keys": {d.id: _key_row(account, d) for d in active}})
    return reply({"device_keys": found, **({"failures": failures} if failures else {})})


def _key_row(account: Account, device: Device) -> Json:
    now = time.time()
    projection = {
        "device_authorize_event_id": device.authorization_ref,
        "authorized_generation_ref": DEVICE_GENERATION,
        "device_signing_key_did": "did:key:" + keys.multibase(keys.ED25519 + bytes(device.verify_key)),
        "hpke_key": keys.multibase(keys.X25519 + device.hpke_key),
        "device_status": "active",
        "attested_at": timestamp(now),
        "expires_at": timestamp(now + 300),
        "authorization_window": {"not_before": timestamp(account.created_at)},
    }
    return {
        "signer_evidence_ref": device.authorization_ref,
        "algorithms": [backups.HPKE_SUITE],
        "trust_algorithms": ["Ed25519"],
        "device_projection": projection,
    }


def put_backup(station: Station, call: Call) -> Reply:
    account = station.authenticate(call).account
    key = call.headers.get("Idempotency-Key", "")
    if not 1 <= len(key.encode()) <= _MOST_KEY_BYTES:
        raise Refusal(400, "param_invalid", f"send an Idempotency-Key of at most {_MOST_KEY_BYTES} bytes")
    envelope = backups.check_root_backup(call.json)
    backup_id = envelope["backup_id"]
    require(backup_id == call.argument, "backup_id differs from the path")
    if envelope["actor_id"] != account.actor_id:
        raise Refusal(403, "capability_denied", "the actor must be the session's")
    _check_signer(account, envelope)

    known = next((other for other in account.backups if other["backup_id"] == backup_id), None)
    if account.backup_keys.get(key, backup_id) != backup_id or known not in (None, envelope):
        raise Refusal(409, "duplicate_conflict", "the key or the id was used with other bytes")
    status = "duplicate" if known else "accepted"
    if not known:
        _check_basis(account, envelope)
        _check_series(account, envelope)
        account.backups.append(envelope)
        account.root_backups[backup_id] = envelope
        account.active_series_id = account.active_series_id or envelope["series_id"]
        if why := _why_unreadable(station, account, envelope):
            station.unreadable.append(Unreadable(account.name, backup_id, why))
    account.backup_keys[key] = backup_id
    answer = {"status": status, "backup_id": backup_id, "ciphertext_digest": envelope["ciphertext_digest"]}
    return reply(answer, answer=status)


def _check_signer(account: Account, envelope: Json) -> None:
    proof = envelope["signature_proof"]
    device = account.active_device(str(proof["verification_method"]))
    if not keys.verifies(device.verify_key, backups.signed_bytes(envelope), proof["signature"]):
        raise Refusal(401, "signature_invalid", "the backup's signature does not verify")
    named = (proof["device_id"], envelope.get("device_id", device.id), proof["device_authorize_event_id"])
    if named != (device.id, device.id, device.authorization_ref):
        raise Refusal(403, "device_unauthorized", "the backup does not cite its signer's authorisation")


def _check_basis(account: Account, envelope: Json) -> None:
    source, recovery = envelope["source_commit_ref"], account.recovery
    if (
        source["realm_commit_id"] not in account.control_commit_ids
        or source["device_generation_ref"] != DEVICE_GENERATION
    ):
        raise Refusal(409, "backup_revision_stale", "source_commit_ref is not the account's")
    if not recovery.is_cited_by(envelope) or envelope["encryption"]["recipient_key_ref"] != recovery.key_ref:
        raise Refusal(409, "recovery_policy_mismatch", "the policy or its key is not the one in force")


def _check_series(account: Account, envelope: Json) -> None:
    tail = account.tail_of(envelope["series_id"])
    named = {name: envelope[name] for name in ("supersedes_id", "supersedes_digest") if name in envelope}
    if envelope["series_sequence"] != (backups.sequence_of(tail) + 1 if tail else 0):
        reason = "series_seq_not_monotonic"
    elif named == backups.succession(tail):
        return
    elif "supersedes_id" in named and all(b["backup_id"] != named["supersedes_id"] for b in account.backups):
        reason = "series_predecessor_not_found"
    else:
        reason = "series_chain_broken"
    raise Refusal(409, "conflict", "the backup does not follow its series' tail", reason_code=reason)


def _why_unreadable(station: Station, account: Account, envelope: Json) -> str | None:
    """No real Station can tell whether a restore from the Recovery Key would find the right roots in it."""
    try:
        plaintext = open_backup(account.recovery.private_key, envelope)
    except (InvalidTag, CryptoError):
        return "the Recovery Key does not open it"
    items = []
    for item in envelope["contents"]:
        context = item["root_context"]
        group = station.ledger.groups.get(arkret.scope_id(context["effective_scope"]))
        root = group.root_at(context) if group else None
        if root is None or (root.context, root.ref) != (context, item["root_ref"]):
            return "it lists a root that no epoch has"
        items.append({**item, "root_base64url": b64(root.secret)})
    expected = {name: envelope[name] for name in ("backup_id", "backup_kind", "series_id", "series_sequence")}
    expected |= {"schema": "ak.schema.key_backup_plaintext.v1", "items": items}
    return None if plaintext == canonical(expected) else "it does not hold the roots that it lists"


def open_backup(private_key: bytes, envelope: Json) -> bytes:
    enc = unb64(envelope["encryption"]["aead"]["enc"]) or b""
    receiver = hpke.receiver(hpke.Aead.CHACHA20_POLY1305, private_key, enc, backups.hpke_info(envelope))
    return receiver.open(unb64(envelope["ciphertext"]) or b"", backups.hpke_aad(envelope))
