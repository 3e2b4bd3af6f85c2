"""The routes that start, show and change series."""

from typing import Annotated, Any

from fastapi import Header, Path
from pydantic import Discriminator, Field, Tag

from dispatch.commands.series_days import NamedDays
from dispatch.commands.series_edits import SeriesEdit
from dispatch.errors import BadInput
from dispatch.model.series import Series
from dispatch.protocol.canonical import JsonObject
from dispatch.when.timetable_edits import TimetableEdit
from dispatch.when.timetable_words import read_timetable
from worker.documents import (
    occurrence_document,
    revealed_document,
    series_document,
    skipped_document,
    unskipped_document,
)
from worker.web.access import AnyVisit, HolderVisit, Visit
from worker.web.v1 import models
from worker.web.v1.common import (
    Body,
    Mentions,
    Reveal,
    StrandName,
    Text,
    When,
    Words,
    Zone,
    v1_router,
    with_warnings,
)
from worker.web.v1.scheduling import Message, Reminder

router = v1_router("Series")

SeriesId = Annotated[str, Path(description="The whole id.")]
Rule = Annotated[Words, Field(description="Words, or an RRULE.", examples=["weekdays"])]
Region = Annotated[Words, Field(description="Leaves out its public holidays.", examples=["DE-BY"])]
Day = Annotated[Words, Field(description="In the series' zone.", examples=["friday"])]

_UPCOMING_SHOWN = 10


class Repeating(Body):
    repeat: Rule
    until: When | None = Field(None, description="The last day or time.")
    count: int | None = Field(None, description="So many times in all.")
    skip_holidays: Region | None = None


class RepeatedMessage(Repeating, Message):
    pass


class RepeatedReminder(Repeating, Reminder):
    pass


def _kind_of(body: Any) -> str:
    return "reminder" if isinstance(body, dict) and body.keys() & {"note", "target"} else "message"


Repeated = Annotated[
    Annotated[RepeatedMessage, Tag("message")] | Annotated[RepeatedReminder, Tag("reminder")],
    Discriminator(_kind_of),
]


class SeriesChange(Body):
    text: Text | None = Field(None, description="Of reminders, the note.")
    strand: StrandName | None = None
    mentions: Mentions = Field(default_factory=list)
    at: When | None = Field(
        None, description="A time of day, which keeps the days; or the next day and time."
    )
    repeat: Rule | None = None
    tz: Zone | None = Field(None, description="It keeps this zone's time from now on.")
    until: When | None = Field(None, description="The last day or time, or `never`.")
    count: int | None = Field(None, description="So many more times.")
    skip_holidays: Region | None = Field(None, description="A region, or `none`.")


class Days(Body):
    at: list[Day] = Field(default_factory=list, description="Single days or times.")
    since: Day | None = Field(None, alias="from", description="The first of several days; else today.")
    through: Day | None = Field(None, description="The last of them, which is included.")

    def named(self) -> NamedDays:
        return NamedDays(self.at, self.since, self.through)


@router.post("/v1/series", status_code=201, response_model=models.ChangedSeries)
async def start_series(
    visit: HolderVisit,
    body: Repeated,
    key: Annotated[str | None, Header(alias="Idempotency-Key", include_in_schema=False)] = None,
) -> JsonObject:
    """Takes a message's or a reminder's members, and a rule. It takes no `Idempotency-Key`."""
    if key is not None:
        raise BadInput("A key names one message or reminder, and not a series", "leave out Idempotency-Key")
    commands = visit.commands
    holder = await commands.holder(None)
    timetable, first_at = read_timetable(
        body.repeat,
        body.at,
        body.until,
        body.count,
        await commands.now(),
        holder.zone(body.tz),
        visit.warnings.append,
        keep_zone=body.tz is not None,
        skip_holidays=body.skip_holidays,
    )
    if isinstance(body, Message):
        series = await commands.send_series(holder, body.due(first_at), timetable)
    else:
        target = body.target_for(holder)
        series = await commands.remind_series(holder, target, first_at, body.note or None, timetable)
    return await _changed(visit, series)


