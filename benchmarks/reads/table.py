"""A large table of deliveries, as uneven as a real one: time sorts the states, and holders differ in size."""

from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.speed.stage import Stage, now
from dispatch.when.durations import DAY, MINUTE
from persistence.tables import metadata

HOLDERS = 1000
# The first has a tenth of the history. The second has only a little of it, at its very beginning.
LARGEST, DORMANT, USUAL = 1, 2, 500
RARE_LANE = "0" * 16
_YEAR = 365 * DAY
_ROWS_PER_STATEMENT = 100_000
_OVERDUE = 2000

# Half are finished over the last year, and half are due over the next, from tomorrow on.
_FILL = f"""
    INSERT INTO deliveries (holder_id, id, kind, duty, state, reason, lane, due_at, wake_at, limits_from,
        finished_at, entry_key, revision, plan, scope, scope_due_at, pruned)
    SELECT holder_id, 'ak:scheduled_send:' || CAST(digest AS uuid), kind,
        CASE kind WHEN 'reminder' THEN 'wake' ELSE kind END, state,
        CASE state WHEN 'expired' THEN 'too_late' WHEN 'failed' THEN 'http_' || 400 + n %% 3 END,
        CASE WHEN n = 1 THEN '{RARE_LANE}' ELSE left(digest, 16) END, at, at, at,
        CASE WHEN NOT is_future THEN at END, 'ak.scheduled_send.v1:' || digest, 1,
        CASE WHEN is_future THEN decode(repeat('00', 400), 'hex') END,
        CASE WHEN is_future THEN decode(repeat('00', 150), 'hex') END,
        CASE WHEN is_future THEN at - 30000 END, CASE WHEN is_future THEN 0 ELSE 2 END
    FROM generate_series(CAST(%(first)s AS bigint), %(last)s) AS n,
        LATERAL (SELECT n > %(half)s AS is_future, md5(CAST(n AS text)) AS digest OFFSET 0) AS a,
        LATERAL (SELECT
            %(now)s + (n - %(half)s) * {_YEAR} / %(half)s + CASE WHEN is_future THEN {DAY} ELSE -{MINUTE} END AS at,
            CASE WHEN n <= 200 THEN {DORMANT} WHEN n %% 10 = 0 AND NOT is_future THEN {LARGEST}
                ELSE 3 + n %% {HOLDERS - 3} END AS holder_id,
            CASE WHEN n %% 5003 = 0 THEN 'pin' WHEN n %% 11 = 0 THEN 'reminder' ELSE 'send' END AS kind,
            CASE WHEN is_future THEN 'scheduled' WHEN n %% 20011 = 0 THEN 'failed' WHEN n %% 1009 = 0 THEN 'expired'
                WHEN n %% 53 = 0 THEN 'cancelled' ELSE 'sent' END AS state) AS b
"""
_ADD_OVERDUE = f"""
    INSERT INTO deliveries (holder_id, id, kind, duty, state, lane, due_at, wake_at, limits_from, revision)
    SELECT 3 + n %% {HOLDERS - 3}, 'overdue:' || md5(CAST(n AS text)), 'send', 'send', 'scheduled', '',
        %(now)s - n, %(now)s - n, %(now)s - n, 1
    FROM generate_series(1, {_OVERDUE}) AS n
"""
_INDEXES = """
    SELECT 'DROP INDEX ' || indexname, indexdef FROM pg_indexes
    WHERE tablename = 'deliveries' AND indexname NOT IN (SELECT conname FROM pg_constraint)
    UNION ALL
    SELECT 'ALTER TABLE deliveries DROP CONSTRAINT ' || conname,
        'ALTER TABLE deliveries ADD CONSTRAINT ' || conname || ' ' || pg_get_constraintdef(oid)
    FROM pg_constraint WHERE conrelid = CAST('deliveries' AS regclass) AND contype IN ('u', 'f')
"""


def fill(stage: Stage, rows: int) -> None:
    """The triggers count as they always do. Only the indexes are built afterwards, which saves most of the time."""
    stage.sql.execute("SET maintenance_work_mem = '1GB'; SET jit = off; SET synchronous_commit = off")
    indexes, began_at = stage.sql.execute(_INDEXES).fetchall(), now()
    for drop, _ in indexes:
        stage.sql.execute(drop)
    for first in range(1, rows + 1, _ROWS_PER_STATEMENT):
        last = min(first + _ROWS_PER_STATEMENT - 1, rows)
        stage.sql.execute(_FILL, {"first": first, "last": last, "half": rows // 2, "now": began_at})
    for _, create in indexes:
        stage.sql.execute(create)
    stage.sql.execute("VACUUM ANALYZE")


@contextmanager
def only_for_now(stage: Stage, rows: int) -> Iterator[None]:
    """Afterwards only the filled rows are left, and the next holders to be added become their owners."""
    yield
    stage.sql.execute("DELETE FROM deliveries WHERE pk > %s", [rows])
    kept = ("deliveries", "fleet")
    # This role checks no foreign key, so the deliveries outlive their holders.
    stage.sql.execute("SET session_replication_role = replica")
    for table in metadata.sorted_tables:
        if table.name not in kept and not table.info.get("derived"):
            stage.sql.execute(f"DELETE FROM {table.name}")
    stage.sql.execute("RESET session_replication_role; ALTER SEQUENCE holders_id_seq RESTART")


def add_overdue(stage: Stage) -> None:
    stage.sql.execute(_ADD_OVERDUE, {"now": now()})
