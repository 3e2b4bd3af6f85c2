"""One campaign from start to finish: enrol, write the plans, play changes and faults, drain, check."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.chaos.checker import Findings, check
from benchmarks.chaos.evidence import Blow, Evidence, now
from benchmarks.chaos.havoc import (
    STORM_KINDS,
    Fault,
    Havoc,
    Kind,
    deal_faults,
    deal_lull_faults,
    deal_restore_faults,
)
from benchmarks.chaos.interrupts import stop_if_interrupted
from benchmarks.chaos.people import COMMIT_LEAD, People
from benchmarks.chaos.scaling import WINDOW_SECONDS
from benchmarks.chaos.script import STATIONS, Commit, Part, write_lull, write_restore, write_script
from benchmarks.chaos.stage import Stage, open_stage

# The pace, in milliseconds, at which two cores keep up.
_PER_PLAN = 16
_PER_FAULT = 750
_SHORTEST_SPAN = 3000
# Long enough for messages to fall due before the backup, before the restore, during it and after it.
_RESTORE_SPAN = 16_000
_RESTORE_PLANS = 160
# A tight limit, in requests. With its retirement a plan takes about three, so a backlog builds up.
_LIMIT_PER_PLAN = 1.5
_LOWEST_LIMIT = 50
# For writing the plans and for the fleet to find them.
_LEAD = 3000
# For the look-ups to pass a tight limit.
_LEAD_WINDOWS = 1.5
# Writing a plan takes most of this beside a fleet that is mirroring. The Stations share the writer's interpreter,
# so messages that fell due meanwhile would meet timeouts that no fault accounts for.
_LEAD_PER_PLAN = 10
# How long faults may go on after the last cue.
_AFTERMATH_SECONDS = 3
# The same while too few have hit, as when a busy machine is slow to replace a worker.
_LONGEST_AFTERMATH_SECONDS = 40
_STARTUP_SECONDS = 120
_DRAIN_SECONDS = 60
# The tight limits alone hold the default campaign back for over 20 rounds, and a slow machine for longer.
_DRAIN_ROUNDS = 90
_COMMANDS_AT_ONCE = 12
_FAULTS_AT_ONCE = 64

_BUSY = """
    SELECT 1 FROM deliveries
    WHERE kind = 'send' AND (finished_at IS NULL OR (retire_at IS NOT NULL AND state <> 'unknown')) LIMIT 1
"""
_PROGRESS = "SELECT count(*), count(finished_at), count(retire_at) FROM deliveries"


@dataclass(frozen=True, slots=True)
class Campaign:
    seed: int
    plans: int
    holders: int
    faults: int
    kinds: Sequence[Kind] = STORM_KINDS
    broken: str | None = None
    has_lull: bool = True
    has_restore: bool = True

    @property
    def span(self) -> int:
        return max(_SHORTEST_SPAN, self.plans * _PER_PLAN, self.faults * _PER_FAULT)

    @property
    def tight_limit(self) -> int:
        plans_per_window = self.plans / STATIONS * WINDOW_SECONDS * 1000 / self.span
        return max(_LOWEST_LIMIT, int(plans_per_window * _LIMIT_PER_PLAN))


@dataclass(frozen=True, slots=True)
class _Act:
    parts: Sequence[Part]
    faults: Sequence[Fault]
    # How many of the faults have to hit.
    wanted: int


@dataclass(frozen=True, slots=True)
class Outcome:
    evidence: Evidence
    findings: Findings
    dealt: Counter[Kind]
    hit: Counter[Kind]
    commits: Counter[Commit]
    drained: bool
    # Workers and beats that exited by themselves.
    deaths: int
    complaints: Counter[str]
    seconds: float


def run(campaign: Campaign, folder: Path) -> Outcome:
    """The fleet's logs are left in `folder`."""
    began = time.monotonic()
    acts = _write_acts(campaign)
    with open_stage(folder, campaign.tight_limit, campaign.broken) as stage:
        people = People(stage)
        for _ in range(campaign.holders):
            stop_if_interrupted()
            people.enrol()
        stage.harden_stations()
        if not _supervise(stage, _STARTUP_SECONDS, partial(_is_at_work, stage, people), every=0.5):
            raise RuntimeError(f"the fleet did not start:\n{stage.workers[0].process.err}")

        # A machine that was slow to get this far will be slow to find the plans too.
        lead = max(_LEAD, int((time.monotonic() - began) * 1000 / 4))
        blows: list[tuple[Kind, Blow]] = []
        drained = True
        for act in acts:
            start = (
                now() + lead + int(_LEAD_WINDOWS * WINDOW_SECONDS * 1000) + len(act.parts) * _LEAD_PER_PLAN
            )
            for part in sorted(act.parts, key=lambda part: part.due):
                stop_if_interrupted()
                if part.written_at is None:
                    people.write(part, start)
            blows += _play(stage, people, act, start)
            drained &= _drain(stage, people)
        stage.stop_fleet()
        evidence = people.evidence([blow for _, blow in blows])
        return Outcome(
            evidence,
            check(evidence),
            Counter(fault.kind for act in acts for fault in act.faults),
            Counter(kind for kind, _ in blows),
            Counter(kind for kind, _ in people.commits),
            drained,
            sum(post.deaths for post in stage.posts),
            stage.complaints(),
            time.monotonic() - began,
        )


