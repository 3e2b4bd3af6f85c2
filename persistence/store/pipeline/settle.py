"""Settling: the attempt's result, the delivery's next state and its notice, for a whole batch at once."""

from collections.abc import Sequence
from typing import Any

from dispatch.model.claims import Duty
from dispatch.model.deliveries import Finish, Kind, State, Wait
from dispatch.model.groups import STANDING_WAITS
from dispatch.model.history import EARLIER_DELIVERY
from dispatch.ports.pipeline import Settled, Settlement
from dispatch.protocol.ids import retype
from persistence.db.database import Transaction
from persistence.db.queries import Query
from persistence.db.sealing import Keyring
from persistence.store.shared.groups import end_needless_waits
from persistence.store.shared.locks import fence
from persistence.store.shared.notices import notify
from persistence.store.shared.pins import realign_pins
from persistence.store.shared.sql import (
    END_ATTEMPTS,
    FIRST_IN_LANE,
    PREDECESSOR_WAKES_AT,
    THIS_DELIVERY,
    adopt_message,
)
from persistence.store.shared.wakeups import wake_duties

# A refusal whose cause has already passed must not turn into a busy loop.
_SHORTEST_WAIT = 5

# Nobody is left to say how a dead worker's attempt ended, so it may have landed.
_CLOSE_ORPHANS = Query(
    f"""
    UPDATE deliveries SET attempt_open = false, may_have_landed = true
    FROM {{rows}} WHERE {THIS_DELIVERY} AND state = 'frozen' RETURNING deliveries.pk
    """,
    rows="pk bigint, holder_id bigint",
)

# A verdict ends a delivery only in the state and at the revision that the worker saw, so an edit or a cancel
# in between wins. While an attempt is open, only the verdict that comes with its result may end the delivery.
_FINISH = Query(
    f"""
    UPDATE deliveries
    SET state = v.state, reason = v.reason, finished_at = {{now}}, attempt_open = false, alone = false,
        may_have_landed = deliveries.may_have_landed OR v.may_have_landed, scope_due_at = NULL,
        retire_at = {{now}} + v.retire_in, {adopt_message("v.event_id", "v.message_id")}
    FROM {{rows}}
    WHERE {THIS_DELIVERY} AND deliveries.state = v.was AND deliveries.revision = v.revision
      AND (v.attempted OR NOT attempt_open)
    RETURNING deliveries.pk, deliveries.holder_id, deliveries.retire_at, deliveries.id, deliveries.has_pin
    """,
    rows="pk bigint, holder_id bigint, was text, revision bigint, attempted boolean, state text, reason text, "
    "may_have_landed boolean, retire_in bigint, event_id text, message_id text",
)

# A wait that names no time is for whatever blocks the delivery: its due time, a command's hold, or the delivery
# ahead of it in the lane. That last wait ends early for an unfrozen delivery that would expire meanwhile.
# `least` and `greatest` pass over NULL, so a term that does not apply drops out. Only a snooze `moves` the
# due time, and only if the mirror still has that snooze, which may have ended since the worker read it.
_POSTPONE = Query(
    f"""
    UPDATE deliveries
    SET wake_at = coalesce(v.until, greatest({{now}} + {_SHORTEST_WAIT}, due_at, held_until, least(
            {PREDECESSOR_WAKES_AT},
            CASE WHEN NOT ({FIRST_IN_LANE}) AND state = 'scheduled'
                THEN limits_from + coalesce(deliveries.max_late, v.max_late) + 1 END))),
        due_at = CASE WHEN v.moves THEN v.until ELSE due_at END,
        limits_from = CASE WHEN v.moves THEN v.until ELSE limits_from END,
        reason = v.reason, attempt_open = attempt_open AND NOT v.attempted,
        may_have_landed = deliveries.may_have_landed OR v.may_have_landed,
        failures = v.failures, takeovers = 0, alone = false,
        crashes = CASE WHEN v.crashed THEN crashes + 1 ELSE 0 END
    FROM {{rows}}
    WHERE {THIS_DELIVERY} AND state IN ('scheduled', 'frozen') AND deliveries.revision = v.revision
      AND (NOT v.moves OR EXISTS (
          SELECT 1 FROM entries AS e
          WHERE e.lane = deliveries.lane AND e.holder_id + 0 = v.holder_id AND e.snoozed_until = v.until))
    RETURNING deliveries.pk, deliveries.holder_id, lane, due_at, id, wake_at
    """,
    rows="pk bigint, holder_id bigint, revision bigint, attempted boolean, until bigint, reason text, "
    "may_have_landed boolean, failures int, crashed boolean, moves boolean, max_late bigint",
)

