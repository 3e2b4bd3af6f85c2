"""Comparing one holder's rows with each other, and with what has been scheduled before."""

from collections.abc import Callable, Sequence

from dispatch.commands.imports.rows import Problem, Row, RowResult
from dispatch.errors import command
from dispatch.model.deliveries import Delivery
from dispatch.model.fixed_ids import is_unedited, subject_and_text
from dispatch.model.holders import Holder
from dispatch.ports.calls import call_store
from dispatch.ports.store import Store
from dispatch.when.durations import MINUTE, SECOND


class Comparer:
    def __init__(self, store: Store, holder: Holder, remark: Callable[[int, str], None]) -> None:
        self._store = store
        self._holder = holder
        self._remark = remark

    async def compare(self, rows: Sequence[Row]) -> list[Problem]:
        """Gives each row its due time, and marks those that need no writing."""
        rows = [row for row in rows if row.result is RowResult.NEW]
        first_of: dict[str, Row] = {}
        repeats = [
            (row, first) for row in rows if (first := first_of.setdefault(row.plan_id, row)) is not row
        ]
        distinct = list(first_of.values())
        _space_out(distinct)
        problems = await self._recognise(distinct)
        await self._recognise_copies(
            [row for row in distinct if row.may_be_a_copy and row.result is RowResult.NEW]
        )
        for row, first in repeats:
            row.result, row.plan_id, row.due_at = RowResult.DUPLICATE, first.plan_id, first.due_at
            if row.asks_for == first.asks_for:
                self._remark(row.number, f"repeats row {first.number}, so the two make one message.")
            else:
                problems.append(
                    Problem(row.number, f"Row {first.number} has the same key; give each its own.")
                )
        return problems

    async def remark_on_lookalikes(self, rows: Sequence[Row]) -> None:
        """A row without a key becomes another message when it is edited, and the first one still waits."""
        new = [row for row in rows if row.result is RowResult.NEW and row.due_at is not None]
        in_file = {row.plan_id for row in rows}
        by_time, by_text = {}, {}
        for other in await call_store(
            self._store.waiting_for_strands, self._holder.id, {row.strand_id for row in new}
        ):
            if other.id not in in_file and (said := subject_and_text(other)):
                by_time[said[0], other.due_at // SECOND] = by_text[said] = other.id
        for row in new:
            at_that_time = by_time.get((row.strand_id, (row.due_at or 0) // SECOND))
            if other_id := at_that_time or by_text.get((row.strand_id, row.text)):
                self._remark(
                    row.number,
                    f"is new, but {other_id} waits with the same Strand and {'time' if at_that_time else 'text'}; "
                    "if the row is meant to replace it, cancel that one.",
                )

    async def _recognise_copies(self, rows: Sequence[Row]) -> None:
        """An exported message was not scheduled by an import, so its id does not follow from its row."""
        if not rows:
            return
        waiting = await call_store(
            self._store.waiting_for_strands, self._holder.id, {row.strand_id for row in rows}
        )
        originals = {(subject_and_text(other), other.due_at // SECOND): other for other in waiting}
        for row in rows:
            original = originals.get(((row.strand_id, row.text), (row.when.instant or 0) // SECOND))
            if original and not row.series:
                row.result, row.plan_id = RowResult.EXISTING, original.id
                row.due_at, row.state = original.due_at, original.state

    async def _recognise(self, rows: Sequence[Row]) -> list[Problem]:
        keys = [key for row in rows for key in row.fixed_id.plan_keys]
        known, problems = await call_store(self._store.deliveries_of_entries, self._holder.id, keys), []
        for row in rows:
            if (earlier := next(filter(None, map(known.get, row.fixed_id.plan_keys)), None)) is None:
                continue
            what = _difference(row, earlier) if row.has_key else None
            if what and is_unedited(earlier):
                way_out = (
                    "give the row a new key, or remove it"
                    if earlier.state.is_final
                    else f"change that with {command('edit')}, or give the row a new key"
                )
                cause = f"Its key already names {earlier.id}, which is {earlier.state} and has another {what}"
                problems.append(Problem(row.number, f"{cause}; {way_out}."))
            elif what and not earlier.state.is_final:
                self._remark(
                    row.number, f"has another {what} than {earlier.id}, which was edited and stays as it is."
                )
            elif row.has_key and not earlier.state.is_final and _now_means_another_time(row, earlier):
                self._remark(row.number, f"now means another time, but {earlier.id} keeps the one it has.")
            row.result, row.plan_id = RowResult.EXISTING, earlier.id
            row.due_at, row.state = earlier.due_at, earlier.state
        return problems


def _space_out(rows: Sequence[Row]) -> None:
    """Messages with one Strand and time would go by id. A millisecond apart, they keep the file's order."""
    last: dict[str, int] = {}
    timed = [(row.when.instant, row.number, row) for row in rows if row.when.instant is not None]
    for instant, _, row in sorted(timed):
        row.due_at = last[row.strand_id] = max(instant, last.get(row.strand_id, -1) + 1)


def _difference(row: Row, earlier: Delivery) -> str | None:
    if said := subject_and_text(earlier):
        if said[0] != row.strand_id:
            return "Strand"
        if said[1] != row.text:
            return "text"
    if isinstance(row.when.identity, str):
        return None
    # It may have been spaced out from rows that have since left the file.
    latest = max(row.when.identity + SECOND - 1, row.due_at or 0)
    return None if row.when.identity <= earlier.due_at <= latest else "time"


def _now_means_another_time(row: Row, earlier: Delivery) -> bool:
    """Of a time that depends on the clock, only a warning: the row may be unchanged and the day another."""
    return row.when.instant is not None and abs(row.when.instant - earlier.due_at) > MINUTE
