"""Heartbeats, and the little that an idle poll leaves in the database."""

from collections.abc import Sequence

from dispatch.model.claims import Claim
from dispatch.ports.following import FollowingStore, IdlePoll
from dispatch.when.durations import SECOND
from persistence.db.queries import Query
from persistence.store.shared.heartbeats import FREE_THESE
from persistence.store.shared.locks import CLAIM_ROWS, STANDS, rows_of_claims, standing
from persistence.store.shared.part import Part

# A due feed that no tick has claimed for this long is waiting for room.
_WAITING_AFTER = 3 * SECOND

_BEAT = Query(
    """
    INSERT INTO heartbeats (id, alive_until) VALUES (:heartbeat, {now} + :lease)
    ON CONFLICT (id) DO UPDATE SET alive_until = excluded.alive_until
    """
)

_KEPT = Query("SELECT holder_id, token FROM duties WHERE kept_by = :heartbeat")

# Without a due time the claim leaves the index that every tick reads.
_KEEP = Query(
    f"""
    WITH held AS MATERIALIZED (
        SELECT u.holder_id, u.duty FROM {{rows}} JOIN duties AS u ON u.holder_id = v.holder_id AND u.duty = v.duty
        WHERE {STANDS} /*pg FOR NO KEY UPDATE OF u SKIP LOCKED */
    )
    UPDATE duties SET kept_by = :heartbeat, due_at = NULL
    WHERE (holder_id, duty) IN (SELECT holder_id, duty FROM held) RETURNING holder_id AS id, duty, token
    """,
    CLAIM_ROWS,
)

_OTHERS_WAIT = Query(
    """
    SELECT v.station_id FROM {rows} WHERE (
        SELECT 1 FROM duties AS u CROSS JOIN holders AS h
        WHERE u.duty = 'feed' AND u.due_at <= {now} - :after AND u.token IS NULL
          AND h.id = u.holder_id AND h.station_id = v.station_id LIMIT 1
    ) IS NOT NULL
    """,
    rows="station_id bigint",
)

_POLL_ROWS = "holder_id bigint, token bigint, version bigint, coverage text, cursor text, as_of bigint"
_UNCHANGED = f"""
    FROM {{rows}} JOIN holders AS h ON h.id = v.holder_id JOIN duties AS u ON u.holder_id = h.id AND u.duty = 'feed'
    WHERE {STANDS} AND u.again_at IS NULL AND h.version = v.version AND h.coverage = v.coverage
      AND h.feed_cursor IS NOT NULL
"""
_READ_UNCHANGED = Query(f"SELECT h.id {_UNCHANGED}", _POLL_ROWS)
_STORE_UNCHANGED = Query(
    f"""
    WITH idle AS MATERIALIZED (
        SELECT h.id AS holder_id, v.cursor, v.as_of {_UNCHANGED} /*pg FOR NO KEY UPDATE OF h SKIP LOCKED */
    )
    UPDATE holders
    SET feed_cursor = idle.cursor, followed_at = idle.as_of,
        last_attempt_at = greatest(last_attempt_at, idle.as_of),
        last_success_at = greatest(last_success_at, idle.as_of),
        last_complete_at = greatest(last_complete_at, CASE WHEN coverage = 'complete' THEN idle.as_of END)
    FROM idle WHERE holders.id = idle.holder_id RETURNING id
    """,
    _POLL_ROWS,
)


class SqlFollowingStore(Part, FollowingStore):
    """Nothing here waits for a lock, and nothing need be durable."""

    def beat(self, heartbeat: int, claims: Sequence[Claim], lease: int) -> list[bool]:
        ours = {(claim.holder.id, claim.token): claim for claim in claims}
        with self.database.transaction(durable=False) as tx:
            tx.run(_BEAT, heartbeat=heartbeat, lease=lease)
            kept = set(map(tuple, tx.run(_KEPT, heartbeat=heartbeat)))
            # Nobody works on these: their release failed, or a crash of the database undid it.
            tx.run(FREE_THESE, [(holder_id,) for holder_id, _ in kept - ours.keys()], heartbeat=heartbeat)
            unkept = {ours[identity] for identity in ours.keys() - kept}
            unkept -= rows_of_claims(tx, _KEEP, unkept, heartbeat=heartbeat).keys()
            lost = unkept - standing(tx, unkept).keys()
        return [claim not in lost for claim in claims]

    def note_idle_polls(self, polls: Sequence[IdlePoll]) -> list[bool]:
        stations = {(poll.claim.holder.station.id,) for poll in polls}
        with self.database.transaction(durable=False) as tx:
            crowded = {row.station_id for row in tx.run(_OTHERS_WAIT, list(stations), after=_WAITING_AFTER)}
            with_room = [poll for poll in polls if poll.claim.holder.station.id not in crowded]
            read = tx.run(_READ_UNCHANGED, [_row(poll) for poll in with_room if poll.as_of is None])
            stored = tx.run(_STORE_UNCHANGED, [_row(poll) for poll in with_room if poll.as_of is not None])
        unchanged = {row.id for row in (*read, *stored)}
        return [poll.claim.holder.id in unchanged for poll in polls]


def _row(poll: IdlePoll) -> tuple[object, ...]:
    holder = poll.claim.holder
    return holder.id, poll.claim.token, holder.version, poll.coverage.value, poll.cursor, poll.as_of
