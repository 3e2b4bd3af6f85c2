"""The questions that a report asks, all about one instant. The database counts and sorts; few rows come back."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import text

from dispatch.model.deliveries import Kind
from persistence.db.database import Database, Transaction
from persistence.db.queries import Query

_GAPS_PER_FETCH = 2000

_ITS_HOLDER = "(CAST(:holder_id AS bigint) IS NULL OR {column} = :holder_id)"
_OF_HOLDER = _ITS_HOLDER.format(column="d.holder_id")
# A notice tells of another delivery's trouble, which would be counted twice if notices were among the rest.
_OF_KIND = "(CASE WHEN CAST(:kind AS text) IS NULL THEN d.kind <> 'notice' ELSE d.kind = :kind END)"
_SELECTED = f"d.due_at >= :since AND d.due_at < :until AND {_OF_HOLDER} AND {_OF_KIND}"

_TALLY = Query(
    f"""
    SELECT state, reason, pruned, count(*) AS deliveries FROM deliveries AS d
    WHERE {_SELECTED} GROUP BY state, reason, pruned
    """
)

_LATENESS = Query(
    f"""
    SELECT place, lateness FROM (
        SELECT finished_at - due_at AS lateness, row_number() OVER (ORDER BY finished_at - due_at) AS place
        FROM deliveries AS d WHERE {_SELECTED} AND state = 'sent'
    ) AS ranked WHERE place IN (SELECT v.place FROM {{rows}})
    """,
    rows="place bigint",
)

_LEFT_OUT = Query(
    f"""
    SELECT CASE WHEN NOT {_OF_HOLDER} THEN 'other_holders' WHEN NOT {_OF_KIND} THEN 'other_kinds'
            WHEN due_at < :since THEN 'due_earlier' ELSE 'due_later' END AS why,
        state, count(*) AS deliveries
    FROM deliveries AS d WHERE NOT ({_SELECTED}) GROUP BY 1, 2
    """
)

# The totals share no condition with the queries that they check.
_TOTALS = Query("SELECT state, count(*) AS deliveries FROM deliveries GROUP BY state")

_REMOVALS = Query(
    """
    SELECT count(*) AS holders, CAST(coalesce(sum(deliveries), 0) AS bigint) AS deliveries, max(at) AS last_at
    FROM removals
    """
)

_FIRST_ADDED = Query(f"SELECT min(added_at) AS at FROM holders WHERE {_ITS_HOLDER.format(column='id')}")

# A gap that still lasts has no row yet, so it is judged by the rule that will record it.
_GAPS = Query(
    f"""
    SELECT * FROM (
        SELECT holder_id, began_at, ended_at FROM sync_gaps
        UNION ALL
        SELECT id, coalesce(last_complete_at, added_at), CAST(:now AS bigint) FROM holders
        WHERE coverage <> 'complete' OR coalesce(last_complete_at, added_at) < :stale_before
    ) AS d
    WHERE began_at < :until AND ended_at > :since AND {_OF_HOLDER} ORDER BY holder_id, began_at
    """
)

_FELL_DUE = Query(
    f"""
    SELECT (due_at - :origin) / :step AS step, count(*) AS deliveries FROM deliveries AS d
    WHERE {_SELECTED} GROUP BY 1
    """
)

# What ended ahead of its time, as a cancel does, is shown when it would have been due.
_ENDED = Query(
    f"""
    SELECT (CASE WHEN finished_at > due_at THEN finished_at ELSE due_at END - :origin) / :step AS step,
        state, reason, count(*) AS deliveries, max(finished_at - due_at) AS latest
    FROM deliveries AS d WHERE {_SELECTED} AND finished_at < :until GROUP BY 1, 2, 3
    """
)

_SETBACKS = Query(
    f"""
    SELECT (a.started_at - :origin) / :step AS step, coalesce(a.reason, a.result) AS reason,
        count(*) AS attempts
    FROM deliveries AS d JOIN attempts AS a ON a.delivery_pk = d.pk AND a.holder_id = d.holder_id
    WHERE {_SELECTED} AND a.result NOT IN ('committed', 'duplicate')
      AND a.started_at >= :since AND a.started_at < :until
    GROUP BY 1, 2
    """
)


@dataclass(frozen=True, slots=True)
class Selection:
    """The deliveries due from `since` up to, but not at, `until`. Without a `kind`, all but notices."""

    since: int
    until: int
    holder_id: int | None = None
    kind: Kind | None = None


class Reading:
    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self.now = tx.now

    def tally(self, selection: Selection) -> Sequence[Any]:
        return self._run(_TALLY, selection)

    def lateness_at(self, selection: Selection, places: Sequence[int]) -> dict[int, int]:
        """Returns lateness by place among the sent deliveries, where 1 is the least late."""
        rows = self._run(_LATENESS, selection, rows=[(place,) for place in places])
        return {row.place: row.lateness for row in rows}

    def left_out(self, selection: Selection) -> Sequence[Any]:
        return self._run(_LEFT_OUT, selection)

    def totals(self) -> dict[str, int]:
        return {row.state: row.deliveries for row in self._tx.run(_TOTALS)}

    def removals(self) -> Any:
        return self._tx.run(_REMOVALS)[0]

    def first_added_at(self, selection: Selection) -> int | None:
        at: int | None = self._run(_FIRST_ADDED, selection)[0].at
        return at

    def gaps(self, selection: Selection, longest_pause: int) -> Iterator[Any]:
        """Gaps come by holder and then by time. They are streamed, since one outage leaves a gap for every holder."""
        with self._tx.connection.execute(
            text(_GAPS.postgresql if self._tx.is_postgresql else _GAPS.sqlite),
            {**asdict(selection), "now": self.now, "stale_before": self.now - longest_pause},
            execution_options={"yield_per": _GAPS_PER_FETCH},
        ) as result:
            yield from result

    def fell_due(self, selection: Selection, origin: int, step: int) -> Sequence[Any]:
        return self._run(_FELL_DUE, selection, origin=origin, step=step)

    def ended(self, selection: Selection, origin: int, step: int) -> Sequence[Any]:
        return self._run(_ENDED, selection, origin=origin, step=step)

    def setbacks(self, selection: Selection, origin: int, step: int) -> Sequence[Any]:
        return self._run(_SETBACKS, selection, origin=origin, step=step)

    def _run(self, query: Query, selection: Selection, **parameters: Any) -> Sequence[Any]:
        chosen = asdict(selection) | {"kind": selection.kind and selection.kind.value}
        return self._tx.run(query, **chosen, **parameters)


@contextmanager
def open_reading(database: Database) -> Iterator[Reading]:
    """A reading blocks no writer. Under WAL, any read transaction of SQLite's already sees one instant."""
    if database.is_postgresql:
        database = copy(database)
        database.engine = database.engine.execution_options(
            isolation_level="REPEATABLE READ", postgresql_readonly=True
        )
    with database.transaction(writes=False, slow=True) as tx:
        yield Reading(tx)
