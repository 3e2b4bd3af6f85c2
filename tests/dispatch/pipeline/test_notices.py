"""A holder is told once of each thing that went wrong."""

import pytest
from uuid6 import uuid7

from dispatch.channels.sentences import in_words
from dispatch.model.deliveries import Kind, State
from dispatch.model.notices import NoticeType
from dispatch.model.wakeup import WakeUp
from dispatch.pipeline.message import MessageCourier
from sandbox import faults
from tests.support.commands import HOUR, TARGET, heard, refuse, succeed, use_webhook
from tests.support.pipeline import REFUSED, ago, gate, reach, texts
from tests.support.waiting import wait_until

UNKNOWN_STRAND = "ak:strand:A" + "d" * 43


def enrol(rig, box, receiver):
    alice = rig.enrol(box)
    use_webhook(rig, receiver)
    return alice


def notices(rig, receiver):
    return [(kind, data["reason"]) for kind, data in heard(rig, receiver)]


def wait_for_scope_checks(rig):
    due = "SELECT 1 FROM deliveries WHERE scope_due_at <= :now"
    wait_until(lambda: not rig.sql(due, now=rig.store.now()), what="the scopes to be checked")


def test_each_failure_of_a_send_makes_one_notice_that_names_it(any_rig, box, receiver):
    plan_id = enrol(any_rig, box, receiver).app.schedule("refused", ago(9))
    box.inject(REFUSED, times=2)
    any_rig.start()
    any_rig.wait_for(plan_id, State.FAILED)
    any_rig.sync()
    notice = ("send.failed", {"holder": "alice", "id": plan_id, "reason": "capability_denied"})
    assert heard(any_rig, receiver) == [notice]

    succeed(any_rig, "retry", plan_id)

    any_rig.wait_for(plan_id, State.FAILED)
    assert heard(any_rig, receiver) == [notice, notice]


def test_a_send_that_may_have_landed_is_reported_as_unknown(rig, box, receiver):
    plan_id = enrol(rig, box, receiver).app.schedule("lost", ago(9))
    box.inject(faults.DropRequest())
    box.inject(REFUSED)
    rig.start()

    rig.wait_for(plan_id, State.UNKNOWN)
    assert notices(rig, receiver) == [("send.unknown", "capability_denied")]


def test_an_expiry_is_reported_unless_the_plan_was_too_old_when_the_holder_was_added(rig, box, receiver):
    alice = enrol(rig, box, receiver)
    rig.sql("UPDATE holders SET added_at = added_at - :hours", hours=10 * HOUR * 1000)
    for strand_id in (alice.strand_id, alice.add_strand(encrypted=True), UNKNOWN_STRAND):
        alice.app.schedule("ancient", ago(40 * HOUR), strand_id)
    missed = alice.app.schedule("missed", ago(30 * HOUR))
    rig.sync()
    # The scopes are checked first, as they are whenever that duty wins the race.
    rig.sql("UPDATE duties SET due_at = NULL WHERE duty = 'send'")
    rig.start()
    wait_for_scope_checks(rig)

    rig.sql("UPDATE duties SET due_at = 0 WHERE duty = 'send'")

    wait_until(lambda: all(plan.state.is_final for plan in rig.deliveries()), what="every plan to end")
    assert heard(rig, receiver) == [("send.expired", {"holder": "alice", "id": missed, "reason": "too_late"})]


def test_an_unsendable_plan_is_reported_once_while_there_is_still_time(any_rig, box, receiver):
    alice = enrol(any_rig, box, receiver)
    archived = alice.add_strand()
    alice.archive(archived)
    strands = {
        "scope_encrypted": alice.add_strand(encrypted=True),
        "strand_not_active": archived,
        "strand_unresolved": UNKNOWN_STRAND,
    }
    plans = {reason: alice.app.schedule("at risk", ago(-HOUR), strand) for reason, strand in strands.items()}
    alice.app.schedule("fine", ago(-HOUR))
    any_rig.sync()
    any_rig.start()
    wait_for_scope_checks(any_rig)

    for plan_id in plans.values():
        alice.app.edit(plan_id, "still at risk")
    any_rig.sync()
    wait_for_scope_checks(any_rig)

    told = sorted((kind, data["reason"], data["id"]) for kind, data in heard(any_rig, receiver))
    assert told == [("send.at_risk", reason, plan_id) for reason, plan_id in plans.items()]


