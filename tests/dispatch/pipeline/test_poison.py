"""One broken plan among a hundred costs only itself."""

from dataclasses import fields

import pytest

from dispatch.model import entries
from dispatch.model.deliveries import Delivery, Kind, State
from dispatch.model.holders import Coverage
from dispatch.pipeline.message import MessageCourier
from tests.support.pipeline import ago, submitted
from tests.support.waiting import wait_until

OTHERS = [f"message {n}" for n in range(1, 101) if n != 50]


@pytest.fixture
def hundred(rig, roomy_box):
    """The holder, the fiftieth plan and the last. Sending them would use up the usual limit."""
    alice = rig.enrol(roomy_box)
    plan_ids = [alice.app.schedule(f"message {n}", ago(200 - n)) for n in range(1, 101)]
    return alice, plan_ids[49], plan_ids[-1]


def test_a_plan_that_never_decrypts_is_counted_and_kept_and_the_rest_are_sent(rig, roomy_box, hundred):
    alice, broken, last = hundred
    alice.app.write_unreadable(broken)
    rig.start()

    rig.wait_for(last, State.SENT, timeout=90)

    [checkpoint] = rig.sync()
    assert (checkpoint.coverage, checkpoint.unreadable_count) == (Coverage.UNVERIFIED, 1)
    assert (submitted(roomy_box), len(rig.deliveries())) == (OTHERS, 99)
    assert alice.entries[f"ak.scheduled_send.v1:{broken}"] == 2


def test_a_plan_that_makes_the_parser_raise_does_not_hide_the_rest(rig, hundred, monkeypatch):
    _, broken, _ = hundred
    decrypt_value = entries.decrypt_value

    def choke(content, secrets, account, key):
        if key.endswith(broken):
            raise RecursionError
        return decrypt_value(content, secrets, account, key)

    monkeypatch.setattr(entries, "decrypt_value", choke)

    [checkpoint] = rig.sync()

    assert (checkpoint.coverage, len(rig.deliveries())) == (Coverage.UNVERIFIED, 99)


def test_a_plan_whose_stored_copy_is_damaged_fails_and_its_follower_is_sent(rig, box):
    alice = rig.enrol(box)
    broken, follower = alice.app.schedule("broken", ago(2)), alice.app.schedule("follower", ago(1))
    rig.sync()
    rig.sql("UPDATE deliveries SET plan = :noise WHERE id = :id", noise=bytes(80), id=broken)
    rig.start()

    rig.wait_for(follower, State.SENT)

    assert (rig.delivery(broken).state, rig.delivery(broken).reason) == (State.FAILED, "invariant_violation")
    assert submitted(box) == ["follower"]


@pytest.mark.parametrize("kind", Kind)
@pytest.mark.parametrize(
    "stored", [None, b"", b"{", b"[]", b"7", b"{}", b'{"type": "send.failed", "data": 7}']
)
def test_stored_bytes_that_are_no_plan_of_its_kind_read_as_a_damaged_plan(kind, stored):
    columns = dict.fromkeys(field.name for field in fields(Delivery))

    assert Delivery(**columns | {"id": "a", "kind": kind, "stored_plan": stored}).plan is None


@pytest.mark.parametrize(("step", "state"), [("confirm", State.FAILED), ("submit", State.UNKNOWN)])
def test_a_plan_that_raises_three_times_is_given_up_on_and_the_rest_are_sent(
    rig, roomy_box, hundred, monkeypatch, step, state
):
    _, broken, last = hundred
    crashes, real = [], getattr(MessageCourier, step)

    async def choke(self, delivery, *frozen):
        if delivery.id == broken:
            crashes.append(delivery.id)
            raise ZeroDivisionError
        return await real(self, delivery, *frozen)

    monkeypatch.setattr(MessageCourier, step, choke)
    rig.start()

    rig.wait_for(last, State.SENT, timeout=90)

    assert (rig.delivery(broken).state, rig.delivery(broken).reason, len(crashes)) == (state, "poison", 3)
    assert submitted(roomy_box) == OTHERS


def test_a_suspect_whose_claims_lapse_under_a_living_worker_is_no_poison(any_rig, box):
    rig = any_rig
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("innocent", ago(1))
    rig.sync()
    rig.sql("UPDATE deliveries SET takeovers = 2")
    lapses, acquittals = [], []

    def lapse(*_):
        if len(lapses) < 5:
            lapses.append(rig.sql("UPDATE duties SET leased_until = 1 WHERE duty = 'send'"))

    rig.hooks.after["mark_alone"].append(lapse)
    rig.hooks.after["acquit"].append(acquittals.append)
    rig.start()

    wait_until(lambda: rig.delivery(plan_id).state.is_final)
    assert (rig.delivery(plan_id).state, len(lapses), submitted(box)) == (State.SENT, 5, ["innocent"])
    assert acquittals
