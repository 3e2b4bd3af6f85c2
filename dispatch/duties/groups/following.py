"""Following a group: applying the Commits in its scope's stream, in order."""

from dataclasses import replace

from dispatch.duties.groups.job import Job
from dispatch.mls import Group
from dispatch.model.allowance import Priority
from dispatch.model.group_commits import Refused, apply_commit, load_group
from dispatch.model.groups import LONGEST_UNSCANNED, Epoch, Membership, Standing, Trouble
from dispatch.model.outcomes import Result, Setback
from dispatch.model.policy import LONGEST_NAMED_WAIT
from dispatch.ports.calls import call_store
from dispatch.ports.groups import GroupChange
from dispatch.station.group_evidence import Stretch, read_commits
from dispatch.station.realm_reads import read_snapshot

_STRETCHES_PER_TURN = 20
# A Commit that the stream does not show after this many looks, which take about four minutes, is taken for lost.
_LOOKS_FOR_A_COMMIT = 8
_NOT_VISIBLE = frozenset({"not_found", "capability_denied"})
_MORE_TO_READ = Setback(Result.THROTTLED, "long_history", held_back=True)


class Follower:
    def __init__(self, job: Job, membership: Membership) -> None:
        self._job = job
        self._stored = membership
        is_behind = membership.standing is Standing.BEHIND
        waited_for = Priority.LOOKUP if is_behind else Priority.UPKEEP
        self._session = job.session(Priority.DELIVERY if membership.is_urgent else waited_for)
        self._group: Group | None = None
        # These run ahead of what is stored.
        self._epoch = membership.epoch
        self._read_to = membership.read_to
        self._has_advanced = False

    async def run(self) -> Membership | None:
        """Returns the group as it is stored afterwards, or None if someone else changed it first."""
        if self._epoch is None:
            return await self._save(self._stored.standing, self._stored.reason, None)
        try:
            for _ in range(_STRETCHES_PER_TURN):
                stretch = await read_commits(self._session, self._stored.scope, self._read_to)
                if not await self._apply(stretch):
                    return await self._save(Standing.REMOVED, Trouble.LEAF_REMOVED, None)
                if stretch.setback:
                    return await self.put_off(stretch.setback)
                if stretch.reaches_end:
                    return await self._at_the_end()
            return await self.put_off(
                replace(_MORE_TO_READ, retry_after=self._job.services.policy.retry_base)
            )
        except Refused as refusal:
            return await self._break(refusal)

    async def put_off(self, setback: Setback) -> Membership | None:
        job, stored = self._job, self._stored
        standing, reason = stored.standing, stored.reason
        if setback.reason in _NOT_VISIBLE:
            # Whoever has left a Realm is not shown their removal. The state is kept in case the Station erred.
            standing, reason = Standing.REMOVED, Trouble.REALM_NOT_VISIBLE
        elif self._has_advanced or standing is Standing.BEHIND:
            standing, reason = Standing.BEHIND, setback.reason
        retry_at = job.soon if standing is Standing.BEHIND else job.retry_at
        failures = stored.failures + (not setback.held_back)
        return await self._save(standing, reason, retry_at(stored.failures, setback), failures)

    async def _apply(self, stretch: Stretch) -> bool:
        """Returns False if a Commit removes our leaf."""
        job = self._job
        for view in stretch.commits:
            assert self._epoch is not None
            self._read_to = view["commit"]["stream_position"] - 1
            if self._group is None:
                state = await call_store(job.store.group_state, job.holder.id, self._stored)
                self._group = await job.compute(load_group, state)
            if (applied := await job.compute(apply_commit, self._group, self._epoch, view)) is None:
                self._epoch = None
                return False
            (self._group, self._epoch), self._has_advanced = applied, True
            job.services.metrics.group_step("commit", "applied")
        self._read_to = stretch.read_to
        return True

    async def _at_the_end(self) -> Membership | None:
        stored, epoch = self._stored, self._epoch
        assert epoch is not None
        if self._has_advanced or stored.standing is Standing.JOINED:
            return await self._caught_up()
        if stored.standing is Standing.BEHIND and not stored.failures:
            # The stream may lag. And without a pause, a Station that refuses a current epoch would cause a busy loop.
            return await self._save(Standing.BEHIND, None, self._job.soon(0), 1)
        if isinstance(is_current := await self._is_current(epoch), Setback):
            return await self.put_off(is_current)
        if is_current:
            return await self._caught_up()
        # The Commit may be among the Events that were withheld, and be shown by the next look.
        self._read_to = epoch.position
        if stored.standing is Standing.BEHIND and stored.failures < _LOOKS_FOR_A_COMMIT:
            due_at = self._job.soon(stored.failures)
            return await self._save(Standing.BEHIND, Trouble.COMMIT_MISSING, due_at, stored.failures + 1)
        return await self._break(
            Refused(Trouble.COMMIT_MISSING, "the stream does not show the latest Commit")
        )

    async def _is_current(self, epoch: Epoch) -> bool | Setback:
        """Where the Realm has no snapshot to say otherwise, the next submit will tell."""
        snapshot = await read_snapshot(self._session, self._stored.scope.realm_id)
        if isinstance(snapshot, Setback):
            return (
                self._stored.standing is not Standing.BROKEN
                if snapshot.result is Result.REJECTED
                else snapshot
            )
        row = snapshot.groups.get(self._stored.scope)
        return row is None or row.epoch is None or row.epoch <= epoch.number

    async def _caught_up(self) -> Membership | None:
        return await self._save(Standing.JOINED, None, self._job.now() + LONGEST_UNSCANNED)

    async def _break(self, refusal: Refused) -> Membership | None:
        """The last sound epoch is kept, and the stream is tried again from there."""
        job, failures = self._job, self._stored.failures
        job.services.metrics.group_step("commit", "refused")
        due_at: int | None = job.now() + LONGEST_NAMED_WAIT
        if refusal.trouble is Trouble.STATE_DAMAGED:
            self._epoch = due_at = None
        elif refusal.trouble is Trouble.COMMIT_MISSING and self._epoch:
            self._read_to, due_at = self._epoch.position, job.retry_at(failures)
        return await self._save(Standing.BROKEN, refusal.trouble, due_at, failures + 1, refusal.why)

    async def _save(
        self,
        standing: Standing,
        reason: str | None,
        due_at: int | None,
        failures: int = 0,
        why: str | None = None,
    ) -> Membership | None:
        is_still_waited_for = standing is Standing.BEHIND and self._stored.is_urgent
        changed = replace(
            self._stored,
            standing=standing,
            reason=reason,
            epoch=self._epoch,
            read_to=self._read_to,
            due_at=due_at,
            is_urgent=is_still_waited_for,
            failures=failures,
        )
        group = self._group if self._has_advanced and self._epoch else None
        state = await self._job.compute(group.to_bytes) if group else None
        return await self._job.save(self._stored, GroupChange(changed, state), why)
