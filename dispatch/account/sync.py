"""Mirroring a holder's entries by listing them: often where no feed follows the holder, else to reconcile."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from dispatch.account.entry_limit import ENTRIES_PER_COMMIT, Intake
from dispatch.log import log
from dispatch.model.claims import Claim
from dispatch.model.entries import LIST_TOO_LARGE, TOO_MANY_ENTRIES, Entry, EntryStatus, Sighting
from dispatch.model.holders import Checkpoint, Holder
from dispatch.model.mirror import KnownEntry
from dispatch.model.outcomes import Result, Setback
from dispatch.ports.calls import call_store
from dispatch.ports.mirror import SyncReport
from dispatch.runtime.services import Services
from dispatch.station.account_data import get_entry, list_entries
from dispatch.station.pacing import Priority
from dispatch.station.room import in_hand
from dispatch.station.session import Session
from dispatch.station.slices import walk
from dispatch.station.transport import REPLY_TOO_LARGE
from dispatch.when.durations import SECOND

# Idle polls are put on record about once a minute, and the next may take 40 s.
_FOLLOWED_FOR = 100 * SECOND
_CLAIM_LOST = Setback(Result.RETRYABLE, "claim_lost")


@dataclass(frozen=True, slots=True)
class _Listed:
    count: int
    # A list can be older than an entry, so absence is only a reason to ask for the key.
    missing: set[str]
    has_left_out: bool


async def sync(services: Services, session: Session, claim: Claim | None = None) -> Checkpoint | Setback:
    """Returns a setback only if no request was made."""
    holder, began_at = session.holder, services.clock.now()
    known = await call_store(services.store.known_entries, holder.id)
    listed = await _mirror_list(services, session, claim, known)
    if isinstance(listed, Setback):
        if listed.held_back:
            return listed
        if listed.reason == REPLY_TOO_LARGE:
            # The feed may have caught up while the list was under way.
            stored = await call_store(services.store.holder, holder.id)
            if stored and is_followed(stored, began_at):
                return stored.checkpoint
            listed = replace(listed, reason=LIST_TOO_LARGE)
        return await record_sync(services, holder, claim, SyncReport(began_at, trouble=listed.reason))

    setback = await mirror_keys(services, session, claim, listed.missing)
    trouble = setback.reason if setback else TOO_MANY_ENTRIES if listed.has_left_out else None
    return await record_sync(services, holder, claim, SyncReport(began_at, listed.count, trouble))


async def _mirror_list(
    services: Services, session: Session, claim: Claim | None, known: Mapping[str, KnownEntry]
) -> _Listed | Setback:
    async with in_hand(list_entries(session)) as listed:
        if isinstance(listed, Setback):
            return listed
        changed, missing = [], set(known)
        async for entry in walk(listed):
            missing.discard(entry.key)
            if _may_be_news(entry, known.get(entry.key)):
                changed.append(entry)
        intake = Intake(services.store, session)
        async for sightings in intake.batches(changed):
            if setback := await _store(services, session, claim, sightings):
                return setback
        return _Listed(len(listed), missing, intake.has_left_out)


async def mirror_keys(
    services: Services, session: Session, claim: Claim | None, keys: Iterable[str]
) -> Setback | None:
    if session.priority is Priority.SYNC:
        # Under a rate limit the list or poll took the last free place, and would again on every turn.
        session = services.session(session.holder, Priority.UPKEEP)
    found: list[Sighting] = []
    for key in keys:
        if isinstance(entry := await get_entry(session, key), Setback):
            await _store(services, session, claim, found)
            return entry
        found.append(session.sight(entry))
        if len(found) == ENTRIES_PER_COMMIT:
            if setback := await _store(services, session, claim, found):
                return setback
            found = []
    return await _store(services, session, claim, found)


async def mirror_entries(
    services: Services, session: Session, claim: Claim | None, entries: Sequence[Entry]
) -> Setback | None:
    """For entries that the mirror knows already, to which its limit does not apply."""
    for start in range(0, len(entries), ENTRIES_PER_COMMIT):
        batch = entries[start : start + ENTRIES_PER_COMMIT]
        sightings = [session.sight(entry) async for entry in walk(batch)]
        if setback := await _store(services, session, claim, sightings):
            return setback
    return None


async def _store(
    services: Services, session: Session, claim: Claim | None, sightings: Sequence[Sighting]
) -> Setback | None:
    if sightings and not await call_store(services.store.mirror, session.holder.id, sightings, claim):
        return _CLAIM_LOST
    return None


async def record_sync(
    services: Services, holder: Holder, claim: Claim | None, report: SyncReport
) -> Checkpoint:
    report = replace(report, longest_pause=services.policy.longest_sync_pause)
    checkpoint = await call_store(services.store.checkpoint, holder.id, report, claim)
    assert checkpoint.coverage is not None
    services.metrics.sync(checkpoint.coverage)
    if checkpoint.coverage != holder.checkpoint.coverage:
        log.info(
            "coverage_changed", holder=holder.name, coverage=checkpoint.coverage, reason=checkpoint.reason
        )
    return checkpoint


def is_followed(holder: Holder, now: int) -> bool:
    return holder.followed_at is not None and abs(now - holder.followed_at) < _FOLLOWED_FOR


def _may_be_news(entry: Entry, known: KnownEntry | None) -> bool:
    return known is None or entry.revision > known.revision or known.status is EntryStatus.UNREADABLE