@router.get("/v1/series", response_model=models.SeriesList)
async def list_series(visit: AnyVisit, holder: Words | None = None, reveal: Reveal = False) -> JsonObject:
    """Oldest first. A holder gets their own, and an operator everybody's."""
    found = await visit.commands.all_series(holder)
    now = await visit.commands.now()
    items = [series_document(series, now) for series in found]
    for item, shown in zip(
        items, await visit.commands.reveal_all_series(found) if reveal else (), strict=False
    ):
        item |= revealed_document(shown)
    return {"items": items}


@router.get("/v1/series/{series_id}", response_model=models.ShownSeries)
async def show_series(visit: AnyVisit, series_id: SeriesId, reveal: Reveal = False) -> JsonObject:
    series, now = await visit.commands.lookup_series(series_id), await visit.commands.now()
    upcoming = [occurrence_document(each) for each in series.upcoming(now, _UPCOMING_SHOWN)]
    document = series_document(series, now) | {"upcoming": upcoming}
    return document | (revealed_document(await visit.commands.reveal_series(series)) if reveal else {})


@router.patch("/v1/series/{series_id}", response_model=models.ChangedSeries)
async def edit_series(visit: HolderVisit, series_id: SeriesId, body: SeriesChange) -> JsonObject:
    """Changes it from its next time on."""
    times = TimetableEdit(**body.model_dump(exclude={"text", "strand", "mentions"}))
    change = SeriesEdit(text=body.text, strand=body.strand, mentions=(*body.mentions,), times=times)
    series = await visit.commands.lookup_series(series_id)
    return await _changed(visit, await visit.commands.edit_series(series, change))


@router.delete("/v1/series/{series_id}", response_model=models.ChangedSeries)
async def stop_series(visit: HolderVisit, series_id: SeriesId) -> JsonObject:
    """Ends it, and cancels what it has written. With `too_late` it has ended, but one time was on its way."""
    await visit.commands.stop_series(await visit.commands.lookup_series(series_id))
    return await _changed(visit, await visit.commands.lookup_series(series_id))


@router.post("/v1/series/{series_id}/pause", response_model=models.ChangedSeries)
async def pause_series(visit: HolderVisit, series_id: SeriesId) -> JsonObject:
    """With `too_late` it is paused, but one time was on its way."""
    series = await visit.commands.lookup_series(series_id)
    return await _changed(visit, await visit.commands.pause_series(series))


@router.post("/v1/series/{series_id}/resume", response_model=models.ChangedSeries)
async def resume_series(visit: HolderVisit, series_id: SeriesId) -> JsonObject:
    """What was missed while it was paused is not sent."""
    series = await visit.commands.lookup_series(series_id)
    return await _changed(visit, await visit.commands.resume_series(series))


@router.post("/v1/series/{series_id}/skip", response_model=models.SkippedSeries)
async def skip_occurrences(visit: HolderVisit, series_id: SeriesId, body: Days | None = None) -> JsonObject:
    """Leaves out some days or, if none is named, the next time."""
    series = await visit.commands.lookup_series(series_id)
    skipped = await visit.commands.skip_occurrences(series, body.named() if body else NamedDays())
    return with_warnings(visit, skipped_document(skipped, await visit.commands.now()))


@router.post("/v1/series/{series_id}/unskip", response_model=models.UnskippedSeries)
async def unskip_occurrences(visit: HolderVisit, series_id: SeriesId, body: Days) -> JsonObject:
    """Brings back what was skipped or cancelled, or falls on a holiday."""
    series = await visit.commands.lookup_series(series_id)
    unskipped = await visit.commands.unskip_occurrences(series, body.named())
    return with_warnings(visit, unskipped_document(unskipped, await visit.commands.now()))


async def _changed(visit: Visit, series: Series) -> JsonObject:
    return with_warnings(visit, series_document(series, await visit.commands.now()))
