"""Holders, their sealed credentials, and the Stations that they live on."""

import json
import os
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from sqlalchemy import insert, select, update

from dispatch.errors import BadInput, Conflict, DamagedHolder, command
from dispatch.model.bundle import Bundle, Grant
from dispatch.model.channels import Channel
from dispatch.model.claims import Claim, Duty
from dispatch.model.holders import CHANNEL_DAMAGED, PAUSED_BY_HAND, Holder
from dispatch.model.notices import Notice, NoticeType
from dispatch.model.stations import StationIdentity
from dispatch.when.durations import HOUR
from persistence.db.database import Transaction
from persistence.db.queries import Query
from persistence.db.sealing import KEY_BYTES, Key
from persistence.store.pipeline import READ_HOLDER
from persistence.store.shared.locks import StoreBase
from persistence.store.shared.rows import to_bundle, to_channel, to_holder, to_identity
from persistence.tables import fleet, holders, stations

_ADD_DUTIES = Query(
    "INSERT INTO duties (holder_id, duty) SELECT :holder_id, v.duty FROM {rows} WHERE true ON CONFLICT DO NOTHING",
    rows="duty text",
)

_LOCK_BY_NAME = Query("SELECT id FROM holders WHERE name = :name /*pg FOR NO KEY UPDATE */")

# The next sync then takes these for news, and seals their plans anew.
_READ_PLANS_AGAIN = Query(
    """
    UPDATE entries SET status = 'unreadable'
    WHERE holder_id = :holder_id AND status = 'live' AND (lane IS NOT NULL OR key IN (
        SELECT entry_key FROM deliveries WHERE holder_id = :holder_id AND state = 'scheduled'))
    """
)

# Meanwhile they would fail for want of a plan that opens. With a failure counted, only that sync wakes them early.
_AWAIT_PLANS = Query(
    f"""
    UPDATE deliveries SET wake_at = greatest(wake_at, {{now}} + {HOUR}), failures = failures + 1
    WHERE holder_id = :holder_id AND state = 'scheduled' AND entry_key IS NOT NULL
    """
)


