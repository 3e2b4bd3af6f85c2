"""Writing one holder's checked rows to their Station, and mirroring them in batches."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from dispatch.commands.call import Call
from dispatch.commands.imports.rows import Row, RowResult
from dispatch.commands.imports.throttle import AT_ONCE, STOPPED, Allowance, Throttle
from dispatch.errors import SendlaterError, WriteUnknown
from dispatch.model.deliveries import State
from dispatch.model.entries import Entry, open_entry
from dispatch.model.outcomes import Setback
from dispatch.ports.calls import call_store
from dispatch.station.account_data import Overtaken

COMMAND = "import"

_SECONDS_BETWEEN_COMMITS = 0.25
# After Ctrl-C, for the answers that are on their way.
_SECONDS_OF_GRACE = 3


class RowWriter:
    def __init__(self, call: Call, allowance: Allowance, advance: Callable[[], None]) -> None:
        self._call = call
        self._advance = advance
        self._writer = call.writer
        self._throttle = Throttle(call.services, call.writer.session, allowance)
        self._unmirrored: list[tuple[Row, Entry]] = []
        self._committing: asyncio.Task[None] | None = None
        self._setback: Setback | None = None

    async def store(self, rows: Sequence[Row]) -> SendlaterError | None:
        """Earliest first. An error is answered instead of raised if some plans were written before it."""
        queue = iter(sorted(rows, key=lambda row: row.due_at or 0))
        writers = [asyncio.create_task(self._write_from(queue)) for _ in range(AT_ONCE)]
        try:
            while not all(writer.done() for writer in writers):
                await asyncio.wait(writers, timeout=_SECONDS_BETWEEN_COMMITS)
                await self._mirror()
        finally:
            self._throttle.stopping.set()
            await asyncio.wait(writers, timeout=_SECONDS_OF_GRACE)
            for writer in writers:
                writer.cancel()
            await self._mirror()
        await asyncio.gather(*writers)
        if self._setback is None:
            return None
        error = self._writer.error(self._setback, "the import stopped")
        if any(row.result is RowResult.CREATED for row in rows):
            return error
        raise error.as_kind(WriteUnknown) if self._writer.has_written else error

    async def _write_from(self, queue: Iterator[Row]) -> None:
        try:
            for row in queue:
                written = await self._throttle.ask(
                    partial(self._writer.write, row.fixed_id.plan_keys[0], 0, row.content)
                )
                if isinstance(written, Setback):
                    if written is not STOPPED:
                        self._setback = self._setback or written
                    self._throttle.stopping.set()
                    return
                # Whoever came first had the same row, since the id follows from it.
                row.result = RowResult.EXISTING if isinstance(written, Overtaken) else RowResult.CREATED
                row.state = State.SCHEDULED if row.result is RowResult.CREATED else None
                self._unmirrored.append((row, written.current if isinstance(written, Overtaken) else written))
                self._advance()
        except BaseException:
            self._throttle.stopping.set()
            raise

    async def _mirror(self) -> None:
        """Ctrl-C interrupts the wait for a batch but not its commit, which the next call waits for instead."""
        if self._committing and not self._committing.done():
            await asyncio.shield(self._committing)
        batch, self._unmirrored = self._unmirrored, []
        if batch:
            self._committing = asyncio.create_task(self._commit(batch))
            await asyncio.shield(self._committing)

    async def _commit(self, batch: Sequence[tuple[Row, Entry]]) -> None:
        holder, store = self._writer.session.holder, self._call.store
        await call_store(lambda: store.mirror(holder.id, [open_entry(holder, entry) for _, entry in batch]))
        created = [row.plan_id for row, _ in batch if row.result is RowResult.CREATED]
        await call_store(store.add_audits, holder.id, self._call.actor, COMMAND, created)
