"""The lock on a holder, and the fence. Whoever changes a holder's deliveries or entries takes one first.

A command takes the lock. A worker passes the fence, which takes the lock only while the worker's claim stands.

Whoever waits for several locks takes a holder's name first, and then the holder. After those come either the fleet
and then a Station or the event log, or a token and then its sessions.
"""

import secrets
from collections.abc import Iterable
from typing import Any

from sqlalchemy import select, update

from dispatch.errors import BadInput, RowLocked
from dispatch.model.claims import Claim
from dispatch.ports.calls import LockWait, lock_wait
from persistence.db.database import Transaction
from persistence.db.queries import Query
from persistence.db.sealing import Keyring
from persistence.paused import is_held
from persistence.tables import fleet

# A claim that a heartbeat keeps stands until a tick frees it, and nobody can take it over before that.
STANDS = "u.token = v.token AND (u.leased_until > {now} OR u.kept_by IS NOT NULL)"
_STANDING = f"""
    SELECT h.id, h.version, h.pause_reason, h.master_key_id, h.data_key, u.duty, u.token, u.again_at, s.held_until,
        {is_held("u.duty")} AS is_held
    FROM {{rows}}
    JOIN holders AS h ON h.id = v.holder_id
    JOIN duties AS u ON u.holder_id = v.holder_id AND u.duty = v.duty
    JOIN stations AS s ON s.id = h.station_id
    WHERE {STANDS}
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


def new_token() -> int:
    return secrets.randbits(63)


def rows_of_claims(
    tx: Transaction, query: Query, claims: Iterable[Claim], **parameters: Any
) -> dict[Claim, Any]:
    """Run a query that takes `CLAIM_ROWS`, and whose rows have the holder's `id`, the `duty` and the `token`."""
    by_identity = {(claim.holder.id, claim.duty.value, claim.token): claim for claim in claims}
    rows = tx.run(query, list(by_identity), **parameters)
    return {by_identity[row.id, row.duty, row.token]: row for row in rows}


def fence(tx: Transaction, claims: Iterable[Claim]) -> dict[Claim, Any]:
    """Locks the holders of the claims that still stand, and returns those claims with their holders' rows."""
    if lock_wait() is not LockWait.NONE:
        return rows_of_claims(tx, _FENCE, claims)
    claims = list(claims)
    held = rows_of_claims(tx, _FENCE_UNLOCKED, claims)
    # A skipped row looks like a lost claim, so a plain read tells the two apart.
    if locked := standing(tx, (claim for claim in claims if claim not in held)):
        raise RowLocked(claim.holder.id for claim in locked)
    return held


def standing(tx: Transaction, claims: Iterable[Claim]) -> dict[Claim, Any]:
    """Returns what `fence` does, for a read, and locks nothing."""
    return rows_of_claims(tx, _READ_CLAIMS, claims)


def lock_holder(tx: Transaction, holder_id: int) -> Any:
    if rows := tx.run(_LOCK_UNLOCKED if lock_wait() is LockWait.NONE else _LOCK, holder_id=holder_id):
        return rows[0]
    raise RowLocked([holder_row(tx, holder_id).id])


def holder_row(tx: Transaction, holder_id: int) -> Any:
    if not (rows := tx.run(_READ_HOLDER, holder_id=holder_id)):
        raise BadInput("The holder has been removed", "add its bundle again")
    return rows[0]


def lock_or_fence(tx: Transaction, holder_id: int, claim: Claim | None) -> Any | None:
    assert claim is None or claim.holder.id == holder_id
    return lock_holder(tx, holder_id) if claim is None else fence(tx, [claim]).get(claim)


def lock_fleet(tx: Transaction, keyring: Keyring) -> str:
    """Returns the id of the fleet's master key. The first caller's newest key is recorded as that."""
    recorded: str | None = tx.connection.scalar(select(fleet.c.master_key_id).with_for_update())
    if recorded is None:
        tx.execute(update(fleet).values(master_key_id=keyring.newest_id))
    return recorded or keyring.newest_id
