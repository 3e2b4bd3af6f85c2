"""Telling the fleet which Stations have stopped answering, and which are back."""

import asyncio

from dispatch.errors import StoreUnavailable
from dispatch.log import log
from dispatch.ports.calls import call_store
from dispatch.runtime.services import Services

# In multiples of the first retry's wait.
_BETWEEN_REPORTS = 5


async def watch_stations(services: Services) -> None:
    """Any process may be the one that sees a Station recover, so each reports all that it has seen."""
    while True:
        await asyncio.sleep(_BETWEEN_REPORTS * services.policy.retry_base / 1000)
        links = {key: link for key, link in services.links.items() if link.health.has_news}
        if not links:
            continue
        try:
            reports = {key: link.health.report() for key, link in links.items()}
            changed = await call_store(services.store.record_health, reports)
        except StoreUnavailable as error:
            log.warning("station_check_failed", why=str(error))
            continue
        for key in changed:
            if reports[key]:
                log.warning("station_down", station=links[key].url, reason=reports[key])
            else:
                log.info("station_up", station=links[key].url)
