"""Workers, commands and enrolment at a Station that demands signed requests."""

import time

from dispatch.model.deliveries import State
from dispatch.model.holders import HolderState
from tests.support.commands import succeed
from tests.support.feed import in_an_hour, wait_until_idle, write_a_page
from tests.support.grants import (
    notices,
    reach_half_life,
    refreshes,
    refusals,
    state_of,
    wait_for_pause,
    wait_for_successor,
)
from tests.support.laptop import Laptop, newcomer
from tests.support.pins import announce, pinned
from tests.support.pipeline import ago, texts, wait_until_retired
from tests.support.waiting import wait_until


def test_every_duty_and_command_works_after_one_refusal(rig, make_box):
    box = make_box(sovereign=True, poll_seconds=300)
    alice = rig.enrol(box)
    write_a_page(alice)
    message, pin, _ = announce(rig, alice)
    later = succeed(rig, "send", "draft", "--strand", alice.strand_id, "--at", "in 1h")["id"]
    succeed(rig, "edit", later, "--at", "in 2h")
    succeed(rig, "cancel", later)
    succeed(rig, "sync")
    rig.start()

    rig.wait_for(pin, State.SENT)
    wait_until_retired(rig, message)
    rig.wait_for(alice.app.schedule("by the feed", in_an_hour()), State.SCHEDULED)
    wait_until(lambda: alice.queue_length < 100, what="the acknowledgement")

    assert pinned(rig, alice.strand_id) == [alice.messages[0].message_id]
    assert f"{box.url} is the one that was recorded" in rig.cli("doctor").out
    assert (len(refusals(box)), rig.results(message), notices(rig)) == (1, ["committed"], [])
    reach_half_life(rig)
    wait_for_successor(rig, alice)


def test_a_submit_refused_for_its_missing_signature_is_an_attempt_that_did_not_land(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("hello", ago(1))
    frozen = rig.pause("after", "freeze")
    rig.start()
    frozen.wait()
    box.set_sovereign(True)
    frozen.resume()

    rig.wait_for(plan_id, State.SENT)

    first, second = box.submits
    assert (first.outcome, second.outcome, second.body) == ("unauthenticated", "committed", first.body)
    assert rig.results(plan_id) == ["unauthorized", "committed"]
    assert (texts(alice), refreshes(box), state_of(rig)) == (["hello"], [], HolderState.ACTIVE)


def test_a_running_worker_follows_the_mode_on_and_off(rig, make_box):
    box = make_box(poll_seconds=300)
    people = [rig.enrol(box, name) for name in ("alice", "bob", "carol")]
    rig.start()
    wait_until_idle(rig, box, len(people))

    for sovereign in (True, False):
        box.set_sovereign(sovereign)
        for plan_id in [person.app.schedule(f"{sovereign}", time.time()) for person in people]:
            rig.wait_for(plan_id, State.SENT)

    assert [texts(person) for person in people] == [["True", "False"]] * 3
    assert (refreshes(box), notices(rig)) == ([], [])


def test_a_dead_grant_still_pauses_its_holder_alone(rig, make_box):
    box = make_box(sovereign=True)
    alice, bob = rig.enrol(box), rig.enrol(box, "bob")
    alice.kill_grant()
    rig.start()

    wait_for_pause(rig)

    rig.wait_for(bob.app.schedule("hello", time.time()), State.SENT)
    assert notices(rig) == ["alice"]


def test_enrolment_pairs_and_unlocks_with_one_login_and_one_refusal(rig, make_box, tmp_path):
    box = make_box(sovereign=True, page_size=1)
    laptop = Laptop(tmp_path / "laptop", newcomer(box))

    bundle = laptop.enrol(box.url)

    assert (len(laptop.logins), len(laptop.codes), len(refusals(box))) == (1, 1, 1)
    assert rig.cli("holder", "add", bundle).status == 0
