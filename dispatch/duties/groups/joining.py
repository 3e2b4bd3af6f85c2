"""Opening a Welcome. It is stored before this begins, and each step can be done again, so a crash loses none.

claim ─▶ Commit ─▶ join ─▶ roster ─▶ STORE THE GROUP ─▶ consume
"""

from dataclasses import replace

from dispatch.duties.groups.following import Follower
from dispatch.duties.groups.job import Job
from dispatch.log import log
from dispatch.model.allowance import Priority
from dispatch.model.group_commits import Refused, checking, epoch_of
from dispatch.model.group_joining import Invitation, commit_of, packages_addressed
from dispatch.model.group_roster import Listed, Roster
from dispatch.model.groups import (
    WELCOME_LIFETIME,
    Membership,
    PackageState,
    Standing,
    StoredPackage,
    Trouble,
    Welcome,
)
from dispatch.model.outcomes import Result, Setback
from dispatch.ports.calls import call_store
from dispatch.ports.groups import GroupChange
from dispatch.protocol import canonical
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.key_packages import consume_request
from dispatch.station import group_evidence
from dispatch.station.key_packages import UNKNOWN_CLAIM, consume_package, read_claim
from dispatch.station.session import Session

# The Commit, the first page of the roster, and the group's first state.
_USUAL_REQUESTS = 3
# By then the claim has expired. A Welcome that was never consumed still counts.
_CONSUME_TRIES = 10
_OVERTAKEN = Setback(Result.THROTTLED, "overtaken", held_back=True)