def _write_acts(campaign: Campaign) -> list[_Act]:
    seed, holders, span = campaign.seed, campaign.holders, campaign.span
    storm = _Act(
        write_script(seed, campaign.plans, holders, span),
        deal_faults(seed, campaign.faults, span, campaign.kinds),
        campaign.faults,
    )
    acts = [storm]
    if campaign.has_lull:
        parts = write_lull(seed, campaign.plans, holders, peak=campaign.tight_limit)
        acts.insert(0, _Act(parts, deal_lull_faults(seed, holders), wanted=0))
    if campaign.has_restore:
        # A tight limit rises with the campaign's size, and so may these.
        written, plans = sum(len(act.parts) for act in acts), max(_RESTORE_PLANS, 3 * campaign.tight_limit)
        parts = write_restore(seed, written, plans, holders, _RESTORE_SPAN)
        acts.append(_Act(parts, deal_restore_faults(seed, _RESTORE_SPAN), wanted=1))
    return acts


def _play(stage: Stage, people: People, act: _Act, start: int) -> list[tuple[Kind, Blow]]:
    havoc = Havoc(stage)
    # Apart, so that a command which waits on a hanging Station makes no other device late.
    apps, commands, strikes = pools = [ThreadPoolExecutor(n) for n in (1, _COMMANDS_AT_ONCE, _FAULTS_AT_ONCE)]
    cues: list[tuple[int, ThreadPoolExecutor, Callable[[], Any]]] = []
    for part in act.parts:
        if part.written_at is not None:
            cues.append((part.written_at, apps, partial(people.write, part, start)))
        if part.change:
            pool = commands if part.change.action.is_command else apps
            cues.append((part.change.at, pool, partial(people.change, part)))
        if part.commit:
            cues.append((part.due - COMMIT_LEAD, strikes, partial(people.commit, part)))
    cues += [(fault.at, strikes, partial(_strike, havoc, fault)) for fault in act.faults]

    played: list[Future[tuple[Kind, Blow] | None]] = []

    def is_over() -> bool:
        return all(future.done() for future in played)

    def have_enough_hit() -> bool:
        hit = [struck[0] for future in played if future.done() and (struck := future.result())]
        return len(hit) >= act.wanted and set(hit) == {fault.kind for fault in act.faults}

    try:
        for at, pool, cue in sorted(cues, key=lambda cue: cue[0]):
            _supervise(stage, (start + at - now()) / 1000)
            played.append(pool.submit(cue))
        _supervise(stage, (start + max(part.due for part in act.parts) - now()) / 1000)
        _supervise(stage, _AFTERMATH_SECONDS, is_over)
        _supervise(stage, _LONGEST_AFTERMATH_SECONDS, lambda: is_over() or have_enough_hit())
        havoc.calm()
        _supervise(stage, _DRAIN_SECONDS, is_over)
    finally:
        havoc.calm()
        for pool in pools:
            pool.shutdown(wait=False, cancel_futures=True)
        for pool in pools:
            pool.shutdown()
    return [struck for future in played if (struck := future.result())]


def _strike(havoc: Havoc, fault: Fault) -> tuple[Kind, Blow] | None:
    return (fault.kind, blow) if (blow := havoc.strike(fault)) else None


def _drain(stage: Stage, people: People) -> bool:
    """Only a fleet that has come to a halt is given up on early, so that slow is not taken for lost."""
    for _ in range(_DRAIN_ROUNDS):
        before = stage.query(_PROGRESS)
        if _supervise(stage, _DRAIN_SECONDS, partial(_is_drained, stage, people), every=1):
            return True
        if stage.query(_PROGRESS) == before:
            break
    return False


def _is_at_work(stage: Stage, people: People) -> bool:
    joined = stage.query("SELECT 1 FROM mls_groups WHERE standing = 'joined'")
    unsynced = stage.query("SELECT 1 FROM holders WHERE last_success_at IS NULL LIMIT 1")
    return not unsynced and len(joined) == people.groups and all(post.has_started for post in stage.posts)


def _is_drained(stage: Stage, people: People) -> bool:
    # Asked first to spare the list of ids, and again last, since a plan may be mirrored meanwhile.
    if stage.query(_BUSY):
        return False
    known = {plan_id for (plan_id,) in stage.query("SELECT id FROM deliveries")} | stage.forgotten.keys()
    # The fleet need never hear of a plan that its holder has deleted.
    awaited = (intent for intent in people.intents.values() if intent.action is None or intent.action.edits)
    return all(intent.plan_id in known for intent in awaited) and not stage.query(_BUSY)


def _supervise(
    stage: Stage, seconds: float, until: Callable[[], bool] = lambda: False, every: float = 0.1
) -> bool:
    """Keep the fleet at strength for that long. Answers whether `until` came true first."""
    deadline = time.monotonic() + seconds
    while True:
        stop_if_interrupted()
        stage.supervise()
        if until():
            return True
        if (remaining := deadline - time.monotonic()) <= 0:
            return False
        time.sleep(min(every, remaining))
