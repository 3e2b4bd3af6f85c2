"""The commands that show a holder's Strands and plans. They write no plan, and those that show a text are audited."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, tzinfo

from dispatch.commands.agenda import Agenda, AgendaQuery, read_agenda
from dispatch.commands.call import Call
from dispatch.commands.lookups import Lookups
from dispatch.commands.names import RENEWAL_PATIENCE, Names, check_typed_id
from dispatch.commands.reveal import Revealed, check_may_reveal, reveal, without_stand_in
from dispatch.commands.sendable import Sendability
from dispatch.errors import BadInput, DamagedHolder, Forbidden, SendlaterError, argument
from dispatch.model.allowance import Priority
from dispatch.model.contents import Content
from dispatch.model.deliveries import DeliveryView
from dispatch.model.directory import Directory
from dispatch.model.filters import EVERY_DELIVERY, DeliveryFilter
from dispatch.model.holders import Holder
from dispatch.model.outcomes import Setback
from dispatch.model.pins import PinPlan
from dispatch.model.series import Series
from dispatch.model.tokens import Role
from dispatch.ports.calls import call_store
from dispatch.station.errors import station_error
from dispatch.station.strands import StrandView, list_strands
from dispatch.when.times import find_zone

# Titles that are only shown take what the Station's deliveries leave.
_FOR_SHOWING = Priority.UPKEEP


class Viewing(Lookups):
    async def strands(self, holder: Holder, realm_ids: Sequence[str]) -> list[StrandView]:
        for realm_id in realm_ids:
            check_typed_id(realm_id, "realm", argument("realm"))
        call = self._call(holder)
        sendability = Sendability(call)
        found = await list_strands(call.writer.session, realm_ids, sendability.prerequisites.contacts)
        if isinstance(found, Setback):
            raise station_error(holder.station.identity.url, found, "its Strands cannot be listed")
        await Names(call).remember(found.realms, is_every_realm=not realm_ids)
        return [await sendability.judge(strand) for strand in found.strands]

    async def directory(self, holder: Holder, strand_ids: Sequence[str] = ()) -> Directory:
        """The stored titles. Only for those of `strand_ids` that are old or missing is the Station asked."""
        return await Names(self._call(holder, _FOR_SHOWING)).known(strand_ids)

    async def deliveries(
        self,
        which: DeliveryFilter = EVERY_DELIVERY,
        limit: int | None = None,
        after: tuple[int, int] | None = None,
        oldest_first: bool = False,
    ) -> list[DeliveryView]:
        return await call_store(
            self._views.deliveries, await self._for_views(which), limit, after, oldest_first
        )

    async def agenda(self, holder: Holder, query: AgendaQuery) -> Agenda:
        check_may_reveal(self._services.policy)
        strand_id = (
            None if query.strand is None else await Names(self._call(holder)).for_reading(query.strand)
        )
        return await read_agenda(self._call(holder, _FOR_SHOWING), query, strand_id)

    async def reveal(self, delivery: DeliveryView) -> Revealed:
        call = self._call(await self.holder_by_id(delivery.holder_id), _FOR_SHOWING)
        contents = await call_store(self._store.contents, delivery.holder_id, [delivery.pk])
        return (await reveal(call, "show --reveal", [contents.get(delivery.pk, Content())], delivery.id))[0]

    async def reveal_all(self, deliveries: Sequence[DeliveryView]) -> list[Revealed]:
        """Each of their holders gets one entry in the audit."""
        check_may_reveal(self._services.policy)
        pks_by_holder, clock = defaultdict(list), self._services.clock
        for delivery in deliveries:
            pks_by_holder[delivery.holder_id].append(delivery.pk)
        shown: dict[int, Revealed] = {}
        renew_until = clock.now() + RENEWAL_PATIENCE
        for holder_id, pks in pks_by_holder.items():
            try:
                call = self._call(await self.holder_by_id(holder_id), _FOR_SHOWING)
            except DamagedHolder as error:
                self._caller.warn(error.message)
                continue
            contents = await call_store(self._store.contents, holder_id, pks)
            found = await reveal(call, "list --reveal", [*contents.values()], None, clock.now() < renew_until)
            shown.update(zip(contents, found, strict=True))
        return [shown.get(delivery.pk, Revealed(Content())) for delivery in deliveries]

    async def whereabouts(self, changed: DeliveryView | Series) -> Revealed:
        """For the answer to a command that has taken effect: all but the text, or nothing if that cannot be had."""
        with suppress(SendlaterError):
            check_may_reveal(self._services.policy)
            call = self._call(await self.holder_by_id(changed.holder_id), _FOR_SHOWING)
            content, realm_id = await self._content_and_realm(changed)
            directory = await Names(call).known([content.strand] if content.strand else [], realm_id)
            return Revealed.of(without_stand_in(call, content)._replace(text=None), directory)
        return Revealed(Content())

    async def zone(self, holder_name: str | None, name: str | None = None) -> tzinfo:
        """For showing times: the zone of that name, or else the one holder's, or else this machine's."""
        if name is not None:
            return find_zone(name)
        with suppress(SendlaterError):
            return (await self.holder(holder_name)).zone(None)
        with suppress(BadInput):
            return find_zone(None)
        return UTC

    async def _content_and_realm(self, subject: DeliveryView | Series) -> tuple[Content, str | None]:
        """Knowing the Strand's Realm spares a search for its title."""
        if isinstance(subject, Series):
            opened = await call_store(self._store.open_series, subject.holder_id, subject.id)
            template = (opened[0].template if opened else None) or {}
            return Content.of(template), template.get("realm_id")
        stored = await call_store(self._store.delivery, subject.holder_id, subject.pk)
        realm_id = stored.plan.realm_id if isinstance(stored.plan, PinPlan) else None
        return Content.opened(
            stored.stored_plan
        ), stored.scope.strand.scope.realm_id if stored.scope else realm_id

    async def _for_views(self, which: DeliveryFilter) -> DeliveryFilter:
        which = which.checked()
        if which.strand is not None and self._caller.role is Role.OPERATOR:
            raise Forbidden(f"Filtering by {argument('strand')} needs a holder's token")
        if self._caller.role is Role.HOLDER:
            which = replace(which, holder=self._in_scope(which.holder))
        if which.holder is None and which.strand is None:
            return which
        view = await self.holder_view(which.holder)
        if which.strand is None:
            return which
        strand_id = await Names(self._call(await self.holder_by_id(view.id))).for_reading(which.strand)
        lanes = await call_store(self._store.lanes_of_strand, view.id, strand_id)
        return replace(which, holder=view.name, strand=None, lanes=lanes)

    def _call(self, holder: Holder, priority: Priority = Priority.COMMAND) -> Call:
        return Call(self._services, self._caller, holder, priority)
