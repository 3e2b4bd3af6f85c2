"""One campaign from start to finish: enrol, write the plans, play changes and faults, drain, check."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.chaos.checker import Findings, Violation, check
from benchmarks.chaos.evidence import Evidence
from benchmarks.chaos.havoc import Fault, Havoc, Kind, deal_faults
from benchmarks.chaos.interrupts import stop_if_interrupted
from benchmarks.chaos.people import People, now
from benchmarks.chaos.script import Part, write_script
from benchmarks.chaos.stage import Stage, open_stage

# The pace, in milliseconds, at which two cores keep up.
_PER_PLAN = 8
_PER_FAULT = 750
_SHORTEST_SPAN = 3000
# For writing the plans and for the fleet to find them.
_LEAD = 3000
_LEAD_PER_PLAN = 2
# How long faults may go on after the last cue.
_AFTERMATH_SECONDS = 3
_STARTUP_SECONDS = 120
_DRAIN_SECONDS = 60
_DRAIN_ROUNDS = 10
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
    kinds: Sequence[Kind] = tuple(Kind)
    broken: Violation | None = None

    @property
    def span(self) -> int:
        return max(_SHORTEST_SPAN, self.plans * _PER_PLAN, self.faults * _PER_FAULT)


@dataclass(frozen=True, slots=True)
class Outcome:
    evidence: Evidence
    findings: Findings
    dealt: Counter[Kind]
    hit: Counter[Kind]
    drained: bool
    # Workers and beats that exited by themselves.
    deaths: int
    complaints: Counter[str]
    seconds: float


def run(campaign: Campaign, folder: Path) -> Outcome:
    """The fleet's logs are left in `folder`."""
    began = time.monotonic()
    parts = write_script(campaign.seed, campaign.plans, campaign.holders, campaign.span)
    faults = deal_faults(campaign.seed, campaign.faults, campaign.span, campaign.kinds)
    with open_stage(folder, campaign.broken) as stage:
        people = People(stage)
        for _ in range(campaign.holders):
            stop_if_interrupted()
            people.enrol()
        if not _supervise(stage, _STARTUP_SECONDS, partial(_is_at_work, stage), every=0.5):
            raise RuntimeError(f"the fleet did not start:\n{stage.workers[0].process.err}")

        # A machine that was slow to get this far will be slow to find the plans too.
        lead = max(_LEAD, int((time.monotonic() - began) * 1000 / 2))
        start = now() + lead + campaign.plans * _LEAD_PER_PLAN
        for part in sorted(parts, key=lambda part: part.due):
            stop_if_interrupted()
            if part.written_at is None:
                people.write(part, start)

        hit = _play(stage, people, parts, faults, start)

        drained = _drain(stage, people)
        stage.stop_fleet()
        evidence = people.evidence()
        return Outcome(
            evidence,
            check(evidence),
            Counter(fault.kind for fault in faults),
            hit,
            drained,
            sum(post.deaths for post in stage.posts),
            stage.complaints(),
            time.monotonic() - began,
        )


def _play(
    stage: Stage, people: People, parts: Sequence[Part], faults: Sequence[Fault], start: int
) -> Counter[Kind]:
    havoc = Havoc(stage)
    # Apart, so that a command which waits on a hanging Station makes no other device late.
    apps, commands, strikes = pools = [ThreadPoolExecutor(n) for n in (1, _COMMANDS_AT_ONCE, _FAULTS_AT_ONCE)]
    cues: list[tuple[int, ThreadPoolExecutor, Callable[[], Any]]] = []
    for part in parts:
        if part.written_at is not None:
            cues.append((part.written_at, apps, partial(people.write, part, start)))
        if part.change:
            pool = commands if part.change.action.is_command else apps
            cues.append((part.change.at, pool, partial(people.change, part)))
    cues += [(fault.at, strikes, partial(_strike, havoc, fault)) for fault in faults]

    played: list[Future[Kind | None]] = []
    try:
        for at, pool, act in sorted(cues, key=lambda cue: cue[0]):
            _supervise(stage, (start + at - now()) / 1000)
            played.append(pool.submit(act))
        _supervise(stage, (start + max(part.due for part in parts) - now()) / 1000)
        _supervise(stage, _AFTERMATH_SECONDS, lambda: all(future.done() for future in played))
        havoc.calm()
        _supervise(stage, _DRAIN_SECONDS, lambda: all(future.done() for future in played))
    finally:
        havoc.calm()
        for pool in pools:
            pool.shutdown(wait=False, cancel_futures=True)
        for pool in pools:
            pool.shutdown()
    return Counter(kind for future in played if (kind := future.result()))


def _strike(havoc: Havoc, fault: Fault) -> Kind | None:
    return fault.kind if havoc.strike(fault) else None


def _drain(stage: Stage, people: People) -> bool:
    """Only a fleet that has come to a halt is given up on early, so that slow is not taken for lost."""
    for _ in range(_DRAIN_ROUNDS):
        before = stage.query(_PROGRESS)
        if _supervise(stage, _DRAIN_SECONDS, partial(_is_drained, stage, people), every=1):
            return True
        if stage.query(_PROGRESS) == before:
            break
    return False


def _is_at_work(stage: Stage) -> bool:
    unsynced = stage.query("SELECT 1 FROM holders WHERE last_success_at IS NULL LIMIT 1")
    return not unsynced and all(post.has_started for post in stage.posts)


def _is_drained(stage: Stage, people: People) -> bool:
    known = {plan_id for (plan_id,) in stage.query("SELECT id FROM deliveries")}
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
