"""Checks of everything that sendlater depends on, each with how to mend it."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import text

from dispatch.durations import MINUTE, SECOND, format_duration
from dispatch.errors import SendlaterError
from dispatch.explaining import station_error
from dispatch.holders import DAMAGE_REASONS, PAUSED_BY_HAND, HolderView
from dispatch.outcomes import Setback
from dispatch.services import Services, open_services
from dispatch.station.allowance import SHARES, Priority
from dispatch.station.identity import RateLimit
from dispatch.station.link import STATION_CHANGED
from persistence import schema
from persistence.database import Database
from persistence.store import SqlStore
from persistence.views import Views
from worker.broker import check_broker
from worker.metrics import PrometheusMetrics
from worker.settings import Settings
from worker.storage import connect, open_store

# A Station refuses proofs at 30 s.
_SKEW_WARNING, _SKEW_FAILURE = 5 * SECOND, 25 * SECOND
_STALE_TICK = 10 * SECOND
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


def examine(settings: Settings) -> list[Finding]:
    """Later checks need earlier ones, so the list ends where the database or its key fails."""
    findings = [_broker(settings)]
    check = "database"
    try:
        database = connect(settings)
        findings.append(_durability(database))
        check = "schema"
        # SQLite is migrated by whichever command opens it first.
        (schema.require_current if database.is_postgresql else schema.migrate)(database)
        findings.append(Finding(check, Health.OK, f"revision {schema.CURRENT_REVISION}"))
        check = "master key"
        store = open_store(settings)
        findings.append(_master_key(store))
        check = "database"
        views = Views(store.database)
        holders = views.holders()
        findings += [_ticks(views), *_grants(holders, store.now())]
        findings += asyncio.run(_stations(store, settings, holders))
    except SendlaterError as error:
        findings.append(_failure(check, error))
    return findings


def _failure(check: str, error: SendlaterError) -> Finding:
    found, _, mend = str(error).rstrip(".").rpartition("; ")
    return Finding(check, Health.FAILED, found or mend, mend if found else None)


def _broker(settings: Settings) -> Finding:
    if settings.broker_url is None:
        return Finding("broker", Health.OK, "none is set, which suits 'sendlater run'")
    try:
        check_broker(settings.broker_url)
    except SendlaterError as error:
        return _failure("broker", error)
    return Finding("broker", Health.OK, "Redis answers")


def _durability(database: Database) -> Finding:
    with database.transaction(writes=False) as tx:
        if not tx.is_postgresql:
            mode = tx.connection.scalar(text("PRAGMA journal_mode"))
            if mode != "wal":
                return Finding(
                    "database",
                    Health.FAILED,
                    f"SQLite cannot use WAL at {database.name}",
                    "move it to a local disk",
                )
            return Finding("database", Health.OK, f"SQLite at {database.name}, WAL with full sync")
        shown = {
            name: tx.connection.scalar(text(f"SHOW {name}")) for name in ("fsync", "transaction_read_only")
        }
    if shown["transaction_read_only"] == "on":
        # Raised, because the later checks may write.
        raise SendlaterError(f"{database.name} is read-only; point SENDLATER_DATABASE_URL at the primary.")
    if shown["fsync"] != "on":
        found = f"PostgreSQL at {database.name} has fsync off, so a power cut could undo a freeze"
        return Finding("database", Health.FAILED, found, "set fsync = on in postgresql.conf")
    return Finding("database", Health.OK, f"PostgreSQL at {database.name}, fsync on")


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


def _ticks(views: Views) -> Finding:
    vitals = views.vitals()
    if vitals.last_tick_at is not None and vitals.now - vitals.last_tick_at < _STALE_TICK:
        if vitals.first_due_at is not None and (late := vitals.now - vitals.first_due_at) > MINUTE:
            found = f"a worker is being woken, yet a delivery is {format_duration(late)} overdue"
            return Finding("ticks", Health.WARNING, found, "see 'sendlater list', and each worker's /readyz")
        return Finding("ticks", Health.OK, "a worker is being woken")
    since = (
        "ever" if vitals.last_tick_at is None else f"for {format_duration(vitals.now - vitals.last_tick_at)}"
    )
    mend = "start 'sendlater run', or 'sendlater beat' and 'sendlater worker'"
    return Finding("ticks", Health.WARNING, f"no worker has been woken {since}, so nothing is sent", mend)


def _grants(holders: Sequence[HolderView], now: int) -> Iterator[Finding]:
    if damaged := [holder for holder in holders if holder.reason in DAMAGE_REASONS]:
        mend = "give each one's bundle to 'sendlater holder add' again; see 'sendlater holder list --needs-action'"
        yield Finding(
            "grants", Health.FAILED, f"paused, since what is stored is damaged: {_some(damaged)}", mend
        )
    refused = [holder for holder in holders if holder.reason not in (None, PAUSED_BY_HAND, *DAMAGE_REASONS)]
    signed_in = [holder for holder in holders if holder.reason in (None, PAUSED_BY_HAND)]
    dead = refused + [holder for holder in signed_in if holder.grant_expires_at <= now]
    overdue = [holder for holder in signed_in if holder.refresh_at + MINUTE < now < holder.grant_expires_at]
    if dead:
        yield Finding(
            "grants",
            Health.FAILED,
            f"signed out: {_some(dead)}",
            "each needs a fresh bundle; 'sendlater holder list --needs-action' says how",
        )
    if overdue:
        mend = "keep a worker running, and look for refresh_failed in its log"
        yield Finding("grants", Health.WARNING, f"past half-life and not refreshed: {_some(overdue)}", mend)
    if not (damaged or dead or overdue):
        yield Finding("grants", Health.OK, f"{len(holders)} live")


def _some(holders: Sequence[HolderView]) -> str:
    names = ", ".join(holder.name for holder in holders[:5])
    return names if len(holders) <= 5 else f"{names} and {len(holders) - 5} more"


async def _stations(store: SqlStore, settings: Settings, holders: Sequence[HolderView]) -> list[Finding]:
    by_url = defaultdict(list)
    for holder in holders:
        by_url[holder.station_url].append(holder)
    async with open_services(store, PrometheusMetrics(None), settings.policy) as services:
        found = await asyncio.gather(*(_station(services, url, len(its)) for url, its in by_url.items()))
    return [finding for findings in found for finding in findings]


async def _station(services: Services, url: str, holder_count: int) -> list[Finding]:
    link = services.new_link(url)
    described = await link.describe()
    if not isinstance(described, Setback) and described.identity != await asyncio.to_thread(
        services.store.pinned_identity, url
    ):
        described = STATION_CHANGED
    if isinstance(described, Setback):
        return [_failure("station", station_error(url, described, "nothing is sent there"))]
    identity = Finding("station", Health.OK, f"{url} is the one that was pinned")
    return [identity, _skew(url, link.skew), _allowance(url, described.rate_limit, holder_count)]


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
    health = Health.WARNING if abs(skew) < _SKEW_FAILURE else Health.FAILED
    return Finding("clock", health, found, "have the database's machine and the Station follow NTP")


def _allowance(url: str, limit: RateLimit | None, holder_count: int) -> Finding:
    if limit is None:
        return Finding("rate limit", Health.OK, f"{url} advertises none")
    per_minute = limit.requests * MINUTE // limit.window
    needed = math.ceil(holder_count * MINUTE / _POLL / SHARES[Priority.SYNC])
    if per_minute >= needed:
        return Finding("rate limit", Health.OK, f"{url} allows {per_minute} requests a minute")
    found = f"{url} allows {per_minute} requests a minute, so its {holder_count} holders are synced in turns"
    return Finding(
        "rate limit", Health.WARNING, found, f"ask its operator to allow this address {needed} or more"
    )
