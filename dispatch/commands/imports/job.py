"""An import from end to end: read, check every row, and only then write.

A row's plan has an id that follows from the row, and is written only where the Station has never had that id.
So no record of progress is needed: whatever an earlier run did, the next one does the rest.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from dispatch.commands.call import Call, Warn
from dispatch.commands.imports.check import Checker
from dispatch.commands.imports.compare import Comparer
from dispatch.commands.imports.destinations import Destinations
from dispatch.commands.imports.reader import RowReader
from dispatch.commands.imports.rows import Defaults, Problem, Row, RowResult
from dispatch.commands.imports.series import complete_series
from dispatch.commands.imports.throttle import RequestLog
from dispatch.commands.imports.write import COMMAND, RowWriter
from dispatch.commands.lookups import Lookups
from dispatch.errors import BadInput, SendlaterError, argument
from dispatch.model.holders import Holder
from dispatch.model.records import Record
from dispatch.ports.store import Store
from dispatch.when.durations import quote
from dispatch.when.times import find_zone, parse_clock

_MOST_REMARKS = 10


class Import:
    def __init__(self, new_call: Callable[[Holder], Call], warn: Warn, now: int) -> None:
        self.began_at = now
        self.rows: list[Row] = []
        self.problems: list[Problem] = []
        self._new_call = new_call
        self._warn = warn
        self._requests = RequestLog()

    def count(self, result: RowResult) -> int:
        return sum(row.result is result for row in self.rows)

    @property
    def has_work(self) -> bool:
        return any(map(_has_work, self.rows))

    async def check(
        self, lookups: Lookups, store: Store, records: Sequence[Record], defaults: Defaults
    ) -> None:
        """Fills `rows` and `problems`, and writes no plan."""
        if defaults.strand is not None and defaults.to is not None:
            raise BadInput(
                "Rows go to a Strand or to a person, and not to both",
                f"give either {argument('strand')} or {argument('to')}",
            )
        if defaults.tz is not None:
            find_zone(defaults.tz)
        if defaults.holder is not None:
            await lookups.holder_view(defaults.holder)
        if defaults.time is not None:
            if (clock := parse_clock(defaults.time, self._warn)) is None:
                raise BadInput(
                    f"{quote(defaults.time)} is not a time of day", f"give {argument('time')} one like 9am"
                )
            defaults = replace(defaults, time=clock.isoformat())
        remarks: list[tuple[int, str]] = []
        destinations = Destinations(lookups, self._new_call, self._requests)
        reader = RowReader(
            store, destinations, defaults, self.began_at, lambda *remark: remarks.append(remark)
        )
        self.rows, self.problems = await reader.read(records)
        for holder, rows in _by_holder(self.rows):
            call = self._new_call(holder)
            comparer = Comparer(call.store, holder, lambda *remark: remarks.append(remark))
            self.problems += await comparer.compare(rows)
            if any(row.result is RowResult.NEW for row in rows):
                self.problems += await self._check_new(call, rows)
            if not self.problems:
                await comparer.remark_on_lookalikes(rows)
        # A recurring event is several rows with one number.
        self.problems = sorted(set(self.problems))
        for what, count in reader.left_out.items():
            self._warn(f"Left out, as {what}: {count:,} row{'s' * (count != 1)}.")
        new = [row for row in self.rows if row.result is RowResult.NEW]
        self._warn_of_rows(
            [(row.number, f"is doubtful: {doubt}") for row in new for doubt in row.when.doubts]
        )
        self._warn_of_rows(remarks)

    async def write(self, advance: Callable[[], None]) -> None:
        if self.problems:
            raise BadInput("Nothing was imported, since some rows must be corrected first")
        for holder, rows in _by_holder(list(filter(_has_work, self.rows))):
            call = self._new_call(holder)
            if error := await call.audited(COMMAND, partial(self._write, call, rows, advance)):
                raise error

    async def _write(
        self, call: Call, rows: Sequence[Row], advance: Callable[[], None]
    ) -> SendlaterError | None:
        new = [row for row in rows if row.result is RowResult.NEW]
        error = await RowWriter(call, self._requests, advance).store(new)
        await complete_series(call, rows)
        return error

    def _warn_of_rows(self, remarks: Sequence[tuple[int, str]]) -> None:
        for number, remark in sorted(remarks)[:_MOST_REMARKS]:
            self._warn(f"Row {number} {remark}")
        if len(remarks) > _MOST_REMARKS:
            self._warn(f"There are warnings like these for {len(remarks):,} rows in all.")

    async def _check_new(self, call: Call, rows: Sequence[Row]) -> list[Problem]:
        checker = Checker(call, self._requests)
        try:
            problems = await checker.check(rows)
        except SendlaterError as error:
            if not self.problems:
                raise
            # The rows that are known to be bad can be corrected meanwhile.
            self._warn(error.message)
            return []
        if not (problems or self.problems):
            if slowness := checker.slowness(sum(row.result is RowResult.NEW for row in rows)):
                self._warn(slowness)
            if call.holder.is_paused:
                self._warn(
                    f"{call.holder.name} is paused, so their messages wait until the holder is resumed."
                )
        return problems


def _has_work(row: Row) -> bool:
    is_wanted = row.series is not None and row.series.has_work and row.result is not RowResult.DUPLICATE
    return is_wanted or row.result is RowResult.NEW


def _by_holder(rows: Sequence[Row]) -> list[tuple[Holder, list[Row]]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row.holder.id].append(row)
    return [(group[0].holder, group) for group in groups.values()]
