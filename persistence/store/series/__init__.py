"""Series and their occurrences. The holder's lock orders a command against a reservation and a freeze."""

from typing import Any

from sqlalchemy import ColumnElement, Select, delete, func, insert, select, update

from dispatch.errors import Conflict, command
from dispatch.model.claims import Claim, Duty
from dispatch.model.deliveries import CANCELLED_BY_COMMAND
from dispatch.model.series import Advance, Occurrence, Series, SeriesState
from dispatch.model.series_revision import Revision
from dispatch.ports.series import SeriesStore
from persistence.db.database import Transaction
from persistence.db.queries import Query
from persistence.series_rows import ITS_DELIVERIES, SERIES, read_series, series_columns
from persistence.store.shared.locks import lock_holder, lock_or_fence, standing
from persistence.store.shared.notices import notify
from persistence.store.shared.part import Part
from persistence.store.shared.wakeups import wake_duties, wake_lanes
from persistence.tables import deliveries, occurrences
from persistence.tables import series as series_table

_RESERVE = Query(
    """
    INSERT INTO occurrences (series_id, at, holder_id, entry_key, withdrawn)
    VALUES (:id, :at, :holder_id, :entry_key, :withdrawn)
    ON CONFLICT (series_id, at) DO NOTHING
    """
)

