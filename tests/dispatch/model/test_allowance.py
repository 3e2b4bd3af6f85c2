from collections import deque

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dispatch.model.allowance import Ask, Demand, Ledger, PacerReport, Priority, Receipt
from dispatch.model.learning import RateRefusal
from dispatch.model.stations import RateLimit
from dispatch.when.durations import DAY, HOUR, MINUTE, SECOND

LIMIT = RateLimit(100, MINUTE)
NINE = 1_800_000_000_000


def ask(ledger, priority, requests, now=NINE, times=1, limit=LIMIT, held_until=0):
    return ledger.serve(PacerReport(limit, [Ask(priority, requests)] * times), held_until, now)


def admitted(outlook):
    return sum(count or 0 for count in outlook.booked)


def spend(ledger, count, now, limit=LIMIT):
    """Asks for single requests of deliveries, and reports them as answered. Returns how many there were."""
    outlook = ask(ledger, Priority.DELIVERY, 1, now, count, limit)
    booked = admitted(outlook)
    spent = booked if outlook.limit else count
    ledger.serve(
        PacerReport(limit, receipts=[Receipt(Priority.DELIVERY, outlook.slot, booked, spent, now)]), 0, now
    )
    return spent


def test_a_delivery_gets_all_its_requests_or_none():
    outlook = ask(Ledger(), Priority.DELIVERY, 4, times=30)

    assert outlook.booked == [4] * 23 + [None] * 7


def test_a_small_ask_does_not_overtake_a_large_one_that_was_refused():
    asks = [Ask(Priority.DELIVERY, requests) for requests in (90, 10, 1)]

    assert Ledger().serve(PacerReport(LIMIT, asks), 0, NINE).booked == [90, None, None]


@pytest.mark.parametrize("earlier", [Priority.UPKEEP, Priority.SYNC])
def test_less_urgent_work_leaves_room_for_every_look_up_that_is_coming(earlier):
    ledger = Ledger(demand=Demand(lookups=66))

    assert admitted(ask(ledger, earlier, 1, times=100)) == 24
    assert admitted(ask(ledger, Priority.LOOKUP, 1, NINE + 15 * SECOND, times=66)) == 66


def test_an_ask_that_no_window_could_hold_gets_a_whole_window():
    assert ask(Ledger(), Priority.DELIVERY, 500).booked == [95]


def test_what_goes_unused_comes_back():
    ledger = Ledger()
    outlook = ask(ledger, Priority.DELIVERY, 95)

    ledger.serve(
        PacerReport(LIMIT, receipts=[Receipt(Priority.DELIVERY, outlook.slot, 95, 15, NINE)]), 0, NINE
    )

    assert admitted(ask(ledger, Priority.DELIVERY, 1, times=100)) == 80


def test_what_a_dead_process_booked_comes_back_after_a_window():
    ledger = Ledger()
    ask(ledger, Priority.DELIVERY, 95)

    opens_at = ask(ledger, Priority.DELIVERY, 2).closed[Priority.DELIVERY][1]

    assert NINE + MINUTE < opens_at < NINE + MINUTE + 3 * SECOND
    assert ask(ledger, Priority.DELIVERY, 2, opens_at - 1).booked == [None]
    assert ask(ledger, Priority.DELIVERY, 2, opens_at).booked == [2]


def test_deliveries_leave_room_for_commands_and_those_for_grants():
    ledger = Ledger()

    urgent = (Priority.DELIVERY, Priority.COMMAND, Priority.GRANT)
    assert [admitted(ask(ledger, priority, 1, times=100)) for priority in urgent] == [95, 3, 2]


def test_deliveries_leave_room_for_all_the_grants_that_are_pressing():
    assert admitted(ask(Ledger(demand=Demand(grants=30)), Priority.DELIVERY, 1, times=100)) == 70


@pytest.mark.parametrize(("due", "room"), [(0, 40), (40, 15), (48, 0)])
def test_sync_gets_only_what_the_coming_deliveries_will_leave(due, room):
    assert admitted(ask(Ledger(demand=Demand(deliveries=due)), Priority.SYNC, 1, times=100)) == room


def test_upkeep_leaves_the_rest_of_a_window_to_deliveries_that_are_due():
    ledger = Ledger(demand=Demand(deliveries=20, overdue=20))
    spend(ledger, 50, NINE)

    assert admitted(ask(ledger, Priority.UPKEEP, 1, times=100)) == 5


def test_a_backlog_that_lasts_sets_a_small_share_aside():
    ledger = Ledger(demand=Demand(deliveries=1000))
    shares = []
    for now in range(NINE, NINE + 4 * 65 * SECOND, 65 * SECOND):
        kinds = (Priority.DELIVERY, Priority.UPKEEP, Priority.SYNC)
        shares.append([admitted(ask(ledger, priority, 1, now, times=100)) for priority in kinds])

    assert shares == [[95, 0, 0], [95, 0, 0], [90, 2, 3], [90, 2, 3]]


