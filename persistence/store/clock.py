"""Which Stations disagree with the database's clock, and ending the waits that a wrong clock left behind."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict

from dispatch.model.claims import Duty
from dispatch.model.clock import TOLERATED_SKEW
from dispatch.ports.clock import ClockStore, LongestWaits, SkewedStation
from persistence.db.queries import Query
from persistence.store.shared.part import Part
from persistence.store.shared.sql import id_list
from persistence.tables import IS_PUT_OFF

_LAST_TICK_LEAD = Query("SELECT coalesce(last_tick_at - {now}, 0) AS lead FROM fleet")

_SKEWED = Query("SELECT id, url, clock_skew FROM stations WHERE clock_skew <> 0")
_RECORD_SKEW = Query("UPDATE stations SET clock_skew = :skew WHERE id = :station_id")

_HORIZON = "{now} + :wait"
_END_LONG_THROTTLES = Query(f"UPDATE stations SET held_until = {{now}} WHERE held_until > {_HORIZON}")
_SHORTEN_HEARTBEATS = Query(
    "UPDATE heartbeats SET alive_until = {now} + :lease WHERE alive_until > {now} + greatest(:wait, :longest_lease)"
)

# Each condition below holds only for a row that a right clock cannot have written. The cheap
# comparisons come first, since working out the time for every row would cost more than the scan.

# A notice is due from the moment at which it was made, whatever the clock said then.
_EARLIEST_WAKE = "CASE WHEN kind = 'notice' THEN {now} ELSE greatest(due_at, {now}) END"
_WAKES_LATE = f"((wake_at > due_at OR kind = 'notice') AND wake_at > {_HORIZON})"
_HELD_LONG = "(held_until > 0 AND held_until > {now} + greatest(:wait, :hold))"
_SCOPED_LATE = f"((scope_due_at > due_at OR scope IS NULL) AND scope_due_at > {_HORIZON})"
_UNFINISHED = f"{IS_PUT_OFF} AND ({_WAKES_LATE} OR {_HELD_LONG} OR {_SCOPED_LATE})"

# A message of unknown fate is looked for again after as long as it has been unknown.
_RETIRES_LATE = f"""
    retire_at > {_HORIZON} + CASE WHEN state = 'unknown' THEN greatest({{now}} - finished_at, 0) ELSE 0 END
