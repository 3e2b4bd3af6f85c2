"""Starting the series that rows ask for. Its id follows from its row, so each starts once.

A series' first message is written like any other row's. If the import stops before the series is added, or
before its exceptions are, the next run finds what is missing.
"""

from collections.abc import Sequence

from dispatch.commands.call import Call
from dispatch.commands.imports.rows import Row, RowResult
from dispatch.commands.series import SeriesChanges
from dispatch.errors import Conflict
from dispatch.model.deliveries import Kind
from dispatch.model.policy import turn_length
from dispatch.model.series import Series
from dispatch.ports.calls import call_store


async def complete_series(call: Call, rows: Sequence[Row]) -> None:
    for row in rows:
        if (wanted := row.series) is None or not wanted.has_work or row.result is RowResult.NEW:
            continue
        if wanted.timetable and not await _add(call, row):
            continue
        for at in wanted.skipped:
            [series] = await call_store(call.store.find_series, call.holder.id, wanted.id)
            call.has_written = True
            try:
                await SeriesChanges(call).skip(series, series.occurrence(at))
            except Conflict as error:
                call.warn(f"Row {row.number} leaves out a time too late: {error.message}")


async def _add(call: Call, row: Row) -> bool:
    holder, wanted = call.holder, row.series
    assert wanted is not None
    assert wanted.timetable is not None
    if not await call_store(call.store.deliveries_of_entries, holder.id, row.fixed_id.plan_keys):
        call.warn(f"Row {row.number} starts no series, since its first message was once written and deleted.")
        return False
    series = Series(
        id=wanted.id,
        holder_id=holder.id,
        holder=holder.name,
        kind=Kind.SEND,
        timetable=wanted.timetable,
        reached=wanted.first_at,
        template={"payload": row.payload, "realm_id": row.realm_id},
    )
    call.has_written = True
    await call_store(
        call.store.add_series, series, row.plan_id, series.reached + turn_length(call.services.policy)
    )
    await call_store(call.store.add_audits, holder.id, call.actor, "import", [series.id])
    row.result = RowResult.CREATED
    return True
