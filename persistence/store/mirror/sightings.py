"""Writing what was seen at the Station into the mirror, and into the deliveries that come from it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from dispatch.model.claims import Duty
from dispatch.model.deliveries import CANCELLED_BY_COMMAND, Kind, State
from dispatch.model.entries import MOST_ENTRIES, EntryStatus, Sighting
from dispatch.model.mirror import (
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
from dispatch.protocol.reminders import Snooze
from dispatch.when.durations import DAY
from persistence.db.database import Transaction
from persistence.db.queries import Query
from persistence.db.sealing import Key, Keyring
from persistence.store.shared.notices import notify
from persistence.store.shared.pins import realign_pins
from persistence.store.shared.rows import seal_plan
from persistence.store.shared.wakeups import wake_duties, wake_lanes

# A Station can invent entries that will not open, and revisions of them, without end.
_MOST_NOTICES_A_DAY = 100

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
    INSERT INTO entries (holder_id, key, revision, status, reason, lane, snoozed_until, deleted_at)
    SELECT :holder_id, v.entry_key, v.revision, v.status, v.reason, v.lane, v.snoozed_until,
        CASE WHEN v.status = 'deleted' THEN {now} END
    FROM {rows} WHERE true
    ON CONFLICT (holder_id, key) DO UPDATE
    SET revision = excluded.revision, status = excluded.status, reason = excluded.reason, lane = excluded.lane,
        snoozed_until = excluded.snoozed_until, deleted_at = excluded.deleted_at
    """,
    rows="entry_key text, revision bigint, status text, reason text, lane text, snoozed_until bigint",
)

_CLEAR_DOUBT = Query(
    "UPDATE entries SET doubted = false WHERE holder_id = :holder_id AND key IN (SELECT v.entry_key FROM {rows})",
    rows="entry_key text",
)

# A snooze that changes may end sooner, so what it deferred comes due and is judged again.
_UNSNOOZE = Query(
    """
    UPDATE deliveries SET due_at = {now}, wake_at = {now}, limits_from = {now}, reason = NULL
    FROM {rows}
    WHERE deliveries.lane = v.lane AND holder_id + 0 = :holder_id AND finished_at IS NULL
      AND state = 'scheduled' AND reason || '' = :reason
    RETURNING due_at
    """,
    rows="lane text",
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
    FROM {rows} WHERE deliveries.holder_id = v.holder_id AND deliveries.id = v.id
    """,
    rows="holder_id bigint, id text, state text, reason text",
)

_RETARGET = Query(
    """
    UPDATE deliveries
    SET revision = coalesce(v.revision, deliveries.revision),
        retire_at = CASE WHEN v.revision IS NOT NULL THEN coalesce(retire_at, {now}) END
    FROM {rows} WHERE deliveries.holder_id = v.holder_id AND deliveries.id = v.id
    """,
    rows="holder_id bigint, id text, revision bigint",
)


def apply_sightings(tx: Transaction, keyring: Keyring, holder: Any, sightings: Sequence[Sighting]) -> None:
    """Takes the row of a holder that is locked."""
    holder_id, key = holder.id, keyring.key_of(holder)
    latest = {sighting.key: sighting for sighting in sorted(sightings, key=lambda seen: seen.revision)}
    stored = {row.key: row for row in tx.run(_ENTRIES, [(each,) for each in latest], holder_id=holder_id)}
    known = {row.key: KnownEntry(row.revision, EntryStatus(row.status)) for row in stored.values()}
    news = [sighting for sighting in latest.values() if is_news(sighting, known.get(sighting.key))]
    tx.run(_SAVE_ENTRIES, [_entry_row(key, seen) for seen in news], holder_id=holder_id)
    tx.run(_CLEAR_DOUBT, [(row.key,) for row in stored.values() if row.doubted], holder_id=holder_id)

    lanes = {(stored[seen.key].lane,) for seen in news if seen.key in stored and stored[seen.key].lane}
    unsnoozed = tx.run(_UNSNOOZE, list(lanes), holder_id=holder_id, reason=SNOOZED)
    wake_duties(tx, ((holder_id, Duty.WAKE, row.due_at) for row in unsnoozed))

    # A key that is not known may have deliveries all the same, since retention forgets old tombstones.
    affected = tx.run(_DELIVERIES, [(seen.key,) for seen in news], holder_id=holder_id)
    deliveries = defaultdict(list)
    for row in affected:
        deliveries[row.entry_key].append(_to_known(row))
    changes = [change for seen in news for change in reconcile(seen, deliveries[seen.key], tx.now)]
    _apply(tx, holder_id, key, changes)
    realign_pins(tx, keyring, affected)
    notices = [change for change in changes if isinstance(change, Notice)]
    pending = {row.entry_key for row in affected if row.state == State.SCHEDULED}
    notify(tx, keyring, ((holder, notice) for notice in _within_bounds(tx, holder_id, notices, pending)))
    unused = [seen.key for seen in news if seen.status is EntryStatus.DELETED and not deliveries[seen.key]]
    if unused and tx.run(_COUNT_TOMBSTONES, holder_id=holder_id)[0].tombstones > MOST_ENTRIES:
        # A tombstone only guards against a stale list, and a plan is confirmed before it is sent.
        tx.run(_FORGET_ENTRIES, [(entry_key,) for entry_key in unused], holder_id=holder_id)
    wake_lanes(tx, holder_id, [row.lane for row in affected if row.state == State.SCHEDULED])


def _apply(tx: Transaction, holder_id: int, key: Key, changes: Sequence[Change]) -> None:
    ends = [(holder_id, end.id, end.state.value, end.reason) for end in changes if isinstance(end, End)]
    tx.run(_END, ends)
    retargets = [
        (holder_id, change.id, change.revision) for change in changes if isinstance(change, Retarget)
    ]
    tx.run(_RETARGET, retargets)
    wake_duties(tx, [(holder_id, Duty.RETIRE, tx.now) for *_, revision in retargets if revision])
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
    wake_duties(tx, wakes)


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


def _to_known(row: Any) -> KnownDelivery:
    return KnownDelivery(
        row.id,
        State(row.state),
        row.due_at,
        row.finished_at,
        was_frozen=row.frozen_at is not None,
        awaits_retirement=row.retire_at is not None,
        cancelled_by_command=row.reason == CANCELLED_BY_COMMAND,
    )


def _entry_row(key: Key, seen: Sighting) -> tuple[object, ...]:
    if isinstance(snooze := seen.value, Snooze):
        lane = key.label(reminder_subject(snooze.target_ref))
        return seen.key, seen.revision, seen.status.value, None, lane, snooze.expires_at
    return seen.key, seen.revision, seen.status.value, seen.reason, None, None
