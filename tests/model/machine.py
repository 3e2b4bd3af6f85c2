"""Everything that can happen to one holder's plans, in any order."""

import asyncio
import json
import os
import sys
from contextlib import suppress

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from dispatch.commands.api import Commands
from dispatch.commands.call import Caller
from dispatch.commands.edits import Edit
from dispatch.commands.schedule import NewMessage
from dispatch.duties.groups import GroupsDuty
from dispatch.duties.peaks import Peaks
from dispatch.duties.retire import retire_duty
from dispatch.duties.scopes import scopes_duty
from dispatch.duties.sync import sync_duty
from dispatch.errors import StoreUnavailable
from dispatch.model.bundle import parse_bundle
from dispatch.model.claims import Duty, Release
from dispatch.model.policy import LOOK_AHEAD
from dispatch.pipeline.lanes import Lanes
from dispatch.ports.metrics import NoMetrics
from dispatch.protocol.timestamps import parse_timestamp
from dispatch.runtime.services import open_services
from dispatch.when.durations import HOUR, MINUTE, SECOND
from sandbox import Sandbox, faults
from tests.model.witness import Plan, Witness
from tests.model.world import SUBMIT, Mishap, Process
from worker.fleet.metrics import PrometheusMetrics

LONG = os.environ.get("SENDLATER_TEST_LONG") == "1"
SETTINGS = {"retry_base": "1s", "sync_interval": "100ms", "max_late": "3h", "retry_for": "3h"}
REFUSED = faults.Rejected("capability_denied")
_UNAVAILABLE = faults.Problem(503, "temporarily_unavailable")
_ROUNDS_TO_SETTLE = 25

_WORK = {
    # Told that others wait, it loads once, so that a tick is one bounded step.
    Duty.SEND: lambda services, claim: Lanes(services, claim, lambda: True, lambda lanes: None).run(),
    Duty.SYNC: sync_duty,
    Duty.SCOPES: lambda services, claim: scopes_duty(services, Peaks(services), claim),
    Duty.RETIRE: retire_duty,
    Duty.GROUPS: lambda services, claim: GroupsDuty(services)(claim),
}


def mishaps(*calls):
    """At any point by number, and more often around the calls that matter most."""
    named = [f"{when} {call}" for call in calls for when in ("before", "after")]
    kinds = st.sampled_from([Mishap.STALL, Mishap.CRASH, Mishap.BLIP])
    return st.tuples(kinds, st.sampled_from(named) | st.integers(0, 24))


# No strategy looks at the state, so a seed always means the same steps.
picks = st.integers(0, 3)
strands = st.sampled_from([0, 0, 0, 1])
delays = st.sampled_from([SECOND, 0, 5 * SECOND, 30 * SECOND, -MINUTE])
waits = st.sampled_from([0, 3 * SECOND, 20 * SECOND, MINUTE])
send_mishaps = mishaps("freeze", SUBMIT, "settle", "open_attempts")
command_mishaps = st.none() | mishaps(
    "hold_delivery", "PUT self/account_data/", "DELETE self/account_data/", "mirror"
)
submit_faults = st.sampled_from(
    [
        faults.DropReply(),
        REFUSED,
        _UNAVAILABLE,
        faults.DropRequest(),
        faults.Truncate(),
        faults.WrongCommit(),
        faults.RetryableUnavailable(),
        faults.RawReply(502, "Bad Gateway", after_work=True),
        faults.Problem(429, "rate_limited", retry_after=5),
        faults.Problem(401, "unauthenticated"),
    ]
)


class CommandLine:
    """Each command is a process of its own, on the caller's thread, so that it can be stalled or crashed."""

    def __init__(self, world):
        self._world = world

    def __getattr__(self, name):
        async def run(*arguments, **options):
            world = self._world
            async with open_services(world.stepped_store, NoMetrics(), world.settings.policy) as services:
                commands = Commands(services, world.views, Caller("model", lambda _warning: None))
                return await getattr(commands, name)(*arguments, **options)

        return lambda *arguments, **options: asyncio.run(run(*arguments, **options))