def test_edits_that_came_after_the_freeze_are_reported_once(rig, box, receiver):
    alice = enrol(rig, box, receiver)
    plan_id = alice.app.schedule("old", ago(9))
    submit = gate(box)
    rig.start()
    reach(submit)

    for text in ("new", "newer"):
        alice.app.edit(plan_id, text)
        rig.sync()
    submit.open()

    rig.wait_for(plan_id, State.SENT)
    assert (notices(rig, receiver), texts(alice)) == ([("send.edited_too_late", "already_frozen")], ["old"])


def test_a_missing_secret_is_one_cause_however_many_entries_it_locks(rig, box, receiver):
    alice = enrol(rig, box, receiver)
    alice.rotate_secret()
    alice.app.schedule("locked", ago(9))
    rig.sync()
    alice.app.remind(TARGET, ago(9))
    rig.sync()
    rig.start()

    assert notices(rig, receiver) == [("holder.secret_stale", "secret_stale")]


def test_notices_go_out_while_the_holder_is_paused_and_reminders_wait(any_rig, box, receiver):
    enrol(any_rig, box, receiver).app.remind(TARGET, ago(9))
    any_rig.sync()
    for _ in range(2):
        succeed(any_rig, "holder", "pause", "alice")
    any_rig.start()

    assert notices(any_rig, receiver) == [("holder.paused", "paused_by_hand")]
    assert any_rig.deliveries(Kind.REMINDER)[0].state == State.SCHEDULED


def test_a_holder_whose_grant_is_dead_is_told_once(rig, box, receiver):
    alice = enrol(rig, box, receiver)
    alice.app.schedule("waits", ago(9))
    rig.sync()
    alice.kill_grant()
    rig.start()

    reason = wait_until(lambda: rig.views.holders()[0].reason, what="the pause")
    assert notices(rig, receiver) == [("holder.paused", reason)]


def test_a_notice_that_fails_begets_none_and_has_no_plan_to_change(rig, box, receiver):
    plan_id = enrol(rig, box, receiver).app.schedule("refused", ago(9))
    box.inject(REFUSED)
    receiver.fail_next(410)
    rig.start()
    rig.wait_for(plan_id, State.FAILED)

    assert heard(rig, receiver) == []
    [notice] = rig.deliveries(Kind.NOTICE)
    assert (notice.state, notice.reason) == (State.FAILED, "http_410")
    refuse(rig, 2, "is a notice", "cancel", notice.id)


@pytest.mark.system
@pytest.mark.parametrize(
    ("trouble", "notice"),
    [
        ("never_opens", ("entry.unreadable", "entry_unreadable")),
        ("stops_opening", ("entry.unreadable", "entry_unreadable")),
        ("raises", ("send.failed", "poison")),
    ],
)
def test_one_broken_plan_in_a_hundred_makes_one_notice(
    rig, roomy_box, receiver, monkeypatch, trouble, notice
):
    alice, confirm = enrol(rig, roomy_box, receiver), MessageCourier.confirm
    ids = [f"ak:scheduled_send:{uuid7()}" for _ in range(100)]
    for number, plan_id in enumerate(ids):
        alice.app.schedule(str(number), ago(200 - number), plan_id=plan_id)

    async def choke(self, delivery):
        if delivery.id == ids[49]:
            raise ValueError
        return await confirm(self, delivery)

    if trouble == "stops_opening":
        rig.sync()
        rig.sql("UPDATE duties SET due_at = NULL WHERE duty = 'sync'")
    if trouble == "raises":
        monkeypatch.setattr(MessageCourier, "confirm", choke)
    else:
        alice.app.write_unreadable(ids[49])
    rig.start()

    rig.wait_for(ids[-1], State.SENT, timeout=120)
    rig.sync()
    assert texts(alice) == [str(number) for number in range(100) if number != 49]
    assert notices(rig, receiver) == [notice]


def test_every_notice_reads_as_a_sentence_of_its_own():
    data = {"holder": "alice", "id": "ak:scheduled_send:1", "reason": "scope_encrypted"}

    worded = {kind: in_words(WakeUp("msg_1", kind, "", data)) for kind in NoticeType}

    assert len(set(worded.values())) == len(NoticeType)
    assert all(body.endswith(".") and "{" not in body for _, body in worded.values())
    assert "because the conversation is end-to-end encrypted" in worded[NoticeType.SEND_AT_RISK][1]
