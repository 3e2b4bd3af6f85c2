"""The checks of one holder's new rows that need their keys or their Station."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from dispatch.commands.call import Call
from dispatch.commands.imports.rows import Problem, Row, RowResult
from dispatch.commands.imports.throttle import AT_ONCE, SHARE_OF_LIMIT, RequestLog, Throttle
from dispatch.commands.sendable import Sendability
from dispatch.errors import BadInput, command
from dispatch.model.outcomes import Setback
from dispatch.protocol.plans import Plan
from dispatch.station.account_data import get_entry
from dispatch.station.realm_reads import NO_SNAPSHOT
from dispatch.station.realms import ScopeFinder
from dispatch.station.stored_scopes import StoredScopes
from dispatch.when.durations import format_duration

_NOTHING_IMPORTED = "nothing was imported"
# Each costs a search of every Realm, and so many mean that the whole column is wrong.
_MOST_UNKNOWN_STRANDS = 20


class Checker:
    def __init__(self, call: Call, requests: RequestLog) -> None:
        self._holder = call.holder
        self._stored_scopes = StoredScopes(call.store, call.holder.id)
        self._writer = call.writer
        self._session = call.writer.session
        self._throttle = Throttle(call.services, self._session, requests)
        self._sendability = Sendability(call, self._throttle.ask)
        self._warn = call.warn

    async def check(self, rows: Sequence[Row]) -> list[Problem]:
        """Gives each new row that passes its encrypted plan."""
        await self._look_for_past([row for row in rows if row.result is RowResult.NEW and row.when.refusal])
        new = [row for row in rows if row.result is RowResult.NEW]
        problems = [problem for row in new if (problem := self._encrypt(row))]
        return problems + await self._check_strands([row for row in new if row.content])

    def slowness(self, count: int) -> str | None:
        """A sentence, if the Station's rate limit will make writing so many plans wait."""
        limit = self._session.link.pacer.limit
        if limit is None or count <= (share := max(1, int(limit.requests * SHARE_OF_LIMIT))):
            return None
        return (
            f"The Station allows {limit.requests:,} requests in {format_duration(limit.window)}, and an import "
            f"takes {share:,} of them, so {self._holder.name}'s rows need about "
            f"{format_duration(count // share * limit.window)}."
        )

    async def _look_for_past(self, rows: Sequence[Row]) -> None:
        """A run that was killed may have written plans that the database never heard of, earliest first."""
        timed = sorted(rows, key=lambda row: row.due_at or 0)
        for start in range(0, len(timed), AT_ONCE):
            if not any(await asyncio.gather(*map(self._was_written, timed[start : start + AT_ONCE]))):
                return

    async def _was_written(self, row: Row) -> bool:
        entry = await self._throttle.ask(partial(get_entry, self._session, row.fixed_id.plan_keys[0]))
        if isinstance(entry, Setback):
            raise self._writer.error(entry, _NOTHING_IMPORTED)
        if entry.revision:
            row.result = RowResult.EXISTING
        return entry.revision > 0

    def _encrypt(self, row: Row) -> Problem | None:
        if row.when.refusal:
            return Problem.of(row.number, row.when.refusal)
        assert row.due_at is not None
        plan = Plan(row.plan_id, row.due_at, row.payload, self._writer.hlc())
        try:
            row.content = self._writer.encrypt(plan.key, plan.as_json(), "message")
        except BadInput as error:
            return Problem.of(row.number, error)
        return None

    async def _check_strands(self, rows: Sequence[Row]) -> list[Problem]:
        by_strand = defaultdict(list)
        for row in rows:
            by_strand[row.strand_id, row.realm_id].append(row.number)
        finder, problems, unknown = ScopeFinder(self._session, self._stored_scopes), [], 0
        for (strand_id, realm_id), numbers in by_strand.items():
            scope = await self._throttle.ask(partial(finder.find, strand_id, realm_id))
            if isinstance(scope, Setback) and scope not in NO_SNAPSHOT:
                raise self._writer.error(scope, _NOTHING_IMPORTED)
            try:
                if scope is None:
                    unknown += 1
                    raise BadInput(
                        f"No Realm that {self._holder.name} has joined shows that Strand",
                        f"{command('strands')} lists the ids",
                    )
                strand = (await self._sendability.require(scope)).strand
                if wait := await self._sendability.wait(strand, f"The Strand of row {numbers[0]}"):
                    self._warn(wait.message)
            except BadInput as error:
                problems += [Problem.of(number, error) for number in numbers]
            if unknown == _MOST_UNKNOWN_STRANDS:
                break
        return problems
