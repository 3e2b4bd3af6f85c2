"""Mirroring a holder's plans by listing the account data."""

import asyncio
from collections.abc import Sequence

import structlog

from dispatch.claims import Claim
from dispatch.entries import Entry, EntryStatus, is_mirrored, open_entry
from dispatch.holders import Checkpoint
from dispatch.mirror import KnownEntry
from dispatch.outcomes import Setback
from dispatch.services import Services
from dispatch.station.account_data import get_entry, list_entries
from dispatch.station.pacing import Priority
from dispatch.station.session import Session

log = structlog.get_logger()

# Short transactions and short stretches of decrypting, so that a long list delays no delivery.
_ENTRIES_PER_COMMIT = 100


async def sync_duty(services: Services, claim: Claim) -> int | None:
    if claim.holder.is_paused:
        return None
    result = await sync(services, services.session(claim.holder, Priority.SYNC), claim)
    if isinstance(result, Setback):
        # Held back by the rate limit: it keeps its place in the queue.
        return claim.due_at
    return services.clock.now() + services.policy.sync_interval


async def sync(services: Services, session: Session, claim: Claim | None = None) -> Checkpoint | Setback:
    """Answers a setback only if no request was made."""
    holder, store, began_at = session.holder, services.store, services.clock.now()
    known = await asyncio.to_thread(store.known_entries, holder.id)
    listed = await list_entries(session)
    trouble: str | None
    if isinstance(listed, Setback):
        if listed.held_back:
            return listed
        entry_count, trouble = None, listed.reason
    else:
        entry_count, trouble = len(listed), await _mirror_list(services, session, claim, known, listed)
    checkpoint = await asyncio.to_thread(store.checkpoint, holder.id, began_at, entry_count, trouble, claim)
    assert checkpoint.coverage is not None
    services.metrics.sync(checkpoint.coverage)
    if checkpoint.coverage != holder.checkpoint.coverage:
        log.info("coverage_changed", holder=holder.name, coverage=checkpoint.coverage, reason=trouble)
    return checkpoint


async def _mirror_list(
    services: Services,
    session: Session,
    claim: Claim | None,
    known: dict[str, KnownEntry],
    listed: list[Entry],
) -> str | None:
    """Answers why the mirror is incomplete, if it is."""
    changed = [
        entry for entry in listed if is_mirrored(entry.key) and _may_be_news(entry, known.get(entry.key))
    ]
    if not await mirror_entries(services, session, claim, changed):
        return "claim_lost"
    # A list can be older than an entry, so absence is only a reason to ask for the key.
    found: list[Entry] = []
    trouble = None
    for key in known.keys() - {entry.key for entry in listed}:
        if isinstance(entry := await get_entry(session, key), Setback):
            trouble = entry.reason
            break
        found.append(entry)
    return trouble if await mirror_entries(services, session, claim, found) else "claim_lost"


async def mirror_entries(
    services: Services, session: Session, claim: Claim | None, entries: Sequence[Entry]
) -> bool:
    holder = session.holder
    for start in range(0, len(entries), _ENTRIES_PER_COMMIT):
        sightings = [open_entry(holder, entry) for entry in entries[start : start + _ENTRIES_PER_COMMIT]]
        if not await asyncio.to_thread(services.store.mirror, holder.id, sightings, claim):
            return False
    return True


def _may_be_news(entry: Entry, known: KnownEntry | None) -> bool:
    return known is None or entry.revision > known.revision or known.status is EntryStatus.UNREADABLE
