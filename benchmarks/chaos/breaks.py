"""For each count, a way to spoil the workers so that they earn it."""

import asyncio
import json
import random
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from benchmarks.chaos.checker import Violation
from dispatch.model import mirror
from dispatch.model.allowance import Ledger, Priority
from dispatch.model.deliveries import Finish, State
from dispatch.model.outcomes import Accepted, Result, Setback
from dispatch.pipeline.confirm import Confirmer
from dispatch.pipeline.courier import Confirmed
from dispatch.pipeline.encrypted import Encryption
from dispatch.pipeline.message import MessageCourier
from dispatch.ports.calls import LockWait
from dispatch.protocol.events import sign_event
from dispatch.protocol.timestamps import format_timestamp
from dispatch.runtime import batcher as batching
from dispatch.station import events
from dispatch.when.durations import HOUR

_TAKEN_ON_TRUST = Accepted(Result.DUPLICATE, None)


def _wrap(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Put the decorated function in place of `owner.name`. It is handed the original first."""
    original = getattr(owner, name)
    return lambda broken: setattr(owner, name, lambda *given, **named: broken(original, *given, **named))


def _take_a_refusal_for_success() -> None:
    @_wrap(events, "submit")
    async def submit(original, session, event):
        outcome = await original(session, event)
        return _TAKEN_ON_TRUST if isinstance(outcome, Setback) else outcome


def _author_each_retry_anew() -> None:
    @_wrap(MessageCourier, "submit")
    async def submit(original, courier, delivery, frozen):
        if delivery.attempt_count:
            draft = json.loads(frozen.body)
            del draft["event_id"], draft["producer_proof"]
            draft["created_at"] = format_timestamp(courier._services.clock.now())
            return await events.submit(courier._session, sign_event(draft, courier._session.holder.signer))
        return await original(courier, delivery, frozen)


def _take_due_times_an_hour_ahead() -> None:
    @_wrap(mirror, "_schedule")
    def schedule(original, *arguments):
        wanted = original(*arguments)
        return replace(wanted, due_at=wanted.due_at - HOUR)


def _move_on_without_the_answer() -> None:
    in_flight = set()

    @_wrap(events, "submit")
    async def submit(original, session, event):
        async def eventually():
            await asyncio.sleep(random.uniform(0, 0.5))
            await original(session, event)

        in_flight.add(asyncio.create_task(eventually()))
        return _TAKEN_ON_TRUST


def _overlook_deletions() -> None:
    @_wrap(mirror, "_entry_lost")
    def entry_lost(*_):
        return []

    @_wrap(Confirmer, "read")
    async def read(original, confirmer, delivery):
        reading = await original(confirmer, delivery)
        if isinstance(reading, Setback) or reading.entry.live:
            return reading
        return replace(reading, entry=replace(reading.entry, revision=delivery.revision, live=True))


def _encode_each_retry_anew() -> None:
    @_wrap(MessageCourier, "submit")
    async def submit(original, courier, delivery, frozen):
        if delivery.attempt_count:
            body = json.dumps(json.loads(frozen.body)).encode()
            frozen = replace(frozen, body=body)
        return await original(courier, delivery, frozen)


def _submit_and_then_freeze() -> None:
    submitted = {}

    @_wrap(MessageCourier, "confirm")
    async def confirm(original, courier, delivery):
        if isinstance(confirmed := await original(courier, delivery), Confirmed):
            submitted[delivery.pk] = await courier.submit(delivery, courier.author(confirmed))
        return confirmed

    @_wrap(MessageCourier, "submit")
    async def submit(original, courier, delivery, frozen):
        return submitted.pop(delivery.pk, None) or await original(courier, delivery, frozen)


def _send_with_a_third_of_the_allowance() -> None:
    @_wrap(Ledger, "_room")
    def room(original, ledger, priority, used, limit, now):
        real = original(ledger, priority, used, limit, now)
        return min(real, limit.requests // 3 - used[priority]) if priority is Priority.DELIVERY else real


def _let_a_batch_wait_for_a_lock() -> None:
    @_wrap(batching, "waiting_for_locks")
    def waiting_for_locks(original, _wait):
        return original(LockWait.LONG)


def _encrypt_as_another_device() -> None:
    @_wrap(Encryption, "draft")
    def draft(original, encryption, plan, scope, clearance, confirmed_at):
        producer = replace(clearance.keys.producer, signature_key=bytes(32))
        spoilt = replace(clearance, keys=replace(clearance.keys, producer=producer))
        return original(encryption, plan, scope, spoilt, confirmed_at)


def _take_a_stale_event_for_sent() -> None:
    @_wrap(Encryption, "close")
    async def close(*_, **__):
        return Finish(State.SENT)


def _never_look_in_the_stream() -> None:
    @_wrap(Encryption, "_may_have_gone")
    def may_have_gone(*_):
        return False


class Break(NamedTuple):
    earns: Violation
    apply: Callable[[], None]


DOUBLED_BY_A_RESTORE = "doubled-by-a-restore"
_FOR_EACH_COUNT = {
    Violation.LOST: _take_a_refusal_for_success,
    Violation.DOUBLED: _author_each_retry_anew,
    Violation.UNREADABLE: _encrypt_as_another_device,
    Violation.EARLY: _take_due_times_an_hour_ahead,
    Violation.OUT_OF_ORDER: _move_on_without_the_answer,
    Violation.SENT_AFTER_CANCEL: _overlook_deletions,
    Violation.BYTES_CHANGED: _encode_each_retry_anew,
    Violation.SUBMITTED_BEFORE_FROZEN: _submit_and_then_freeze,
    Violation.STALLED: _send_with_a_third_of_the_allowance,
    Violation.NEIGHBOUR_LATE: _let_a_batch_wait_for_a_lock,
}
BREAKS = {
    **{violation.value: Break(violation, apply) for violation, apply in _FOR_EACH_COUNT.items()},
    "lost-to-a-commit": Break(Violation.LOST, _take_a_stale_event_for_sent),
    DOUBLED_BY_A_RESTORE: Break(Violation.DOUBLED, _never_look_in_the_stream),
}
