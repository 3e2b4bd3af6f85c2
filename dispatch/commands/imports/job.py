"""An import from end to end: read, check every row, and only then write.

A row's plan has an id that follows from the row, and is written only where the Station has never had that id.
So no record of progress is needed: whatever an earlier run did, the next one does the rest.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from dispatch.commands.imports.check import Checker
from dispatch.commands.imports.compare import Comparer
from dispatch.commands.imports.rows import Defaults, Fate, Problem, Row, RowReader
from dispatch.commands.imports.throttle import Allowance
from dispatch.commands.imports.write import COMMAND, Storer
from dispatch.errors import SendlaterError
from dispatch.model.holders import Holder
from dispatch.runtime.services import Services
from dispatch.when.times import find_zone
from worker.client import Client
from worker.formats.read import read_records

_MOST_REMARKS = 10


class Import:
    def __init__(self, client: Client, path: Path, encoding: str | None, defaults: Defaults) -> None:
        self._client = client
        self._allowance = Allowance()
        self._remarks: list[tuple[int, str]] = []
        if defaults.tz is not None:
            find_zone(defaults.tz)
        client.holder_filter(defaults.holder)
        records = read_records(path, encoding, client.warn)
        self.began_at = client.store.now()
        self.rows, self.problems = RowReader(client, defaults, self.began_at).read(records)

    def count(self, fate: Fate) -> int:
        return sum(row.fate is fate for row in self.rows)

    def check(self) -> None:
        """Adds to `problems`, and writes nothing."""
        for holder, rows in _by_holder(self.rows):
            comparer = Comparer(self._client.store, holder, lambda *remark: self._remarks.append(remark))
            self.problems += comparer.compare(rows)
            if any(row.fate is Fate.NEW for row in rows):
                self.problems += self._client.with_services(partial(self._check_new, holder, rows))
            if not self.problems:
                comparer.remark_on_lookalikes(rows)
        self.problems.sort()
        for number, remark in sorted(self._remarks)[:_MOST_REMARKS]:
            self._client.warn(f"Row {number} {remark}")
        if len(self._remarks) > _MOST_REMARKS:
            self._client.warn(f"There are warnings like these for {len(self._remarks):,} rows in all.")

    def write(self, advance: Callable[[], None]) -> None:
        assert not self.problems
        for holder, rows in _by_holder([row for row in self.rows if row.fate is Fate.NEW]):
            if error := self._client.audited(
                holder, COMMAND, None, partial(self._store, holder, rows, advance)
            ):
                raise error

    async def _check_new(self, holder: Holder, rows: Sequence[Row], services: Services) -> list[Problem]:
        checker = Checker(services, holder, self._allowance)
        try:
            problems = await checker.check(rows)
        except SendlaterError as error:
            if not self.problems:
                raise
            # The rows that are known to be bad can be corrected meanwhile.
            self._client.warn(str(error))
            return []
        if not (problems or self.problems):
            if slowness := checker.slowness(sum(row.fate is Fate.NEW for row in rows)):
                self._client.warn(slowness)
            if holder.is_paused:
                self._client.warn(
                    f"{holder.name} is paused, so their messages wait until the holder is resumed."
                )
        return problems

    async def _store(
        self, holder: Holder, rows: Sequence[Row], advance: Callable[[], None], services: Services
    ) -> SendlaterError | None:
        return await Storer(self._client, services, holder, self._allowance, advance).store(rows)


def _by_holder(rows: Sequence[Row]) -> list[tuple[Holder, list[Row]]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row.holder.id].append(row)
    return [(group[0].holder, group) for group in groups.values()]
