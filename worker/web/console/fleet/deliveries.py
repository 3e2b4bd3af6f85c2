"""Everybody's deliveries, and acting on many of them after a preview."""

import zlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections import Counter
from dataclasses import replace
from itertools import accumulate, pairwise

from starlette.responses import Response

from dispatch.errors import BadInput, SendlaterError
from dispatch.model.bulk import MOST_SELECTED, BulkAction, Selection
from dispatch.model.deliveries import Kind, State
from dispatch.model.filters import DeliveryFilter
from dispatch.model.pages import position_of, split_page
from dispatch.when.spans import read_span
from worker.web.console.page import OperatorPage, Page, console_router
from worker.web.console.rendering import link
from worker.web.console.words import counted

router = console_router()

_FILTERS = ("holder", "station", "kind", "state", "reason", "since", "until", "overdue")
_PAGE = 50
_SHOWN_OF_A_SELECTION = 10
_DONE = {BulkAction.RETRY: "Retried", BulkAction.CANCEL: "Cancelled", BulkAction.ABANDON: "Gave up"}


@router.get("/deliveries")
async def list_deliveries(page: OperatorPage) -> Response:
    return await _list(page)


@router.get("/bulk")
async def preview(page: OperatorPage) -> Response:
    try:
        selection = await _select(page)
    except BadInput as error:
        return await _list(page, error)
    chosen = selection.deliveries
    return page.show(
        "fleet/bulk",
        selection=selection,
        shown=chosen[:_SHOWN_OF_A_SELECTION],
        states=Counter(each.state for each in chosen),
        holders=len({each.holder_id for each in chosen}),
        filters=_filters(page),
        previewed=_packed(selection),
    )


@router.post("/bulk")
async def apply(page: OperatorPage) -> Response:
    """What has come to match since the preview is left alone, and so is what no longer matches."""
    try:
        previewed, selection = _unpacked(page.text("previewed")), await _select(page)
        kept = tuple(each for each in selection.deliveries if each.pk in previewed)
        result = await page.commands.apply_bulk(replace(selection, deliveries=kept))
    except SendlaterError as error:
        return await _list(page, error)
    if gone := len(previewed) - len(kept):
        page.warn(f"Left alone: {gone:,} that no longer matched.")
    if result.failed:
        page.warn(f"{counted(len(result.failed), 'delivery', 'deliveries')} could not be changed.")
    for failure in result.failed[:_SHOWN_OF_A_SELECTION]:
        page.warn(failure.error.message)
    news = f"{_DONE[selection.action]} {counted(len(result.done), 'delivery', 'deliveries')}."
    return page.done(news, link("deliveries", **_filters(page)))


async def _list(page: Page, error: SendlaterError | None = None) -> Response:
    found = []
    try:
        found = await page.commands.deliveries(_which(page), _PAGE + 1, position_of(page.given("after")))
    except BadInput as refusal:
        error = error or refusal
    rows, cursor = split_page(found, _PAGE)
    return page.show("fleet/deliveries", error, rows=rows, cursor=cursor, filters=_filters(page))


def _filters(page: Page) -> dict[str, str]:
    return {name: typed for name in _FILTERS if (typed := page.given(name))}


def _which(page: Page) -> DeliveryFilter:
    now, zone = page.calendar.now, page.calendar.zone
    since, until = read_span(page.given("since"), page.given("until"), now, zone, page.warn)
    return DeliveryFilter(
        holder=page.given("holder"),
        station=page.given("station"),
        kind=page.choice("kind", Kind),
        state=page.choice("state", State),
        reason=page.given("reason"),
        since=since,
        until=until,
        overdue=page.given("overdue") is not None,
    )


async def _select(page: Page) -> Selection:
    if (action := page.choice("action", BulkAction)) is None:
        raise BadInput("No action is chosen", "choose one above the list")
    if page.given("scope") == "all":
        return await page.commands.preview_bulk(action, _which(page))
    ticked = [int(pk) for pk in page.form.getlist("pk") if pk.isascii() and pk.isdigit() and len(pk) < 19]
    if not 0 < len(ticked) <= _PAGE:
        raise BadInput("No delivery is ticked", "tick some, or choose all that match")
    return await page.commands.select_bulk(
        action, await page.commands.deliveries(DeliveryFilter(pks=(*ticked,)))
    )


def _packed(selection: Selection) -> str:
    """The gaps between its keys, compressed, so that the largest selection still fits in a form."""
    pks = sorted(each.pk for each in selection.deliveries)
    gaps = " ".join(str(later - earlier) for earlier, later in pairwise([0, *pks]))
    return urlsafe_b64encode(zlib.compress(gaps.encode())).decode()


def _unpacked(packed: str) -> set[int]:
    try:
        gaps = zlib.decompressobj().decompress(urlsafe_b64decode(packed), 10 * MOST_SELECTED)
        return set(accumulate(map(int, gaps.split())))
    except (ValueError, zlib.error):
        raise BadInput("The preview cannot be read", "preview the action again") from None