class HolderStore(StoreBase):
    def check_master_key(self) -> None:
        """The first key used with a database is recorded, and any other is refused from then on."""
        with self.database.transaction(writes=False) as tx:
            recorded = tx.connection.scalar(select(fleet.c.master_key_id))
        if recorded is None:
            with self.database.transaction() as tx:
                recorded = self._lock_fleet(tx)
        if not self.keyring.has(recorded):
            raise BadInput(
                "The master key is not the one that this database is sealed with",
                "set SENDLATER_MASTER_KEY to the right one",
            )

    def holder(self, holder_id: int) -> Holder | None:
        with self.database.transaction(writes=False) as tx:
            rows = tx.run(READ_HOLDER, holder_id=holder_id)
        return to_holder(rows[0], self._key(rows[0])) if rows else None

    def station_id(self, url: str) -> int | None:
        with self.database.transaction(writes=False) as tx:
            found: int | None = tx.connection.scalar(select(stations.c.id).where(stations.c.url == url))
        return found

    def pinned_identity(self, url: str) -> StationIdentity | None:
        with self.database.transaction(writes=False) as tx:
            row = tx.connection.execute(select(stations).where(stations.c.url == url)).first()
        return to_identity(row) if row else None

    def save_holder(self, bundle: Bundle, station: StationIdentity, control_realm_id: str) -> Holder:
        with self.database.transaction() as tx:
            # A locked holder is waited for before any row that others need is in hand.
            tx.run(_LOCK_BY_NAME, name=bundle.name)
            # Adding is rare, so one lock for all of it is the simplest way to keep names and accounts unique.
            master_key_id = self._lock_fleet(tx)
            station_id = _pin(tx, station)
            known_id = _find_known(tx, bundle)
            common = {
                "station_id": station_id,
                "control_realm_id": control_realm_id,
                **_grant_times(bundle.grant, tx.now),
            }
            if known_id is None:
                holder_id = self._insert(tx, bundle, master_key_id, common)
            else:
                holder_id = self._replace(tx, bundle, known_id, common)
            self._start_duties(tx, holder_id)
            row = tx.run(READ_HOLDER, holder_id=holder_id)[0]
        return to_holder(row, self._key(row))

    def pause(self, holder_id: int, reason: str, version: int | None = None) -> bool:
        with self.database.transaction() as tx:
            row = self._lock(tx, holder_id)
            # A refusal outranks a pause by hand, because resuming would not mend it.
            is_news = row.pause_reason is None or (
                row.pause_reason == PAUSED_BY_HAND and reason != PAUSED_BY_HAND
            )
            if version not in (None, row.version) or not is_news:
                return False
            self._update(tx, holder_id, pause_reason=reason)
            self._notify(tx, [(row, Notice(NoticeType.HOLDER_PAUSED, reason, str(row.version)))])
            # What may have landed can no longer be retried, and ends now.
            self._wake_duties(tx, [(holder_id, Duty.SEND, tx.now)])
        return True

    def resume(self, holder_id: int) -> None:
        with self.database.transaction() as tx:
            if self._lock(tx, holder_id).pause_reason is not None:
                self._update(tx, holder_id, pause_reason=None)
                self._start_duties(tx, holder_id)

    def set_channel(self, holder_id: int, channel: Channel | None) -> None:
        with self.database.transaction() as tx:
            row = self._lock(tx, holder_id)
            sealed = channel and self._key(row).seal(channel.model_dump_json().encode(), "channel")
            self._update(tx, holder_id, channel=sealed, channel_type=channel and channel.type)
            if row.pause_reason == CHANNEL_DAMAGED:
                self._update(tx, holder_id, pause_reason=None)
                self._start_duties(tx, holder_id)

    def begin_refresh(self, claim: Claim, request: bytes) -> bool:
        with self.database.transaction() as tx:
            if (key := self._key_if_grant_stands(tx, claim)) is not None:
                stored = update(holders).values(refresh_request=key.seal(request, "refresh request"))
                tx.connection.execute(stored.where(holders.c.id == claim.holder.id))
        return key is not None

    def finish_refresh(self, claim: Claim, successor: Grant) -> bool:
        bundle = claim.holder.bundle.model_copy(update={"grant": successor})
        with self.database.transaction() as tx:
            if (key := self._key_if_grant_stands(tx, claim)) is not None:
                sealed = key.seal(bundle.to_bytes(), "bundle")
                self._update(
                    tx,
                    claim.holder.id,
                    bundle=sealed,
                    refresh_request=None,
                    **_grant_times(successor, tx.now),
                )
        return key is not None

    def _key_if_grant_stands(self, tx: Transaction, claim: Claim) -> Key | None:
        if not self._fence(tx, [claim]):
            return None
        row = tx.run(READ_HOLDER, holder_id=claim.holder.id)[0]
        key = self._key(row)
        return key if to_holder(row, key).bundle == claim.holder.bundle else None

    def _start_duties(self, tx: Transaction, holder_id: int) -> None:
        tx.run(_ADD_DUTIES, [(duty.value,) for duty in Duty], holder_id=holder_id)
        self._wake_duties(tx, ((holder_id, duty, tx.now) for duty in Duty))

    def _lock_fleet(self, tx: Transaction) -> str:
        recorded: str | None = tx.connection.scalar(select(fleet.c.master_key_id).with_for_update())
        if recorded is None:
            tx.connection.execute(update(fleet).values(master_key_id=self.keyring.newest_id))
        return recorded or self.keyring.newest_id

    def _insert(self, tx: Transaction, bundle: Bundle, master_key_id: str, common: dict[str, Any]) -> int:
        data_key = os.urandom(KEY_BYTES)
        added = insert(holders).values(
            name=bundle.name,
            principal_id=bundle.account_id.principal_id,
            added_at=tx.now,
            device_added_at=tx.now,
            master_key_id=master_key_id,
            data_key=self.keyring.wrap(master_key_id, data_key),
            bundle=Key(data_key).seal(bundle.to_bytes(), "bundle"),
            **common,
        )
        return int(tx.connection.execute(added.returning(holders.c.id)).scalar_one())

    def _replace(self, tx: Transaction, bundle: Bundle, holder_id: int, common: dict[str, Any]) -> int:
        row = self._lock(tx, holder_id)
        key = self._usable_key(tx, row)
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
        self._update(tx, holder_id, bundle=key.seal(bundle.to_bytes(), "bundle"), pause_reason=None, **values)
        return holder_id

    def _usable_key(self, tx: Transaction, row: Any) -> Key:
        """The holder's data key, or a new one in place of one that is damaged."""
        with suppress(DamagedHolder):
            return self._key(row)
        data_key = os.urandom(KEY_BYTES)
        self._update(tx, row.id, data_key=self.keyring.wrap(row.master_key_id, data_key))
        tx.run(_READ_PLANS_AGAIN, holder_id=row.id)
        tx.run(_AWAIT_PLANS, holder_id=row.id)
        return Key(data_key)

    def _update(self, tx: Transaction, holder_id: int, **values: Any) -> None:
        changed = (
            update(holders).where(holders.c.id == holder_id).values(version=holders.c.version + 1, **values)
        )
        tx.connection.execute(changed)


def _keeping_secrets_of_damaged(bundle: Bundle, opened: bytes | None) -> Bundle:
    """A stored bundle that is not valid may still have the only copy of an earlier account secret."""
    with suppress(ValueError, LookupError, TypeError):
        stored = json.loads(opened or b"")
        secrets = {name: stored[name] for name in ("account_secret", "earlier_account_secrets")}
        salvaged = Bundle.model_validate_json(json.dumps(json.loads(bundle.to_bytes()) | secrets))
        return bundle.keeping_secrets_of(salvaged)
    return bundle


def _grant_times(grant: Grant, now: int) -> dict[str, int]:
    return {"grant_expires_at": grant.expiry, "refresh_at": (now + grant.expiry) // 2}


def _pin(tx: Transaction, identity: StationIdentity) -> int:
    row = tx.connection.execute(select(stations).where(stations.c.url == identity.url)).first()
    if row is None:
        return int(
            tx.connection.execute(
                insert(stations).values(asdict(identity)).returning(stations.c.id)
            ).scalar_one()
        )
    if to_identity(row) != identity:
        tx.connection.execute(update(stations).where(stations.c.id == row.id).values(asdict(identity)))
    return int(row.id)


def _find_known(tx: Transaction, bundle: Bundle) -> int | None:
    principal_id = bundle.account_id.principal_id
    same_account = (holders.c.principal_id == principal_id) & (
        stations.c.service_id == bundle.account_id.station_id
    )
    found = select(holders.c.id, holders.c.name, same_account.label("same_account")).join(stations)
    rows = tx.connection.execute(found.where(same_account | (holders.c.name == bundle.name))).all()
    for row in rows:
        if row.name != bundle.name:
            raise Conflict(
                f"That account is already held as {row.name}",
                f"use that name, with {command('holder add', 'name')}",
            )
        if not row.same_account:
            raise Conflict(
                f"Another account is already held as {row.name}",
                f"choose another name, with {command('holder add', 'name')}",
            )
    return int(rows[0].id) if rows else None
