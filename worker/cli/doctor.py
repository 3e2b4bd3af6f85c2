"""Checks of everything that sendlater depends on, each with how to mend it."""

import asyncio
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from dispatch.errors import SendlaterError, word
from dispatch.model.allowance import REQUESTS_PER_MESSAGE, SHARES, Priority
from dispatch.model.clock import TOLERATED_SKEW
from dispatch.model.groups import Standing
from dispatch.model.holders import DAMAGE_REASONS, PAUSED_BY_HAND, HolderView, last_quarter_at
from dispatch.model.outcomes import Setback
from dispatch.model.pauses import Pauses
from dispatch.model.stations import RateLimit
from dispatch.model.subscriptions import TOLERATED_LAG, SubscriptionState, SubscriptionView
from dispatch.ports.calls import call_store
from dispatch.ports.metrics import NoMetrics
from dispatch.runtime.services import Services, open_services
from dispatch.station.errors import COVERAGE_ADVICE, station_error
from dispatch.station.gate import check_gate
from dispatch.station.link import STATION_CHANGED
from dispatch.when.durations import MINUTE, SECOND, format_duration
from persistence import schema
from persistence.db.database import Database
from persistence.store.sql_store import SqlStore
from persistence.views.groups import count_groups, holders_without_packages
from persistence.views.lists import SqlViews
from persistence.views.setup import check_space, server_setting
from worker.fleet.broker import check_broker, require_broker
from worker.settings import Settings
from worker.storage import connect, open_store

_SKEW_WARNING = 5 * SECOND
_STALE_TICK = 10 * SECOND
_LITTLE_SPACE_MIB = 100
_GROUP_LAG = 5 * MINUTE
# How long a followed holder's idle poll lasts.
_POLL = 30 * SECOND


