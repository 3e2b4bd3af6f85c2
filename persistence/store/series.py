"""Series and their occurrences. The holder's lock orders a skip or a stop against the duty's reservation."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from sqlalchemy import Select, func, insert, select, update

from dispatch.errors import Conflict, command
from dispatch.model.claims import Claim, Duty
from dispatch.model.deliveries import CANCELLED_BY_COMMAND, Kind, State
from dispatch.model.series import Advance, Occurrence, Progress, Series, SeriesState
from dispatch.ports.series import SeriesStore
from dispatch.when.rrule import parse_rule
from dispatch.when.timetable import Timetable
from dispatch.when.zones import stored_zone
from persistence.db.database import Transaction
from persistence.db.queries import Query
from persistence.db.sealing import Key
from persistence.store.shared.locks import fence, lock_holder, standing
from persistence.store.shared.notices import notify
from persistence.store.shared.part import Part
from persistence.store.shared.wakeups import wake_duties
from persistence.tables import deliveries, holders
from persistence.tables import series as series_table

_ITS_DELIVERIES = "d.entry_key = o.entry_key AND d.holder_id + 0 = o.holder_id"

# A reminder that was moved has several deliveries. The one that speaks for it comes last.
_OCCURRENCES = Query(
    f"""
    SELECT o.series_id, o.at, o.entry_key, d.pk, d.id, d.state, d.reason, d.due_at, d.finished_at
    FROM {{rows}} JOIN occurrences AS o ON o.series_id = v.id LEFT JOIN deliveries AS d ON {_ITS_DELIVERIES}
    ORDER BY o.at, d.finished_at IS NULL, d.revision
    """,
    rows="id text",
)

_RESERVE = Query(
    """
    INSERT INTO occurrences (series_id, at, holder_id, entry_key) VALUES (:id, :at, :holder_id, :entry_key)
    ON CONFLICT (series_id, at) DO NOTHING
    """
)

# A message that `retry` or `edit` could bring back stays, so that a stop still finds it.
_FORGET = Query(
    f"""
    DELETE FROM occurrences AS o
    WHERE o.series_id = :id AND o.at < :reached AND o.at <> :previous
      AND NOT EXISTS (SELECT 1 FROM deliveries AS d WHERE {_ITS_DELIVERIES} AND (d.finished_at IS NULL
          OR (d.kind = 'send' AND d.state IN ('failed', 'expired', 'unknown') AND d.pruned = 0)))
    RETURNING entry_key
    """
)

# A reminder's entry outlives its firing. Those of a series would pile up at the Station without end.
_RETIRE_REMINDERS = Query(
    """
    UPDATE deliveries SET retire_at = {now} FROM {rows}
    WHERE deliveries.entry_key = v.entry_key AND holder_id + 0 = :holder_id AND kind = 'reminder'
      AND state IN ('sent', 'failed', 'expired')
    RETURNING retire_at
    """,
    rows="entry_key text",
)

# The next two statements cancel what has not been seen yet. The mirror lets that outrank a write under way.
_EXPECT_ENTRY = Query(
    """
    INSERT INTO entries (holder_id, key, revision, status) VALUES (:holder_id, :entry_key, 0, 'deleted')
    ON CONFLICT (holder_id, key) DO NOTHING
    """
)
_CANCEL_UNSEEN = Query(
    """
    INSERT INTO deliveries (holder_id, id, kind, duty, state, reason, lane, due_at, wake_at, limits_from,
        finished_at, entry_key, revision, uncounted)
    VALUES (:holder_id, :id, :kind, :duty, 'cancelled', :reason, '', :at, :at, :at, {now}, :entry_key, 0, true)
    ON CONFLICT (holder_id, id) DO NOTHING
    """
)

_ENDED: dict[str, Any] = {"wake_at": None, "template": None}


class SqlSeriesStore(Part, SeriesStore):
    def add_series(self, series: Series, first_id: str, wake_at: int) -> None:
        timetable = series.timetable
        with self._locking(series.holder_id) as (tx, key):
            added = insert(series_table).values(
                id=series.id,
                holder_id=series.holder_id,
                kind=series.kind.value,
                state=series.state.value,
                rule=timetable.rule.text,
                zone=timetable.zone.key,
                start=timetable.start.isoformat(),
                ends_at=timetable.ends_at,
                max_late=series.max_late,
                template=key.seal(json.dumps(series.template).encode(), f"template {series.id}"),
                reached=series.reached,
                wake_at=wake_at,
            )
            tx.execute(added)
            first = select(deliveries.c.entry_key).where(
                deliveries.c.holder_id == series.holder_id, deliveries.c.id == first_id
            )
            _reserve(tx, series, Occurrence(series.reached, tx.execute(first).scalar_one()))
            wake_duties(tx, [(series.holder_id, Duty.SERIES, wake_at)])

    def find_series(self, holder_id: int | None, ending: str = "") -> list[Series]:
        with self.database.transaction(writes=False) as tx:
            return _read(tx, _ending_in(ending, holder_id))

    def open_series(self, holder_id: int, ending: str = "") -> list[Series]:
        with self._reading(holder_id) as (tx, key):
            return _read(tx, _ending_in(ending, holder_id), key)

    def due_series(self, claim: Claim, limit: int) -> list[Series]:
        with self.database.look_up() as tx:
            if (holder := standing(tx, [claim]).get(claim)) is None:
                return []
            due = _select().where(series_table.c.holder_id == holder.id, series_table.c.wake_at <= tx.now)
            return _read(tx, due.order_by(series_table.c.wake_at).limit(limit), self.keyring.key_of(holder))

    def series_wake_at(self, holder_id: int) -> int | None:
        soonest = select(func.min(series_table.c.wake_at)).where(
            series_table.c.holder_id == holder_id, series_table.c.wake_at.is_not(None)
        )
        wake_at: int | None = self.database.read(soonest)[0][0]
        return wake_at

    def reserve_occurrence(self, claim: Claim, series: Series, occurrence: Occurrence) -> bool:
        with self.database.transaction() as tx:
            if not fence(tx, [claim]) or not (current := _reread(tx, series)).is_active:
                return False
            _reserve(tx, series, occurrence)
            return current.occurrence(occurrence.at).state is not State.CANCELLED

    def advance_series(self, claim: Claim, series: Series, step: Advance) -> None:
        values = {"reached": step.reached, "wake_at": step.wake_at, "reason": step.reason}
        if step.wake_at is None:
            values |= _ENDED | {"state": (SeriesState.STOPPED if step.reason else SeriesState.FINISHED).value}
        with self.database.transaction() as tx:
            if (holder := fence(tx, [claim]).get(claim)) is None or not _change(tx, series, values):
                return
            if step.notice:
                notify(tx, self.keyring, [(holder, step.notice)])
            if step.reached > series.reached:
                forgotten = tx.run(_FORGET, id=series.id, reached=step.reached, previous=series.reached)
                retiring = tx.run(
                    _RETIRE_REMINDERS, [(row.entry_key,) for row in forgotten], holder_id=holder.id
                )
                wake_duties(tx, ((holder.id, Duty.RETIRE, row.retire_at) for row in retiring))

    def skip_occurrence(self, series: Series, occurrence: Occurrence) -> Occurrence:
        with self.database.transaction() as tx:
            lock_holder(tx, series.holder_id)
            current = _reread(tx, series)
            if known := next((known for known in current.occurrences if known.at == occurrence.at), None):
                if known.delivery is None:
                    _cancel_unseen(tx, series, known)
                return known
            if occurrence.at <= current.reached or not current.is_active:
                raise Conflict(f"{series.id} has moved on meanwhile", f"see {command('series show')}")
            _reserve(tx, series, occurrence)
            _cancel_unseen(tx, series, occurrence)
            return _reread(tx, series).occurrence(occurrence.at)

    def stop_series(self, series: Series) -> list[Occurrence]:
        with self.database.transaction() as tx:
            lock_holder(tx, series.holder_id)
            _change(tx, series, _ENDED | {"state": SeriesState.STOPPED.value, "reason": None})
            pending = [known for known in _reread(tx, series).occurrences if not known.is_over]
            for occurrence in pending:
                if occurrence.delivery is None:
                    _cancel_unseen(tx, series, occurrence)
        return pending


def _select() -> Select[*tuple[Any, ...]]:
    return select(series_table, holders.c.name).join(holders)


def _ending_in(ending: str, holder_id: int | None) -> Select[*tuple[Any, ...]]:
    query = _select().where(series_table.c.id.endswith(ending, autoescape=True)).order_by(series_table.c.id)
    return query if holder_id is None else query.where(series_table.c.holder_id == holder_id)


def _reread(tx: Transaction, series: Series) -> Series:
    return _read(tx, _select().where(series_table.c.id == series.id))[0]


def _change(tx: Transaction, series: Series, values: dict[str, Any]) -> bool:
    """A series that has ended stays as it is."""
    this = (series_table.c.id == series.id) & (series_table.c.state == SeriesState.ACTIVE.value)
    return tx.execute(update(series_table).where(this).values(values)).rowcount > 0


def _reserve(tx: Transaction, series: Series, occurrence: Occurrence) -> None:
    tx.run(
        _RESERVE, id=series.id, at=occurrence.at, holder_id=series.holder_id, entry_key=occurrence.entry_key
    )


def _cancel_unseen(tx: Transaction, series: Series, occurrence: Occurrence) -> None:
    kind, duty = series.kind.value, Duty.of(series.kind).value
    entry: dict[str, Any] = {"holder_id": series.holder_id, "entry_key": occurrence.entry_key}
    tx.run(_EXPECT_ENTRY, **entry)
    entry |= {"id": occurrence.first_delivery_id, "at": occurrence.at}
    tx.run(_CANCEL_UNSEEN, **entry, kind=kind, duty=duty, reason=CANCELLED_BY_COMMAND)


def _read(tx: Transaction, query: Select[*tuple[Any, ...]], key: Key | None = None) -> list[Series]:
    rows: Sequence[Any] = tx.execute(query).all()
    occurrences: dict[str, dict[int, Occurrence]] = defaultdict(dict)
    for row in tx.run(_OCCURRENCES, [(row.id,) for row in rows]):
        delivery = row.pk and Progress(
            row.pk, row.id, State(row.state), row.reason, row.due_at, row.finished_at
        )
        occurrences[row.series_id][row.at] = Occurrence(row.at, row.entry_key, delivery)
    return [replace(_to_series(row, key), occurrences=tuple(occurrences[row.id].values())) for row in rows]


def _to_series(row: Any, key: Key | None) -> Series:
    """Damage is passed on as a missing template, so that it ends this series and no other."""
    template = key and row.template and key.open(row.template, f"template {row.id}")
    return Series(
        id=row.id,
        holder_id=row.holder_id,
        holder=row.name,
        kind=Kind(row.kind),
        timetable=Timetable(
            parse_rule(row.rule), stored_zone(row.zone), datetime.fromisoformat(row.start), row.ends_at
        ),
        reached=row.reached,
        max_late=row.max_late,
        state=SeriesState(row.state),
        reason=row.reason,
        template=json.loads(template) if template else None,
    )