class Fleet(RuleBasedStateMachine):
    duties_to_settle = (Duty.SYNC, Duty.SEND, Duty.RETIRE)

    def __init__(self, world):
        super().__init__()
        self.world, self.time = world, world.time
        self.box = Sandbox(feed=False, grant_lifetime=365 * 86_400).start()
        self.witness, self.holder, self.strands = self.populate()
        world.witness, self.witness.holder = self.witness, self.holder
        self.client = CommandLine(world)
        self.holder_id = self.client.add_holder(parse_bundle(json.dumps(self.holder.bundle).encode())).id
        self.plans, self.stalled, self.injections = [], [], []
        self.takeovers = 0

    def populate(self):
        """Returns the witness, the holder and their two Strands."""
        holder = self.box.add_holder("alice")
        return Witness(self.world, self.box), holder, [holder.strand_id, holder.add_strand()]

    @initialize(first=st.lists(st.tuples(strands, delays), min_size=1, max_size=3))
    def begin(self, first):
        for strand, delay in first:
            self.app_creates(strand, delay)
        self.sync()

    @invariant()
    def guarantees_hold(self):
        self.witness.check()
        self.time.instant += 1

    # The holder's other device

    @rule(strand=strands, delay=delays)
    def app_creates(self, strand, delay):
        self.plans.append(plan := Plan())
        plan.texts.add(text := self.witness.new_text(plan))
        plan.id = self.holder.app.schedule(text, self.time.seconds() + delay / 1000, self.strands[strand])

    @rule(pick=picks, delay=st.none() | delays)
    def app_edits(self, pick, delay):
        if self._withdraw_unless_due(plan := self._plan(pick)):
            plan.texts.add(text := self.witness.new_text(plan))
            self.holder.app.edit(plan.id, text, None if delay is None else self.time.seconds() + delay / 1000)

    @rule(pick=picks)
    def app_cancels(self, pick):
        if self._withdraw_unless_due(plan := self._plan(pick)):
            plan.called_off = True
            self.holder.app.delete(plan.id)

    @rule(pick=picks, delete=st.booleans())
    def app_sends(self, pick, delete):
        value = self.holder.app.read((plan := self._plan(pick)).id)
        if value and parse_timestamp(value["send_at"]) <= self.time.now():
            plan.called_off |= delete
            self.holder.app.send_now(plan.id, delete)

    # Commands

    @rule(strand=strands, delay=delays, mishap=command_mishaps)
    def create(self, strand, delay, mishap):
        plan = Plan()
        message = NewMessage(self.witness.new_text(plan), self.strands[strand], self.time.now() + delay)

        def command():
            plan.id = self.client.send(self.client.holder(None), message, asked_at=message.send_at).id
            plan.texts.add(message.text)
            self.plans.append(plan)

        self._start(command, mishap)

    @rule(pick=picks, delay=st.none() | delays, mishap=command_mishaps)
    def edit(self, pick, delay, mishap):
        plan = self._plan(pick)
        earlier, text = set(plan.texts), self.witness.new_text(plan)

        def command(delivery):
            try:
                at = None if delay is None else self.time.now() + delay
                self.client.edit(delivery, Edit(text, at), asked_at=at)
                plan.withdrawn |= earlier
            finally:
                plan.texts.add(text)

        self._command(plan, command, mishap)

    @rule(pick=picks, mishap=command_mishaps)
    def cancel(self, pick, mishap):
        plan = self._plan(pick)
        earlier = set(plan.texts)

        def command(delivery):
            plan.called_off = True
            self.client.cancel(delivery)
            plan.withdrawn |= earlier

        self._command(plan, command, mishap)

    @rule(pick=picks)
    def retry(self, pick):
        self._command(self._plan(pick), self.client.retry)

    @rule(pick=picks)
    def abandon(self, pick):
        plan = self._plan(pick)

        def command(delivery):
            self.client.abandon(delivery)
            plan.called_off = True

        self._command(plan, command)

    # Workers

    @rule()
    def sync(self):
        self._start(lambda: self.client.sync(self.world.views.holders()))

    @rule(wait=waits, answers=st.lists(submit_faults, max_size=2))
    def tick(self, wait, answers):
        self.injections += [self.box.inject(fault) for fault in answers]
        self.time.instant += wait
        self.work(Duty.SEND)

    @rule(wait=waits, mishap=send_mishaps)
    def tick_with_mishap(self, wait, mishap):
        self.time.instant += wait
        self.work(Duty.SEND, mishap)

    @rule(mishap=send_mishaps, answers=st.lists(submit_faults, max_size=1))
    def take_over(self, mishap, answers):
        self.tick_with_mishap(5 * SECOND, mishap)
        self.witness.check()
        self.tick(self.world.settings.lease, answers)

    @rule(
        duty=st.sampled_from([Duty.RETIRE, Duty.SYNC, Duty.SCOPES]),
        mishap=st.none() | mishaps("mirror", "record_retirements"),
    )
    def keep_house(self, duty, mishap):
        self.work(duty, mishap)

    @rule(pick=picks, kill=st.sampled_from([False, False, False, True]))
    def wake_stalled(self, pick, kill):
        if self.stalled:
            self.stalled.pop(pick % len(self.stalled)).proceed(kill)

    @rule(attempts_too=st.booleans())
    def prune(self, attempts_too):
        self.world.stepped_store.prune(0, 0 if attempts_too else HOUR, 100)

    # The surroundings

    @rule(wait=st.sampled_from([16 * SECOND, MINUTE, 10 * MINUTE, 4 * HOUR]))
    def time_passes(self, wait):
        self.time.instant += wait

    @rule(
        fault=st.sampled_from([faults.DropReply(), faults.DropRequest(), _UNAVAILABLE]),
        operation=st.sampled_from(["*", "get", "put", "delete", "read_event", "list"]),
        times=st.integers(1, 4),
    )
    def station_falters(self, fault, operation, times):
        self.injections.append(self.box.inject(fault, operation, times=times))

    def work(self, duty, mishap=None):
        """One claim of one duty by a new worker."""
        store, policy = self.world.stepped_store, self.world.settings.policy

        async def worker():
            async with open_services(store, PrometheusMetrics(None), policy) as services:
                # Between here and the claim's commit a stall may let time pass, so the lease is read back.
                for claim in store.claim(duty, 1, LOOK_AHEAD if duty.delivers else 0, policy.lease).claims:
                    lease = self.world.sql("SELECT leased_until FROM duties WHERE token = :t", t=claim.token)
                    process.leased_until = lease[0].leased_until if lease else 0
                    self.takeovers += claim.taken_over
                    next_at = self.time.now() + policy.retry_base
                    with suppress(StoreUnavailable):
                        next_at = await _WORK[duty](services, claim)
                    store.release([Release(claim, next_at)])

        process = Process(lambda: asyncio.run(worker()), *(mishap or ()))
        return self._run(process)

    def settle_down(self):
        """Once the trouble ends, every plan reaches a final state that its history explains."""
        for injection in self.injections:
            injection.clear()
        while self.stalled:
            self.wake_stalled(0, kill=False)
            self.witness.check()
        for _ in range(_ROUNDS_TO_SETTLE):
            self.time.instant += 2 * MINUTE
            for duty in self.duties_to_settle:
                self.work(duty)
                self.witness.check()
            rows = self.witness.rows
            if all(
                row.finished_at and (row.state == "unknown" or not row.retire_at) for row in rows.values()
            ):
                break
        else:
            raise AssertionError(f"G3: work is left for ever: {list(rows.values())}")
        for key, revision in self.holder.entries.items():
            assert (row := rows.get(key.partition(":")[2])), "G3: a plan at the Station has no delivery"
            assert row.state != "sent" or revision > row.revision, "a sent plan was not retired"
        for plan in self.plans:
            if row := rows.get(plan.id):
                assert self._is_explained(plan, row), f"G3: nothing explains {row}"

    def teardown(self):
        try:
            # After a failed step, that failure is the one to report.
            if self.plans and sys.exception() is None:
                self.settle_down()
        finally:
            while self.stalled:
                self.wake_stalled(0, kill=True)
            self.box.stop()
            self.world.store.remove_holder(self.holder_id)

    def _is_explained(self, plan, row):
        limits = self.world.settings
        if row.state == "cancelled":
            return plan.called_off
        if row.state == "expired":
            return row.finished_at > row.due_at + limits.max_late
        if row.reason == "retries_exhausted":
            return row.finished_at > row.frozen_at + limits.retry_for
        if row.reason == REFUSED.reason_code:
            return any(s.event_id == row.event_id and s.answer == "rejected" for s in self.box.submits)
        if row.reason == "duplicate_conflict":
            return any(message.event_id == row.event_id for message in self.holder.messages)
        if row.reason == "poison":
            return self.takeovers >= 5
        return row.state == "sent" or (row.state == "unknown" and plan.called_off)

    def _plan(self, pick):
        return self.plans[-1 - pick % len(self.plans)]

    def _withdraw_unless_due(self, plan):
        """Answers whether the plan is still at the Station."""
        value = self.holder.app.read(plan.id)
        if value and self.time.now() < parse_timestamp(value["send_at"]):
            plan.withdrawn.add(value["message_payload"]["content"]["body"])
        return value is not None

    def _command(self, plan, command, mishap=None):
        for delivery in self.world.views.matching(plan.id, self.holder_id):
            self._start(lambda delivery=delivery: command(delivery), mishap)

    def _start(self, work, mishap=None):
        self._run(Process(work, *(mishap or ())))

    def _run(self, process):
        process.proceed()
        if not process.is_done:
            self.stalled.append(process)
        return process