# Deliveries behind a waiting one sleep too, or a blocked lane would fill every load. Each wakes in time to expire.
_POSTPONE_FOLLOWERS = Query(
    """
    UPDATE deliveries
    SET wake_at = greatest(wake_at, least(v.until, limits_from + coalesce(deliveries.max_late, v.max_late) + 1))
    FROM {rows}
    WHERE deliveries.lane = v.lane AND deliveries.holder_id + 0 = v.holder_id AND finished_at IS NULL
      AND (deliveries.due_at, deliveries.id) > (v.due_at, v.id) AND deliveries.due_at < v.until
      AND state = 'scheduled' AND wake_at < v.until
    RETURNING deliveries.pk, deliveries.holder_id, deliveries.lane, deliveries.due_at <= {now} AS is_due
    """,
    rows="holder_id bigint, lane text, due_at bigint, id text, until bigint, max_late bigint",
)

# One row for each reason, however long an outage lasts.
_COUNT_WAITS = Query(
    """
    INSERT INTO waits (delivery_pk, reason, first_at, last_at, times)
    SELECT v.pk, v.reason, {now}, {now}, 1 FROM {rows} WHERE true
    ON CONFLICT (delivery_pk, reason) DO UPDATE SET last_at = excluded.last_at, times = waits.times + 1
    """,
    rows="pk bigint, reason text",
)

# An Event goes on record before it is closed. With it goes the doubt about its attempts, which the worker has settled.
_RECORD_SUPERSEDED = Query(
    f"""
    INSERT INTO superseded_events (delivery_pk, last_attempt, event_id, digest, body, reason, closed_at)
    SELECT deliveries.pk, attempt_count, deliveries.event_id, digest, body, v.reason, {{now}}
    FROM {{rows}} CROSS JOIN deliveries
    WHERE {THIS_DELIVERY} AND state = 'frozen' AND deliveries.event_id = v.event_id
      AND NOT superseded AND NOT attempt_open
    RETURNING delivery_pk
    """,
    rows="pk bigint, holder_id bigint, event_id text, reason text",
)
_CLOSE_SUPERSEDED = Query(
    "UPDATE deliveries SET superseded = true, may_have_landed = false FROM {rows} WHERE deliveries.pk = v.pk",
    rows="pk bigint",
)

# The others in the lane carry answers from before the scope turned encrypted, which no worker may trust now.
_FORGET_SCOPES = Query(
    """
    UPDATE deliveries SET scope = NULL FROM {rows}
    WHERE deliveries.lane = v.lane AND deliveries.holder_id + 0 = v.holder_id AND finished_at IS NULL
      AND scope IS NOT NULL
    """,
    rows="holder_id bigint, lane text",
)
_FOUND_ENCRYPTED = ("mls_activation_required", "scope_encrypted")

# A message of unknown fate is first looked for again after this long.
_FIRST_READ_BACK = 1000


def apply_settlements(tx: Transaction, keyring: Keyring, settlements: Sequence[Settlement]) -> list[Settled]:
    held = fence(tx, (settlement.claim for settlement in settlements))
    # An attempt's result is a fact, so it is written under a lost claim too. Of two for one attempt, the first counts.
    ends = {(s.delivery.pk, s.attempt.number): s for s in reversed(settlements) if s.attempt is not None}
    ended = tx.run(END_ATTEMPTS, [_end_row(s) for s in ends.values()])
    recorded = {id(ends[row.delivery_pk, row.number]) for row in ended}

    fenced = [settlement for settlement in settlements if settlement.claim in held]
    orphans = [(s.delivery.pk, s.claim.holder.id) for s in fenced if s.verdict is None]
    applied = {row.pk for row in tx.run(_CLOSE_ORPHANS, orphans)}
    applied |= _finish(tx, keyring, fenced) | _postpone(tx, fenced)
    for claim in {
        s.claim for s in fenced if isinstance(s.verdict, Wait) and s.verdict.reason in STANDING_WAITS
    }:
        end_needless_waits(tx, keyring.key_of(held[claim]), claim.holder.id)
    notify(tx, keyring, ((held[s.claim], s.notice) for s in fenced if s.notice and s.delivery.pk in applied))
    return [Settled(s.claim in held and s.delivery.pk in applied, id(s) in recorded) for s in settlements]


