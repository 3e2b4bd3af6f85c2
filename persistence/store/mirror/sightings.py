"""The mirror of each holder's entries, and the deliveries that come from them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from dispatch.model.claims import Claim, Duty
from dispatch.model.deliveries import CANCELLED_BY_COMMAND, Delivery, Kind, State
from dispatch.model.entries import MOST_ENTRIES, EntryStatus, Sighting
from dispatch.model.mirror import (
    PLAN_DELETED,
    RESCHEDULED,
    SNOOZED,
    Change,
    End,
    KnownDelivery,
    KnownEntry,
    Retarget,
    Schedule,
    is_news,
    reconcile,
    reminder_subject,
)
from dispatch.model.notices import Notice, NoticeType
from dispatch.ports.mirror import OwnPlan
from dispatch.protocol.plans import Plan
from dispatch.protocol.reminders import Snooze
from dispatch.when.durations import DAY
from persistence.db.database import Transaction
from persistence.db.queries import Query
from persistence.db.sealing import Key
from persistence.store.pins import PinStore
from persistence.store.shared.rows import seal_plan, seal_scope

# A Station can invent entries that will not open, and revisions of them, without end.
_MOST_NOTICES_A_DAY = 100

_DATA_KEY = Query("SELECT master_key_id, data_key FROM holders WHERE id = :holder_id")

_COUNT_TOMBSTONES = Query(
    "SELECT count(*) AS tombstones FROM entries WHERE holder_id = :holder_id AND status = 'deleted'"
)

_FORGET_ENTRIES = Query(
    "DELETE FROM entries WHERE holder_id = :holder_id AND key IN (SELECT v.entry_key FROM {rows})",
    rows="entry_key text",
)

# The range of ids lets the holder's index pass over every other kind.
_COUNT_NOTICES = Query(
    """
    SELECT count(*) AS notices FROM deliveries
    WHERE holder_id = :holder_id AND id > 'notice:' AND id < 'notice;' AND due_at > :since
    """
)

_ENTRIES = Query(
    """
    SELECT e.key, e.revision, e.status, e.lane, e.doubted
    FROM {rows} CROSS JOIN entries AS e WHERE e.holder_id = :holder_id AND e.key = v.entry_key
    """,
    rows="entry_key text",
)

_DELIVERIES = Query(
    """
    SELECT d.entry_key, d.id, d.state, d.lane, d.due_at, d.finished_at, d.frozen_at, d.retire_at, d.reason,
        d.holder_id, d.has_pin
    FROM {rows} CROSS JOIN deliveries AS d WHERE d.entry_key = v.entry_key AND d.holder_id + 0 = :holder_id
    """,
    rows="entry_key text",
)

# `WHERE true` is how SQLite tells an upsert from a join.
_SAVE_ENTRIES = Query(
    """
    INSERT INTO entries (holder_id, key, revision, status, reason, lane, snoozed_until)
    SELECT :holder_id, v.entry_key, v.revision, v.status, v.reason, v.lane, v.snoozed_until FROM {rows} WHERE true
    ON CONFLICT (holder_id, key) DO UPDATE
    SET revision = excluded.revision, status = excluded.status, reason = excluded.reason, lane = excluded.lane,
        snoozed_until = excluded.snoozed_until
    """,
    rows="entry_key text, revision bigint, status text, reason text, lane text, snoozed_until bigint",
)

_CLEAR_DOUBT = Query(
    "UPDATE entries SET doubted = false FROM {rows} WHERE holder_id = :holder_id AND entries.key = v.entry_key",
    rows="entry_key text",
)

# A snooze that changes may end sooner, so what it deferred comes due and is judged again.
_UNSNOOZE = Query(
    """
    UPDATE deliveries SET due_at = {now}, wake_at = {now}, limits_from = {now}, reason = NULL
    FROM {rows}
    WHERE deliveries.lane = v.lane AND holder_id + 0 = :holder_id AND finished_at IS NULL
      AND state = 'scheduled' AND reason = :reason
    RETURNING due_at
    """,
    rows="lane text",
)

_SNOOZED_UNTIL = Query(
    """
    SELECT max(snoozed_until) AS until FROM entries
    WHERE lane = :lane AND holder_id + 0 = :holder_id AND snoozed_until > {now}
    """
)

_SINCE_FIRING = Query(
    """
    SELECT e.status, EXISTS (
        SELECT 1 FROM deliveries AS d
        WHERE d.entry_key = e.key AND d.holder_id + 0 = e.holder_id AND d.revision = e.revision AND d.id <> :id
    ) AS has_moved
    FROM entries AS e WHERE e.holder_id = :holder_id AND e.key = :entry_key AND e.revision > :revision
    """
)

_SCHEDULE = Query(
    """
    INSERT INTO deliveries (
        holder_id, id, kind, duty, state, lane, due_at, wake_at, limits_from, entry_key, revision, plan, scope_due_at)
    SELECT :holder_id, v.id, v.kind, v.duty, 'scheduled', v.lane, v.due_at, v.due_at, v.due_at, v.entry_key,
        v.revision, v.plan, CASE WHEN v.kind = 'send' THEN {now} END
    FROM {rows} WHERE true
    ON CONFLICT (holder_id, id) DO UPDATE
    SET state = 'scheduled', reason = NULL, finished_at = NULL, retire_at = NULL, uncounted = false,
        lane = excluded.lane, due_at = excluded.due_at, wake_at = excluded.due_at, limits_from = excluded.due_at,
        revision = excluded.revision, plan = excluded.plan, scope_due_at = excluded.scope_due_at,
        failures = 0, takeovers = 0, crashes = 0, alone = false, pruned = 0
    """,
    rows="id text, kind text, duty text, lane text, due_at bigint, entry_key text, revision bigint, plan bytea",
)

_END = Query(
    """
    UPDATE deliveries
    SET state = v.state, reason = v.reason, finished_at = {now}, scope_due_at = NULL, uncounted = true
    FROM {rows} WHERE holder_id = :holder_id AND deliveries.id = v.id
    """,
    rows="id text, state text, reason text",
)

_RETARGET = Query(
    """
    UPDATE deliveries
    SET revision = coalesce(v.revision, deliveries.revision),
        retire_at = CASE WHEN v.revision IS NOT NULL THEN coalesce(retire_at, {now}) END
    FROM {rows} WHERE holder_id = :holder_id AND deliveries.id = v.id
    """,
    rows="id text, revision bigint",
)

_ANNOTATE = Query(
    """
    UPDATE deliveries SET scope = coalesce(:scope, scope), max_late = coalesce(:max_late, max_late)
    WHERE holder_id = :holder_id AND id = :id AND state = 'scheduled'
    """
)


class MirrorStore(PinStore):
    def mirror(
        self,
        holder_id: int,
        sightings: Sequence[Sighting],
        claim: Claim | None = None,
        own: OwnPlan | None = None,
    ) -> bool:
        with self.database.transaction() as tx:
            if (holder := self._lock_or_fence(tx, holder_id, claim)) is None:
                return False
            key = self._key(holder)
            self._mirror(tx, holder, sightings)
            for sighting in sightings:
                if own and isinstance(plan := sighting.value, Plan):
                    scope = seal_scope(key, key.label(plan.strand_id), own.scope)
                    tx.run(_ANNOTATE, holder_id=holder_id, id=plan.id, scope=scope, max_late=own.max_late)
        return True

    def snoozed_until(self, holder_id: int, target_ref: str) -> int | None:
        with self.database.transaction(writes=False) as tx:
            if not (holders := tx.run(_DATA_KEY, holder_id=holder_id)):
                return None
            lane = self._key(holders[0]).label(reminder_subject(target_ref))
            until: int | None = tx.run(_SNOOZED_UNTIL, holder_id=holder_id, lane=lane)[0].until
        return until

    def why_obsolete(self, firing: Delivery) -> str | None:
        names = {name: getattr(firing, name) for name in ("holder_id", "id", "entry_key", "revision")}
        with self.database.transaction(writes=False) as tx:
            later = next(iter(tx.run(_SINCE_FIRING, **names)), None)
        if later and later.status == EntryStatus.DELETED:
            return PLAN_DELETED
        return RESCHEDULED if later and later.has_moved else None

    def _mirror(self, tx: Transaction, holder: Any, sightings: Sequence[Sighting]) -> None:
        holder_id = holder.id
        latest = {sighting.key: sighting for sighting in sorted(sightings, key=lambda seen: seen.revision)}
        stored = {
            row.key: row
            for row in tx.run(_ENTRIES, [(entry_key,) for entry_key in latest], holder_id=holder_id)
        }
        known = {
            entry_key: KnownEntry(row.revision, EntryStatus(row.status)) for entry_key, row in stored.items()
        }
        news = [sighting for sighting in latest.values() if is_news(sighting, known.get(sighting.key))]
        tx.run(_SAVE_ENTRIES, [_entry_row(self._key(holder), seen) for seen in news], holder_id=holder_id)
        tx.run(_CLEAR_DOUBT, [(row.key,) for row in stored.values() if row.doubted], holder_id=holder_id)

        lanes = {(stored[seen.key].lane,) for seen in news if seen.key in stored and stored[seen.key].lane}
        unsnoozed = tx.run(_UNSNOOZE, list(lanes), holder_id=holder_id, reason=SNOOZED)
        self._wake_duties(tx, ((holder_id, Duty.WAKE, row.due_at) for row in unsnoozed))

        affected = tx.run(
            _DELIVERIES, [(seen.key,) for seen in news if seen.key in known], holder_id=holder_id
        )
        deliveries = defaultdict(list)
        for row in affected:
            deliveries[row.entry_key].append(
                KnownDelivery(
                    row.id,
                    State(row.state),
                    row.due_at,
                    row.finished_at,
                    was_frozen=row.frozen_at is not None,
                    awaits_retirement=row.retire_at is not None,
                    cancelled_by_command=row.reason == CANCELLED_BY_COMMAND,
                )
            )
        changes = [change for seen in news for change in reconcile(seen, deliveries[seen.key], tx.now)]
        self._apply(tx, holder_id, self._key(holder), changes)
        self._realign_pins(tx, affected)
        notices = [change for change in changes if isinstance(change, Notice)]
        pending = {row.entry_key for row in affected if row.state == State.SCHEDULED}
        self._notify(tx, ((holder, notice) for notice in _within_bounds(tx, holder_id, notices, pending)))
        unused = [
            seen.key for seen in news if seen.status is EntryStatus.DELETED and not deliveries[seen.key]
        ]
        if unused and tx.run(_COUNT_TOMBSTONES, holder_id=holder_id)[0].tombstones > MOST_ENTRIES:
            # A tombstone only guards against a stale list, and a plan is confirmed before it is sent.
            tx.run(_FORGET_ENTRIES, [(entry_key,) for entry_key in unused], holder_id=holder_id)
        self._wake_lanes(tx, holder_id, [row.lane for row in affected if row.state == State.SCHEDULED])

    def _apply(self, tx: Transaction, holder_id: int, key: Key, changes: Sequence[Change]) -> None:
        ends = [(end.id, end.state.value, end.reason) for end in changes if isinstance(end, End)]
        tx.run(_END, ends, holder_id=holder_id)
        retargets = [(change.id, change.revision) for change in changes if isinstance(change, Retarget)]
        tx.run(_RETARGET, retargets, holder_id=holder_id)
        self._wake_duties(tx, [(holder_id, Duty.RETIRE, tx.now) for _, revision in retargets if revision])
        schedules = [change for change in changes if isinstance(change, Schedule)]
        rows = [
            (
                new.id,
                new.kind.value,
                Duty.of(new.kind).value,
                key.label(new.subject),
                new.due_at,
                new.entry_key,
                new.revision,
                seal_plan(key, new.id, new.plan),
            )
            for new in schedules
        ]
        tx.run(_SCHEDULE, rows, holder_id=holder_id)
        wakes = [(holder_id, Duty.of(new.kind), new.due_at) for new in schedules]
        wakes += [(holder_id, Duty.SCOPES, tx.now) for new in schedules if new.kind is Kind.SEND]
        self._wake_duties(tx, wakes)


def _within_bounds(
    tx: Transaction, holder_id: int, notices: Sequence[Notice], pending: set[str]
) -> list[Notice]:
    """Leaves out only notices of unreadable entries, and none whose entry had a delivery pending."""
    needed: list[Notice] = []
    optional: list[Notice] = []
    for notice in notices:
        is_optional = notice.type is NoticeType.ENTRY_UNREADABLE and notice.entry_key not in pending
        (optional if is_optional else needed).append(notice)
    if not optional:
        return needed
    made = tx.run(_COUNT_NOTICES, holder_id=holder_id, since=tx.now - DAY)[0].notices
    return needed + optional[: max(0, _MOST_NOTICES_A_DAY - made)]


def _entry_row(key: Key, seen: Sighting) -> tuple[object, ...]:
    if not isinstance(snooze := seen.value, Snooze):
        return seen.key, seen.revision, seen.status.value, seen.reason, None, None
    return (
        seen.key,
        seen.revision,
        seen.status.value,
        None,
        key.label(reminder_subject(snooze.target_ref)),
        snooze.expires_at,
    )
