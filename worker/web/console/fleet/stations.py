"""The Stations, and pausing one of them or the whole fleet."""

from starlette.responses import Response

from worker.web.console.page import OperatorPage, console_router
from worker.web.console.rendering import link

router = console_router()


@router.get("/stations")
async def list_stations(page: OperatorPage) -> Response:
    stations, pauses = await page.commands.stations(), await page.commands.pauses()
    return page.show("fleet/stations", stations=stations, pauses=pauses)


@router.post("/pause")
async def pause(page: OperatorPage) -> Response:
    await page.commands.pause(station := page.given("station"))
    return page.done(f"Paused {station or 'the fleet'}. No message or pin is on its way.", _back(station))


@router.post("/resume")
async def resume(page: OperatorPage) -> Response:
    """It first says what would be let go, since some of that may have become too late."""
    station, is_confirmed = page.given("station"), page.given("confirmed") is not None
    resumption = await page.commands.resume(station, dry_run=not is_confirmed)
    if not is_confirmed:
        return page.show("fleet/resume", station=station, resumption=resumption, back=_back(station))
    return page.done(f"Resumed {station or 'the fleet'}.", _back(station))


def _back(station: str | None) -> str:
    return link("stations" if station else "overview")
