"""Leases on holders, and the tick."""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from dispatch.errors import BrokenSeal, DamagedHolder, RowLocked
from dispatch.log import log
from dispatch.model.claims import DELIVERING, Claim, Duty, Release
from dispatch.model.deliveries import Kind, State
from dispatch.model.holders import Holder
from dispatch.ports.calls import LockWait, lock_wait
from dispatch.ports.claims import Claimed, ClaimStore, Tick
from persistence.db.database import Transaction
from persistence.db.queries import Query
from persistence.paused import is_held
from persistence.store.shared.events import FIRST_UNNUMBERED_EVENT, PUSH_IS_DUE
from persistence.store.shared.heartbeats import free_claims_of_the_dead
from persistence.store.shared.locks import CLAIM_ROWS, fence, lock_holder, new_token, rows_of_claims, standing
from persistence.store.shared.part import Part
from persistence.store.shared.rows import HOLDER_COLUMNS, to_holder, to_memo
from persistence.store.shared.sql import (
    FIRST_IN_LANE,
    TICKING_SINCE,
    duty_list,
    id_list,
    may_wake,
    pause_flags,
)

_TICK = Query(
    f"""
    UPDATE fleet SET last_tick_at = {{now}}, ticking_since = {TICKING_SINCE}
    WHERE id IN (SELECT id FROM fleet /*pg FOR UPDATE SKIP LOCKED */)
    """
)

_DUE_DUTIES = Query(
    """
    SELECT v.duty FROM {rows}
    WHERE (
        SELECT 1 FROM duties AS u
        WHERE u.duty = v.duty AND u.due_at <= {now} + v.ahead AND u.leased_until <= {now} AND u.kept_by IS NULL
        ORDER BY u.due_at LIMIT 1
    ) IS NOT NULL
    """,
    rows="duty text, ahead bigint",
)

_TAKE_UNCOUNTED = Query(
    """
    WITH taken AS MATERIALIZED (
        SELECT pk FROM deliveries WHERE uncounted ORDER BY pk LIMIT 2000 /*pg FOR UPDATE SKIP LOCKED */
    )
    UPDATE deliveries SET uncounted = false WHERE pk IN (SELECT pk FROM taken) RETURNING kind, state
    """
)

_HAS_EVENTS = Query(
    f"""
    SELECT 1 WHERE ({FIRST_UNNUMBERED_EVENT}) IS NOT NULL OR EXISTS (SELECT 1 FROM subscriptions WHERE {PUSH_IS_DUE})
    """
)

_UNLEASED = f"""
    FROM duties AS u JOIN holders AS h ON h.id = u.holder_id JOIN stations AS s ON s.id = h.station_id
    WHERE u.duty = :duty AND u.leased_until <= {{now}} AND u.kept_by IS NULL AND NOT {is_held("u.duty")}
"""
# The EXISTS spares a walk through every due holder when all Stations are skipped or paused.
# With `= 0` for `< 1`, the planner would expect hardly any holders to pass, and begin by reading them all.
_LONGEST_DUE_FIRST = f"""
    AND EXISTS (
        SELECT 1 FROM stations AS s WHERE strpos(:skipped, ',' || s.id || ',') = 0 AND NOT {is_held(":duty")})
    AND u.due_at <= {{now}} + :ahead AND strpos(:skipped, ',' || h.station_id || ',') < 1
    ORDER BY u.due_at, u.holder_id
"""
_CLAIM_COLUMNS = f"{HOLDER_COLUMNS}, u.due_at, u.token, u.leased_until, u.memo"

# The lock may be a stopped worker's, and a holder claimed in spite of it would hold up whole batches.
_FIND_DUE = Query(
    f"""SELECT {_CLAIM_COLUMNS} {_UNLEASED} {_LONGEST_DUE_FIRST}
    LIMIT :limit /*pg FOR NO KEY UPDATE OF h, u SKIP LOCKED */"""
)

_ANY_LEFT = Query(f"SELECT 1 {_UNLEASED} {_LONGEST_DUE_FIRST} LIMIT 1")

_FIND_ONE = Query(f"SELECT {_CLAIM_COLUMNS} {_UNLEASED} AND h.id = :holder_id /*pg FOR NO KEY UPDATE OF u */")

