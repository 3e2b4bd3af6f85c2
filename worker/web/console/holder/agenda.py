"""What is coming, by day, and what has become of the rest."""

from collections.abc import Sequence
from datetime import date, timedelta
from itertools import groupby

from starlette.responses import Response

from dispatch.commands.agenda import AgendaQuery
from dispatch.commands.reveal import Revealed
from dispatch.errors import BadInput, SendlaterError
from dispatch.model.contents import Content
from dispatch.model.deliveries import DeliveryView, Kind, State
from dispatch.model.filters import DeliveryFilter
from dispatch.model.pages import position_of, split_page
from dispatch.when.durations import DAY
from dispatch.when.spans import read_span
from worker.web.console.page import HolderPage, Page, console_router
from worker.web.console.troubles import need_of, trouble_of

router = console_router()

_WEEK, _SEARCHED = timedelta(7), timedelta(366)
_MOST_IN_AGENDA = 300
_PAGE = 50
_WORTH_ATTENTION_FOR = 14 * DAY


@router.get("/agenda")
async def agenda(page: HolderPage) -> Response:
    calendar, search = page.calendar, page.given("search")
    since, _ = read_span(page.given("since"), None, calendar.now, calendar.zone, page.warn)
    first = calendar.today if since is None else calendar.date_of(since)
    after = _moved(first, _SEARCHED if search else _WEEK)
    last = after - timedelta(1)
    _, until = read_span(None, last.isoformat(), calendar.now, calendar.zone, page.warn)
    items, error = [], None
    try:
        query = AgendaQuery(since=since, until=until, search=search)
        items = (await page.commands.agenda(await page.commands.holder(None), query)).items
    except SendlaterError as refusal:
        error = refusal
    by_day = groupby(items[:_MOST_IN_AGENDA], lambda item: calendar.date_of(item.planned.due_at))
    holder, earlier = await page.commands.holder_view(None), _moved(first, -_WEEK)
    return page.show(
        "holder/agenda",
        error,
        days=[(day, [(item, trouble_of(item.planned)) for item in found]) for day, found in by_day],
        rest=items[_MOST_IN_AGENDA:],
        first=first,
        last=last,
        earlier=earlier if earlier > calendar.today else None,
        later=after,
        holder=holder,
        need=need_of(holder),
        troubled=len(await _troubled(page)),
    )


@router.get("/problems")
async def problems(page: HolderPage) -> Response:
    found = await _troubled(page)
    return page.show("holder/history", rows=await with_texts(page, found), shown="problems", cursor=None)


@router.get("/history")
async def history(page: HolderPage) -> Response:
    state = page.choice("state", State) or State.SENT
    which, after = DeliveryFilter(state=state), position_of(page.given("after"))
    found, cursor = split_page(await page.commands.deliveries(which, _PAGE + 1, after), _PAGE)
    return page.show("holder/history", rows=await with_texts(page, found), shown=state, cursor=cursor)


async def with_texts(page: Page, found: Sequence[DeliveryView]) -> list[tuple[object, ...]]:
    """On a fleet that only relays, the rows are shown without them."""
    try:
        revealed = await page.commands.reveal_all(found)
    except BadInput as error:
        page.warn(error.message)
        revealed = [Revealed(Content())] * len(found)
    return list(zip(found, revealed, map(trouble_of, found), strict=True))


async def _troubled(page: Page) -> list[DeliveryView]:
    """Latest first. A notice only repeats what another delivery's row says."""
    since, found = page.calendar.now - _WORTH_ATTENTION_FOR, list[DeliveryView]()
    for kind in (Kind.SEND, Kind.REMINDER, Kind.PIN):
        found += await page.commands.deliveries(DeliveryFilter(kind=kind, overdue=True), _PAGE)
        for state in (State.FAILED, State.EXPIRED, State.UNKNOWN):
            which = DeliveryFilter(kind=kind, state=state, since=since)
            found += await page.commands.deliveries(which, _PAGE)
    return sorted(filter(trouble_of, found), key=lambda delivery: -delivery.due_at)


def _moved(day: date, by: timedelta) -> date:
    return date.fromordinal(min(max(day.toordinal() + by.days, 1), date.max.toordinal()))