# A message that `retry` or `edit` could bring back stays, so that a stop still finds it.
_FORGET = Query(
    f"""
    DELETE FROM occurrences AS o
    WHERE o.series_id = :id AND o.at < :before
      AND NOT EXISTS (SELECT 1 FROM deliveries AS d WHERE {ITS_DELIVERIES} AND (d.finished_at IS NULL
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
# It is cancelled in a second step, since only a change of state writes an outcome event.
_ADD_UNSEEN = Query(
    """
    INSERT INTO deliveries (holder_id, id, kind, duty, state, lane, due_at, wake_at, limits_from, entry_key, revision)
    VALUES (:holder_id, :id, :kind, :duty, 'scheduled', '', :at, :at, :at, :entry_key, 0)
    ON CONFLICT (holder_id, id) DO NOTHING RETURNING pk
    """
)
_CANCEL_UNSEEN = Query(
    "UPDATE deliveries SET state = 'cancelled', reason = :reason, finished_at = {now}, uncounted = true WHERE pk = :pk"
)

_CANCEL_WRITTEN = Query(
    """
    UPDATE deliveries
    SET state = 'cancelled', reason = :reason, finished_at = {now}, uncounted = true, scope_due_at = NULL,
        retire_at = {now}
    WHERE pk = :pk RETURNING lane
    """
)

_ENDED: dict[str, Any] = {"wake_at": None, "template": None}


class SqlSeriesStore(Part, SeriesStore):
    def add_series(self, series: Series, first_id: str, wake_at: int) -> None:
        with self._locking(series.holder_id) as (tx, key):
            if tx.execute(select(series_table.c.id).where(series_table.c.id == series.id)).first():
                return
            fixed = {"id": series.id, "holder_id": series.holder_id, "kind": series.kind.value}
            tx.execute(
                insert(series_table).values(fixed | series_columns(series, key) | {"wake_at": wake_at})
            )
            first = select(deliveries.c.entry_key).where(
                deliveries.c.holder_id == series.holder_id, deliveries.c.id == first_id
            )
            _reserve(tx, series, Occurrence(series.reached, tx.execute(first).scalar_one()))
            wake_duties(tx, [(series.holder_id, Duty.SERIES, wake_at)])

    def find_series(self, holder_id: int | None, ending: str = "") -> list[Series]:
        with self.database.transaction(writes=False) as tx:
            return read_series(tx, _ending_in(ending, holder_id))

    def open_series(self, holder_id: int, ending: str = "") -> list[Series]:
        with self._reading(holder_id) as (tx, key):
            return read_series(tx, _ending_in(ending, holder_id), key)

    def due_series(self, claim: Claim, limit: int) -> list[Series]:
        with self.database.look_up() as tx:
            if (holder := standing(tx, [claim]).get(claim)) is None:
                return []
            due = SERIES.where(series_table.c.holder_id == holder.id, series_table.c.wake_at <= tx.now)
            return read_series(
                tx, due.order_by(series_table.c.wake_at).limit(limit), self.keyring.key_of(holder)
            )

    def series_wake_at(self, holder_id: int) -> int | None:
        soonest = select(func.min(series_table.c.wake_at)).where(
            series_table.c.holder_id == holder_id, series_table.c.wake_at.is_not(None)
        )
        wake_at: int | None = self.database.read(soonest)[0][0]
        return wake_at

    def reserve_occurrence(self, claim: Claim | None, series: Series, occurrence: Occurrence) -> bool:
        with self.database.transaction() as tx:
            if lock_or_fence(tx, series.holder_id, claim) is None:
                return False
            current = _reread(tx, series)
            if not current.is_active or (current.edition, current.reached) != (
                series.edition,
                series.reached,
            ):
                return False
            _reserve(tx, series, occurrence)
            return not current.occurrence(occurrence.at).is_over

    def advance_series(self, claim: Claim | None, series: Series, step: Advance) -> None:
        values = {"reached": step.reached, "wake_at": step.wake_at, "reason": step.reason}
        if step.wake_at is None:
            values |= _ENDED | {"state": (SeriesState.STOPPED if step.reason else SeriesState.FINISHED).value}
        as_read = (series_table.c.edition == series.edition, series_table.c.reached == series.reached)
        with self.database.transaction() as tx:
            if (holder := lock_or_fence(tx, series.holder_id, claim)) is None:
                return
            if not _change(tx, series, values, *as_read):
                return
            if step.notice:
                notify(tx, self.keyring, [(holder, step.notice)])
            if claim is None and step.wake_at is not None:
                wake_duties(tx, [(holder.id, Duty.SERIES, step.wake_at)])
            if step.reached > series.reached:
                # What is still marked was sent or scheduled again, so a later cancel must not bring a replacement.
                _unmark(tx, series)
                forgotten = tx.run(
                    _FORGET, id=series.id, before=series.forgettable_before(step.reached, tx.now)
                )
                retiring = tx.run(
                    _RETIRE_REMINDERS, [(row.entry_key,) for row in forgotten], holder_id=holder.id
                )
                wake_duties(tx, ((holder.id, Duty.RETIRE, row.retire_at) for row in retiring))

    def revise_series(self, revision: Revision, wake_at: int) -> bool:
        before, after = revision.before, revision.after
        with self._locking(before.holder_id) as (tx, key):
            if _position(_reread(tx, before)) != _position(before):
                return False
            _change(tx, after, series_columns(after, key) | {"wake_at": wake_at if after.is_active else None})
            for occurrence in revision.cancelled:
                _cancel(tx, before, occurrence)
            tx.execute(delete(occurrences).where(occurrences.c.series_id == after.id))
            for occurrence in (*after.occurrences, *after.withdrawn):
                _reserve(tx, after, occurrence, withdrawn=occurrence in after.withdrawn)
            if after.is_active:
                wake_duties(tx, [(after.holder_id, Duty.SERIES, wake_at)])
        return True

    def forget_withdrawn(self, series: Series, occurrence: Occurrence) -> None:
        with self.database.transaction() as tx:
            lock_holder(tx, series.holder_id)
            if any(each.entry_key == occurrence.entry_key for each in _reread(tx, series).withdrawn):
                this = (occurrences.c.series_id == series.id, occurrences.c.entry_key == occurrence.entry_key)
                tx.execute(delete(occurrences).where(*this))

    def skip_occurrence(self, series: Series, occurrence: Occurrence) -> Occurrence:
        moved_on = Conflict(f"{series.id} has moved on meanwhile", f"see {command('series show')}")
        with self.database.transaction() as tx:
            lock_holder(tx, series.holder_id)
            # A withdrawn occurrence is cancelled already, and so stays as the skip.
            _unmark(tx, series, occurrences.c.at == occurrence.at)
            if (current := _reread(tx, series)).edition != series.edition:
                raise moved_on
            if known := next((known for known in current.occurrences if known.at == occurrence.at), None):
                if known.delivery is None:
                    _cancel(tx, series, known)
                return known
            if occurrence.at <= min(current.reached, tx.now) or current.has_ended:
                raise moved_on
            _reserve(tx, series, occurrence)
            _cancel(tx, series, occurrence)
            return _reread(tx, series).occurrence(occurrence.at)

    def stop_series(self, series: Series) -> list[Occurrence]:
        with self.database.transaction() as tx:
            lock_holder(tx, series.holder_id)
            _change(tx, series, _ENDED | {"state": SeriesState.STOPPED.value, "reason": None})
            pending = [known for known in _reread(tx, series).occurrences if not known.is_over]
            for occurrence in pending:
                if occurrence.delivery is None:
                    _cancel(tx, series, occurrence)
        return pending


def _ending_in(ending: str, holder_id: int | None) -> Select[*tuple[Any, ...]]:
    query = SERIES.where(series_table.c.id.endswith(ending, autoescape=True)).order_by(series_table.c.id)
    return query if holder_id is None else query.where(series_table.c.holder_id == holder_id)


def _reread(tx: Transaction, series: Series) -> Series:
    return read_series(tx, SERIES.where(series_table.c.id == series.id))[0]


def _position(series: Series) -> tuple[object, ...]:
    return series.edition, series.state, series.reached, series.occurrences, series.withdrawn


def _change(tx: Transaction, series: Series, values: dict[str, Any], *provided: ColumnElement[bool]) -> bool:
    """A series that has ended stays as it is."""
    goes_on = series_table.c.state.in_([SeriesState.ACTIVE.value, SeriesState.PAUSED.value])
    changed = update(series_table).where(series_table.c.id == series.id, goes_on, *provided)
    return tx.execute(changed.values(values)).rowcount > 0


def _reserve(tx: Transaction, series: Series, occurrence: Occurrence, withdrawn: bool = False) -> None:
    row: dict[str, Any] = {"at": occurrence.at, "entry_key": occurrence.entry_key, "withdrawn": withdrawn}
    tx.run(_RESERVE, id=series.id, holder_id=series.holder_id, **row)


def _unmark(tx: Transaction, series: Series, *which: ColumnElement[bool]) -> None:
    marked = update(occurrences).where(occurrences.c.series_id == series.id, occurrences.c.withdrawn, *which)
    tx.execute(marked.values(withdrawn=False))


def _cancel(tx: Transaction, series: Series, occurrence: Occurrence) -> None:
    """Takes an occurrence that, under the holder's lock, is scheduled or has no delivery."""
    if occurrence.delivery:
        cancelled = tx.run(_CANCEL_WRITTEN, pk=occurrence.delivery.pk, reason=CANCELLED_BY_COMMAND)
        wake_lanes(tx, series.holder_id, [row.lane for row in cancelled])
        wake_duties(tx, [(series.holder_id, Duty.RETIRE, tx.now)])
        return
    kind, duty = series.kind.value, Duty.of(series.kind).value
    entry: dict[str, Any] = {"holder_id": series.holder_id, "entry_key": occurrence.entry_key}
    tx.run(_EXPECT_ENTRY, **entry)
    entry |= {"id": occurrence.first_delivery_id, "at": occurrence.at}
    for row in tx.run(_ADD_UNSEEN, **entry, kind=kind, duty=duty):
        tx.run(_CANCEL_UNSEEN, pk=row.pk, reason=CANCELLED_BY_COMMAND)
