"""Adding a holder, or giving a known one new credentials."""

import json
import os
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from sqlalchemy import insert, select, update

from dispatch.errors import Conflict, DamagedHolder, command
from dispatch.model.bundle import Bundle, Grant
from dispatch.model.claims import Duty
from dispatch.model.stations import StationIdentity
from dispatch.when.durations import HOUR
from persistence.db.database import Transaction
from persistence.db.queries import Query
from persistence.db.sealing import KEY_BYTES, Key, Keyring
from persistence.store.holders.membership import align_membership, retry_groups
from persistence.store.shared.locks import lock_fleet, lock_holder
from persistence.store.shared.rows import to_bundle, to_channel, to_identity
from persistence.store.shared.wakeups import wake_duties
from persistence.tables import holders, stations

_ADD_DUTIES = Query(
    "INSERT INTO duties (holder_id, duty) SELECT :holder_id, v.duty FROM {rows} WHERE true ON CONFLICT DO NOTHING",
    rows="duty text",
)

# A holder that does not exist yet has no row to lock. Other advisory locks have keys too large for a CRC.
_LOCK_NAME = Query("SELECT 1 /*pg , pg_advisory_xact_lock(CAST(:crc AS bigint)) */")
_LOCK_BY_NAME = Query("SELECT id FROM holders WHERE name = :name /*pg FOR NO KEY UPDATE */")

_SAME_ACCOUNT = "h.principal_id = :principal AND s.service_id = :service"
_BY_ACCOUNT_OR_NAME = Query(
    f"""
    SELECT h.id, h.name, true AS same_account FROM stations AS s CROSS JOIN holders AS h
    WHERE h.station_id = s.id AND {_SAME_ACCOUNT}
    UNION ALL
    SELECT h.id, h.name, {_SAME_ACCOUNT} FROM holders AS h JOIN stations AS s ON s.id = h.station_id
    WHERE h.name = :name
    """
)

# After a new data key, the next sync takes these entries for news, and seals their plans anew.
_READ_PLANS_AGAIN = Query(
    """
    UPDATE entries SET status = 'unreadable'
    WHERE holder_id = :holder_id AND status = 'live' AND (lane IS NOT NULL OR key IN (
        SELECT entry_key FROM deliveries WHERE holder_id = :holder_id AND state = 'scheduled'))
    """
)

# Until that sync, deliveries would fail for want of a plan that opens. With a failure counted, only it wakes them.
_AWAIT_PLANS = Query(
    f"""
    UPDATE deliveries SET wake_at = greatest(wake_at, {{now}} + {HOUR}), failures = failures + 1
    WHERE holder_id = :holder_id AND state = 'scheduled' AND entry_key IS NOT NULL
    """
)


def add_or_replace(
    tx: Transaction, keyring: Keyring, bundle: Bundle, station: StationIdentity, control_realm_id: str
) -> int:
    # A holder is locked before the fleet. With the name locked, no other add can create the holder meanwhile.
    tx.run(_LOCK_NAME, crc=zlib.crc32(bundle.name.encode()))
    tx.run(_LOCK_BY_NAME, name=bundle.name)
    # Adding is rare, so one lock for all of it is the simplest way to keep names and accounts unique.
    master_key_id = lock_fleet(tx, keyring)
    common = {"station_id": _record_station(tx, station), "control_realm_id": control_realm_id}
    values = common | grant_times(bundle.grant, tx.now)
    known_id = _find_known(tx, bundle)
    if known_id is None:
        holder_id = _insert(tx, keyring, bundle, master_key_id, values)
    else:
        holder_id = _replace(tx, keyring, bundle, known_id, values)
    align_membership(tx, keyring, holder_id, bundle)
    start_duties(tx, holder_id, _first_duties(bundle) if known_id is None else Duty)
    return holder_id


def _first_duties(bundle: Bundle) -> list[Duty]:
    """The others work on deliveries and series, and whatever makes one of those wakes them."""
    return [Duty.REFRESH, Duty.FEED, Duty.SYNC, *([Duty.GROUPS] if bundle.recovery_public_key else [])]


def start_duties(tx: Transaction, holder_id: int, due: Iterable[Duty] = Duty) -> None:
    tx.run(_ADD_DUTIES, [(duty.value,) for duty in Duty], holder_id=holder_id)
    wake_duties(tx, ((holder_id, duty, tx.now) for duty in due))
    retry_groups(tx, holder_id)


