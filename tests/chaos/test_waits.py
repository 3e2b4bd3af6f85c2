"""The checker on made-up waits: which of them count as a stall or a late neighbour, and which are excused."""

from dataclasses import replace

import pytest

from benchmarks.chaos.checker import Violation, check
from benchmarks.chaos.evidence import Blow, Effect, Evidence, Intent, Moment, Row, Traffic, Version
from benchmarks.chaos.script import Action
from benchmarks.chaos.waiting import RECOVERY
from sandbox import Message

DUE = 40_000
END = 100_000
STALLED = {Violation.STALLED: 1}
LATE = {Violation.NEIGHBOUR_LATE: 1}
AT_OTHERS = [{"holder": "bob"}, {"station": 1}]
AT_ALICE = [{"holder": "alice"}, {"station": 0}, {}]


def moments(worth=100):
    return [Moment(at, worth) for at in range(100, END, 100)]


def traffic(a_second=0, refusals=()):
    """Alice and Bob's Station allows 25 requests a second. The other one is always full."""
    arrivals = [at for at in range(0, END, 1000) for _ in range(a_second)]
    return [
        Traffic(frozenset({"alice", "bob"}), 100, 4000, arrivals, refusals),
        Traffic(frozenset({"carol"}), 100, 4000, range(END), []),
    ]


def counts(*late_by, apart=0, found_at=0, action=None, **changes):
    """Of Alice's plans for one Strand, which fall due `apart`. One that is late by None was never sent."""
    effect = action and Effect.OPEN
    intents = [
        Intent(str(n), "alice", "general", Version(str(n), DUE + n * apart), action, effect)
        for n in range(len(late_by))
    ]
    messages = [
        Message("", "", "general", intent.plan_id, 0, (intent.original.send_at + late) / 1000, b"", "worker")
        for intent, late in zip(intents, late_by, strict=True)
        if late is not None
    ]
    rows = {intent.plan_id: Row("sent", None, found_at, DUE, None, []) for intent in intents}
    evidence = Evidence(intents, rows, [], messages, frozenset(), traffic(), [], moments())
    found = check(replace(evidence, **changes))
    return {violation: len(found[violation]) for violation in (*STALLED, *LATE) if found[violation]}


@pytest.mark.parametrize(("late_by", "expected"), [(3500, {}), (3600, STALLED), (None, STALLED)])
def test_a_due_message_at_an_idle_station_stalls(late_by, expected):
    assert counts(late_by) == expected


@pytest.mark.parametrize(("a_second", "expected"), [(12, STALLED), (13, {})])
def test_a_wait_is_excused_while_most_of_the_allowance_is_used(a_second, expected):
    assert counts(30_000, traffic=traffic(a_second)) == expected


@pytest.mark.parametrize(("filled_after", "expected"), [(4600, {}), (4700, STALLED)])
def test_requests_hold_their_places_from_a_second_before_they_arrive(filled_after, expected):
    [ours, other] = traffic()
    filled = replace(ours, arrivals=[DUE + filled_after] * ours.limit)
    assert counts(8000, traffic=[filled, other]) == expected


@pytest.mark.parametrize(("refused_at", "expected"), [(0, {}), (DUE + 5000, STALLED)])
def test_a_station_is_judged_until_its_first_429(refused_at, expected):
    assert counts(30_000, traffic=traffic(refusals=[refused_at])) == expected


def test_a_long_backlog_that_moves_is_no_stall():
    assert counts(*range(1000, 30_000, 1000)) == {}


def test_a_backlog_that_trickles_is_a_stall_although_no_single_wait_would_be():
    assert counts(2500, 5000, 7500) == STALLED
    assert counts(2500, 2500, 2500, apart=10_000) == {}


def test_the_wait_begins_when_the_fleet_finds_the_plan():
    assert counts(10_000, found_at=DUE + 9000) == {}
    assert counts(10_000, found_at=DUE + 6000) == STALLED


def test_a_plan_that_was_changed_in_flight_is_not_judged():
    assert counts(30_000, action=Action.CANCEL) == {}


@pytest.mark.parametrize(("late_by", "expected"), [(14_000, {}), (15_000, STALLED)])
def test_an_overloaded_machine_stretches_the_time_allowed_in_proportion(late_by, expected):
    assert counts(late_by, moments=moments(worth=25)) == expected


@pytest.mark.parametrize("aim", AT_ALICE, ids=str)
def test_a_fault_excuses_those_it_may_hurt_until_they_have_had_time_to_recover(aim):
    blows = [Blow(DUE, DUE + 5000, **aim)]
    assert counts(5000 + RECOVERY + 3000, blows=blows) == {}
    assert counts(5000 + RECOVERY + 4000, blows=blows) == STALLED


def test_a_later_fault_does_not_excuse_an_earlier_stall():
    assert counts(10_000, blows=[Blow(DUE + 4000, DUE + 10_000)]) == STALLED


@pytest.mark.parametrize("aim", AT_OTHERS, ids=str)
@pytest.mark.parametrize(("late_by", "expected"), [(1500, {}), (1600, LATE), (4000, LATE | STALLED)])
def test_a_fault_aimed_at_others_may_not_make_a_neighbour_late(aim, late_by, expected):
    assert counts(late_by, blows=[Blow(DUE, DUE + 5000, **aim)]) == expected


@pytest.mark.parametrize(
    "excuse",
    [
        {"traffic": traffic(a_second=25)},
        {"moments": moments(worth=25)},
        {"blows": [Blow(DUE - 5000, DUE, holder="bob")]},
        {"blows": [Blow(DUE, DUE + 5000, holder="bob"), Blow(DUE - 2000, DUE - 1000)]},
    ],
    ids=["allowance used up", "machine overloaded", "fault over", "fleet recovering"],
)
def test_a_neighbour_who_is_late_for_another_reason_is_not_counted(excuse):
    assert counts(3000, **{"blows": [Blow(DUE, DUE + 5000, holder="bob")]} | excuse) == {}
