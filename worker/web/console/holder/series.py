"""A holder's series: their coming times, days off, edits, pausing and stopping."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial

from starlette.responses import Response

from dispatch.commands.series_days import NamedDays
from dispatch.commands.series_edits import SeriesEdit
from dispatch.errors import BadInput, SendlaterError, argument
from dispatch.model.deliveries import Kind
from dispatch.model.series import Series
from dispatch.when.rule_wording import describe_rule
from dispatch.when.timetable_edits import TimetableEdit, edit_timetable
from worker.web.console.holder.composing import as_they_were, mentions_in
from worker.web.console.holder.conversations import conversations
from worker.web.console.page import HolderForm, HolderPage, Page, console_router
from worker.web.console.rendering import link
from worker.web.console.words import Calendar, said

router = console_router()

_TIMES_SHOWN = 10


@router.get("/series")
async def list_series(page: HolderPage) -> Response:
    found = sorted(await page.commands.all_series(None), key=lambda series: series.has_ended)
    rows = list(zip(found, await page.commands.reveal_all_series(found), strict=True))
    return page.show("holder/series_list", rows=rows)


@router.get("/series/{series_id}")
async def show(page: HolderPage, series_id: str) -> Response:
    return await _show(page, await page.commands.lookup_series(series_id))


@router.get("/series/{series_id}/edit")
async def edit_form(page: HolderForm, series_id: str) -> Response:
    series = await page.commands.lookup_series(series_id)
    content, timetable = (await page.commands.reveal_series(series)).content, series.timetable
    own = Calendar(page.calendar.now, timetable.zone)
    fields = {
        "text": content.text or "",
        "strand": content.strand or "",
        "at": f"{timetable.start:%H:%M}",
        "repeat": describe_rule(timetable.rule, timetable.start),
        "until": "" if timetable.ends_at is None else own.typed(timetable.ends_at),
        "skip_holidays": timetable.days_off.holidays or "",
    }
    return await _form(page, series, as_they_were(fields))


@router.post("/series/{series_id}/edit")
async def edit(page: HolderForm, series_id: str) -> Response:
    series = await page.commands.lookup_series(series_id)
    try:
        text, strand = page.changed("text"), page.changed("strand")
        change = SeriesEdit(text=text, strand=strand, mentions=mentions_in(page), times=_new_times(page))
        if change == SeriesEdit():
            return page.done("Nothing was changed.", link("series", series.id))
        await page.commands.edit_series(series, change)
    except SendlaterError as error:
        return await _form(page, series, page.form, error)
    return page.done("Your changes hold from its next time on.", link("series", series.id))


@router.get("/series/{series_id}/when")
async def say_back(page: HolderForm, series_id: str) -> Response:
    series, now = await page.commands.lookup_series(series_id), page.calendar.now
    try:
        timetable, _ = edit_timetable(series.timetable, _new_times(page), now, page.warn)
    except BadInput as error:
        return page.part("when", refusal=said(error.message))
    # Which time is next depends on what the series has sent, which only the edit itself works out.
    return page.part("when", refusal=None, timetable=timetable, times=[])


@router.post("/series/{series_id}/pause")
async def pause(page: HolderPage, series_id: str) -> Response:
    return await _change(page, series_id, page.commands.pause_series, "Nothing is sent until you resume it.")


@router.post("/series/{series_id}/resume")
async def resume(page: HolderPage, series_id: str) -> Response:
    return await _change(page, series_id, page.commands.resume_series, "It goes on with its next time.")


@router.post("/series/{series_id}/stop")
async def stop(page: HolderPage, series_id: str) -> Response:
    return await _change(page, series_id, page.commands.stop_series, "The series is stopped.")


@router.post("/series/{series_id}/skip")
async def skip(page: HolderPage, series_id: str) -> Response:
    return await _change(
        page, series_id, partial(_for_days, page, page.commands.skip_occurrences), "Skipped."
    )


@router.post("/series/{series_id}/unskip")
async def unskip(page: HolderPage, series_id: str) -> Response:
    change = partial(_for_days, page, page.commands.unskip_occurrences)
    return await _change(page, series_id, change, "Brought back.")


async def _for_days(
    page: Page, change: Callable[[Series, NamedDays], Awaitable[object]], series: Series
) -> None:
    days = NamedDays(page.form.getlist("at"), page.given("from"), page.given("through"))
    if not days:
        raise BadInput("No day is named", f"fill in {argument('through')}")
    await change(series, days)


async def _change(
    page: Page, series_id: str, change: Callable[[Series], Awaitable[object]], news: str
) -> Response:
    series = await page.commands.lookup_series(series_id)
    try:
        await change(series)
    except SendlaterError as error:
        return await _show(page, await page.commands.lookup_series(series_id), error)
    return page.done(news, link("series", series.id))


async def _show(page: Page, series: Series, error: SendlaterError | None = None) -> Response:
    return page.show(
        "holder/series",
        error,
        series=series,
        revealed=await page.commands.reveal_series(series),
        upcoming=series.upcoming(page.calendar.now, _TIMES_SHOWN),
        days_off=series.timetable.days_off.since(page.calendar.today).skipped,
    )


async def _form(
    page: Page, series: Series, fields: Mapping[str, str], error: SendlaterError | None = None
) -> Response:
    offered = await conversations(page) if series.kind is Kind.SEND else None
    return page.show("holder/series_edit", error, series=series, fields=fields, conversations=offered)


def _new_times(page: Page) -> TimetableEdit:
    until, holidays = page.changed("until"), page.changed("skip_holidays")
    return TimetableEdit(
        at=page.changed("at"),
        repeat=page.changed("repeat"),
        until=None if until is None else until.strip() or "never",
        count=page.number("count"),
        skip_holidays=None if holidays is None else holidays.strip() or "none",
    )