class Joiner:
    def __init__(self, job: Job, welcome: Welcome) -> None:
        self._job = job
        self._welcome = welcome

    async def run(self) -> bool:
        """Returns whether the queue may now be acknowledged past the Welcome."""
        delivery = self._welcome.delivery
        try:
            setback = None if delivery is None else await self._open(delivery)
        except Refused as refusal:
            self._job.services.metrics.group_step("welcome", "refused")
            # A Station can mend its roster, but nothing can mend a Welcome.
            await self._fail(
                Standing.BROKEN, refusal.trouble, refusal.trouble is Trouble.ROSTER_INVALID, refusal.why
            )
            return self._welcome.delivery is None
        if setback:
            await self.put_off(setback)
        elif self._welcome.consume is not None:
            await self._consume(self._welcome.consume)
        return delivery is not None and self._welcome.delivery is None

    async def put_off(self, setback: Setback) -> None:
        if setback is not _OVERTAKEN:
            await self._fail(Standing.JOINING, setback.reason, may_pass=True, setback=setback)

    async def _open(self, delivery: JsonObject) -> Setback | None:
        job = self._job
        package = await self._package(delivery)
        if isinstance(claim := self._welcome.claim or await self._fetch_claim(delivery), Setback):
            return claim
        before = await self._membership()
        session = job.session(Priority.DELIVERY if before.is_urgent else Priority.LOOKUP)
        async with session.admission(_USUAL_REQUESTS) as setback:
            view = setback or await group_evidence.read_commit(session, delivery["commit_event_ref"])
            if isinstance(view, Setback):
                return view
            commit = await job.compute(commit_of, self._welcome, view)
            if before.epoch and before.epoch.position >= commit.position:
                # A later Welcome has been opened first.
                return None if await self._keep(self._over()) else _OVERTAKEN
            invitation = Invitation(job.holder.device, self._welcome, delivery, claim, package, commit)
            group = await job.compute(invitation.join)
            if isinstance(roster := await self._read_roster(session, invitation), Setback):
                return roster
            ours, author = await job.compute(invitation.vouched_by, roster, group)
            if setback := await self._check_proof(session, invitation, author):
                return setback

        scope, device = self._welcome.scope, job.holder.device
        epoch = epoch_of(group, scope, roster.genesis_event_ref, commit, ours.authorization_event_ref)
        named = claim["claim_request_id"], package.entry["keypackage_ref"]
        consume = await job.compute(consume_request, device, delivery, *named, epoch.number, job.now())
        opened = replace(self._over(), consume=consume, due_at=job.now(), failures=0)
        state, before = await job.compute(group.to_bytes), await self._membership()
        # It is due at once, since Commits may have followed while the Welcome waited.
        joined = Membership(
            scope,
            Standing.JOINED,
            epoch=epoch,
            read_to=epoch.position,
            due_at=job.now(),
            version=before.version,
        )
        if await job.save(before, GroupChange(joined, state, opened, package.ref)) is None:
            return _OVERTAKEN
        job.services.metrics.group_step("welcome", "applied")
        self._welcome = opened
        return None

    async def _package(self, delivery: JsonObject) -> StoredPackage:
        job = self._job
        refs = await job.compute(packages_addressed, delivery)
        if (package := await call_store(job.store.key_package, job.holder.id, refs)) is None:
            raise Refused(
                Trouble.KEY_PACKAGE_LOST, "the keys of the KeyPackage that it is for are not stored"
            )
        if package.state is not PackageState.RETIRED:
            await call_store(
                job.store.save_packages, job.claim, [replace(package, state=PackageState.RETIRED)]
            )
        return package

    async def _fetch_claim(self, delivery: JsonObject) -> JsonObject | Setback:
        """This is the one step that cannot wait, so it goes with the messages that are due."""
        claim = await read_claim(self._job.session(Priority.DELIVERY), delivery["keypackage_claim_ref"])
        if isinstance(claim, Setback):
            if claim.reason == UNKNOWN_CLAIM:
                raise Refused(Trouble.CLAIM_GONE, "the Station no longer shows who claimed the KeyPackage")
            return claim
        with checking(Trouble.CLAIM_INVALID):
            await self._job.compute(canonical.encode, claim)
        return claim if await self._keep(replace(self._welcome, claim=claim, failures=0)) else _OVERTAKEN

    async def _read_roster(self, session: Session, invitation: Invitation) -> Roster | Setback:
        job, cursor = self._job, None
        roster = Roster(self._welcome.scope, invitation.commit, job.holder.account)
        while cursor or not roster.pages_read:
            if isinstance(
                page := await group_evidence.read_roster_page(session, roster.question, cursor), Setback
            ):
                return page
            cursor = await job.compute(roster.add_page, page)
        for material in roster.materials:
            if isinstance(answer := await group_evidence.read_material(session, material.request), Setback):
                return answer
            await job.compute(roster.check_material, material, answer)
        return roster

    async def _check_proof(self, session: Session, invitation: Invitation, author: Listed) -> Setback | None:
        try:
            await self._job.compute(invitation.check_proof, author.signature_key)
        except Refused:
            # Only the leaf that a group was created with may have another key than its device.
            if not author.is_creator:
                raise
            key = await group_evidence.read_device_key(session, invitation.commit.actor_id, author.key_name)
            if isinstance(key, Setback):
                return key
            await self._job.compute(invitation.check_proof, key or author.signature_key)
        return None

    async def _consume(self, request: JsonObject) -> None:
        """Every try sends the same bytes."""
        job, welcome = self._job, self._welcome
        if setback := await consume_package(job.session(Priority.DELIVERY), request):
            if setback.result is not Result.REJECTED and welcome.failures < _CONSUME_TRIES:
                await self._keep(self._later(setback))
                return
            log.info("welcome_not_consumed", holder=job.holder.name, reason=setback.reason)
        await self._keep(self._over())

    async def _fail(
        self,
        standing: Standing,
        reason: str,
        may_pass: bool,
        why: str | None = None,
        setback: Setback | None = None,
    ) -> None:
        job = self._job
        is_old = job.now() - self._welcome.received_at >= WELCOME_LIFETIME
        if may_pass and (not is_old or await job.services.is_clock_in_doubt(job.holder)):
            welcome = self._later(setback)
        else:
            welcome, standing = self._over(), Standing.BROKEN
        before: Membership | None = await self._membership()
        if before and before.epoch and self._welcome.delivery and not self._welcome.failures:
            # A second Welcome follows a removal. If the stream shows none, the group that we are in is unharmed.
            before = await Follower(job, before).run()
        if before is None:
            return
        is_known_broken = (
            before.standing is Standing.BROKEN and standing is Standing.JOINING and self._welcome.failures
        )
        if before.epoch or is_known_broken or self._welcome.delivery is None:
            log.info("welcome_not_opened", holder=job.holder.name, reason=reason, why=why)
            await self._keep(welcome)
            return
        changed = replace(before, standing=standing, reason=reason, due_at=None)
        if await job.save(before, GroupChange(changed, welcome=welcome), why):
            self._welcome = welcome

    def _later(self, setback: Setback | None) -> Welcome:
        welcome, job = self._welcome, self._job
        due_at = (job.retry_at if welcome.claim else job.soon)(welcome.failures, setback)
        return replace(
            welcome, due_at=due_at, failures=welcome.failures + (not (setback and setback.held_back))
        )

    def _over(self) -> Welcome:
        return replace(self._welcome, delivery=None, claim=None, consume=None, due_at=None)

    async def _keep(self, welcome: Welcome) -> bool:
        if is_kept := await call_store(self._job.store.save_welcome, self._job.claim, welcome):
            self._welcome = welcome
        return is_kept

    async def _membership(self) -> Membership:
        return await call_store(self._job.store.membership, self._job.holder.id, self._welcome.scope)
