"""A holder's reminders, and the channel by which they arrive."""

from starlette.responses import Response

from dispatch.errors import SendlaterError
from dispatch.model.channels import Channel, WebhookChannel, new_webhook_secret, read_channel
from dispatch.model.deliveries import Kind, State
from dispatch.model.filters import DeliveryFilter
from dispatch.model.outcomes import Accepted
from dispatch.model.pages import position_of, split_page
from worker.web.console.holder.agenda import with_texts
from worker.web.console.page import HolderPage, Page, console_router
from worker.web.console.rendering import link
from worker.web.door import door_of

router = console_router()

_PAGE = 50


@router.get("/reminders")
async def reminders(page: HolderPage) -> Response:
    return await _show(page)


@router.post("/channel")
async def set_channel(page: HolderPage) -> Response:
    try:
        channel = _typed_channel(page)
        await page.commands.set_channel(await page.commands.holder_view(None), channel)
    except SendlaterError as error:
        return await _show(page, error)
    if isinstance(channel, WebhookChannel):
        # Without a redirect, since the secret is to be in no cookie.
        return await _show(page, secret=channel.secret)
    return page.done("Your channel is set. Send a test to see that it works.", link("reminders"))


@router.post("/channel/test")
async def test_channel(page: HolderPage) -> Response:
    try:
        outcome = await page.commands.test_channel(await page.commands.holder(None))
    except SendlaterError as error:
        return await _show(page, error)
    if isinstance(outcome, Accepted):
        return page.done("Your channel took the test.", link("reminders"))
    cause = f"Your channel did not take the test ({outcome.reason})"
    return await _show(page, SendlaterError(cause, "check its address"))


@router.post("/channel/clear")
async def clear_channel(page: HolderPage) -> Response:
    await page.commands.set_channel(await page.commands.holder_view(None), None)
    return page.done("Your channel is removed.", link("reminders"))


def _typed_channel(page: Page) -> Channel:
    """A web address is a webhook's, and any other is for Apprise."""
    address = page.given("address") or ""
    members: dict[str, object] = {"type": "apprise", "urls": address.split()}
    if address.lower().startswith(("http:", "https:")):
        members = {"type": "webhook", "url": address, "secret": new_webhook_secret()}
    return read_channel(members | {"reveal": "reveal" in page.form}, "write an address like the examples")


async def _show(page: Page, error: SendlaterError | None = None, secret: str | None = None) -> Response:
    which, after = DeliveryFilter(kind=Kind.REMINDER, state=State.SCHEDULED), position_of(page.given("after"))
    found, cursor = split_page(await page.commands.deliveries(which, _PAGE + 1, after, True), _PAGE)
    return page.show(
        "holder/reminders",
        error,
        rows=await with_texts(page, found),
        cursor=cursor,
        channel=(await page.commands.holder_view(None)).channel,
        has_default=door_of(page.request).settings.policy.default_channel is not None,
        secret=secret,
    )
