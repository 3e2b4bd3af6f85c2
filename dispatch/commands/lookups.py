"""The commands that only read the database: finding holders, deliveries and series by what people call them."""

from collections.abc import Sequence
from dataclasses import replace

from dispatch.commands.call import Caller
from dispatch.commands.forecasts import USUAL_SPAN, read_delays, read_forecast
from dispatch.errors import BadInput, NotFound, argument, command
from dispatch.model.deliveries import AttemptView, AuditView, DeliveryView, Kind, SupersededView
from dispatch.model.forecast import Forecast, Peak
from dispatch.model.history import History
from dispatch.model.holders import Holder, HolderView
from dispatch.model.notices import Notice
from dispatch.model.pins import PinPlan
from dispatch.model.series import SERIES_PREFIX, Series
from dispatch.model.stations import StationView
from dispatch.ports.calls import call_store
from dispatch.ports.views import Activity, Views, Vitals
from dispatch.runtime.services import Services
from dispatch.when.durations import quote

_LONGEST_ID = 80


class Lookups:
    def __init__(self, services: Services, views: Views, caller: Caller) -> None:
        self._caller = replace(caller, since=services.clock.now())
        self._services = services
        self._store = services.store
        self._views = views

    async def now(self) -> int:
        self._services.clock.observe(now := await call_store(self._store.now))
        return now

    async def holders(self) -> list[HolderView]:
        return await call_store(self._views.holders, self._in_scope(None))

    async def holder_view(self, name: str | None) -> HolderView:
        """The holder of that name or, without one, the only holder."""
        name = self._in_scope(name)
        found = await call_store(self._views.holders, name, 2) if name is None or name.isprintable() else []
        if len(found) == 1:
            return found[0]
        if name is not None:
            raise _no_holder(name)
        if found:
            raise BadInput("There are several holders", f"choose one with {argument('holder')}")
        raise BadInput("There is no holder yet", f"add one with {command('holder add BUNDLE')}")

    async def holder(self, name: str | None) -> Holder:
        return await self.holder_by_id((await self.holder_view(name)).id)

    async def holder_by_id(self, holder_id: int) -> Holder:
        self._caller.check_scope(holder_id)
        # Every request to a Station follows this, and no tick keeps a caller's clock right between commands.
        await self.now()
        if (holder := await call_store(self._store.holder, holder_id)) is None:
            raise BadInput("The holder has been removed", "add its bundle again")
        return holder

    async def find(self, ending: str, holder_name: str | None) -> DeliveryView:
        """By any unambiguous ending of its id, as a person types it."""
        if ending.startswith(SERIES_PREFIX):
            raise BadInput("That is a series", f"see {command('series', 'help')} for show, skip and stop")
        remedy = f"{command('list')} shows the ids"
        if not _may_end_an_id(ending):
            raise NotFound(f"{ending[:_LONGEST_ID]!r} is not a delivery's id", remedy)
        found = await call_store(self._views.matching, ending, await self._holder_filter(holder_name))
        if not found:
            if await call_store(self._store.find_series, await self._holder_filter(holder_name), ending):
                remedy = f"a series' id does, so see {command('series', 'help')}"
            raise NotFound(f"No delivery's id ends in {ending!r}", remedy)
        if len(found) > 1:
            is_one_id = len({view.id for view in found}) == 1
            remedy = f"add {argument('holder')}" if is_one_id else "give more of the id"
            raise BadInput(f"Several deliveries' ids end in {ending!r}", remedy)
        return found[0]

    async def get(self, holder: Holder | HolderView, delivery_id: str) -> DeliveryView:
        """Only by its whole id: a program that passes a fragment has a fault."""
        is_id = _may_end_an_id(delivery_id)
        for view in await call_store(self._views.matching, delivery_id, holder.id, 1) if is_id else ():
            if view.id == delivery_id:
                return view
        raise NotFound(f"{holder.name} has no delivery with the id {delivery_id[:_LONGEST_ID]!r}")

    async def lookup(self, delivery_id: str, holder_name: str | None = None) -> DeliveryView:
        """As `get`, for a caller who may not know whose it is."""
        holder_id, is_id = await self._holder_filter(holder_name), _may_end_an_id(delivery_id)
        found = await call_store(self._views.with_id, delivery_id, holder_id) if is_id else []
        if not found:
            cause = f"No delivery has the id {delivery_id[:_LONGEST_ID]!r}"
            raise NotFound(cause, f"{command('list')} shows the ids")
        if len(found) > 1:
            raise BadInput("Several holders have a delivery with that id", f"add {argument('holder')}")
        return found[0]

    async def history(self, delivery: DeliveryView) -> History:
        history = await call_store(self._views.history, delivery)
        if delivery.kind is not Kind.NOTICE:
            return history
        plan = (await call_store(self._store.delivery, delivery.holder_id, delivery.pk)).plan
        return replace(history, notice=plan if isinstance(plan, Notice) else None)

    async def attempts(self, delivery: DeliveryView) -> list[AttemptView]:
        return await call_store(self._views.attempts, delivery)

    async def superseded(self, delivery: DeliveryView) -> list[SupersededView]:
        """The Events that were frozen for it and then closed, oldest first."""
        return await call_store(self._views.superseded, delivery)

    async def pins_of(self, message: DeliveryView) -> list[DeliveryView]:
        """A message's pin and unpin, if it has them."""
        pinned = await call_store(self._store.pinned_message, message.holder_id, message.id)
        pins = [pin for pin in (pinned.pin, pinned.unpin) if pin] if pinned else []
        return [(await call_store(self._views.matching, pin.id, pin.holder_id))[0] for pin in pins]

    async def pin_plan(self, pin: DeliveryView) -> PinPlan | None:
        plan = (await call_store(self._store.delivery, pin.holder_id, pin.pk)).plan
        return plan if isinstance(plan, PinPlan) else None

    async def all_series(self, holder_name: str | None) -> list[Series]:
        return await call_store(self._store.find_series, await self._holder_filter(holder_name))

    async def find_series(self, ending: str, holder_name: str | None) -> Series:
        holder_id = await self._holder_filter(holder_name)
        found = await call_store(self._store.find_series, holder_id, ending) if _may_end_an_id(ending) else []
        if not found:
            raise NotFound(
                f"No series' id ends in {quote(ending)}", f"{command('series list')} shows the ids"
            )
        if len(found) > 1:
            raise BadInput(f"Several series' ids end in {quote(ending)}", "give more of the id")
        return found[0]

    async def lookup_series(self, series_id: str) -> Series:
        """Only by its whole id, as `lookup`."""
        is_id = series_id.startswith(SERIES_PREFIX) and _may_end_an_id(series_id)
        found = await call_store(self._store.find_series, self._caller.holder_id, series_id) if is_id else []
        if not found:
            cause = f"No series has the id {series_id[:_LONGEST_ID]!r}"
            raise NotFound(cause, f"{command('series list')} shows the ids")
        return found[0]

    async def audit(self, holder_name: str | None, limit: int) -> list[AuditView]:
        return await call_store(self._views.audit, await self._holder_filter(holder_name), limit)

    async def vitals(self) -> Vitals:
        return await call_store(self._views.vitals)

    async def activity(self, span: int) -> Activity:
        return await call_store(self._views.activity, span)

    async def stations(self) -> list[StationView]:
        return await call_store(self._views.stations)

    async def forecast(self, until: int | None = None) -> Forecast:
        now, stations = await self.now(), await self.stations()
        return await call_store(
            read_forecast, self._views, stations, now, now + USUAL_SPAN if until is None else until
        )

    async def delays(self, messages: Sequence[tuple[Holder, int]], are_stored: bool = True) -> list[Peak]:
        """The peaks that messages with these due times are part of, the worst first."""
        return await call_store(read_delays, self._views, messages, are_stored, await self.now())

    async def _holder_filter(self, name: str | None) -> int | None:
        """None stands for every holder, and is never the answer for a caller who is confined to one."""
        return self._caller.holder_id if name is None else (await self.holder_view(name)).id

    def _in_scope(self, name: str | None) -> str | None:
        """To a holder's token, every other holder is like one that does not exist."""
        if (own := self._caller.token.holder if self._caller.token else None) is None:
            return name
        if name is not None and name != own:
            raise _no_holder(name)
        return own


def _no_holder(name: str) -> BadInput:
    remedy = f"{command('holder list')} shows them all"
    return BadInput(f"There is no holder named {name[:70]!r}", remedy, code=NotFound.code)


def _may_end_an_id(text: str) -> bool:
    return 0 < len(text) <= _LONGEST_ID and text.isascii() and text.isprintable()
