"""Mirroring a holder's entries by listing them: often where no feed follows the holder, else to reconcile."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import replace

import structlog

from dispatch.claims import Claim
from dispatch.durations import HOUR, SECOND
from dispatch.entries import Entry, EntryStatus, is_mirrored, open_entry
from dispatch.holders import Checkpoint, Coverage, Holder
from dispatch.mirror import KnownEntry
from dispatch.outcomes import Result, Setback
from dispatch.ports import SyncReport
from dispatch.services import Services
from dispatch.station.account_data import get_entry, list_entries
from dispatch.station.pacing import Priority
from dispatch.station.session import Session
from dispatch.station.transport import REPLY_TOO_LARGE

log = structlog.get_logger()

# Short transactions and short stretches of decrypting, so that a long list delays no delivery.
_ENTRIES_PER_COMMIT = 100
_RECONCILE_EVERY = HOUR
# Longer than a poll can last, with a burst in its way.
_FOLLOWED_FOR = 100 * SECOND
_CLAIM_LOST = Setback(Result.RETRYABLE, "claim_lost")


async def sync_duty(services: Services, claim: Claim) -> int | None:
    holder, now = claim.holder, services.clock.now()
    if holder.is_paused:
        return None
    # A new secret may open entries that the feed has long moved past.
    has_same_secrets = claim.memo.get("secrets") == len(holder.secrets)
    is_reconciled = has_same_secrets and now - claim.memo.get("listed_at", 0) < _RECONCILE_EVERY
    if not (_is_followed(holder, now) and is_reconciled):
        synced = await sync(services, services.session(holder, Priority.SYNC), claim)
        if isinstance(synced, Setback):
            # Held back by the rate limit: it keeps its place in the queue.
            return claim.due_at
        if synced.coverage is not Coverage.PARTIAL:
            claim.memo.update(listed_at=now, secrets=len(holder.secrets))
    return services.clock.now() + services.policy.sync_interval


async def sync(services: Services, session: Session, claim: Claim | None = None) -> Checkpoint | Setback:
    """Answers a setback only if no request was made."""
    holder, began_at = session.holder, services.clock.now()
    known = await asyncio.to_thread(services.store.known_entries, holder.id)
    listed = await list_entries(session)
    if isinstance(listed, Setback):
        if listed.held_back:
            return listed
        if listed.reason == REPLY_TOO_LARGE:
            # The feed may have caught up while the list was under way.
            stored = await asyncio.to_thread(services.store.holder, holder.id)
            if stored and _is_followed(stored, began_at):
                return stored.checkpoint
        return await record_sync(services, holder, claim, SyncReport(began_at, trouble=listed.reason))

    changed = [
        entry for entry in listed if is_mirrored(entry.key) and _may_be_news(entry, known.get(entry.key))
    ]
    # A list can be older than an entry, so absence is only a reason to ask for the key.
    missing = known.keys() - {entry.key for entry in listed}
    setback = await mirror_entries(services, session, claim, changed) or await mirror_keys(
        services, session, claim, missing
    )
    report = SyncReport(began_at, entry_count=len(listed), trouble=setback.reason if setback else None)
    return await record_sync(services, holder, claim, report)


async def mirror_keys(
    services: Services, session: Session, claim: Claim | None, keys: Iterable[str]
) -> Setback | None:
    if session.priority is Priority.SYNC:
        # Under a rate limit the list or poll took the last free place, and would again on every turn.
        session = services.session(session.holder, Priority.UPKEEP)
    found: list[Entry] = []
    for key in keys:
        if isinstance(entry := await get_entry(session, key), Setback):
            await mirror_entries(services, session, claim, found)
            return entry
        found.append(entry)
    return await mirror_entries(services, session, claim, found)


async def mirror_entries(
    services: Services, session: Session, claim: Claim | None, entries: Sequence[Entry]
) -> Setback | None:
    holder = session.holder
    for start in range(0, len(entries), _ENTRIES_PER_COMMIT):
        sightings = [open_entry(holder, entry) for entry in entries[start : start + _ENTRIES_PER_COMMIT]]
        if not await asyncio.to_thread(services.store.mirror, holder.id, sightings, claim):
            return _CLAIM_LOST
    return None


async def record_sync(
    services: Services, holder: Holder, claim: Claim | None, report: SyncReport
) -> Checkpoint:
    report = replace(report, longest_pause=services.policy.longest_sync_pause)
    checkpoint = await asyncio.to_thread(services.store.checkpoint, holder.id, report, claim)
    assert checkpoint.coverage is not None
    services.metrics.sync(checkpoint.coverage)
    if checkpoint.coverage != holder.checkpoint.coverage:
        log.info(
            "coverage_changed", holder=holder.name, coverage=checkpoint.coverage, reason=checkpoint.reason
        )
    return checkpoint


def _is_followed(holder: Holder, now: int) -> bool:
    return holder.followed_at is not None and now - holder.followed_at < _FOLLOWED_FOR


def _may_be_news(entry: Entry, known: KnownEntry | None) -> bool:
    return known is None or entry.revision > known.revision or known.status is EntryStatus.UNREADABLE