_LEASE = Query(
    """
    UPDATE duties SET token = :token, leased_until = {now} + :lease, again_at = NULL
    FROM {rows} WHERE duties.holder_id = v.holder_id AND duties.duty = :duty
    """,
    rows="holder_id bigint",
)

# Whatever the dead worker can have had in hand is a suspect. One that it had marked is more than that.
_COUNT_TAKEOVER = Query(
    f"""
    WITH in_hand AS MATERIALIZED (
        SELECT pk FROM deliveries
        WHERE holder_id = :holder_id AND duty = :duty AND finished_at IS NULL AND wake_at <= :until
        ORDER BY wake_at, due_at, id LIMIT 64 /*pg FOR NO KEY UPDATE SKIP LOCKED */
    )
    UPDATE deliveries
    SET takeovers = takeovers + 1, crashes = crashes + CASE WHEN alone THEN 1 ELSE 0 END, alone = false
    WHERE pk IN (SELECT pk FROM in_hand) AND (alone OR {FIRST_IN_LANE})
    """
)

_PAUSE = Query(
    """
    UPDATE holders SET pause_reason = :reason, version = version + 1
    WHERE id = :holder_id AND coalesce(pause_reason, '') <> :reason RETURNING id
    """
)

# Adding or resuming the holder wakes every duty again.
_PUT_TO_SLEEP = Query(
    """
    UPDATE duties SET token = NULL, leased_until = 0, due_at = NULL WHERE holder_id = :holder_id AND duty = :duty
    """
)


def _renewal(if_locked: str) -> Query:
    """Locks the duty's row and not the holder's. That is enough, since whoever takes a claim over locks both."""
    return Query(
        f"""
        WITH held AS MATERIALIZED (
            SELECT u.holder_id, u.duty FROM {{rows}} JOIN duties AS u ON u.holder_id = v.holder_id AND u.duty = v.duty
            WHERE u.token = v.token AND u.leased_until > {{now}}
            ORDER BY u.holder_id /*pg FOR NO KEY UPDATE OF u {if_locked} */
        )
        UPDATE duties SET leased_until = {{now}} + :lease
        WHERE (holder_id, duty) IN (SELECT holder_id, duty FROM held) RETURNING holder_id AS id, duty, token
        """,
        CLAIM_ROWS,
    )


_RENEW, _RENEW_UNLOCKED = _renewal(""), _renewal("SKIP LOCKED")

# A duty that works on deliveries is next due when the first of them is, but no sooner than the worker asks.
_RELEASE = Query(
    f"""
    UPDATE duties
    SET token = NULL, leased_until = 0, kept_by = NULL, again_at = NULL, memo = v.memo, due_at = CASE
        WHEN v.duty IN ({duty_list(DELIVERING)}) THEN (
            SELECT greatest(d.wake_at, v.next_at) FROM deliveries AS d
            WHERE d.holder_id = v.holder_id AND d.duty = v.duty AND d.finished_at IS NULL AND {may_wake("d")}
            ORDER BY d.wake_at LIMIT 1)
        WHEN v.duty = 'scopes' THEN (
            SELECT greatest(d.scope_due_at, v.next_at) FROM deliveries AS d
            WHERE d.holder_id = v.holder_id AND d.scope_due_at IS NOT NULL AND v.active
            ORDER BY d.scope_due_at LIMIT 1)
        WHEN v.duty = 'retire' THEN (
            SELECT greatest(d.retire_at, v.next_at) FROM deliveries AS d
            WHERE d.holder_id = v.holder_id AND d.retire_at IS NOT NULL AND NOT v.refused
            ORDER BY d.retire_at LIMIT 1)
        ELSE least(v.next_at, duties.again_at) END
    FROM {{rows}} WHERE duties.holder_id = v.holder_id AND duties.duty = v.duty
    RETURNING duties.holder_id, duties.duty, duties.due_at
    """,
    rows="holder_id bigint, duty text, next_at bigint, memo text, active boolean, refused boolean",
)


