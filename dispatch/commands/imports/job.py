"""An import from end to end: read, check every row, and only then write.

A row's plan has an id that follows from the row, and is written only where the Station has never had that id.
So no record of progress is needed: whatever an earlier run did, the next one does the rest.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from dispatch.commands.call import Call, Warn
from dispatch.commands.imports.check import Checker
from dispatch.commands.imports.compare import Comparer
from dispatch.commands.imports.rows import Defaults, Problem, Row, RowReader, RowResult
from dispatch.commands.imports.throttle import Allowance
from dispatch.commands.imports.write import COMMAND, RowWriter
from dispatch.commands.lookups import Lookups
from dispatch.errors import SendlaterError
from dispatch.model.holders import Holder
from dispatch.model.records import Record
from dispatch.when.times import find_zone

_MOST_REMARKS = 10


class Import:
    def __init__(self, new_call: Callable[[Holder], Call], warn: Warn, now: int) -> None:
        self.began_at = now
        self.rows: list[Row] = []
        self.problems: list[Problem] = []
        self._new_call = new_call
        self._warn = warn
        self._allowance = Allowance()

    def count(self, result: RowResult) -> int:
        return sum(row.result is result for row in self.rows)

    async def check(self, lookups: Lookups, records: Sequence[Record], defaults: Defaults) -> None:
        """Fills `rows` and `problems`, and writes nothing."""
        if defaults.tz is not None:
            find_zone(defaults.tz)
        if defaults.holder is not None:
            await lookups.holder_view(defaults.holder)
        self.rows, self.problems = await RowReader(lookups, defaults, self.began_at).read(records)
        remarks: list[tuple[int, str]] = []
        for holder, rows in _by_holder(self.rows):
            call = self._new_call(holder)
            comparer = Comparer(call.store, holder, lambda *remark: remarks.append(remark))
            self.problems += await comparer.compare(rows)
            if any(row.result is RowResult.NEW for row in rows):
                self.problems += await self._check_new(call, rows)
            if not self.problems:
                await comparer.remark_on_lookalikes(rows)
        self.problems.sort()
        for number, remark in sorted(remarks)[:_MOST_REMARKS]:
            self._warn(f"Row {number} {remark}")
        if len(remarks) > _MOST_REMARKS:
            self._warn(f"There are warnings like these for {len(remarks):,} rows in all.")

    async def write(self, advance: Callable[[], None]) -> None:
        assert not self.problems
        for holder, rows in _by_holder([row for row in self.rows if row.result is RowResult.NEW]):
            call = self._new_call(holder)
            if error := await call.audited(
                COMMAND, partial(RowWriter(call, self._allowance, advance).store, rows)
            ):
                raise error

    async def _check_new(self, call: Call, rows: Sequence[Row]) -> list[Problem]:
        checker = Checker(call, self._allowance)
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


def _by_holder(rows: Sequence[Row]) -> list[tuple[Holder, list[Row]]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row.holder.id].append(row)
    return [(group[0].holder, group) for group in groups.values()]