def test_only_a_grant_passes_a_hold():
    booked = {priority: admitted(ask(Ledger(), priority, 1, held_until=NINE + 1)) for priority in Priority}

    assert booked == dict.fromkeys(Priority, 0) | {Priority.GRANT: 1}


def test_bookings_of_a_clock_that_was_fast_are_forgotten():
    ledger = Ledger()
    spend(ledger, 95, NINE + 2 * HOUR)

    assert spend(ledger, 95, NINE) == 95


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.integers(10, 300),
    st.lists(
        st.tuples(
            st.integers(0, 40 * SECOND), st.sampled_from(Priority), st.integers(1, 4), st.integers(0, 2000)
        ),
        max_size=30,
    ),
)
def test_no_window_holds_more_than_the_limit_wherever_it_begins(requests, steps):
    limit, ledger, now, counted = RateLimit(requests, MINUTE), Ledger(), NINE, deque()
    for pause, priority, size, transit in steps:
        outlook = ask(ledger, priority, size, now := now + pause, 100, limit)
        booked, now = admitted(outlook), now + transit
        ledger.serve(
            PacerReport(limit, receipts=[Receipt(priority, outlook.slot, booked, booked, now)]), 0, now
        )
        counted.extend([now] * booked)
        assert sum(at > now - MINUTE for at in counted) <= requests


def refuse(ledger, now, wait):
    return ledger.serve(PacerReport(None, refusal=RateRefusal(wait, is_named=True)), 0, now).held_until


def taught():
    """A ledger whose Station took 100 requests in the minute from nine, and then refused."""
    ledger = Ledger()
    refuse(ledger, NINE - 20 * SECOND, 20 * SECOND)
    spend(ledger, 100, NINE + SECOND, None)
    refuse(ledger, NINE + 2 * SECOND, 58 * SECOND)
    ledger.serve(PacerReport(None), 0, NINE + MINUTE)
    return ledger


def test_one_refusal_holds_the_station_and_teaches_nothing():
    ledger = Ledger()

    assert refuse(ledger, NINE, 20 * SECOND) == NINE + 20 * SECOND
    assert ledger.serve(PacerReport(None), 0, NINE + MINUTE).limit is None


def test_a_second_refusal_shows_the_limit_and_its_window():
    assert taught().limit(None) == LIMIT


def test_refusals_that_name_no_wait_lower_the_limit_once_however_long_they_go_on():
    ledger, now = taught(), NINE + 5 * MINUTE
    spend(ledger, 80, now, None)

    for second in range(1, 30, 3):
        refusal = RateRefusal(SECOND, is_named=False)
        held_until = ledger.serve(PacerReport(None, refusal=refusal), 0, now + second * SECOND).held_until
        ledger.serve(PacerReport(None), 0, held_until)

    assert ledger.limit(None).requests == 80


def test_a_learnt_limit_that_is_used_up_is_raised_ever_faster():
    ledger = taught()

    sent = [spend(ledger, 1000, NINE + (2 + turn) * 61 * SECOND, None) for turn in range(8)]

    assert sent == sorted(sent)
    assert sent[0] <= 100 < 150 < sent[-1]


def test_a_limit_that_was_refused_again_is_remembered_until_the_same_hour_tomorrow():
    ledger = taught()
    spend(ledger, 100, NINE + 61 * SECOND, None)
    refuse(ledger, NINE + 62 * SECOND, 58 * SECOND)
    ledger.serve(PacerReport(None), 0, NINE + 2 * MINUTE)

    assert ledger.serve(PacerReport(None), 0, NINE + DAY).limit is not None
    assert ledger.serve(PacerReport(None), 0, NINE + 2 * DAY).limit is None


def misled():
    """Two stray refusals at a quiet Station."""
    ledger = Ledger()
    refuse(ledger, NINE - SECOND, SECOND)
    spend(ledger, 8, NINE + SECOND, None)
    refuse(ledger, NINE + 59 * SECOND, SECOND)
    assert ledger.serve(PacerReport(None), 0, NINE + MINUTE).limit == RateLimit(10, MINUTE)
    return ledger


def test_what_stray_refusals_taught_is_outgrown_in_six_windows():
    ledger = misled()

    sent = [spend(ledger, 1000, NINE + (2 + turn) * 61 * SECOND, None) for turn in range(6)]

    assert sent[-1] >= 300


def test_what_stray_refusals_taught_is_forgotten_after_an_hour():
    assert misled().serve(PacerReport(None), 0, NINE + HOUR + MINUTE).limit is None


def test_the_lower_of_a_learnt_and_an_advertised_limit_counts():
    assert taught().limit(RateLimit(300, MINUTE)) == LIMIT
    assert taught().limit(RateLimit(50, MINUTE)) == RateLimit(50, MINUTE)
