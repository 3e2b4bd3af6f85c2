"""Subscriptions, and the leases on them. Each has a data key of its own, since it may belong to no holder."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import delete, func, insert, select, update

from dispatch.errors import BadInput, BrokenSeal, DamagedHolder, NotFound, command
from dispatch.log import log
from dispatch.model.events import OutcomeEvent
from dispatch.model.policy import LONGEST_NAMED_WAIT
from dispatch.model.subscriptions import MOST_SUBSCRIPTIONS, RECEIVER_DAMAGED, Push, Receiver
from dispatch.ports.subscriptions import SubscriptionStore
from persistence.db.queries import Query
from persistence.db.sealing import KEY_BYTES, Key
from persistence.store.shared.events import PUSH_IS_DUE, events_between, latest_cursor, lock_event_log
from persistence.store.shared.locks import lock_fleet, lock_holder, new_token
from persistence.store.shared.part import Part
from persistence.tables import subscriptions

_CLAIM = Query(
    f"""
    WITH due AS MATERIALIZED (
        SELECT id FROM subscriptions WHERE {PUSH_IS_DUE} ORDER BY due_at LIMIT :limit /*pg FOR UPDATE SKIP LOCKED */
    )
    UPDATE subscriptions SET token = :token, due_at = {{now}} + :lease WHERE id IN (SELECT id FROM due) RETURNING *
    """
)
_DISABLE = Query("UPDATE subscriptions SET disabled = true, reason = :reason WHERE id = :id")
_OF_THESE = Query("SELECT s.* FROM {rows} JOIN subscriptions AS s ON s.id = v.id", rows="id text")

# Other holders' events may lie between the last one that was tried and the end of their batch.
_SKIP_TO_OWED = """
    CASE WHEN holder_id IS NULL AND NOT EXISTS (SELECT 1 FROM events AS e WHERE e.number > :tried_through)
        OR holder_id IS NOT NULL AND NOT EXISTS (
            SELECT 1 FROM events AS e WHERE e.holder_id = subscriptions.holder_id AND e.number > :tried_through)
    THEN (SELECT max(last_number) FROM event_batches) END
