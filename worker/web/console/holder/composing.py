"""Writing a message or a reminder, changing one, and saying its time back while it is typed."""

import secrets
from collections.abc import Mapping
from itertools import islice

from starlette.responses import Response

from dispatch.commands.edits import Edit, unasked_change_of_day
from dispatch.commands.schedule import NewMessage, typed_text
from dispatch.errors import BadInput, SendlaterError, argument
from dispatch.model.deliveries import DeliveryView, Kind
from dispatch.when.times import parse_when
from dispatch.when.timetable import Timetable
from dispatch.when.timetable_words import read_timetable
from worker.web.console.holder.conversations import conversations
from worker.web.console.page import HolderForm, Page, console_router
from worker.web.console.rendering import fingerprint, link
from worker.web.console.words import KINDS, said

router = console_router()

_TIMES_SAID_BACK = 3


@router.get("/compose")
async def message_form(page: HolderForm) -> Response:
    return await _form(page, Kind.SEND)


@router.post("/compose")
async def schedule_message(page: HolderForm) -> Response:
    return await _schedule(page, Kind.SEND)


@router.get("/reminders/new")
async def reminder_form(page: HolderForm) -> Response:
    return await _form(page, Kind.REMINDER)


@router.post("/reminders/new")
async def set_reminder(page: HolderForm) -> Response:
    return await _schedule(page, Kind.REMINDER)


@router.get("/when")
async def say_back(page: HolderForm) -> Response:
    try:
        timetable, first_at = _read_time(page)
    except BadInput as error:
        return page.part("when", refusal=said(error.message))
    later = islice(timetable.times_after(first_at), _TIMES_SAID_BACK) if timetable else ()
    return page.part("when", refusal=None, timetable=timetable, times=[first_at, *later])


@router.get("/deliveries/{delivery_id}/copy")
async def copy_form(page: HolderForm, delivery_id: str) -> Response:
    delivery = await page.commands.lookup(delivery_id)
    kind = Kind.REMINDER if delivery.kind is Kind.REMINDER else Kind.SEND
    return await _form(page, kind, fields=await _fields_of(page, delivery) | {"at": ""})


@router.get("/deliveries/{delivery_id}/edit")
async def edit_form(page: HolderForm, delivery_id: str) -> Response:
    delivery = await page.commands.lookup(delivery_id)
    return await _form(page, delivery.kind, delivery, as_they_were(await _fields_of(page, delivery)))


@router.post("/deliveries/{delivery_id}/edit")
async def edit(page: HolderForm, delivery_id: str) -> Response:
    found, now, zone = await page.commands.lookup(delivery_id), page.calendar.now, page.calendar.zone
    when = page.changed("at")
    try:
        at = None if when is None else parse_when(when, now, zone, page.warn)
        change = Edit(page.changed("text"), at, None, page.changed("strand"), mentions_in(page))
        if change == Edit():
            return page.done("Nothing was changed.", link("deliveries", found.id))
        edited = await page.commands.edit(found, change)
    except SendlaterError as error:
        return await _form(page, found.kind, found, error=error)
    if when and (warning := unasked_change_of_day(when, found.due_at, edited.due_at, now, zone)):
        page.warn(warning)
    return page.done("Your changes are saved.", link("deliveries", edited.id))


def as_they_were(fields: dict[str, str]) -> dict[str, str]:
    return fields | {f"was_{name}": fingerprint(value) for name, value in fields.items()}


def mentions_in(page: Page) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, page.text("mention").split(","))))


async def _fields_of(page: Page, delivery: DeliveryView) -> dict[str, str]:
    content = (await page.commands.reveal(delivery)).content
    return {
        "text": content.text or "",
        "strand": content.strand or "",
        "at": page.calendar.typed(delivery.due_at),
        "markdown": "on" * content.markdown,
    }


async def _form(
    page: Page,
    kind: Kind,
    edited: DeliveryView | None = None,
    fields: Mapping[str, str] | None = None,
    error: SendlaterError | None = None,
) -> Response:
    return page.show(
        "holder/compose",
        error,
        kind=kind,
        edited=edited,
        fields=fields or page.form,
        conversations=await conversations(page) if kind is Kind.SEND else None,
        nonce=page.given("nonce") or secrets.token_hex(16),
    )


async def _schedule(page: Page, kind: Kind) -> Response:
    commands, text = page.commands, page.text("text")
    try:
        holder, key = await commands.holder(None), _key(page)
        earlier = await commands.find_by_key(holder, key) if key else None
        timetable, at = (None, earlier.due_at) if earlier else _read_time(page)
        if kind is Kind.REMINDER:
            target, note = holder.control_realm_id, typed_text(text)
            if timetable:
                return _started(page, (await commands.remind_series(holder, target, at, note, timetable)).id)
            delivery = await commands.remind(holder, target, at, note, key=key)
        else:
            message = await _message(page, at)
            if timetable:
                return _started(page, (await commands.send_series(holder, message, timetable)).id)
            delivery = await commands.send(holder, message, key=key)
    except SendlaterError as error:
        return await _form(page, kind, error=error)
    news = f"{KINDS[kind]} scheduled for {page.calendar.moment(delivery.due_at)}."
    return page.done(news, link("deliveries", delivery.id))


async def _message(page: Page, at: int) -> NewMessage:
    if (strand := page.given("strand")) is None:
        raise BadInput("The message has nowhere to go", f"choose one under {argument('strand')}")
    # Knowing the Realm spares the Station a search.
    known = (await page.commands.directory(await page.commands.holder(None))).strands.get(strand)
    realm_id = known.realm_id if known else None
    is_markdown = "markdown" in page.form
    return NewMessage(page.text("text"), strand, at, is_markdown, None, realm_id, mentions=mentions_in(page))


def _started(page: Page, series_id: str) -> Response:
    return page.done("The series has started.", link("series", series_id))


def _key(page: Page) -> str | None:
    """The same form sent twice, by a second click or a reload, schedules once."""
    return f"console-{fingerprint(str(page.form))}" if page.given("nonce") else None


def _read_time(page: Page) -> tuple[Timetable | None, int]:
    now, zone = page.calendar.now, page.calendar.zone
    if (when := page.given("at")) is None:
        raise BadInput(f"{argument('at')} is empty", "write a time like 'tomorrow 9am' or 'in 2h'")
    until, count, holidays = page.given("until"), page.number("count"), page.given("skip_holidays")
    if (rule := page.given("repeat")) is not None:
        return read_timetable(rule, when, until, count, now, zone, page.warn, skip_holidays=holidays)
    if (until, count, holidays) != (None, None, None):
        raise BadInput("Only a series has an end or holidays", f"fill in {argument('repeat')}, or clear them")
    return None, parse_when(when, now, zone, page.warn)
