"""What the commands do, apart from parsing arguments and printing."""

import asyncio
import os
import pwd
import socket
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from datetime import tzinfo
from functools import cached_property
from typing import TypeVar
from uuid import uuid4

from dispatch.account.sync import sync
from dispatch.channels.send import channel_of, deliver
from dispatch.commands.change import Changer, Edit
from dispatch.commands.holders import add_holder
from dispatch.commands.schedule import NewMessage, Planner, check_typed_id
from dispatch.errors import BadInput, DamagedHolder, SendlaterError, StoreUnavailable, WriteUnknown
from dispatch.model.bundle import Bundle
from dispatch.model.deliveries import DeliveryView
from dispatch.model.holders import Checkpoint, Coverage, Holder, HolderView
from dispatch.model.outcomes import Outcome, Setback
from dispatch.model.series import SERIES_PREFIX
from dispatch.model.wakeup import CHANNEL_TEST, WakeUp
from dispatch.runtime.services import Services, open_services
from dispatch.station.errors import station_error
from dispatch.station.pacing import Priority
from dispatch.station.strands import StrandView, list_strands
from dispatch.when.times import find_zone
from persistence.store.sql_store import SqlStore
from persistence.views.lists import SqlViews
from worker.fleet.metrics import PrometheusMetrics
from worker.settings import Settings
from worker.storage import open_store

T = TypeVar("T")

_HOLDERS_SYNCED_AT_ONCE = 8
_LONGEST_ID = 80
_WRITES_NO_PLAN = ("abandon", "retry")