"""
_RECORD = Query(
    f"""
    UPDATE subscriptions
    SET tried_through = greatest(tried_through, :tried_through, {_SKIP_TO_OWED}),
        refused = :refused, refused_since = :refused_since, failures = :failures, failing_since = :failing_since,
        last_success_at = :last_success_at, reason = :reason, disabled = :disabled, missed = missed + :missed,
        due_at = {{now}} + :wait
    WHERE id = :id AND token = :token RETURNING id, master_key_id, data_key, receiver
    """
)


class SqlSubscriptionStore(Part, SubscriptionStore):
    def add_subscription(self, subscription_id: str, holder_id: int | None, receiver: Receiver) -> None:
        secret = os.urandom(KEY_BYTES)
        with self.database.transaction() as tx:
            if holder_id is not None:
                lock_holder(tx, holder_id)
            # With the fleet's lock, a rotation of the master key either finds this row or has come before it.
            key_id = lock_fleet(tx, self.keyring)
            latest = lock_event_log(tx).number
            alongside = select(func.count()).where(subscriptions.c.holder_id == holder_id)
            if tx.execute(alongside).scalar_one() >= MOST_SUBSCRIPTIONS:
                whose = "all holders" if holder_id is None else "this holder"
                raise BadInput(
                    f"There are {MOST_SUBSCRIPTIONS} subscriptions for {whose} already", "remove one first"
                )
            row = insert(subscriptions).values(
                id=subscription_id,
                holder_id=holder_id,
                created_at=tx.now,
                master_key_id=key_id,
                data_key=self.keyring.wrap(key_id, secret),
                receiver=_seal(Key(secret), subscription_id, receiver),
                tried_through=latest,
                owed_through=latest,
            )
            tx.execute(row)

    def receivers(self, subscription_ids: Sequence[str]) -> dict[str, Receiver]:
        with self.database.look_up() as tx:
            rows = tx.run(_OF_THESE, [(each,) for each in subscription_ids])
        return {row.id: receiver for row in rows if (receiver := self._open_receiver(row))}

    def rotate_secret(self, subscription_id: str, secret: str, overlap: int) -> None:
        this = subscriptions.c.id == subscription_id
        with self.database.transaction() as tx:
            if (row := tx.execute(select(subscriptions).where(this).with_for_update()).first()) is None:
                raise NotFound("The subscription has been removed")
            if (old := self._open_receiver(row)) is None:
                remedy = f"remove it, and add it again with {command('subscription add')}"
                raise BrokenSeal("What is stored of the subscription is damaged", remedy)
            # A rotation that is repeated must not push out the secret that the receiver still has.
            repeats = secret == old.webhook.secret
            old_secret = (old.old_secret if repeats else old.webhook.secret) if overlap else None
            until = min(old.old_secret_until, tx.now + overlap) if repeats else tx.now + overlap
            webhook = old.webhook.model_copy(update={"secret": secret})
            receiver = Receiver(webhook=webhook, old_secret=old_secret, old_secret_until=until)
            sealed = _seal(self.keyring.key_of(row), subscription_id, receiver)
            tx.execute(update(subscriptions).where(this).values(receiver=sealed))

    def resume_subscription(self, subscription_id: str) -> None:
        this = update(subscriptions).where(subscriptions.c.id == subscription_id)
        with self.database.transaction() as tx:
            tx.execute(
                this.values(disabled=False, reason=None, failures=0, failing_since=None, due_at=0, token=None)
            )

    def remove_subscription(self, subscription_id: str) -> None:
        with self.database.transaction() as tx:
            tx.execute(delete(subscriptions).where(subscriptions.c.id == subscription_id))

    def claim_pushes(self, limit: int, lease: int) -> list[Push]:
        pushes, lease = [], min(lease, LONGEST_NAMED_WAIT)
        with self.database.transaction(durable=False) as tx:
            for row in tx.run(_CLAIM, limit=limit, token=new_token(), lease=lease):
                if not self.keyring.has(row.master_key_id):
                    # The lease is left to run out, so that a worker with the key may take it.
                    log.error("subscription_unreadable", subscription=row.id)
                elif receiver := self._open_receiver(row):
                    pushes.append(_to_push(row, receiver))
                else:
                    tx.run(_DISABLE, id=row.id, reason=RECEIVER_DAMAGED)
                    log.error("subscription_disabled", subscription=row.id, reason=RECEIVER_DAMAGED)
        return pushes

    def refused_event(self, number: int) -> OutcomeEvent | None:
        with self.database.look_up() as tx:
            return next(iter(events_between(tx, None, number - 1, number, 1)), None)

    def untried_events(self, push: Push, limit: int) -> list[OutcomeEvent]:
        with self.database.look_up() as tx:
            return events_between(tx, push.holder_id, push.tried_through, latest_cursor(tx).number, limit)

    def record_push(self, push: Push, wait: int) -> Receiver | None:
        # Not durable: progress that a crash undoes only has some events pushed once more.
        with self.database.transaction(durable=push.is_disabled) as tx:
            rows = tx.run(
                _RECORD,
                id=push.id,
                token=push.token,
                tried_through=push.tried_through,
                refused=json.dumps(push.refused),
                refused_since=min((at for _, at in push.refused), default=None),
                failures=push.failures,
                failing_since=push.failing_since,
                last_success_at=push.last_success_at,
                reason=push.reason,
                disabled=push.is_disabled,
                missed=push.newly_missed,
                wait=min(wait, LONGEST_NAMED_WAIT),
            )
        return self._open_receiver(rows[0]) if rows else None

    def _open_receiver(self, row: Any) -> Receiver | None:
        with suppress(ValueError, DamagedHolder):
            opened = self.keyring.key_of(row).open(row.receiver, f"receiver {row.id}")
            return Receiver.model_validate_json(opened or b"")
        return None


def _seal(key: Key, subscription_id: str, receiver: Receiver) -> bytes:
    return key.seal(receiver.model_dump_json().encode(), f"receiver {subscription_id}")


def _to_push(row: Any, receiver: Receiver) -> Push:
    return Push(
        id=row.id,
        token=row.token,
        holder_id=row.holder_id,
        receiver=receiver,
        tried_through=row.tried_through,
        refused=[(number, at) for number, at in json.loads(row.refused)],
        failures=row.failures,
        failing_since=row.failing_since,
        last_success_at=row.last_success_at,
        reason=row.reason,
    )
