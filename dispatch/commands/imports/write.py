"""Writing one holder's checked rows to their Station, and mirroring them in batches."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from dispatch.account.writer import Writer
from dispatch.commands.imports.rows import Fate, Row
from dispatch.commands.imports.throttle import AT_ONCE, STOPPED, Allowance, Patience
from dispatch.errors import SendlaterError, WriteUnknown
from dispatch.model.deliveries import State
from dispatch.model.entries import Entry, open_entry
from dispatch.model.holders import Holder
from dispatch.model.outcomes import Result, Setback
from dispatch.runtime.services import Services
from dispatch.station.account_data import Overtaken
from dispatch.station.pacing import Priority
from worker.client import Client

COMMAND = "import"

_SECONDS_BETWEEN_COMMITS = 0.25
# After Ctrl-C, for the answers that are on their way.
_SECONDS_OF_GRACE = 3


class Storer:
    def __init__(
        self,
        client: Client,
        services: Services,
        holder: Holder,
        allowance: Allowance,
        advance: Callable[[], None],
    ) -> None:
        self._client = client
        self._advance = advance
        self._writer = Writer(services, holder, Priority.UPKEEP)
        self._patience = Patience(services, self._writer.session, allowance)
        self._unmirrored: list[tuple[Row, Entry]] = []
        self._setback: Setback | None = None
        self._may_have_written = False

    async def store(self, rows: Sequence[Row]) -> SendlaterError | None:
        """Earliest first. An error is answered instead of raised if some plans were written before it."""
        queue = iter(sorted(rows, key=lambda row: row.due_at or 0))
        writers = [asyncio.create_task(self._write_from(queue)) for _ in range(AT_ONCE)]
        try:
            while not all(writer.done() for writer in writers):
                await asyncio.wait(writers, timeout=_SECONDS_BETWEEN_COMMITS)
                await self._mirror()
        finally:
            self._patience.stopping.set()
            await asyncio.wait(writers, timeout=_SECONDS_OF_GRACE)
            for writer in writers:
                writer.cancel()
            await self._mirror()
        await asyncio.gather(*writers)
        if self._setback is None:
            return None
        error = self._writer.error(self._setback, "the import stopped")
        if any(row.fate is Fate.CREATED for row in rows):
            return error
        raise WriteUnknown(*error.args) if self._may_have_written else error

    async def _write_from(self, queue: Iterator[Row]) -> None:
        try:
            for row in queue:
                written = await self._patience.ask(partial(self._write, row))
                if isinstance(written, Setback):
                    if written is not STOPPED:
                        self._setback = self._setback or written
                    self._patience.stopping.set()
                    return
                # Whoever came first had the same row, since the id follows from it.
                row.fate = Fate.EXISTING if isinstance(written, Overtaken) else Fate.CREATED
                row.state = State.SCHEDULED if row.fate is Fate.CREATED else None
                self._unmirrored.append((row, written.current if isinstance(written, Overtaken) else written))
                self._advance()
        except BaseException:
            self._patience.stopping.set()
            raise

    async def _write(self, row: Row) -> Entry | Overtaken | Setback:
        written = await self._writer.write(row.fixed_id.plan_keys[0], 0, row.content)
        self._may_have_written |= isinstance(written, Setback) and written.result is Result.UNKNOWN
        return written

    async def _mirror(self) -> None:
        batch, self._unmirrored = self._unmirrored, []
        if batch:
            # Shielded, or Ctrl-C could drop a batch that is still waiting for its thread.
            await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, self._commit, batch))

    def _commit(self, batch: Sequence[tuple[Row, Entry]]) -> None:
        holder = self._writer.session.holder
        self._client.store.mirror(holder.id, [open_entry(holder, entry) for _, entry in batch])
        self._client.audit_each(
            holder, COMMAND, [row.plan_id for row, _ in batch if row.fate is Fate.CREATED]
        )