class SqlClaimStore(Part, ClaimStore):
    """Leases need not be durable: a claim that a crash undoes has simply lost its token."""

    def now(self) -> int:
        with self.database.transaction(writes=False) as tx:
            return tx.now

    def tick(self, ahead: Mapping[Duty, int]) -> Tick:
        with self.database.transaction(durable=False) as tx:
            tx.run(_TICK)
            free_claims_of_the_dead(tx)
            due = tx.run(_DUE_DUTIES, [(duty.value, lead) for duty, lead in ahead.items()])
            finished = [(Kind(row.kind), State(row.state)) for row in tx.run(_TAKE_UNCOUNTED)]
            return Tick(tx.now, frozenset(Duty(row.duty) for row in due), finished, bool(tx.run(_HAS_EVENTS)))

    def claim(
        self, duty: Duty, limit: int, ahead: int, lease: int, skip_stations: Collection[int] = ()
    ) -> Claimed:
        token, skipped = new_token(), id_list(skip_stations)
        with self.database.transaction(durable=False) as tx:
            rows = tx.run(_FIND_DUE, duty=duty.value, ahead=ahead, limit=limit, skipped=skipped)
            tx.run(_LEASE, [(row.id,) for row in rows], duty=duty.value, token=token, lease=lease)
            for row in rows:
                if row.token is not None and duty.delivers:
                    tx.run(_COUNT_TAKEOVER, holder_id=row.id, duty=duty.value, until=row.leased_until)
            passed_over = len(rows) < limit and bool(
                tx.run(_ANY_LEFT, duty=duty.value, ahead=ahead, skipped=skipped)
            )
            opened = [(row, self._open_or_pause(tx, row, duty)) for row in rows]
        claims = [_to_claim(row, holder, duty, token) for row, holder in opened if holder]
        # Holders that would not open have taken places that others may be waiting for.
        return Claimed(claims, passed_over or len(claims) < len(rows) == limit)

    def _open_or_pause(self, tx: Transaction, row: Any, duty: Duty) -> Holder | None:
        try:
            return to_holder(row, self.keyring.key_of(row))
        except DamagedHolder as error:
            # No notice is made, since it could leave only once the holder has been mended.
            if tx.run(_PAUSE, holder_id=row.id, reason=error.pause_reason):
                log.error("holder_paused", holder=row.name, reason=error.pause_reason, why=str(error))
            tx.run(_PUT_TO_SLEEP, holder_id=row.id, duty=duty.value)
        except BrokenSeal as error:
            # The lease is left to run out, so the others go on and a worker with the key may take it.
            log.error("holder_unreadable", holder=row.name, why=str(error))
        return None

    def claim_one(self, holder_id: int, duty: Duty, lease: int) -> Claim | None:
        token = new_token()
        with self.database.transaction(durable=False) as tx:
            lock_holder(tx, holder_id)
            rows = tx.run(_FIND_ONE, duty=duty.value, holder_id=holder_id)
            tx.run(_LEASE, [(row.id,) for row in rows], duty=duty.value, token=token, lease=lease)
        row = next(iter(rows), None)
        return row and _to_claim(row, to_holder(row, self.keyring.key_of(row)), duty, token)

    def renew(self, claims: Sequence[Claim], lease: int) -> list[bool]:
        # The free rows are committed first, so that a locked one costs no other claim its lease.
        with self.database.transaction(durable=False) as tx:
            held = rows_of_claims(tx, _RENEW_UNLOCKED, claims, lease=lease)
            locked = standing(tx, (claim for claim in claims if claim not in held))
        if locked and lock_wait() is LockWait.NONE:
            raise RowLocked(claim.holder.id for claim in locked)
        if locked:
            with self.database.transaction(durable=False) as tx:
                held |= rows_of_claims(tx, _RENEW, locked, lease=lease)
        return [claim in held for claim in claims]

    def release(self, releases: Sequence[Release]) -> list[int | None]:
        with self.database.transaction(durable=False) as tx:
            held = fence(tx, (release.claim for release in releases))
            rows = [
                (row.id, row.duty, release.next_at, json.dumps(release.claim.memo), *pause_flags(row))
                for release in releases
                if (row := held.get(release.claim))
            ]
            due = {(row.holder_id, row.duty): row.due_at for row in tx.run(_RELEASE, rows)}
        return [due.get((release.claim.holder.id, release.claim.duty.value)) for release in releases]


def _to_claim(row: Any, holder: Holder, duty: Duty, token: int) -> Claim:
    # A duty is only without a due time if it was claimed by name.
    return Claim(holder, duty, token, row.due_at or 0, row.token is not None, to_memo(row))
