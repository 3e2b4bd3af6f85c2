"""Starting a series, skipping one of its times, and stopping it, as the commands do it."""

from collections.abc import Callable
from dataclasses import replace

from uuid6 import uuid7

from dispatch.account.writer import Writer
from dispatch.commands.change import Changer
from dispatch.commands.schedule import NewMessage, Planner, message_text, typed_text
from dispatch.errors import Conflict, StoreUnavailable
from dispatch.model.deliveries import Kind, State
from dispatch.model.entries import Entry
from dispatch.model.holders import Holder
from dispatch.model.outcomes import Setback
from dispatch.model.policy import turn_length
from dispatch.model.series import SERIES_PREFIX, Occurrence, Series
from dispatch.ports.calls import call_store
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.messages import text_payload
from dispatch.runtime.services import Services
from dispatch.station.account_data import Overtaken, get_entry
from dispatch.when.timetable import Timetable


class SeriesManager:
    def __init__(self, services: Services, holder: Holder, warn: Callable[[str], None]) -> None:
        self._services = services
        self._store = services.store
        self._holder = holder
        self._warn = warn

    async def repeat_message(self, first: NewMessage, timetable: Timetable) -> str:
        """The first occurrence is scheduled like any message, so what is refused leaves no series behind."""
        first_id = await Planner(self._services, self._holder, self._warn).schedule(first)
        payload = text_payload(first.strand_id, message_text(first.text), first.markdown, first.reply_to)
        series = self._new(
            Kind.SEND, timetable, first.send_at, {"payload": payload, "realm_id": first.realm_id}
        )
        return await self._add(replace(series, max_late=first.max_late), first_id)

    async def repeat_reminder(
        self, target_ref: str, first_at: int, note: str | None, timetable: Timetable
    ) -> str:
        first_id = await Planner(self._services, self._holder, self._warn).remind(target_ref, first_at, note)
        template: JsonObject = {"target_ref": target_ref, "note": note and typed_text(note)}
        return await self._add(self._new(Kind.REMINDER, timetable, first_at, template), first_id)

    async def skip(self, series: Series, occurrence: Occurrence) -> None:
        await self._cancel(await call_store(self._store.skip_occurrence, series, occurrence))

    async def stop(self, series: Series) -> list[str]:
        """Answers the ids of the occurrences that it was too late to cancel."""
        too_late = []
        for occurrence in await call_store(self._store.stop_series, series):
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
        wake_at = series.reached + turn_length(self._services.policy)
        try:
            await call_store(self._store.add_series, series, first_id, wake_at)
        except StoreUnavailable:
            raise StoreUnavailable(
                f"The first occurrence is scheduled as {first_id}, but then the database stopped answering; "
                "if 'sendlater series list' lacks the series, cancel that occurrence and try again."
            ) from None
        return series.id

    async def _cancel(self, occurrence: Occurrence) -> None:
        if occurrence.delivery is None:
            await self._delete_if_written(occurrence.entry_key)
        elif occurrence.state is not State.CANCELLED:
            await Changer(self._services, self._holder, self._warn).cancel(occurrence.delivery.pk)

    async def _delete_if_written(self, key: str) -> None:
        """A worker may have died in mid-write. What lands after this look is deleted when it is first seen."""
        writer = Writer(self._services, self._holder)
        seen: Entry | Overtaken | Setback = await get_entry(writer.session, key)
        if isinstance(seen, Entry) and seen.live:
            seen = await writer.write(key, seen.revision, None)
        if isinstance(seen, Setback):
            self._warn(
                f"The Station could not be asked ({seen.reason}): sendlater will not send it, "
                "but the holder's apps may have the plan until the Station is back."
            )
        else:
            await writer.mirror(seen.current if isinstance(seen, Overtaken) else seen)
