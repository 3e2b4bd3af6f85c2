"""Pausing the fleet or one Station."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from dispatch.commands import pausing
from dispatch.model.claims import Duty
from dispatch.model.deliveries import Kind, State
from dispatch.model.stations import RateLimit
from dispatch.pipeline import steps
from persistence.store.allowance import _count_demand
from sandbox import WebhookReceiver
from tests.support.commands import HOUR, refuse, succeed, use_webhook
from tests.support.pipeline import after_release, ago, gate, reach, stop_while_frozen, submitted, texts
from tests.support.waiting import wait_until
from worker.fleet.metrics import FleetCollector


@pytest.fixture
def rig(make_rig, any_url):
    return make_rig(any_url)


@pytest.fixture
def background():
    with ThreadPoolExecutor(1) as threads:
        yield threads.submit


def let_claims_pass(rig):
    """Until the engine has looked for messages to send several times more."""
    looks = []
    rig.hooks.after["claim"].append(lambda duty, *_: duty is Duty.SEND and looks.append(duty))
    wait_until(lambda: len(looks) >= 3, what="three claims")


def gauges(rig):
    samples = (sample for family in FleetCollector(rig.views).collect() for sample in family.samples)
    return {
        (sample.name.removeprefix("sendlater_"), *sample.labels.values()): sample.value for sample in samples
    }


def test_a_pause_holds_messages_and_pins_while_sync_and_reminders_go_on(rig, box):
    alice = rig.enrol(box)
    with WebhookReceiver() as receiver:
        use_webhook(rig, receiver)
        succeed(rig, "pause")
        rig.start()
        plan_id = alice.app.schedule("held", ago(1))
        alice.app.remind(alice.strand_id, ago(1), "a note")
        pin = succeed(rig, "pin", "add", alice.strand_id, "--in", alice.realm_id)["id"]

        wait_until(lambda: receiver.received and rig.delivery(plan_id), what="the reminder and the plan")
        let_claims_pass(rig)
    assert box.submits == []

    assert succeed(rig, "resume")["overdue"] == 2
    rig.wait_for(plan_id, State.SENT)
    rig.wait_for(pin, State.SENT)
    assert texts(alice) == ["held"]


def test_one_stations_pause_leaves_the_others_and_outlasts_the_fleets(rig, box, make_box):
    alice, bob = rig.enrol(box), rig.enrol(make_box(), "bob")
    held, free = alice.app.schedule("held", ago(1)), bob.app.schedule("free", ago(1))
    rig.sync()
    succeed(rig, "pause", "--station", box.url + "/")
    succeed(rig, "pause")
    assert succeed(rig, "resume", "--station", box.url, "--dry-run")["overdue"] == 0
    rig.start()

    resumed = succeed(rig, "resume")

    assert (resumed["overdue"], [each["station_url"] for each in resumed["paused"]["stations"]]) == (
        1,
        [box.url],
    )
    rig.wait_for(free, State.SENT)
    let_claims_pass(rig)
    assert box.submits == []
    succeed(rig, "resume", "--station", box.url)
    rig.wait_for(held, State.SENT)


@pytest.mark.parametrize("step", ["freeze", "open_attempts"])
def test_work_that_is_already_in_hand_does_not_leave(rig, box, background, step):
    plan_id = rig.enrol(box).app.schedule("in hand", ago(1))
    if step == "open_attempts":
        stop_while_frozen(rig, box, plan_id)
    before, parked = submitted(box), rig.pause("before", step)
    rig.start()
    parked.wait()

    paused = background(rig.client.pause)
    wait_until(rig.views.pauses, what="the pause to be stored")
    parked.resume()
    paused.result()

    let_claims_pass(rig)
    assert submitted(box) == before
    rig.client.resume()
    rig.wait_for(plan_id, State.SENT)


def test_a_pause_returns_only_after_a_submit_that_was_already_on_record(rig, box, background):
    alice = rig.enrol(box)
    first, second = alice.app.schedule("first", ago(2)), alice.app.schedule("second", ago(1))
    rig.sync()
    parked, in_flight = rig.pause("after", "freeze"), gate(box)
    rig.start()
    parked.wait()

    paused = background(rig.client.pause)
    wait_until(rig.views.pauses, what="the pause to be stored")
    parked.resume()
    reach(in_flight)
    assert not paused.done()
    in_flight.open()
    paused.result()

    assert (rig.delivery(first).state, rig.delivery(second).state) == (State.SENT, State.SCHEDULED)
    assert submitted(box) == ["first"]


def test_a_worker_that_wakes_after_the_pause_has_returned_submits_nothing(
    make_rig, any_url, box, monkeypatch
):
    for module in (pausing, steps):
        monkeypatch.setattr(module, "ATTEMPT_LIFETIME", 500)
    rig = make_rig(any_url, request_timeout="1s")
    plan_id = rig.enrol(box).app.schedule("stalled", ago(1))
    parked = rig.pause("after", "freeze")
    rig.start()
    parked.wait()

    rig.client.pause()
    released = after_release(rig)
    parked.resume()

    assert released.wait(30)
    assert (box.submits, rig.delivery(plan_id).reason) == ([], "worker_stalled")
    rig.client.resume()
    rig.wait_for(plan_id, State.SENT)


def test_what_is_held_takes_none_of_the_allowance_and_is_not_called_overdue(rig, box):
    alice = rig.enrol(box)
    alice.app.schedule("late", ago(120))
    rig.sync()

    def demand():
        with rig.store.database.transaction() as tx:
            return _count_demand(tx, rig.store.station_id(box.url), RateLimit(300, 60_000), tx.now).deliveries

    assert (demand(), gauges(rig)["oldest_due_age_seconds",] >= 120) == (1, True)
    succeed(rig, "pause", "--station", box.url)

    found = gauges(rig)
    assert (demand(), found["oldest_due_age_seconds",]) == (0, 0)
    assert (found["paused", "fleet"], found["paused", "station"]) == (0, 1)
    assert succeed(rig, "status")["held_by_pauses"] == 1
    assert f"{box.url}, since" in rig.cli("status").out
    [finding] = [each for each in rig.cli("doctor", "--json").json["items"] if each["check"] == "pause"]
    assert (finding["health"], f"resume --station {box.url}" in finding["mend"]) == ("warning", True)


def test_resume_says_what_is_overdue_and_what_expires(rig, box):
    alice = rig.enrol(box)
    for at in (ago(25 * HOUR), ago(HOUR), time.time() + HOUR):
        alice.app.schedule(f"at {at}", at)
    rig.sync()
    since = succeed(rig, "pause")["paused"]["fleet_since"]
    assert succeed(rig, "pause")["paused"]["fleet_since"] == since

    assert "Overdue: 2, by up to" in rig.cli("resume", "--dry-run").out
    resumed = succeed(rig, "resume")

    assert (resumed["was_paused"], resumed["overdue"], resumed["expiring"]) == (True, 2, 1)
    assert succeed(rig, "resume")["was_paused"] is False
    rig.start()
    expected = [State.EXPIRED, State.SENT, State.SCHEDULED]
    wait_until(lambda: [each.state for each in rig.deliveries(Kind.SEND)] == expected)


def test_a_station_that_is_not_known_is_refused(rig, box):
    rig.enrol(box)

    refuse(rig, 2, "No holder's Station is at", "pause", "--station", "https://station.example")
    refuse(rig, 2, "--station is not valid", "pause", "--station", "")

    assert (bool(rig.views.pauses()), succeed(rig, "audit")["items"]) == (False, [])


def test_running_the_fleet_is_audited_and_a_removal_outlives_its_holder(rig, box):
    rig.enrol(box)
    rig.enrol(box, "bob")
    for words in (
        "pause",
        f"resume --station {box.url}",
        "resume --dry-run",
        "holder pause alice",
        "holder resume alice",
        "channel set webhook https://hooks.example/private --holder alice",
        "channel clear --holder alice",
        "prune",
        "keys rotate",
        "holder remove bob",
    ):
        succeed(rig, *words.split())

    entries = succeed(rig, "audit")["items"][::-1]

    assert [(each["command"], each["holder"]) for each in entries] == [
        ("pause", None),
        ("resume", None),
        ("holder pause", "alice"),
        ("holder resume", "alice"),
        ("channel set", "alice"),
        ("channel clear", "alice"),
        ("prune", None),
        ("keys rotate", None),
        ("holder remove", "bob"),
    ]
    assert all(each["confirmed"] and each["actor"] for each in entries)
    assert (entries[1]["detail"], "private" in str(entries)) == (box.url, False)
