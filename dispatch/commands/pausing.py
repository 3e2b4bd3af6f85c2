"""The commands that hold and release the messages and pins of the whole fleet, or of one Station."""

import asyncio
from contextlib import nullcontext

from dispatch.commands.call import administering
from dispatch.commands.viewing import Viewing
from dispatch.errors import NotFound, command
from dispatch.model.filters import DeliveryFilter
from dispatch.model.pauses import Pauses, Resumption
from dispatch.model.policy import ATTEMPT_LIFETIME
from dispatch.ports.calls import call_store

_SECONDS_BETWEEN_LOOKS = 0.1


class PauseCommands(Viewing):
    async def pauses(self) -> Pauses:
        return await call_store(self._views.pauses)

    async def pause(self, station: str | None = None) -> Pauses:
        """Returns once every submit that began before the pause has ended, and no other can start."""
        url, station_id = await self._station(station)
        # After this long, even a worker that has stalled or died has nothing on its way.
        span = ATTEMPT_LIFETIME + self._services.policy.request_timeout
        async with administering(self._store, self._caller, "pause", detail=url):
            since = await call_store(self._store.pause_sending, station_id)
            loop = asyncio.get_running_loop()
            # A repeated pause does not wait all over again.
            deadline = loop.time() + min(span, since + span - await self.now()) / 1000
            while loop.time() < deadline:
                if not await call_store(self._store.may_be_submitting, station_id, span):
                    break
                await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
        return await self.pauses()

    async def resume(self, station: str | None = None, *, dry_run: bool = False) -> Resumption:
        url, station_id = await self._station(station)
        async with (
            nullcontext() if dry_run else administering(self._store, self._caller, "resume", detail=url)
        ):
            return await call_store(self._store.resume_sending, station_id, self._services.policy, dry_run)

    async def _station(self, typed: str | None) -> tuple[str, int] | tuple[None, None]:
        if (url := DeliveryFilter(station=typed).checked().station) is None:
            return None, None
        if (station_id := await call_store(self._store.station_id, url)) is None:
            raise NotFound(f"No holder's Station is at {url[:200]}", f"{command('holder list')} shows them")
        return url, station_id