class Client:
    def __init__(self, settings: Settings, warn: Callable[[str], None]) -> None:
        self.settings = settings
        self.warn = warn

    @cached_property
    def store(self) -> SqlStore:
        return open_store(self.settings)

    @cached_property
    def views(self) -> SqlViews:
        return SqlViews(self.store.database)

    def holder_view(self, name: str | None) -> HolderView:
        """The holder of that name or, without one, the only holder."""
        found = self.views.holders(name, limit=2) if name is None or name.isprintable() else []
        if len(found) == 1:
            return found[0]
        if name is not None:
            raise BadInput(f"There is no holder named {name[:70]!r}; 'sendlater holder list' shows them all.")
        if found:
            raise BadInput("There are several holders; choose one with --holder NAME.")
        raise BadInput("There is no holder yet; add one with 'sendlater holder add BUNDLE'.")

    def holder(self, name: str | None) -> Holder:
        return self.holder_by_id(self.holder_view(name).id)

    def holder_filter(self, name: str | None) -> int | None:
        return None if name is None else self.holder_view(name).id

    def zone(self, holder: Holder, name: str | None) -> tzinfo:
        return find_zone(name or holder.bundle.timezone)

    def find(self, ending: str, holder_name: str | None) -> DeliveryView:
        if ending.startswith(SERIES_PREFIX):
            raise BadInput("That is a series; see 'sendlater series --help' for show, skip and stop.")
        if not may_end_an_id(ending):
            raise BadInput(
                f"{ending[:_LONGEST_ID]!r} is not a delivery's id; 'sendlater list' shows the ids."
            )
        found = self.views.matching(ending, self.holder_filter(holder_name))
        if not found:
            raise BadInput(f"No delivery's id ends in {ending!r}; 'sendlater list' shows the ids.")
        if len(found) > 1:
            way_out = "add --holder NAME" if len({view.id for view in found}) == 1 else "give more of the id"
            raise BadInput(f"Several deliveries' ids end in {ending!r}; {way_out}.")
        return found[0]

    def add_holder(self, bundle: Bundle, accept_station_change: bool = False) -> HolderView:
        holder = self.with_services(lambda services: add_holder(services, bundle, accept_station_change))
        return self.holder_view(holder.name)

    def send(self, holder: Holder, message: NewMessage, *, plan_id: str | None = None) -> DeliveryView:
        new_id = self._plan(holder, "send", lambda planner: planner.schedule(message, plan_id=plan_id))
        return self.view(holder.id, new_id)

    def remind(
        self,
        holder: Holder,
        target_ref: str,
        due_at: int,
        note: str | None = None,
        *,
        entry_key: str | None = None,
    ) -> DeliveryView:
        new_id = self._plan(
            holder, "remind", lambda planner: planner.remind(target_ref, due_at, note, key=entry_key)
        )
        return self.view(holder.id, new_id)

    def snooze(self, holder: Holder, target_ref: str, until: int) -> None:
        self._plan(holder, "snooze", lambda planner: planner.snooze(target_ref, until))

    def cancel(self, delivery: DeliveryView) -> DeliveryView:
        return self._change(delivery, "cancel", lambda changer: changer.cancel(delivery.pk))

    def edit(self, delivery: DeliveryView, edit: Edit) -> DeliveryView:
        return self._change(delivery, "edit", lambda changer: changer.edit(delivery.pk, edit))

    def send_now(self, delivery: DeliveryView) -> DeliveryView:
        return self._change(delivery, "send-now", lambda changer: changer.send_now(delivery.pk))

    def retry(self, delivery: DeliveryView) -> DeliveryView:
        return self._change(delivery, "retry", lambda changer: changer.retry(delivery.pk))

    def abandon(self, delivery: DeliveryView) -> DeliveryView:
        return self._change(delivery, "abandon", lambda changer: changer.abandon(delivery.pk))

    def strands(self, holder: Holder, realm_ids: Sequence[str]) -> list[StrandView]:
        for realm_id in realm_ids:
            check_typed_id(realm_id, "realm", "--realm")
        found = self.with_services(
            lambda services: list_strands(services.session(holder, Priority.COMMAND), realm_ids)
        )
        if isinstance(found, Setback):
            raise station_error(holder.station.identity.url, found, "its Strands cannot be listed")
        return found

    def test_channel(self, holder: Holder) -> Outcome:
        async def wake(services: Services) -> Outcome:
            if (channel := channel_of(services, holder)) is None:
                raise BadInput(f"{holder.name} has no channel; set one with 'sendlater channel set'.")
            wakeup = WakeUp.of(holder, f"test:{uuid4().hex}", CHANNEL_TEST, services.clock.now(), {})
            return await deliver(services, channel, wakeup)

        return self.with_services(wake)

    def sync(self, holders: Sequence[HolderView]) -> list[Checkpoint]:
        async def sync_all(services: Services) -> list[Checkpoint]:
            turns = asyncio.Semaphore(_HOLDERS_SYNCED_AT_ONCE)

            async def sync_one(view: HolderView) -> Checkpoint:
                async with turns:
                    try:
                        holder = await asyncio.to_thread(self.holder_by_id, view.id)
                    except DamagedHolder as error:
                        return replace(view.checkpoint, coverage=Coverage.PARTIAL, reason=error.pause_reason)
                    result = await sync(services, services.session(holder, Priority.UPKEEP))
                if isinstance(result, Setback):
                    return replace(view.checkpoint, coverage=Coverage.PARTIAL, reason=result.reason)
                return result

            return await asyncio.gather(*map(sync_one, holders))

        return self.with_services(sync_all)

    def holder_by_id(self, holder_id: int) -> Holder:
        if (holder := self.store.holder(holder_id)) is None:
            raise BadInput("The holder has been removed; add its bundle again.")
        return holder

    def view(self, holder_id: int, delivery_id: str) -> DeliveryView:
        return self.views.matching(delivery_id, holder_id)[0]

    def _plan(self, holder: Holder, command: str, action: Callable[[Planner], Awaitable[T]]) -> T:
        return self.audited(
            holder, command, None, lambda services: action(Planner(services, holder, self.warn))
        )

    def _change(
        self, delivery: DeliveryView, command: str, action: Callable[[Changer], Awaitable[str | None]]
    ) -> DeliveryView:
        holder = self.holder_by_id(delivery.holder_id)
        new_id = self.audited(
            holder, command, delivery.id, lambda services: action(Changer(services, holder, self.warn))
        )
        return self.view(holder.id, new_id or delivery.id)

    def audited(
        self,
        holder: Holder,
        command: str,
        delivery_id: str | None,
        action: Callable[[Services], Awaitable[T]],
    ) -> T:
        # No app can see a scheduled pin, so there is no other place to call one off.
        cancels_a_pin = command == "cancel" and (delivery_id or "").startswith("pin:")
        if self.settings.relay_only and command not in _WRITES_NO_PLAN and not cancels_a_pin:
            raise BadInput(
                "SENDLATER_RELAY_ONLY forbids writing plans here; use one of the holder's own apps."
            )
        entry = self.store.begin_audit(
            holder.id, _who_is_running_this(self.settings.operator), command, delivery_id
        )
        try:
            answer = self.with_services(action)
        except SendlaterError as error:
            if not isinstance(error, WriteUnknown | StoreUnavailable):
                self.store.withdraw_audit(holder.id, entry)
            raise
        try:
            self.store.confirm_audit(holder.id, entry, answer if isinstance(answer, str) else None)
        except StoreUnavailable:
            # Whoever took this for a failure would schedule the message a second time.
            raise StoreUnavailable(
                f"The {command} took effect, but then the database stopped answering; "
                "do not repeat it, and see 'sendlater list' once the database is back."
            ) from None
        return answer

    def audit_each(self, holder: Holder, command: str, delivery_ids: Sequence[str]) -> None:
        """Inside `audited`, for a command that writes many plans."""
        self.store.add_audits(holder.id, _who_is_running_this(self.settings.operator), command, delivery_ids)

    def with_services(self, action: Callable[[Services], Awaitable[T]]) -> T:
        async def run(store: SqlStore) -> T:
            async with open_services(store, PrometheusMetrics(None), self.settings.policy) as services:
                return await action(services)

        if not _is_inside_a_loop():
            return asyncio.run(run(self.store))
        # A thread runs one loop, and this one has the application's.
        with ThreadPoolExecutor(1, "sendlater") as thread:
            return thread.submit(copy_context().run, lambda: asyncio.run(run(self.store))).result()


def may_end_an_id(text: str) -> bool:
    return 0 < len(text) <= _LONGEST_ID and text.isascii() and text.isprintable()


def _is_inside_a_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _who_is_running_this(operator: str | None) -> str:
    try:
        user = pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        user = f"uid {os.getuid()}"
    behind_sudo = os.environ.get("SUDO_USER")
    who = f"{user}@{socket.gethostname()}" + (f" (sudo by {behind_sudo})" if behind_sudo else "")
    who += f" (for {operator})" if operator else ""
    return who.encode(errors="replace").decode()[:200]
