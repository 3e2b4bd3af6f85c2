"""The holders, with those first of whom something is needed."""

from starlette.responses import Response

from worker.web.console.page import OperatorPage, console_router
from worker.web.console.rendering import link
from worker.web.console.troubles import need_of

router = console_router()

_PAGE = 100


@router.get("/holders")
async def list_holders(page: OperatorPage) -> Response:
    search, start = page.text("search").strip().casefold(), page.number("start") or 0
    found = [
        (each, need_of(each)) for each in await page.commands.holders() if search in each.name.casefold()
    ]
    found.sort(key=lambda pair: (pair[1] is None, pair[0].reason is None, pair[0].name))
    return page.show(
        "fleet/holders",
        rows=found[start : start + _PAGE],
        total=len(found),
        needy=sum(need is not None for _, need in found),
        next_start=start + _PAGE if start + _PAGE < len(found) else None,
    )


@router.post("/holders/{holder}/pause")
async def pause(page: OperatorPage, holder: str) -> Response:
    return page.done(f"Paused {(await page.commands.pause_holder(holder)).name}.", link("holders"))


@router.post("/holders/{holder}/resume")
async def resume(page: OperatorPage, holder: str) -> Response:
    return page.done(f"Resumed {(await page.commands.resume_holder(holder)).name}.", link("holders"))