def _finish(tx: Transaction, keyring: Keyring, settlements: Sequence[Settlement]) -> set[int]:
    ending = [(s, s.verdict) for s in settlements if isinstance(s.verdict, Finish)]
    finished = tx.run(_FINISH, [_finish_row(s, finish) for s, finish in ending])
    encrypted = {(s.claim.holder.id, s.delivery.lane) for s, end in ending if end.reason in _FOUND_ENCRYPTED}
    tx.run(_FORGET_SCOPES, list(encrypted))
    wake_duties(tx, ((row.holder_id, Duty.RETIRE, row.retire_at) for row in finished if row.retire_at))
    realign_pins(tx, keyring, finished)
    return {row.pk for row in finished}


def _postpone(tx: Transaction, settlements: Sequence[Settlement]) -> set[int]:
    waiting = {s.delivery.pk: (s, s.verdict) for s in settlements if isinstance(s.verdict, Wait)}
    postponed = tx.run(_POSTPONE, [_wait_row(s, wait) for s, wait in waiting.values()])
    heads = [(r.holder_id, r.lane, r.due_at, r.id, r.wake_at, waiting[r.pk][0].max_late) for r in postponed]
    followers = tx.run(_POSTPONE_FOLLOWERS, heads)
    _count_waits(tx, [waiting[row.pk] for row in postponed], followers)
    closing = [
        (s.delivery.pk, s.claim.holder.id, s.delivery.frozen.event_id, wait.reason)
        for s, wait in waiting.values()
        if wait.supersedes and s.delivery.frozen
    ]
    tx.run(_CLOSE_SUPERSEDED, [tuple(row) for row in tx.run(_RECORD_SUPERSEDED, closing)])
    return {row.pk for row in postponed}


def _count_waits(
    tx: Transaction, put_off: Sequence[tuple[Settlement, Wait]], followers: Sequence[Any]
) -> None:
    # A delivery that only waits for its turn in the retry budget keeps its reason, and has not been tried.
    counted = {
        (s.delivery.pk, wait.reason)
        for s, wait in put_off
        if wait.reason and (wait.failed or s.attempt or wait.reason != s.delivery.reason)
    }
    failing = {(s.claim.holder.id, s.delivery.lane) for s, wait in put_off if wait.failed}
    counted |= {(f.pk, EARLIER_DELIVERY) for f in followers if f.is_due and (f.holder_id, f.lane) in failing}
    tx.run(_COUNT_WAITS, list(counted))


def _end_row(settlement: Settlement) -> tuple[object, ...]:
    assert settlement.attempt is not None
    number, outcome = settlement.attempt.number, settlement.attempt.outcome
    return settlement.delivery.pk, settlement.claim.holder.id, number, outcome.result.value, outcome.reason


def _finish_row(settlement: Settlement, finish: Finish) -> tuple[object, ...]:
    delivery = settlement.delivery
    follow_up = {State.SENT: 0, State.UNKNOWN: _FIRST_READ_BACK} if delivery.kind is Kind.SEND else {}
    if delivery.kind is Kind.PIN:
        follow_up = {State.UNKNOWN: _FIRST_READ_BACK}
    return (
        delivery.pk,
        settlement.claim.holder.id,
        delivery.state.value,
        delivery.revision,
        settlement.attempt is not None,
        finish.state.value,
        finish.reason,
        delivery.may_have_landed,
        follow_up.get(finish.state),
        finish.event_id,
        finish.event_id and retype(finish.event_id, "message"),
    )


def _wait_row(settlement: Settlement, wait: Wait) -> tuple[object, ...]:
    delivery = settlement.delivery
    return (
        delivery.pk,
        settlement.claim.holder.id,
        delivery.revision,
        settlement.attempt is not None,
        wait.until,
        wait.reason,
        delivery.may_have_landed,
        delivery.failures + wait.failed,
        wait.crashed,
        wait.moves_due_time,
        settlement.max_late,
    )
