"""Starting a series, skipping one of its times, and stopping it, as the commands do it."""

from collections.abc import Sequence
from dataclasses import replace

from uuid6 import uuid7

from dispatch.commands.call import Call
from dispatch.commands.change import Changes
from dispatch.commands.names import Names
from dispatch.commands.schedule import NewMessage, Planner, payload_of, typed_text
from dispatch.errors import Conflict, StoreUnavailable, command
from dispatch.model.deliveries import Kind, State
from dispatch.model.entries import Entry
from dispatch.model.outcomes import Setback
from dispatch.model.policy import turn_length
from dispatch.model.series import SERIES_PREFIX, Occurrence, Series
from dispatch.ports.calls import call_store
from dispatch.protocol.canonical import JsonObject
from dispatch.station.account_data import Overtaken, get_entry
from dispatch.when.timetable import Timetable


class SeriesChanges:
    def __init__(self, call: Call) -> None:
        self._call = call
        self._store = call.store
        self._holder = call.holder

    async def repeat_message(self, first: NewMessage, timetable: Timetable) -> str:
        """The first occurrence is scheduled like any message, so what is refused leaves no series behind."""
        planner = Planner(self._call)
        first = await planner.prepare(first)
        first_id, payload = await planner.schedule(first), payload_of(first)
        series = self._new(
            Kind.SEND, timetable, first.send_at, {"payload": payload, "realm_id": first.realm_id}
        )
        return await self._add(replace(series, max_late=first.max_late), first_id)

    async def repeat_reminder(
        self, target_ref: str, first_at: int, note: str | None, timetable: Timetable
    ) -> str:
        target_ref = await Names(self._call).target(target_ref)
        first_id = await Planner(self._call).remind(target_ref, first_at, note)
        template: JsonObject = {"target_ref": target_ref, "note": note and typed_text(note)}
        return await self._add(self._new(Kind.REMINDER, timetable, first_at, template), first_id)

    async def skip(self, series: Series, occurrence: Occurrence) -> None:
        occurrence = await call_store(self._store.skip_occurrence, series, occurrence)
        self._call.has_written |= occurrence.delivery is None or occurrence.state is State.CANCELLED
        await self._cancel(occurrence)
        [after] = await call_store(self._store.find_series, series.holder_id, series.id)
        if not any(each.entry_key == occurrence.entry_key for each in after.occurrences):
            # An edit withdrew it before the cancel, and so its time is open again.
            raise Conflict(
                f"{series.id} was edited meanwhile", f"see {command('series show')}, and skip again"
            )

    async def skip_all(self, series: Series, occurrences: Sequence[Occurrence], is_all: bool) -> list[str]:
        """Returns the ids of those for which it was too late, and raises that if the command has nothing else to do."""
        too_late = []
        for occurrence in occurrences:
            try:
                await self.skip(series, occurrence)
                self._call.has_written = True
            except Conflict as error:
                if error.code != "too_late" or not occurrence.delivery or (is_all and len(occurrences) == 1):
                    raise
                too_late.append(occurrence.delivery.id)
        return too_late

    async def stop(self, series: Series) -> list[str]:
        """Returns the ids of the occurrences that it was too late to cancel."""
        pending, too_late = await call_store(self._store.stop_series, series), []
        self._call.has_written = True
        for occurrence in pending:
            try:
                await self._cancel(occurrence)
            except Conflict:
                assert occurrence.delivery is not None
                too_late.append(occurrence.delivery.id)
        return too_late

    def _new(self, kind: Kind, timetable: Timetable, first_at: int, template: JsonObject) -> Series:
        return Series(
            id=f"{SERIES_PREFIX}{uuid7()}",
            holder_id=self._holder.id,
            holder=self._holder.name,
            kind=kind,
            timetable=timetable,
            reached=first_at,
            template=template,
        )

    async def _add(self, series: Series, first_id: str) -> str:
        wake_at = series.reached + turn_length(self._call.services.policy)
        try:
            await call_store(self._store.add_series, series, first_id, wake_at)
        except StoreUnavailable:
            raise StoreUnavailable(
                f"The first occurrence is scheduled as {first_id}, but then the database stopped answering",
                f"if {command('series list')} lacks the series, cancel that occurrence and try again",
                delivery_id=first_id,
            ) from None
        return series.id

    async def _cancel(self, occurrence: Occurrence) -> None:
        if occurrence.delivery is None:
            await self._delete_if_written(occurrence.entry_key)
        elif occurrence.state is not State.CANCELLED:
            await Changes(self._call).cancel(occurrence.delivery.pk)

    async def _delete_if_written(self, key: str) -> None:
        """A worker may have died in mid-write. What lands after this look is deleted when it is first seen."""
        writer = self._call.writer
        seen: Entry | Overtaken | Setback = await get_entry(writer.session, key)
        if isinstance(seen, Entry) and seen.live:
            seen = await writer.write(key, seen.revision, None)
        if isinstance(seen, Setback):
            self._call.warn(
                f"The Station could not be asked ({seen.reason}): sendlater will not send it, "
                "but the holder's apps may have the plan until the Station is back."
            )
        else:
            await writer.mirror(seen.current if isinstance(seen, Overtaken) else seen)
