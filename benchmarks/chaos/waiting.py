"""How long messages waited without a reason. Like the checker, it shares no code with the product.

A message waits from when it is due, known to the fleet and first in its Strand, until its commit. It has a
reason while its Station's allowance is used up, or while a fault that may hurt it lasts or is recovered from.
Waits are in milliseconds of the gauge's time.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import inf

from benchmarks.chaos.evidence import Blow, Evidence, Intent, Moment, Traffic

# The longest that the stage's retry budget holds a holder back. Leases and restarts take less.
RECOVERY = 15_000
# A message's requests are all booked before the first leaves, and their window runs from the last answer.
# One that backs up an epoch's root makes ten in a row, and so takes this long at the stage's latency.
_BOOKED_FOR = 1000
# The rest may be kept for grants, commands and upkeep, or be too little for the next message.
_USED_UP = 0.75


@dataclass(frozen=True, slots=True)
class Wait:
    plan_id: str
    # Whether it fell due before the previous message of its Strand had gone.
    was_queued: bool
    for_allowance: int
    idle: int
    # The part of `idle` in which a fault was aimed at somebody else.
    idle_as_neighbour: int


def waits_by_strand(evidence: Evidence) -> Iterator[list[Wait]]:
    """A plan that was changed in flight is left out, since its due time is in doubt."""
    moments, instants = evidence.moments, [moment.at for moment in evidence.moments]
    stations = {holder: n for n, traffic in enumerate(evidence.traffic) for holder in traffic.holders}
    has_room = [[_has_room(traffic, at) for at in instants] for traffic in evidence.traffic]
    is_used_up = [[_is_used_up(traffic, at) for at in instants] for traffic in evidence.traffic]
    lasting, excusing = _blows_by_moment(evidence.blows, moments)

    for turns in _turns_by_strand(evidence):
        waits, previous = [], -inf
        for intent, committed_at in turns:
            if intent.action is None and (row := evidence.rows.get(intent.plan_id)):
                due, station = max(intent.original.send_at, row.discovered_at), stations[intent.holder]
                judged = [
                    n
                    for n in range(
                        bisect_right(instants, max(due, previous)), bisect_right(instants, committed_at)
                    )
                    if not any(blow.may_hurt(station, intent.holder) for blow in excusing[n])
                ]
                idle = [n for n in judged if has_room[station][n]]
                waits.append(
                    Wait(
                        intent.plan_id,
                        was_queued=due < previous,
                        for_allowance=sum(moments[n].worth for n in judged if is_used_up[station][n]),
                        idle=sum(moments[n].worth for n in idle),
                        idle_as_neighbour=sum(moments[n].worth for n in idle if lasting[n]),
                    )
                )
            previous = committed_at
        yield waits


def requests_within(traffic: Traffic, length: int, until: int) -> int:
    return bisect_right(traffic.arrivals, until) - bisect_right(traffic.arrivals, until - length)


def _is_used_up(traffic: Traffic, at: int) -> bool:
    holding_a_place = requests_within(traffic, traffic.window + 2 * _BOOKED_FOR, at + _BOOKED_FOR)
    return holding_a_place >= traffic.limit * _USED_UP


def _has_room(traffic: Traffic, at: int) -> bool:
    """After a 429 there is no telling: the fleet keeps to a limit that it learns, which may be lower."""
    return not _is_used_up(traffic, at) and not (traffic.refusals and traffic.refusals[0] <= at)


def _blows_by_moment(
    blows: Sequence[Blow], moments: Sequence[Moment]
) -> tuple[list[list[Blow]], list[list[Blow]]]:
    """Those that last at each moment, and those that last or are being recovered from."""
    instants = [moment.at for moment in moments]
    elapsed = [0, *accumulate(moment.worth for moment in moments)]
    lasting: list[list[Blow]] = [[] for _ in moments]
    excusing: list[list[Blow]] = [[] for _ in moments]
    for blow in blows:
        first, over = bisect_left(instants, blow.began_at), bisect_right(instants, blow.ended_at)
        for present in lasting[first:over]:
            present.append(blow)
        for present in excusing[first : bisect_left(elapsed, elapsed[over] + RECOVERY)]:
            present.append(blow)
    return lasting, excusing


def _turns_by_strand(evidence: Evidence) -> Iterator[list[tuple[Intent, float]]]:
    """Plans in the order of their commits. One that should have had a commit and has none waits for ever."""
    committed = {message.text: message.committed_at * 1000 for message in evidence.messages}
    strands = defaultdict(list)
    for intent in sorted(evidence.intents, key=lambda intent: (intent.original.send_at, intent.plan_id)):
        at = min(committed.get(version.text, inf) for version in (intent.original, intent.edited) if version)
        if at < inf or intent.action is None:
            strands[intent.strand_id].append((intent, at))
    return (sorted(turns, key=lambda turn: turn[1]) for turns in strands.values())