class Health(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class Finding:
    check: str
    health: Health
    found: str
    mend: str | None = None


@dataclass(frozen=True, slots=True)
class _Examined:
    findings: list[Finding]
    # How far the Station's clock is ahead of the database's, if the two disagree.
    skew: int = 0


def examine(settings: Settings) -> list[Finding]:
    """Later checks need earlier ones, so the list ends where the database or its key fails."""
    findings = [_broker(settings)]
    check = "database"
    try:
        database = connect(settings)
        findings.append(_durability(database))
        check = "disk"
        findings += _space(database)
        check = "schema"
        # SQLite is migrated by whichever command opens it first.
        (schema.require_current if database.is_postgresql else schema.migrate)(database)
        findings.append(Finding(check, Health.OK, f"revision {schema.CURRENT_REVISION}"))
        check = "master key"
        store = open_store(settings)
        findings.append(_master_key(store))
        check = "database"
        views = SqlViews(store.database)
        holders = views.holders()
        findings += [_ticks(views), *_pauses(views.pauses(), store.now())]
        stations = asyncio.run(_stations(store, settings, holders))
        findings += [*_grants(holders, store.now(), stations), *_entries(holders), *_groups(store)]
        findings += _subscriptions(views.subscriptions(None), store.now())
        findings += [finding for station in stations.values() for finding in station.findings]
    except SendlaterError as error:
        findings.append(_failure(check, error))
    return findings


def _failure(check: str, error: SendlaterError) -> Finding:
    return Finding(check, Health.FAILED, word(error.cause), word(error.remedy) or None)


def _broker(settings: Settings) -> Finding:
    if settings.broker_url is None:
        return Finding("broker", Health.OK, "none is set, which suits 'sendlater run'")
    try:
        check_broker(broker := require_broker(settings))
    except SendlaterError as error:
        return _failure("broker", error)
    if option := broker.unverified_by:
        found = "the TLS certificate of Redis is not verified, so an impostor would be sent its password"
        return Finding("broker", Health.WARNING, found, f"remove {option} from SENDLATER_BROKER_URL")
    return Finding("broker", Health.OK, "Redis answers")


def _durability(database: Database) -> Finding:
    if not database.is_postgresql:
        if server_setting(database, "journal_mode") != "wal":
            found = f"SQLite cannot use WAL at {database.name}"
            return Finding("database", Health.FAILED, found, "move it to a local disk")
        return Finding("database", Health.OK, f"SQLite at {database.name}, WAL with full sync")
    if server_setting(database, "transaction_read_only") == "on":
        # This failure is raised, because the later checks may write.
        raise SendlaterError(f"{database.name} is read-only", "point SENDLATER_DATABASE_URL at the primary")
    if server_setting(database, "fsync") != "on":
        found = f"PostgreSQL at {database.name} has fsync off, so a power cut could undo a freeze"
        return Finding("database", Health.FAILED, found, "set fsync = on in postgresql.conf")
    return Finding("database", Health.OK, f"PostgreSQL at {database.name}, fsync on")


def _space(database: Database) -> Iterator[Finding]:
    if (free := check_space(database)) is not None and free < _LITTLE_SPACE_MIB * 2**20:
        found = f"only {free // 2**20} MiB are free for {database.name}"
        yield Finding(
            "disk", Health.WARNING, found, "free some space, since nothing is sent from a full disk"
        )


def _master_key(store: SqlStore) -> Finding:
    by_key = store.holders_by_master_key()
    if locked_out := sum(count for key_id, count in by_key.items() if not store.keyring.has(key_id)):
        mend = "list the old key after the new one in SENDLATER_MASTER_KEY, and run 'sendlater keys rotate'"
        return Finding("master key", Health.FAILED, f"no key given opens {locked_out} of the holders", mend)
    if by_key.keys() - {store.keyring.newest_id}:
        return Finding(
            "master key", Health.WARNING, "some holders are under an older key", "run 'sendlater keys rotate'"
        )
    return Finding("master key", Health.OK, "opens every holder")


def _ticks(views: SqlViews) -> Finding:
    vitals = views.vitals()
    if vitals.last_tick_at is not None and abs(vitals.now - vitals.last_tick_at) < _STALE_TICK:
        if vitals.first_due_at is not None and (late := vitals.now - vitals.first_due_at) > MINUTE:
            found = f"a worker is being woken, yet a delivery is {format_duration(late)} overdue"
            return Finding("ticks", Health.WARNING, found, "see 'sendlater list', and each worker's /readyz")
        return Finding("ticks", Health.OK, "a worker is being woken")
    if vitals.last_tick_at is None:
        since = "ever"
    elif vitals.last_tick_at > vitals.now:
        since = "since the database's clock was set back"
    else:
        since = f"for {format_duration(vitals.now - vitals.last_tick_at)}"
    mend = "start 'sendlater run', or 'sendlater beat' and 'sendlater worker'"
    return Finding("ticks", Health.WARNING, f"no worker has been woken {since}, so nothing is sent", mend)


def _pauses(pauses: Pauses, now: int) -> Iterator[Finding]:
    for what, since in pauses.named():
        found = (
            f"{what} has been paused for {format_duration(max(now - since, 0))}, so messages and pins wait"
        )
        option = f" --station {what}" if what in pauses.stations else ""
        yield Finding("pause", Health.WARNING, found, f"end it with 'sendlater resume{option}'")


def _grants(holders: Sequence[HolderView], now: int, stations: Mapping[str, _Examined]) -> Iterator[Finding]:
    def is_past(instant: int, holder: HolderView) -> bool:
        """A grant lapses by its Station's clock."""
        return instant <= now + stations[holder.station_url].skew

    if damaged := [holder for holder in holders if holder.reason in DAMAGE_REASONS]:
        mend = "give each one's bundle to 'sendlater holder add' again; see 'sendlater holder list --needs-action'"
        yield Finding(
            "grants", Health.FAILED, f"paused, since what is stored is damaged: {_some(damaged)}", mend
        )
    refused = [holder for holder in holders if holder.reason not in (None, PAUSED_BY_HAND, *DAMAGE_REASONS)]
    signed_in = [holder for holder in holders if holder.reason in (None, PAUSED_BY_HAND)]
    dead = refused + [holder for holder in signed_in if is_past(holder.grant_expires_at, holder)]
    overdue = [
        holder
        for holder in signed_in
        if is_past(last_quarter_at(holder.refresh_at, holder.grant_expires_at) + MINUTE, holder)
        and not is_past(holder.grant_expires_at, holder)
    ]
    if dead:
        mend = "each needs a fresh bundle; 'sendlater holder list --needs-action' says how"
        yield Finding("grants", Health.FAILED, f"signed out: {_some(dead)}", mend)
    if overdue:
        mend = "keep a worker running, and look for refresh_failed in its log"
        yield Finding("grants", Health.WARNING, f"near expiry and not refreshed: {_some(overdue)}", mend)
    if not (damaged or dead or overdue):
        yield Finding("grants", Health.OK, f"{len(holders)} live")


def _entries(holders: Sequence[HolderView]) -> Iterator[Finding]:
    for reason, advice in COVERAGE_ADVICE.items():
        if over := [each for each in holders if each.reason is None and each.checkpoint.reason == reason]:
            found = f"some plans are not seen ({reason}): {_some(over)}"
            yield Finding("entries", Health.WARNING, found, advice)


def _groups(store: SqlStore) -> Iterator[Finding]:
    """It says nothing to a fleet where no holder has agreed to encrypted scopes."""
    counts, now = count_groups(store.database), store.now()
    lagging = (Standing.JOINING, Standing.BEHIND)
    behind = [each for each in counts if each.standing in lagging and now - each.since > _GROUP_LAG]
    broken = [each for each in counts if each.standing is Standing.BROKEN]
    for groups, found, runbook in ((broken, "broken", "Broken"), (behind, "joining or behind", "Behind")):
        if groups:
            named = [f"{each.holder} ({each.number}, {each.reason or each.standing})" for each in groups]
            mend = (
                f"see SendlaterGroup{runbook} in docs/runbooks.md; 'sendlater strands' shows which they are"
            )
            yield Finding(
                "groups", Health.WARNING, f"{found}, so messages there wait: {_first_few(named)}", mend
            )
    if unstocked := holders_without_packages(store.database):
        found = f"no KeyPackage is published, so no app can add the device: {_first_few(unstocked)}"
        yield Finding("groups", Health.WARNING, found, "look for key_packages_failed in a worker's log")
    elif counts and not (behind or broken):
        joined = sum(each.number for each in counts if each.standing is Standing.JOINED)
        yield Finding("groups", Health.OK, f"{joined} joined")


def _subscriptions(subscriptions: Sequence[SubscriptionView], now: int) -> Iterator[Finding]:
    troubles = defaultdict(list)
    for each in subscriptions:
        if each.state is SubscriptionState.DISABLED:
            troubles["disabled"].append(f"{each.id} ({each.reason})")
        elif (lag := now - (each.behind_since or now)) > TOLERATED_LAG:
            troubles["behind"].append(f"{each.id} ({each.reason or format_duration(lag // MINUTE * MINUTE)})")
    for trouble, named in troubles.items():
        mend = f"see SendlaterSubscription{trouble.title()} in docs/runbooks.md"
        yield Finding("subscriptions", Health.WARNING, f"{trouble}: {_first_few(named)}", mend)
    if subscriptions and not troubles:
        yield Finding("subscriptions", Health.OK, f"{len(subscriptions)} up to date")


def _some(holders: Sequence[HolderView]) -> str:
    return _first_few([holder.name for holder in holders])


def _first_few(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


async def _stations(
    store: SqlStore, settings: Settings, holders: Sequence[HolderView]
) -> dict[str, _Examined]:
    by_url = Counter(holder.station_url for holder in holders)
    async with open_services(store, NoMetrics(), settings.policy) as services:
        found = await asyncio.gather(*(_station(services, url, count) for url, count in by_url.items()))
    return dict(zip(by_url, found, strict=True))


async def _station(services: Services, url: str, holder_count: int) -> _Examined:
    link, recorded = services.new_link(url), await call_store(services.store.recorded_identity, url)
    if not isinstance(described := await link.describe(), Setback) and described.identity != recorded:
        described = STATION_CHANGED
    if isinstance(described, Setback):
        return _Examined([_failure("station", station_error(url, described, "nothing is sent there"))])
    identity = Finding("station", Health.OK, f"{url} is the one that was recorded")
    station_id = await call_store(services.store.station_id, url)
    learnt = None if station_id is None else await call_store(services.store.learnt_limit, station_id)
    allowance = _allowance(url, described.rate_limit, learnt, holder_count)
    findings = [identity, _skew(url, link.skew), allowance]
    try:
        await check_gate(link, described.identity)
    except SendlaterError as error:
        findings.append(_failure("login gate", error))
    return _Examined(findings, link.station_clock.skew or 0)


def _skew(url: str, skew: int | None) -> Finding:
    if skew is None:
        return Finding(
            "clock", Health.WARNING, f"{url} does not tell its time", "make sure that both clocks follow NTP"
        )
    if abs(skew) < _SKEW_WARNING:
        return Finding(
            "clock", Health.OK, f"{url} agrees with the database to within {_SKEW_WARNING // SECOND} s"
        )
    found = f"{url} is {format_duration(abs(skew))} {'ahead of' if skew > 0 else 'behind'} the database"
    mend = "have the database's machine and the Station follow NTP"
    if abs(skew) <= TOLERATED_SKEW:
        return Finding("clock", Health.WARNING, found, mend)
    return Finding("clock", Health.FAILED, f"{found}, so its holders' messages wait and none expires", mend)


def _allowance(
    url: str, advertised: RateLimit | None, learnt: RateLimit | None, holder_count: int
) -> Finding:
    if not (limits := [limit for limit in (advertised, learnt) if limit]):
        return Finding("rate limit", Health.OK, f"{url} advertises none, and none has been learnt from 429s")
    limit = min(limits, key=lambda limit: limit.requests / limit.window)
    per_minute = limit.per_minute
    source = "" if limit is advertised else " (not advertised, but learnt from its 429s)"
    found = (
        f"{url} allows {per_minute} requests a minute{source}; a message costs {REQUESTS_PER_MESSAGE} "
        f"at a peak, so at most {per_minute // REQUESTS_PER_MESSAGE} leave in a minute"
    )
    needed = math.ceil(holder_count * MINUTE / _POLL / SHARES[Priority.SYNC])
    if per_minute >= needed:
        return Finding("rate limit", Health.OK, found)
    found += f", and its {holder_count} holders are synced in turns"
    return Finding(
        "rate limit", Health.WARNING, found, f"ask its operator to allow this address {needed} or more"
    )
