"""Keeping KeyPackages in stock at the Station, which is all that a device can do to be added to groups.

A Station does not say how many are left, so they are counted here.
"""

from collections.abc import Sequence
from dataclasses import replace

from dispatch.duties.groups.job import Backoff, Job
from dispatch.model.allowance import Priority
from dispatch.model.clock import TOLERATED_SKEW
from dispatch.model.group_joining import new_package
from dispatch.model.groups import PackageState, StoredPackage
from dispatch.model.outcomes import Result, Setback
from dispatch.ports.calls import call_store
from dispatch.ports.groups import GroupWork
from dispatch.station.key_packages import revoke_packages, upload_packages
from dispatch.when.durations import HOUR

STOCK = 8
# A claim that leads to no Welcome burns a package unseen. While a plan waits for a group, older ones are replaced.
TRUSTED_FOR = HOUR

# A package's successor is published this long before it expires.
_OVERLAP = 2 * HOUR
_REFUSED = Setback(Result.RETRYABLE, "key_packages_refused")


class Stock:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._wanted = STOCK if job.holder.recovery_key else 0
        self._backoff = Backoff(job, "key_packages", job.retry_at)

    def due_at(self, work: GroupWork) -> int | None:
        states = [package.state for package in work.packages]
        if states.count(PackageState.PUBLISHED) == len(states) >= self._wanted:
            stale_at = min(
                (self._stale_at(package, work.is_awaited) for package in work.packages), default=None
            )
            return None if stale_at is None else max(stale_at, self._backoff.until)
        return self._backoff.until

    async def run(self, work: GroupWork) -> None:
        job, now = self._job, self._job.now()
        unwanted = [package for package in work.packages if package.state is PackageState.UNWANTED]
        live = [package for package in work.packages if package.state is not PackageState.UNWANTED]
        fresh = [package for package in live if self._stale_at(package, work.is_awaited) > now]
        # Those near their expiry are left to run out, so that a day without news costs one request.
        ending = [package for package in live if self._stale_at(package, is_awaited=False) <= now]
        doubted = [package for package in live if package not in fresh and package not in ending]
        made = [await job.compute(new_package, job.holder, now) for _ in range(self._wanted - len(fresh))]
        # The private keys are stored first, since a package can be claimed before its upload is answered.
        changed = [*made, *_moved(ending, PackageState.RETIRED), *_moved(doubted, PackageState.UNWANTED)]
        if changed and not await call_store(job.store.save_packages, job.claim, changed):
            return
        revoking = await self._revoke(unwanted + doubted)
        uploading = await self._upload(
            [package for package in fresh + made if package.state is PackageState.NEW]
        )
        self._backoff.note(uploading or revoking)

    async def _revoke(self, packages: Sequence[StoredPackage]) -> Setback | None:
        if not packages:
            return None
        job = self._job
        live = [package for package in packages if package.expires_at > job.now()]
        setback = await revoke_packages(job.session(Priority.UPKEEP), live) if live else None
        if setback and setback.result is not Result.REJECTED:
            return setback
        await call_store(job.store.save_packages, job.claim, _moved(packages, PackageState.RETIRED))
        return None

    async def _upload(self, packages: Sequence[StoredPackage]) -> Setback | None:
        if not packages:
            return None
        job = self._job
        if isinstance(accepted := await upload_packages(job.session(Priority.UPKEEP), packages), Setback):
            return accepted
        # A refusal may be of a repeat whose first upload got through, so those keys are kept as well.
        refused = [package for package in packages if package not in accepted]
        changed = _moved(accepted, PackageState.PUBLISHED) + _moved(refused, PackageState.RETIRED)
        await call_store(job.store.save_packages, job.claim, changed)
        return _REFUSED if refused else None

    def _stale_at(self, package: StoredPackage, is_awaited: bool) -> int:
        if package.created_at > self._job.now() + TOLERATED_SKEW:
            # It was dated by a fast clock, so nobody would accept it yet.
            return 0
        may_be_burnt = is_awaited and package.state is PackageState.PUBLISHED
        return package.created_at + TRUSTED_FOR if may_be_burnt else package.expires_at - _OVERLAP


def _moved(packages: Sequence[StoredPackage], state: PackageState) -> list[StoredPackage]:
    return [replace(package, state=state) for package in packages]
