"""One delivery's page, and what a holder or an operator may do there."""

from collections.abc import Awaitable, Callable

from starlette.responses import Response

from dispatch.commands.reveal import Revealed
from dispatch.errors import BadInput, SendlaterError
from dispatch.model.deliveries import DeliveryView
from dispatch.model.tokens import Role
from worker.web.console.page import AnyPage, HolderPage, Page, console_router
from worker.web.console.rendering import link
from worker.web.console.troubles import trouble_of

router = console_router()


@router.get("/deliveries/{delivery_id}")
async def show(page: AnyPage, delivery_id: str) -> Response:
    return await _show(page, await page.commands.lookup(delivery_id, page.given("holder")))


@router.post("/deliveries/{delivery_id}/send-now")
async def send_now(page: HolderPage, delivery_id: str) -> Response:
    return await _change(page, delivery_id, page.commands.send_now, "It is on its way.")


@router.post("/deliveries/{delivery_id}/cancel")
async def cancel(page: AnyPage, delivery_id: str) -> Response:
    return await _change(page, delivery_id, page.commands.cancel, "It is cancelled, and will not be sent.")


@router.post("/deliveries/{delivery_id}/retry")
async def retry(page: AnyPage, delivery_id: str) -> Response:
    return await _change(page, delivery_id, page.commands.retry, "It is being tried again.")


@router.post("/deliveries/{delivery_id}/abandon")
async def abandon(page: AnyPage, delivery_id: str) -> Response:
    return await _change(page, delivery_id, page.commands.abandon, "It will not be tried again.")


async def _change(
    page: Page, delivery_id: str, change: Callable[[DeliveryView], Awaitable[DeliveryView]], news: str
) -> Response:
    found = await page.commands.lookup(delivery_id, page.given("holder"))
    try:
        changed = await change(found)
    except SendlaterError as error:
        return await _show(page, await page.commands.lookup(delivery_id, found.holder), error)
    return page.done(news, link("deliveries", changed.id, holder=page.given("holder")))


async def _show(page: Page, delivery: DeliveryView, error: SendlaterError | None = None) -> Response:
    return page.show(
        "delivery",
        error,
        delivery=delivery,
        revealed=await _revealed(page, delivery),
        attempts=await page.commands.attempts(delivery),
        trouble=trouble_of(delivery),
    )


async def _revealed(page: Page, delivery: DeliveryView) -> Revealed | None:
    """A refresh goes without, since each showing of a text is audited."""
    if page.visit.token.role is Role.HOLDER and not page.is_refresh:
        try:
            return await page.commands.reveal(delivery)
        except BadInput as error:
            page.warn(error.message)
    return None