def _insert(
    tx: Transaction, keyring: Keyring, bundle: Bundle, master_key_id: str, common: dict[str, Any]
) -> int:
    data_key = os.urandom(KEY_BYTES)
    added = insert(holders).values(
        name=bundle.name,
        principal_id=bundle.account_id.principal_id,
        added_at=tx.now,
        device_added_at=tx.now,
        master_key_id=master_key_id,
        data_key=keyring.wrap(master_key_id, data_key),
        bundle=Key(data_key).seal(bundle.to_bytes(), "bundle"),
        **common,
    )
    return int(tx.execute(added.returning(holders.c.id)).scalar_one())


def _replace(
    tx: Transaction, keyring: Keyring, bundle: Bundle, holder_id: int, common: dict[str, Any]
) -> int:
    row = lock_holder(tx, holder_id)
    key = _usable_key(tx, keyring, row)
    # A new baseline reads every entry again, which is how those under a new secret get opened.
    values = common | {
        "device_added_at": tx.now,
        "refresh_request": None,
        "feed_cursor": None,
        "feed_has_baseline": False,
        "followed_at": None,
    }
    try:
        to_channel(row, key)
    except DamagedHolder:
        values |= {"channel": None, "channel_type": None}
    try:
        earlier = to_bundle(row, key)
    except DamagedHolder:
        bundle = _keeping_secrets_of_damaged(bundle, key.open(row.bundle, "bundle"))
    else:
        bundle = bundle.keeping_secrets_of(earlier)
        if earlier.device_id == bundle.device_id:
            del values["device_added_at"]
        if earlier.grant.session_grant == bundle.grant.session_grant:
            del values["refresh_request"]
    update_holder(tx, holder_id, bundle=key.seal(bundle.to_bytes(), "bundle"), pause_reason=None, **values)
    return holder_id


def _usable_key(tx: Transaction, keyring: Keyring, row: Any) -> Key:
    """Returns the holder's data key, or a new one in place of one that is damaged."""
    with suppress(DamagedHolder):
        return keyring.key_of(row)
    data_key = os.urandom(KEY_BYTES)
    update_holder(tx, row.id, data_key=keyring.wrap(row.master_key_id, data_key))
    tx.run(_READ_PLANS_AGAIN, holder_id=row.id)
    tx.run(_AWAIT_PLANS, holder_id=row.id)
    return Key(data_key)


def update_holder(tx: Transaction, holder_id: int, **values: Any) -> None:
    """The new version tells a worker that its copy of the holder is out of date."""
    this_holder = update(holders).where(holders.c.id == holder_id)
    tx.execute(this_holder.values(version=holders.c.version + 1, **values))


def _keeping_secrets_of_damaged(bundle: Bundle, opened: bytes | None) -> Bundle:
    """A stored bundle that is not valid may still have the only copy of an earlier account secret."""
    with suppress(ValueError, LookupError, TypeError):
        stored = json.loads(opened or b"")
        secrets = {name: stored[name] for name in ("account_secret", "earlier_account_secrets")}
        salvaged = Bundle.model_validate_json(json.dumps(json.loads(bundle.to_bytes()) | secrets))
        return bundle.keeping_secrets_of(salvaged)
    return bundle


def grant_times(grant: Grant, now: int) -> dict[str, int]:
    return {"grant_expires_at": grant.expiry, "refresh_at": (now + grant.expiry) // 2}


def _record_station(tx: Transaction, identity: StationIdentity) -> int:
    row = tx.execute(select(stations).where(stations.c.url == identity.url)).first()
    if row is None:
        added = insert(stations).values(asdict(identity)).returning(stations.c.id)
        return int(tx.execute(added).scalar_one())
    if to_identity(row) != identity:
        tx.execute(update(stations).where(stations.c.id == row.id).values(asdict(identity)))
    return int(row.id)


def _find_known(tx: Transaction, bundle: Bundle) -> int | None:
    account = bundle.account_id
    rows = tx.run(
        _BY_ACCOUNT_OR_NAME, principal=account.principal_id, service=account.station_id, name=bundle.name
    )
    with_name = command("holder add", "name")
    for row in rows:
        if row.name != bundle.name:
            raise Conflict(f"That account is already held as {row.name}", f"use that name, with {with_name}")
        if not row.same_account:
            raise Conflict(
                f"Another account is already held as {row.name}", f"choose another name, with {with_name}"
            )
    return int(rows[0].id) if rows else None
