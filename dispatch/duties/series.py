"""Writing each series' next occurrence, once the one before it has had its turn."""

from dispatch.account.occurrences import Advancer
from dispatch.account.writer import Writer
from dispatch.errors import StoreUnavailable
from dispatch.log import log
from dispatch.model.allowance import Priority
from dispatch.model.claims import Claim
from dispatch.model.retries import RetryBudget
from dispatch.model.series import Advance
from dispatch.ports.calls import call_store
from dispatch.runtime.services import Services
from dispatch.when.durations import MINUTE

_SERIES_PER_CLAIM = 32


async def series_duty(services: Services, claim: Claim) -> int | None:
    if claim.holder.is_paused:
        # Resuming the holder wakes the duty.
        return None
    store, clock = services.store, services.clock
    advancer, setback = Advancer(services, Writer(services, claim.holder, Priority.UPKEEP), claim), None
    for series in await call_store(store.due_series, claim, _SERIES_PER_CLAIM):
        try:
            setback = await advancer.advance(series)
        except StoreUnavailable:
            raise
        except Exception:
            log.exception("series_crashed", holder=series.holder, id=series.id)
            step = Advance(series.reached, clock.now() + MINUTE, "internal_error")
            await call_store(store.advance_series, claim, series, step)
        if setback:
            log.warning("series_held_up", holder=series.holder, id=series.id, reason=setback.reason)
            break
    not_before = RetryBudget(claim.memo, services.policy.retry_base).next_round(setback, clock.now())
    wake_at = await call_store(store.series_wake_at, claim.holder.id)
    return None if wake_at is None else max(wake_at, not_before)
