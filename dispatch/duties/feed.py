"""Mirroring a holder's entries as they change, by long polls."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace

from dispatch.account.entry_limit import ENTRIES_PER_COMMIT, Intake
from dispatch.account.sync import mirror_keys, record_sync
from dispatch.log import log
from dispatch.model.claims import Claim
from dispatch.model.entries import TOO_MANY_ENTRIES, Sighting
from dispatch.model.holders import Coverage, FeedPosition
from dispatch.model.outcomes import Result, Setback
from dispatch.model.retries import RetryBudget
from dispatch.model.welcomes import welcomes_for
from dispatch.ports.calls import call_store
from dispatch.ports.following import IdlePoll
from dispatch.ports.mirror import SyncReport
from dispatch.runtime.services import Services
from dispatch.station.device_queue import FULL_PAGE, QueuePage, acknowledge
from dispatch.station.feed import LOST_PLACE, Frame, FrameKind, poll
from dispatch.station.pacing import Priority
from dispatch.station.room import in_hand
from dispatch.station.session import Session
from dispatch.when.durations import HOUR, MINUTE, SECOND

# A Station may answer every poll at once, and that must not become a busy loop.
_SHORTEST_IDLE_POLL = SECOND
# With polls of 30 s, that is every second one. A cursor that was not stored is only read from again.
_STORE_IDLE_EVERY = 45 * SECOND
# A claim does not sit out a longer wait between polls, since it would miss a change to its holder.
_LONGEST_STAY = 10 * SECOND
_ROUTINE = {FrameKind.DELTA, FrameKind.CHECKPOINT, FrameKind.FRONTIER, FrameKind.CATCHUP_COMPLETE}
_LOOK_FOR_A_FEED_AGAIN = HOUR
# A holder who hovers at the limit on entries would otherwise take one baseline after another.
_FETCH_LEFT_OUT_EVERY = HOUR
_EMPTY_QUEUE_EVERY = 10 * MINUTE
_SESSION_ENDED = Setback(Result.UNAUTHORIZED, "unauthenticated")


async def feed_duty(services: Services, claim: Claim) -> int | None:
    if claim.holder.is_paused:
        return None
    async with services.link(claim.holder).baseline_polls if claim.holder.feed.in_baseline else nullcontext():
        return await _Follower(services, claim).follow()


class _Follower:
    def __init__(self, services: Services, claim: Claim) -> None:
        self._services = services
        self._store = services.store
        self._clock = services.clock
        self._claim = claim
        self._session: Session = services.session(claim.holder, Priority.SYNC)
        self._budget = RetryBudget(claim.memo, services.policy.retry_base)
        self._position = claim.holder.feed
        self._polled_with = claim.holder
        # Set while this claim has its holder on record as caught up, and as of when.
        self._coverage: Coverage | None = None
        self._stored_at = 0
        # A baseline has a place of its own to give back.
        self._is_last_poll = claim.holder.feed.in_baseline

    async def follow(self) -> int:
        """Poll for as long as nothing happens. Anything else ends the claim, and the next has the holder afresh."""
        while True:
            began_at, cursor = self._clock.now(), self._position.cursor
            async with in_hand(poll(self._session, cursor)) as frames:
                if isinstance(frames, Setback):
                    return await self._after_setback(frames)
                answered_at, is_idle = self._clock.now(), _is_idle(frames)
                is_noted = is_idle and await self._note_idle(frames[-1], answered_at)
                if not is_noted and not await self._take_in(frames):
                    return answered_at
                has_news = any(frame.entries for frame in frames)
                # The entries are dropped with the room that they took.
                frames = [replace(frame, entries=()) for frame in frames]
            if not is_noted and (ends_at := await self._conclude(frames, has_news, answered_at)) is not None:
                return ends_at
            await self._empty_queue_when_due([frame.queue_page for frame in frames if frame.queue_page])
            self._budget.record_successful_retry()
            last = frames[-1] if frames else None
            # One millisecond is added, because this clock is floored and a delay must not be undercut.
            asked = answered_at + (last.reconnect_after + 1 if last and last.reconnect_after else 0)
            if has_news and last and last.cursor not in (None, cursor):
                return asked
            next_at = max(asked, began_at + _SHORTEST_IDLE_POLL)
            if not (is_noted or (is_idle and await self._may_stay(frames[-1]))):
                return next_at
            await self._clock.sleep_until(next_at)

    async def _note_idle(self, last: Frame, answered_at: int) -> bool:
        """Returns whether that was all there was to do. Most idle polls leave no trace in the database."""
        since_stored = answered_at - self._stored_at
        if self._coverage is None or not 0 <= since_stored <= self._services.policy.longest_sync_pause:
            return False
        is_due = since_stored >= _STORE_IDLE_EVERY * min(SECOND, self._services.policy.retry_base) // SECOND
        coverage = self._coverage
        if not await self._may_stay(last, answered_at if is_due else None):
            # The claim ends with this poll.
            self._is_last_poll = True
            return False
        self._position = FeedPosition(last.cursor, False)
        self._stored_at = answered_at if is_due else self._stored_at
        self._services.metrics.sync(coverage)
        return True

    async def _may_stay(self, last: Frame, as_of: int | None = None) -> bool:
        if self._is_last_poll or self._coverage is None or last.cursor is None:
            return False
        return await self._services.note_idle_poll(IdlePoll(self._claim, self._coverage, last.cursor, as_of))

    async def _take_in(self, frames: Sequence[Frame]) -> bool:
        self._polled_with = self._session.holder
        pages = [frame.queue_page for frame in frames if frame.queue_page]
        if any(frame.entries for frame in frames) or any(page.welcomes for page in pages):
            # The poll was long, and a secret that opens these, or the holder's consent, may have come meanwhile.
            stored = await call_store(self._store.holder, self._polled_with.id)
            self._session.holder = stored or self._polled_with
            await self._keep_welcomes(pages)
        return await self._mirror(frames)

    async def _conclude(self, frames: Sequence[Frame], has_news: bool, answered_at: int) -> int | None:
        """Act on how the poll ended. Returns when to poll again if the session is over."""
        last, self._coverage = frames[-1] if frames else None, None
        if last and last.kind is FrameKind.UNAUTHORIZED:
            await self._session.mend(self._polled_with, _SESSION_ENDED)
            if self._session.holder.bundle == self._polled_with.bundle:
                return await self._after_setback(_SESSION_ENDED)
            return answered_at
        if last and last.kind is FrameKind.RESYNC_REQUIRED:
            await self._start_over()
        if last and last.cursor and last.kind is not FrameKind.DROPPED and not self._position.in_baseline:
            await self._record_caught_up(answered_at)
        elif has_news and "left_out" in self._claim.memo:
            report = SyncReport(answered_at, trouble=TOO_MANY_ENTRIES)
            await record_sync(self._services, self._claim.holder, self._claim, report)
        return None

    async def _keep_welcomes(self, pages: Sequence[QueuePage]) -> None:
        """This only saves time. The groups duty reads the queue for itself before it acknowledges anything."""
        holder = self._session.holder
        for page in pages if holder.recovery_key else ():
            if welcomes := welcomes_for(holder, page.welcomes):
                await call_store(self._store.keep_welcomes, self._claim, welcomes)

    async def _empty_queue_when_due(self, pages: Sequence[QueuePage]) -> None:
        """A page comes only once, so the memo keeps its receipt until ten minutes or a page's worth have gathered."""
        memo, now, holder = self._claim.memo, self._clock.now(), self._session.holder
        for page in (page for page in pages if page.receipt):
            owed = memo.setdefault("queue", {"since": now, "length": 0})
            owed.update(receipt=page.receipt, length=owed["length"] + page.length)
        if (owed := memo.get("queue")) is None:
            return
        # A time in the future is from a clock that was wrong.
        if owed["length"] < FULL_PAGE and 0 <= now - owed["since"] < _EMPTY_QUEUE_EVERY:
            return
        if holder.recovery_key:
            # The receipt would also delete any Welcome that came before it.
            await call_store(self._store.ask_for_queue, self._claim)
            del memo["queue"]
            return
        # Under a rate limit the poll took the last place at its own priority, and would on every turn.
        refusal = await acknowledge(self._services.session(holder, Priority.UPKEEP), owed["receipt"])
        if refusal is None or refusal.result is Result.REJECTED:
            del memo["queue"]
        elif not refusal.held_back:
            owed.update(since=now, length=0)

    async def _mirror(self, frames: Sequence[Frame]) -> bool:
        """A frame's cursor is stored with the last of its entries. Frames without any only move it on."""
        if self._position.cursor is None:
            self._claim.memo.pop("left_out", None)
        intake = Intake(self._store, self._session)
        with_cursor = [frame for frame in frames if frame.cursor is not None]
        for frame in with_cursor:
            is_first, is_long = self._position.cursor is None, len(frame.entries) > ENTRIES_PER_COMMIT
            if is_long and not await self._mirror_without_cursor(frame, intake):
                return False
            sightings = (
                [] if is_long else [seen async for batch in intake.batches(frame.entries) for seen in batch]
            )
            if intake.has_left_out:
                self._claim.memo["left_out"] = True
            self._position = FeedPosition(
                frame.cursor, self._position.in_baseline and not frame.completes_baseline
            )
            if (frame.entries or frame is with_cursor[-1]) and not await self._follow(sightings):
                return False
            # Storing a first cursor puts every entry in doubt, those of its own frame included.
            if is_first and is_long and not await self._mirror_without_cursor(frame, intake):
                return False
        return True

    async def _mirror_without_cursor(self, frame: Frame, intake: Intake) -> bool:
        async for batch in intake.batches(frame.entries):
            if not await call_store(self._store.mirror, self._claim.holder.id, batch, self._claim):
                return False
        return True

    async def _follow(self, sightings: Sequence[Sighting]) -> bool:
        return await call_store(self._store.mirror_frame, self._claim, sightings, self._position)

    async def _record_caught_up(self, answered_at: int) -> None:
        # What the last baseline left out was probably deleted, but only the key itself can say so.
        doubted = await call_store(self._store.doubted_keys, self._claim.holder.id)
        setback = await mirror_keys(self._services, self._session, self._claim, doubted)
        # A key that cannot be read stays doubted, and is no reason to leave a feed that works.
        trouble = setback.reason if setback else TOO_MANY_ENTRIES if "left_out" in self._claim.memo else None
        report = SyncReport(answered_at, by_feed=True, trouble=trouble)
        recorded = await record_sync(self._services, self._claim.holder, self._claim, report)
        if recorded.coverage is not Coverage.PARTIAL:
            self._coverage, self._stored_at = recorded.coverage, answered_at
        await self._fetch_left_out(answered_at)

    async def _fetch_left_out(self, now: int) -> None:
        """The cursor has moved past those entries, so only a new baseline brings them."""
        memo = self._claim.memo
        is_due = "left_out" in memo and now - memo.get("refetched_at", 0) >= _FETCH_LEFT_OUT_EVERY
        if is_due and await Intake(self._store, self._session).has_a_place():
            memo["refetched_at"] = now
            await self._start_over()

    async def _start_over(self) -> None:
        log.info("feed_restarted", holder=self._claim.holder.name)
        await call_store(self._store.leave_feed, self._claim, forget_cursor=True)

    async def _after_setback(self, setback: Setback) -> int:
        now = self._clock.now()
        if setback.held_back:
            # The holder keeps its place in the queue, so that the holders share a rate limit in turn.
            return self._stored_at or self._claim.due_at
        if setback.reason in LOST_PLACE and self._position.cursor is not None:
            await self._start_over()
            # A Station may refuse every cursor that it gives out.
            return now + self._services.policy.retry_base
        await call_store(self._store.leave_feed, self._claim, forget_cursor=False)
        if setback.result is Result.REJECTED:
            log.info("no_feed", holder=self._claim.holder.name, reason=setback.reason)
            return now + _LOOK_FOR_A_FEED_AGAIN
        return self._budget.next_round(setback, now)


def _is_idle(frames: Sequence[Frame]) -> bool:
    return bool(frames) and all(
        frame.kind in _ROUTINE
        and not (frame.entries or frame.queue_page or frame.reconnect_after > _LONGEST_STAY)
        for frame in frames
    )