"""

_SERIES_WAKES_LATE = "wake_at > greatest(reached, {now}) + :wait"

# A joined group is rightly left for hours. If it has fallen behind meanwhile, the next submit shows that.
_GROUP_WAITS_LONG = f"standing <> 'joined' AND due_at > {_HORIZON}"
_WELCOME_WAITS_LONG = f"due_at > {_HORIZON}"

_LEASED_LONG = "(leased_until > 0 AND leased_until > {now} + greatest(:wait, :longest_lease))"


def _latest_due_time(duty: Duty) -> str:
    """How far beyond the horizon a right clock may have put the duty off. NULL sets no bound."""
    its_deliveries = "FROM deliveries AS d WHERE d.holder_id = h.id"
    match duty:
        case Duty.FEED | Duty.SYNC | Duty.GROUPS:
            return "0"
        case Duty.REFRESH:
            return "CASE WHEN h.refresh_request IS NULL THEN h.refresh_at ELSE 0 END"
        case Duty.SEND | Duty.WAKE | Duty.PIN:
            return f"(SELECT min(d.wake_at) {its_deliveries} AND d.duty = u.duty AND d.finished_at IS NULL)"
        case Duty.SCOPES:
            return f"(SELECT min(d.scope_due_at) {its_deliveries} AND d.scope_due_at IS NOT NULL)"
        case Duty.RETIRE:
            return f"(SELECT min(d.retire_at) {its_deliveries} AND d.retire_at IS NOT NULL)"
        case Duty.SERIES:
            return "(SELECT min(s.wake_at) FROM series AS s WHERE s.holder_id = h.id)"


_BY_DUTY = " ".join(f"WHEN '{duty}' THEN {_latest_due_time(duty)}" for duty in Duty)
_DUTY_DUE_LATE = f"u.due_at > {_HORIZON} AND u.due_at > CASE u.duty {_BY_DUTY} END"

_REFRESHES_LATE = "refresh_at > greatest(grant_expires_at, {now})"
# To a slow clock the true past looks like the future too, so a Station has to vouch for the clock.
_SYNC_TIMES = ("followed_at", "last_attempt_at", "last_success_at", "last_complete_at")
_SYNCED_AHEAD = f"last_attempt_at > {_HORIZON} AND strpos(:agreeing, ',' || station_id || ',') > 0"

_WAITING_TOO_LONG = Query(
    f"""
    SELECT holder_id FROM deliveries WHERE {_UNFINISHED}
    UNION SELECT holder_id FROM deliveries WHERE retire_at IS NOT NULL AND {_RETIRES_LATE}
    UNION SELECT holder_id FROM series WHERE {_SERIES_WAKES_LATE}
    UNION SELECT holder_id FROM mls_groups WHERE {_GROUP_WAITS_LONG}
    UNION SELECT holder_id FROM welcomes WHERE {_WELCOME_WAITS_LONG}
    UNION SELECT id FROM holders WHERE {_REFRESHES_LATE} OR ({_SYNCED_AHEAD})
    UNION SELECT h.id FROM duties AS u JOIN holders AS h ON h.id = u.holder_id
        WHERE {_LEASED_LONG} OR (h.pause_reason IS NULL AND {_DUTY_DUE_LATE})
            OR (u.duty = 'refresh' AND {_DUTY_DUE_LATE})
    ORDER BY 1
    """
)

_HOLDER_ROWS = "id bigint"
# Feeds are kept by the thousand and without their holders' locks, so a feed's row is locked too.
_LOCK_UNLOCKED = Query(
    """
    SELECT h.id FROM {rows} JOIN holders AS h ON h.id = v.id
    JOIN duties AS u ON u.holder_id = h.id AND u.duty = 'feed' /*pg FOR NO KEY UPDATE OF h, u SKIP LOCKED */
    """,
    _HOLDER_ROWS,
)
_THESE = "IN (SELECT v.id FROM {rows})"
_NO_LATER_THAN_NOW = ", ".join(
    f"{column} = CASE WHEN {column} > {{now}} THEN {{now}} ELSE {column} END" for column in _SYNC_TIMES
)

# Leases and holds are shortened and not ended, since their owners may be alive.
_END_LONG_WAITS = [
    Query(statement, _HOLDER_ROWS)
    for statement in (
        f"""
        UPDATE deliveries
        SET wake_at = CASE WHEN {_WAKES_LATE} THEN {_EARLIEST_WAKE} ELSE wake_at END,
            held_until = CASE WHEN {_HELD_LONG} THEN {{now}} + :hold ELSE held_until END,
            scope_due_at = CASE WHEN {_SCOPED_LATE} THEN {{now}} ELSE scope_due_at END
        WHERE holder_id {_THESE} AND {_UNFINISHED}
        """,
        f"""
        UPDATE deliveries SET due_at = {{now}}
        WHERE holder_id {_THESE} AND finished_at IS NULL AND kind = 'notice' AND state = 'scheduled'
          AND due_at > {{now}}
        """,
        f"""
        UPDATE deliveries SET reason = NULL, failures = 0, wake_at = greatest(due_at, {{now}})
        WHERE holder_id {_THESE} AND finished_at IS NULL AND reason = 'clock_skew'
        """,
        f"UPDATE deliveries SET retire_at = {{now}} WHERE holder_id {_THESE} AND {_RETIRES_LATE}",
        f"""
        UPDATE series SET wake_at = greatest(reached, {{now}}) WHERE holder_id {_THESE} AND {_SERIES_WAKES_LATE}
        """,
        f"UPDATE mls_groups SET due_at = {{now}} WHERE holder_id {_THESE} AND {_GROUP_WAITS_LONG}",
        f"UPDATE welcomes SET due_at = {{now}} WHERE holder_id {_THESE} AND {_WELCOME_WAITS_LONG}",
        f"UPDATE holders SET refresh_at = {{now}} WHERE id {_THESE} AND {_REFRESHES_LATE}",
        f"UPDATE holders SET {_NO_LATER_THAN_NOW} WHERE id {_THESE} AND {_SYNCED_AHEAD}",
        # A duty that has nothing to do yet finds that out, and goes back to sleep.
        f"""
        UPDATE duties
        SET due_at = least(due_at, {{now}}), again_at = {{now}},
            leased_until = CASE WHEN {_LEASED_LONG} THEN {{now}} + :lease ELSE leased_until END
        WHERE holder_id {_THESE} AND (due_at IS NOT NULL OR token IS NOT NULL)
        """,
    )
]


class SqlClockStore(Part, ClockStore):
    def last_tick_lead(self) -> int:
        lead: int = self.database.read(_LAST_TICK_LEAD)[0].lead
        return lead if lead > TOLERATED_SKEW else 0

    def skewed_stations(self) -> list[SkewedStation]:
        return [SkewedStation(*row) for row in self.database.read(_SKEWED)]

    def record_clock_skews(self, skews: Mapping[int, int]) -> None:
        with self.database.transaction(durable=False) as tx:
            for station_id, skew in sorted(skews.items()):
                tx.run(_RECORD_SKEW, station_id=station_id, skew=skew)

    def end_long_throttles(self, waits: LongestWaits) -> None:
        with self.database.transaction(durable=False) as tx:
            tx.run(_END_LONG_THROTTLES, wait=waits.wait)
            tx.run(_SHORTEN_HEARTBEATS, **asdict(waits))

    def holders_waiting_too_long(self, waits: LongestWaits, agreeing: Collection[int]) -> list[int]:
        with self.database.survey() as tx:
            return [row[0] for row in tx.run(_WAITING_TOO_LONG, **asdict(waits), agreeing=id_list(agreeing))]

    def end_long_waits(
        self, holder_ids: Sequence[int], waits: LongestWaits, agreeing: Collection[int]
    ) -> bool:
        with self.database.transaction(durable=False) as tx:
            locked = tx.run(_LOCK_UNLOCKED, [(holder_id,) for holder_id in holder_ids])
            for statement in _END_LONG_WAITS:
                tx.run(statement, locked, **asdict(waits), agreeing=id_list(agreeing))
        return len(locked) == len(holder_ids)
