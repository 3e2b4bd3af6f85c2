"""The form that has the database and the master key, and so runs the commands itself."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from datetime import datetime, timedelta

from dispatch.commands.agenda import AgendaQuery
from dispatch.commands.api import Commands
from dispatch.commands.call import Caller, after_success
from dispatch.commands.edits import Edit, Shift
from dispatch.commands.schedule import NewMessage, check_not_past
from dispatch.commands.series_days import NamedDays
from dispatch.commands.series_edits import SeriesEdit
from dispatch.errors import BadInput, NotFound
from dispatch.model.deliveries import DeliveryView, Kind, State
from dispatch.model.filters import DeliveryFilter
from dispatch.model.holders import Holder
from dispatch.model.pages import position_of, split_page
from dispatch.model.series import Series
from dispatch.ports.calls import call_store
from dispatch.ports.metrics import NoMetrics
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.timestamps import from_datetime
from dispatch.runtime.services import open_services
from dispatch.when.reading import LAST_INSTANT
from dispatch.when.spans import read_span, worded
from dispatch.when.times import parse_when
from dispatch.when.timetable_edits import TimetableEdit
from dispatch.when.timetable_words import read_timetable
from persistence.views.lists import SqlViews
from sendlater._boundary import warn
from sendlater._form import Action, Key, SeriesAction
from sendlater._requests import (
    MILLISECOND,
    Change,
    Days,
    Message,
    Reminder,
    Rhythm,
    SeriesChange,
    Span,
    When,
    Which,
)
from worker.client import who_is_running_this
from worker.documents import agenda_document, delivery_document, series_document, strand_document
from worker.settings import Settings
from worker.storage import open_store


@asynccontextmanager
async def open_local(settings: Settings, holder: str | None) -> AsyncIterator["Local"]:
    store = await call_store(open_store, settings)
    with closing(store.database):
        async with open_services(store, NoMetrics(), settings.policy) as services:
            caller = Caller(who_is_running_this(settings.operator), warn)
            commands = Commands(services, SqlViews(store.database), caller)
            yield Local(commands, (await commands.holder_view(holder)).name)


class Local:
    def __init__(self, commands: Commands, holder: str) -> None:
        self._commands = commands
        self.holder = holder

    async def schedule(self, what: Message | Reminder, at: When, key: Key) -> JsonObject:
        commands = self._commands
        holder, now = await self._holder_and_time()
        if key.is_given and isinstance(at, str):
            due_at = await self._read_time_once(holder, at, now, key.text)
        else:
            due_at = _instant(at, holder, now)
        if not key.is_given:
            check_not_past(due_at, now)
        if isinstance(what, Message):
            created = commands.send(holder, _new_message(what, due_at), key=key.text, asked_at=now)
        else:
            created = commands.remind(
                holder, what.target, due_at, what.note or None, key=key.text, asked_at=now
            )
        return delivery_document(await created)

    async def edit(self, delivery_id: str, change: Change) -> JsonObject:
        found, (holder, now) = await self._view(delivery_id), await self._holder_and_time()
        due_at = None if change.at is None else _instant(change.at, holder, now)
        shift = None if change.shift is None else Shift(change.shift // MILLISECOND)
        edit = Edit(change.text, due_at, shift, change.strand, change.mentions)
        return delivery_document(await self._commands.edit(found, edit, asked_at=now))

    async def act(self, delivery_id: str, action: Action) -> JsonObject:
        commands = self._commands
        act = {"cancel": commands.cancel, "retry": commands.retry, "send_now": commands.send_now}[action]
        return delivery_document(await act(await self._view(delivery_id)))

    async def get(self, delivery_id: str) -> JsonObject:
        return delivery_document(await self._view(delivery_id))

    async def find(self, key: str) -> JsonObject | None:
        found = await self._commands.find_by_key(await self._commands.holder(self.holder), key)
        return None if found is None else delivery_document(found)

    async def page(self, which: Which, limit: int, after: str | None) -> tuple[list[JsonObject], str | None]:
        zone, now = await self._commands.zone(self.holder), await self._commands.now()
        since, until = read_span(which.since, which.until, now, zone, warn)
        wanted = DeliveryFilter(
            holder=self.holder,
            state=None if which.state is None else State(which.state),
            kind=None if which.kind is None else Kind(which.kind),
            since=since,
            until=until,
            reason=which.reason,
            strand=which.strand,
            overdue=which.overdue,
        )
        found = await self._commands.deliveries(wanted, limit + 1, position_of(after), which.oldest_first)
        page, cursor = split_page(found, limit)
        return [delivery_document(delivery) for delivery in page], cursor

    async def agenda(self, span: Span) -> list[JsonObject]:
        holder, now = await self._holder_and_time()
        since, until = read_span(span.since, worded(span.until, "in {}"), now, holder.zone(None), warn)
        query = AgendaQuery(since=since, until=until, search=span.search, strand=span.strand)
        items: list[JsonObject] = agenda_document(await self._commands.agenda(holder, query))["items"]
        return items

    async def strands(self) -> list[JsonObject]:
        found = await self._commands.strands(await self._commands.holder(self.holder), ())
        return [strand_document(strand) for strand in found]

    async def start_series(self, what: Message | Reminder, rhythm: Rhythm) -> JsonObject:
        holder, now = await self._holder_and_time()
        timetable, first_at = read_timetable(
            rhythm.repeat,
            rhythm.at,
            rhythm.until,
            rhythm.count,
            now,
            holder.zone(rhythm.tz),
            warn,
            keep_zone=rhythm.tz is not None,
            skip_holidays=rhythm.skip_holidays,
        )
        if isinstance(what, Message):
            started = self._commands.send_series(holder, _new_message(what, first_at), timetable)
        else:
            started = self._commands.remind_series(
                holder, what.target, first_at, what.note or None, timetable
            )
        return series_document(await started, now)

    async def list_series(self) -> list[JsonObject]:
        found, now = await self._commands.all_series(self.holder), await self._commands.now()
        return [series_document(series, now) for series in found]

    async def get_series(self, series_id: str) -> JsonObject:
        return series_document(await self._series(series_id), await self._commands.now())

    async def edit_series(self, series_id: str, change: SeriesChange) -> JsonObject:
        times = TimetableEdit(
            at=change.at,
            repeat=change.repeat,
            tz=change.tz,
            until=change.until,
            count=change.count,
            skip_holidays=change.skip_holidays,
        )
        edit = SeriesEdit(text=change.text, strand=change.strand, mentions=change.mentions, times=times)
        await self._commands.edit_series(await self._series(series_id), edit)
        return await self._changed(series_id)

    async def act_on_series(self, series_id: str, action: SeriesAction) -> JsonObject:
        commands = self._commands
        act = {"pause": commands.pause_series, "resume": commands.resume_series, "stop": commands.stop_series}
        await act[action](await self._series(series_id))
        return await self._changed(series_id)

    async def skip(self, series_id: str, days: Days) -> JsonObject:
        named = NamedDays(days.at, days.since, days.through)
        await self._commands.skip_occurrences(await self._series(series_id), named)
        return await self._changed(series_id)

    async def unskip(self, series_id: str, days: Days) -> JsonObject:
        named = NamedDays(days.at, days.since, days.through)
        await self._commands.unskip_occurrences(await self._series(series_id), named)
        return await self._changed(series_id)

    async def _holder_and_time(self) -> tuple[Holder, int]:
        return await self._commands.holder(self.holder), await self._commands.now()

    async def _read_time_once(self, holder: Holder, at: str, now: int, key: str) -> int:
        """A call that is repeated succeeds, even once its time is past."""
        if (earlier := await self._commands.find_by_key(holder, key)) is None:
            try:
                return _instant(at, holder, now)
            except BadInput:
                if (earlier := await self._commands.find_by_key(holder, key, ask_station=True)) is None:
                    raise
        return earlier.due_at

    async def _view(self, delivery_id: str) -> DeliveryView:
        return await self._commands.get(await self._commands.holder_view(self.holder), delivery_id)

    async def _series(self, series_id: str) -> Series:
        with suppress(NotFound):
            if (series := await self._commands.lookup_series(series_id)).holder == self.holder:
                return series
        raise NotFound(f"{self.holder} has no series with the id {series_id[:80]!r}")

    async def _changed(self, series_id: str) -> JsonObject:
        with after_success("command", series_id):
            return await self.get_series(series_id)


def _new_message(message: Message, send_at: int) -> NewMessage:
    return NewMessage(
        message.text,
        message.strand or "",
        send_at,
        message.markdown,
        message.reply_to,
        message.realm,
        None if message.max_late is None else message.max_late // MILLISECOND,
        message.mentions,
        to=message.to,
    )


def _instant(at: When, holder: Holder, now: int) -> int:
    match at:
        case timedelta():
            instant = now + at // MILLISECOND
        case datetime():
            instant = from_datetime(at)
        case str():
            try:
                instant = parse_when(at, now, holder.zone(None), warn)
            except BadInput as error:
                raise BadInput(f"at is a str, and {error.cause}", error.remedy) from None
    if instant > LAST_INSTANT:
        raise BadInput("at is after the year 9999; choose an earlier time.")
    return instant
