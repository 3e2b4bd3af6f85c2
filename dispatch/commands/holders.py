"""The commands about a holder that need the network: adding or removing one, syncing, and trying the channel."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from uuid import uuid4

from dispatch.account.sync import sync
from dispatch.channels.send import channel_of, deliver
from dispatch.commands.call import Warn
from dispatch.errors import BadInput, BrokenSeal, Conflict, DamagedHolder, command, word
from dispatch.model.bundle import Bundle
from dispatch.model.groups import PACKAGE_LIFETIME, PAIR_AGAIN, Trouble
from dispatch.model.holders import Checkpoint, Coverage, Holder, HolderView, RecordedStation
from dispatch.model.outcomes import Outcome, Result, Setback
from dispatch.model.wakeup import CHANNEL_TEST, WakeUp
from dispatch.ports.calls import call_store
from dispatch.runtime.services import Services
from dispatch.station.account_data import control_realm
from dispatch.station.errors import station_error
from dispatch.station.gate import check_gate
from dispatch.station.key_packages import revoke_packages
from dispatch.station.link import STATION_CHANGED
from dispatch.station.pacing import Priority
from dispatch.station.session import Session
from dispatch.when.durations import HOUR, SECOND
from dispatch.when.times import find_zone

_LONGEST_WAIT = 90 * SECOND
_SYNCED_AT_ONCE = 8
_NOT_ADDED = "the holder was not added"


async def add(services: Services, bundle: Bundle, accept_station_change: bool = False) -> Holder:
    """The bundle is checked against its Station before anything is stored."""
    if bundle.timezone is not None:
        find_zone(bundle.timezone)
    url, store = bundle.station_url, services.store
    link = services.new_link(url, await call_store(store.station_id, url))
    if isinstance(described := await link.describe(), Setback):
        error = station_error(url, described, _NOT_ADDED)
        raise error.as_kind(BadInput) if described.reason == "http_not_allowed" else error
    identity = described.identity
    if identity.service_id != bundle.account_id.station_id:
        raise BadInput(f"The Station at {url} is not the one that this account lives on", "check the bundle")
    if await call_store(store.recorded_identity, url) not in (None, identity) and not accept_station_change:
        raise station_error(url, STATION_CHANGED, _NOT_ADDED).as_kind(Conflict)
    await check_gate(link, identity)

    candidate = Holder(
        id=0, version=0, bundle=bundle, station=RecordedStation(0, identity), control_realm_id=""
    )
    session = Session(candidate, link, Priority.UPKEEP, None)
    # Adding many holders must not spend the requests that a running fleet needs for what is due.
    while isinstance(realm_id := await control_realm(session), Setback) and realm_id.held_back:
        if realm_id.retry_after > _LONGEST_WAIT:
            break
        await asyncio.sleep(realm_id.retry_after / 1000)
    if isinstance(realm_id, Setback):
        error = station_error(url, realm_id, _NOT_ADDED)
        raise error.as_kind(BadInput) if realm_id.result is Result.UNAUTHORIZED else error
    return await call_store(store.save_holder, bundle, identity, realm_id)


async def warn_of_lost_groups(services: Services, holder: Holder, warn: Warn) -> None:
    memberships = await call_store(services.store.memberships, holder.id)
    if lost := sum(each.reason == Trouble.CONSENT_WITHDRAWN for each in memberships.values()):
        warn(
            f"The keys to {lost} of {holder.name}'s encrypted conversations were erased, because a bundle lacked "
            f"their consent. To send there again, {word(PAIR_AGAIN)}."
        )


async def remove(services: Services, view: HolderView, warn: Warn) -> dict[str, int]:
    """The Station is asked last, so that its trouble cannot keep a holder's data in the database."""
    store, holder, packages = services.store, None, []
    with suppress(BrokenSeal):
        if packages := await call_store(store.live_packages, view.id):
            holder = await call_store(store.holder, view.id)
    counts = await call_store(store.remove_holder, view.id)
    if holder and not holder.is_refused:
        session = Session(holder, services.link(holder), Priority.COMMAND, None)
        if setback := await revoke_packages(session, packages):
            warn(
                f"{view.name}'s KeyPackages could not be revoked ({setback.reason}), so until they expire, within "
                f"{PACKAGE_LIFETIME // HOUR} hours, their app may still add the device to groups."
            )
    return counts


async def sync_all(
    services: Services, load: Callable[[int], Awaitable[Holder]], views: Sequence[HolderView]
) -> list[Checkpoint]:
    turns = asyncio.Semaphore(_SYNCED_AT_ONCE)

    async def sync_one(view: HolderView) -> Checkpoint:
        async with turns:
            try:
                holder = await load(view.id)
            except DamagedHolder as error:
                return replace(view.checkpoint, coverage=Coverage.PARTIAL, reason=error.pause_reason)
            result = await sync(services, services.session(holder, Priority.UPKEEP))
        if isinstance(result, Setback):
            return replace(view.checkpoint, coverage=Coverage.PARTIAL, reason=result.reason)
        return result

    return await asyncio.gather(*map(sync_one, views))


async def test_channel(services: Services, holder: Holder) -> Outcome:
    if (channel := channel_of(services, holder)) is None:
        raise BadInput(f"{holder.name} has no channel", f"set one with {command('channel set')}")
    wakeup = WakeUp.of(holder, f"test:{uuid4().hex}", CHANNEL_TEST, services.clock.now(), {})
    return await deliver(services, channel, wakeup)
