"""In real time and on PostgreSQL. tests/simulation has the same at full size, on a virtual clock."""

import time

import pytest

from tests.support.waiting import wait_until


@pytest.mark.parametrize("advertised", [True, False])
def test_two_engines_send_a_peak_that_takes_several_windows(make_rig, postgres_url, make_box, advertised):
    rig = make_rig(postgres_url)
    box = make_box(rate_limit=10_000, rate_window=2, advertise_limit=advertised)
    holders = [rig.enrol(box, f"holder{number}") for number in range(40)]
    for holder in holders:
        holder.app.schedule("Good morning", time.time())
    rig.sync()
    box.set_rate_limit(30)

    rig.start()
    rig.start()
    wait_until(lambda: all(holder.messages for holder in holders), 150, "every message")

    assert [len(holder.messages) for holder in holders] == [1] * 40


def test_a_damaged_ledger_stops_nobody(any_rig, box):
    alice = any_rig.enrol(box)
    alice.app.schedule("Good morning", time.time())
    any_rig.sql("""UPDATE stations SET allowance = '{"slots": 7'""")

    any_rig.start()

    assert wait_until(lambda: alice.messages, 30, "the message")[0].text == "Good morning"
