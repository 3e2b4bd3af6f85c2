"""What every part of the store shares: the lock on a holder, the fence, and waking a duty."""

import secrets
from collections.abc import Iterable, Sequence
from typing import Any

from dispatch.errors import BadInput, RowLocked
from dispatch.model.claims import Claim, Duty
from dispatch.model.notices import Notice
from dispatch.ports.locks import LockWait, lock_wait
from persistence.db.database import Database, Transaction
from persistence.db.queries import Query
from persistence.db.sealing import Key, Keyring
from persistence.store.shared.rows import seal_plan

_STANDING = """
    SELECT h.id, h.version, h.pause_reason, h.master_key_id, h.data_key, u.duty, u.token, u.again_at, s.held_until
    FROM {rows}
    JOIN holders AS h ON h.id = v.holder_id
    JOIN duties AS u ON u.holder_id = v.holder_id AND u.duty = v.duty
    JOIN stations AS s ON s.id = h.station_id
    WHERE u.token = v.token AND u.leased_until > {now}
"""
CLAIM_ROWS = "holder_id bigint, duty text, token bigint"
_READ_CLAIMS = Query(_STANDING, CLAIM_ROWS)
# Locks are taken in id order, so that two batches cannot deadlock.
_FENCE = Query(f"{_STANDING} ORDER BY h.id /*pg FOR NO KEY UPDATE OF h, u */", CLAIM_ROWS)
_FENCE_UNLOCKED = Query(f"{_STANDING} /*pg FOR NO KEY UPDATE OF h, u SKIP LOCKED */", CLAIM_ROWS)

_HOLDER = "SELECT * FROM holders WHERE id = :holder_id"
_READ_HOLDER = Query(_HOLDER)
_LOCK = Query(f"{_HOLDER} /*pg FOR NO KEY UPDATE */")
_LOCK_UNLOCKED = Query(f"{_HOLDER} /*pg FOR NO KEY UPDATE SKIP LOCKED */")

_WAKE_DUTY = Query(
    """
    UPDATE duties SET due_at = least(duties.due_at, v.at), again_at = least(duties.again_at, v.at)
    FROM {rows} WHERE duties.holder_id = v.holder_id AND duties.duty = v.duty
    """,
    rows="holder_id bigint, duty text, at bigint",
)

# A delivery behind a waiting one sleeps as long as that does. If that one goes away, the rest must wake.
_WAKE_LANES = Query(
    """
    UPDATE deliveries SET wake_at = due_at
    FROM {rows}
    WHERE deliveries.lane = v.lane AND holder_id = :holder_id AND finished_at IS NULL
      AND state = 'scheduled' AND wake_at > due_at AND failures = 0
    RETURNING duty, due_at
    """,
    rows="lane text",
)

_INSERT_NOTICES = Query(
    """
    INSERT INTO deliveries (holder_id, id, kind, duty, state, lane, due_at, wake_at, limits_from, revision, plan)
    SELECT v.holder_id, v.id, 'notice', 'wake', 'scheduled', v.lane, {now}, {now}, {now}, 0, v.plan
    FROM {rows} WHERE true ON CONFLICT (holder_id, id) DO NOTHING RETURNING holder_id, due_at
    """,
    rows="holder_id bigint, id text, lane text, plan bytea",
)


def new_token() -> int:
    return secrets.randbits(63)


def rows_of_claims(
    tx: Transaction, query: Query, claims: Iterable[Claim], **parameters: Any
) -> dict[Claim, Any]:
    """Run a query that takes `CLAIM_ROWS`, and whose rows have the holder's `id`, the `duty` and the `token`."""
    by_identity = {(claim.holder.id, claim.duty.value, claim.token): claim for claim in claims}
    rows = tx.run(query, list(by_identity), **parameters)
    return {by_identity[row.id, row.duty, row.token]: row for row in rows}


class StoreBase:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self.database = database
        self.keyring = keyring

    def _key(self, holder_row: Any) -> Key:
        return self.keyring.data_key(holder_row.master_key_id, holder_row.data_key)

    def _fence(self, tx: Transaction, claims: Iterable[Claim]) -> dict[Claim, Any]:
        """Lock the holders of the claims that still stand, and answer those claims with their holders' rows."""
        if lock_wait() is not LockWait.NONE:
            return rows_of_claims(tx, _FENCE, claims)
        claims = list(claims)
        held = rows_of_claims(tx, _FENCE_UNLOCKED, claims)
        if locked := self._standing(tx, (claim for claim in claims if claim not in held)):
            raise RowLocked(claim.holder.id for claim in locked)
        return held

    def _standing(self, tx: Transaction, claims: Iterable[Claim]) -> dict[Claim, Any]:
        """As `_fence`, but for a read: it locks nothing."""
        return rows_of_claims(tx, _READ_CLAIMS, claims)

    def _lock(self, tx: Transaction, holder_id: int) -> Any:
        if rows := tx.run(_LOCK_UNLOCKED if lock_wait() is LockWait.NONE else _LOCK, holder_id=holder_id):
            return rows[0]
        raise RowLocked([self._holder_row(tx, holder_id).id])

    def _holder_row(self, tx: Transaction, holder_id: int) -> Any:
        if not (rows := tx.run(_READ_HOLDER, holder_id=holder_id)):
            raise BadInput("The holder has been removed", "add its bundle again")
        return rows[0]

    def _read_key(self, tx: Transaction, holder_id: int) -> Key:
        return self._key(self._holder_row(tx, holder_id))

    def _lock_or_fence(self, tx: Transaction, holder_id: int, claim: Claim | None) -> Any | None:
        assert claim is None or claim.holder.id == holder_id
        return self._lock(tx, holder_id) if claim is None else self._fence(tx, [claim]).get(claim)

    def _wake_duties(self, tx: Transaction, wakes: Iterable[tuple[int, Duty | str, int]]) -> None:
        earliest: dict[tuple[int, str], int] = {}
        for holder_id, duty, at in wakes:
            earliest[holder_id, str(duty)] = min(at, earliest.get((holder_id, str(duty)), at))
        tx.run(_WAKE_DUTY, [(*duty, at) for duty, at in earliest.items()])

    def _wake_lanes(self, tx: Transaction, holder_id: int, lanes: Sequence[str]) -> None:
        woken = tx.run(_WAKE_LANES, [(lane,) for lane in set(lanes)], holder_id=holder_id)
        self._wake_duties(tx, ((holder_id, row.duty, row.due_at) for row in woken))

    def _notify(self, tx: Transaction, notices: Iterable[tuple[Any, Notice]]) -> None:
        """Each comes with its holder's row. Its id follows from its cause, so a cause makes one notice."""
        rows = {}
        for holder, notice in notices:
            key = self._key(holder)
            label = key.label(notice.cause)
            plan = seal_plan(key, f"notice:{label}", notice.as_plan())
            rows[holder.id, label] = (holder.id, f"notice:{label}", label, plan)
        added = tx.run(_INSERT_NOTICES, list(rows.values()))
        self._wake_duties(tx, ((row.holder_id, Duty.WAKE, row.due_at) for row in added))
