"""After a delivery is final: deleting its plan at the Station, or asking again whether it landed."""

import asyncio
from dataclasses import dataclass

from dispatch.account.sync import mirror_entries
from dispatch.log import log
from dispatch.model.claims import Claim
from dispatch.model.deliveries import Delivery, Kind, State
from dispatch.model.entries import Entry
from dispatch.model.outcomes import Result, Setback
from dispatch.model.retries import RetryBudget
from dispatch.ports.upkeep import Retirement
from dispatch.runtime.services import Services
from dispatch.station.account_data import Overtaken, write_entry
from dispatch.station.events import read_back
from dispatch.station.pacing import Priority
from dispatch.station.session import Session
from dispatch.when.durations import HOUR

_PLANS_PER_CLAIM = 32
_STATION_IS_BEHIND = Setback(Result.RETRYABLE, "revision_stale")


@dataclass(frozen=True, slots=True)
class _Progress:
    retirement: Retirement
    seen: Entry | None = None
    setback: Setback | None = None


async def retire_duty(services: Services, claim: Claim) -> int | None:
    metrics = services.metrics
    session = services.session(claim.holder, Priority.UPKEEP)
    budget = RetryBudget(claim.memo, services.policy.retry_base)
    due = await services.due_for_retirement((claim, 1 if budget.is_failing else _PLANS_PER_CLAIM))
    made = await asyncio.gather(*(_retire(services, session, delivery) for delivery in due))
    await mirror_entries(services, session, claim, [progress.seen for progress in made if progress.seen])
    retirements = [progress.retirement for progress in made]
    recorded = await asyncio.gather(*(services.record_retirement((claim, each)) for each in retirements))
    for retirement, settled in zip(retirements, recorded, strict=True):
        if settled.attempt_recorded:
            metrics.attempt(retirement.delivery.kind, Result.UNKNOWN, None)
        if settled.verdict_applied and retirement.landed:
            metrics.finished(retirement.delivery.kind, State.SENT)
    setback = next((progress.setback for progress in made if progress.setback), None)
    return budget.next_round(setback, services.clock.now())


async def _retire(services: Services, session: Session, delivery: Delivery) -> _Progress:
    async with session.link.retirements:
        if delivery.state is not State.UNKNOWN and delivery.entry_key:
            return await _delete_plan(services, session, delivery, delivery.entry_key)
        if delivery.frozen and delivery.frozen.event_id and not delivery.superseded:
            return await _look_again(services, session, delivery, delivery.frozen.event_id)
    return _Progress(Retirement(delivery, None))


async def _delete_plan(services: Services, session: Session, delivery: Delivery, key: str) -> _Progress:
    """Only the revision that we acted on is deleted. A later one is mirrored, and the mirror decides."""
    written = await write_entry(session, key, delivery.revision, None)
    if isinstance(written, Setback):
        if written.result is Result.REJECTED:
            return _after_refusal(services, session, delivery, written)
        return _Progress(Retirement(delivery, services.clock.now()), setback=written)
    if isinstance(written, Overtaken) and written.current.revision < delivery.revision:
        return _Progress(Retirement(delivery, services.clock.now()), setback=_STATION_IS_BEHIND)
    if isinstance(written, Entry) and delivery.kind is Kind.SEND and delivery.state is State.SENT:
        return _Progress(Retirement(delivery, None, deleted=True))
    return _Progress(
        Retirement(delivery, None), written.current if isinstance(written, Overtaken) else written
    )


def _after_refusal(services: Services, session: Session, delivery: Delivery, refusal: Setback) -> _Progress:
    """The Station may relent, so it is asked again each hour, but only for as long as a submit is retried."""
    now = services.clock.now()
    if now < (last_at := (delivery.finished_at or now) + services.policy.retry_for):
        return _Progress(Retirement(delivery, min(now + HOUR, last_at)))
    log.warning("retirement_given_up", holder=session.holder.name, id=delivery.id, reason=refusal.reason)
    return _Progress(Retirement(delivery, None))


async def _look_again(services: Services, session: Session, delivery: Delivery, event_id: str) -> _Progress:
    commit = await read_back(session, event_id)
    now, policy = services.clock.now(), services.policy
    if isinstance(commit, Setback):
        if commit.result is Result.REJECTED and now - (delivery.finished_at or now) > policy.retry_for:
            return _after_refusal(services, session, delivery, commit)
        return _Progress(Retirement(delivery, now), setback=commit)
    if commit is not None:
        # A pin has no plan at the Station to delete.
        return _Progress(Retirement(delivery, now if delivery.entry_key else None, landed=True))
    # Each look doubles the wait, since an Event that has not shown up is ever less likely to.
    age = now - (delivery.finished_at or now)
    return _Progress(
        Retirement(delivery, None if age > policy.retry_for else now + max(age, 5 * policy.retry_base))
    )
