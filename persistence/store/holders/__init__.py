"""Holders, their sealed credentials, and the Stations that they live on."""

from sqlalchemy import select, update

from dispatch.model.bundle import Bundle, Grant
from dispatch.model.channels import Channel
from dispatch.model.claims import Claim, Duty
from dispatch.model.holders import CHANNEL_DAMAGED, PAUSED_BY_HAND, Holder
from dispatch.model.notices import Notice, NoticeType
from dispatch.model.stations import StationIdentity
from dispatch.ports.holders import HolderStore
from persistence.db.database import Transaction
from persistence.db.sealing import Key
from persistence.store.holders.removal import purge_holder
from persistence.store.holders.saving import add_or_replace, grant_times, start_duties, update_holder
from persistence.store.shared.locks import fence, lock_holder
from persistence.store.shared.notices import notify
from persistence.store.shared.part import Part
from persistence.store.shared.rows import to_holder, to_identity
from persistence.store.shared.sql import READ_HOLDER
from persistence.store.shared.wakeups import wake_duties
from persistence.tables import holders, stations


class SqlHolderStore(Part, HolderStore):
    def holder(self, holder_id: int) -> Holder | None:
        rows = self.database.read(READ_HOLDER, holder_id=holder_id)
        return to_holder(rows[0], self.keyring.key_of(rows[0])) if rows else None

    def station_id(self, url: str) -> int | None:
        rows = self.database.read(select(stations.c.id).where(stations.c.url == url))
        return rows[0].id if rows else None

    def recorded_identity(self, url: str) -> StationIdentity | None:
        rows = self.database.read(select(stations).where(stations.c.url == url))
        return to_identity(rows[0]) if rows else None

    def save_holder(self, bundle: Bundle, station: StationIdentity, control_realm_id: str) -> Holder:
        with self.database.transaction() as tx:
            holder_id = add_or_replace(tx, self.keyring, bundle, station, control_realm_id)
            row = tx.run(READ_HOLDER, holder_id=holder_id)[0]
        return to_holder(row, self.keyring.key_of(row))

    def pause(self, holder_id: int, reason: str, version: int | None = None) -> bool:
        with self.database.transaction() as tx:
            row = lock_holder(tx, holder_id)
            # A refusal outranks a pause by hand, because resuming would not mend it.
            is_news = row.pause_reason in (None, PAUSED_BY_HAND) and reason != row.pause_reason
            if version not in (None, row.version) or not is_news:
                return False
            update_holder(tx, holder_id, pause_reason=reason)
            notify(tx, self.keyring, [(row, Notice(NoticeType.HOLDER_PAUSED, reason, str(row.version)))])
            # What may have landed can no longer be retried, and ends now.
            wake_duties(tx, [(holder_id, Duty.SEND, tx.now)])
        return True

    def resume(self, holder_id: int) -> None:
        with self.database.transaction() as tx:
            if lock_holder(tx, holder_id).pause_reason is not None:
                update_holder(tx, holder_id, pause_reason=None)
                start_duties(tx, holder_id)

    def set_channel(self, holder_id: int, channel: Channel | None) -> None:
        with self.database.transaction() as tx:
            row = lock_holder(tx, holder_id)
            sealed = channel and self.keyring.key_of(row).seal(channel.model_dump_json().encode(), "channel")
            update_holder(tx, holder_id, channel=sealed, channel_type=channel and channel.type)
            if row.pause_reason == CHANNEL_DAMAGED:
                update_holder(tx, holder_id, pause_reason=None)
                start_duties(tx, holder_id)

    def remove_holder(self, holder_id: int) -> dict[str, int]:
        return purge_holder(self.database, self.keyring, holder_id)

    def begin_refresh(self, claim: Claim, request: bytes) -> bool:
        with self.database.transaction() as tx:
            if (key := self._key_if_grant_stands(tx, claim)) is not None:
                stored = update(holders).values(refresh_request=key.seal(request, "refresh request"))
                tx.execute(stored.where(holders.c.id == claim.holder.id))
        return key is not None

    def finish_refresh(self, claim: Claim, successor: Grant) -> bool:
        bundle = claim.holder.bundle.model_copy(update={"grant": successor})
        with self.database.transaction() as tx:
            if (key := self._key_if_grant_stands(tx, claim)) is not None:
                sealed = key.seal(bundle.to_bytes(), "bundle")
                times = grant_times(successor, tx.now)
                update_holder(tx, claim.holder.id, bundle=sealed, refresh_request=None, **times)
        return key is not None

    def _key_if_grant_stands(self, tx: Transaction, claim: Claim) -> Key | None:
        if not fence(tx, [claim]):
            return None
        row = tx.run(READ_HOLDER, holder_id=claim.holder.id)[0]
        key = self.keyring.key_of(row)
        return key if to_holder(row, key).bundle == claim.holder.bundle else None
