"""Retrying, cancelling and abandoning many deliveries at once."""

import io
import time

import pytest

from dispatch.commands import bulk
from dispatch.errors import Forbidden, StoreUnavailable
from dispatch.model.bulk import BulkAction
from dispatch.model.deliveries import Kind, State
from dispatch.model.filters import EVERY_DELIVERY
from persistence.store.sql_store import SqlStore
from tests.support.commands import HOUR, refuse, said, send, succeed
from tests.support.pipeline import ago, stop_while_frozen, texts
from tests.support.waiting import wait_until


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(bulk, "_PER_TRANSACTION", 2)


def expire(rig, holder, count=5):
    """Returns the ids in the order in which they should leave. All have one due time, so their ids decide."""
    at = ago(25 * HOUR)
    ids = sorted(holder.app.schedule(f"text {n}", at) for n in range(count))
    engine = rig.start()
    for plan_id in ids:
        rig.wait_for(plan_id, State.EXPIRED)
    engine.stop()
    return ids


def ids_of(document):
    return [item["id"] for item in document["items"]]


def states(rig):
    return [each.state for each in rig.deliveries()]


def test_retried_messages_leave_once_and_in_order_while_the_fleet_runs(any_rig, box):
    rig, alice = any_rig, any_rig.enrol(box)
    ids, later = expire(rig, alice), send(rig, alice, "later")
    rig.start()

    assert ids_of(succeed(rig, "retry", "--all", "--dry-run")) == ids
    assert states(rig).count(State.EXPIRED) == 5
    done = succeed(rig, "retry", "--all", "--yes")

    assert (ids_of(done), done["failed"]) == (ids, [])
    sent = [rig.wait_for(plan_id, State.SENT) for plan_id in ids]
    assert [message.event_id for message in alice.messages] == [each.event_id for each in sent]
    assert rig.delivery(later).state is State.SCHEDULED
    entries = succeed(rig, "audit")["items"]
    assert sorted(each["id"] for each in entries if each["command"] == "retry") == ids
    assert [(e["detail"], e["confirmed"]) for e in entries if e["holder"] is None] == [
        ("5 chosen: all", True)
    ]


def test_a_run_that_is_cut_short_can_be_repeated(rig, box, alice, monkeypatch):
    ids, change_all, calls = expire(rig, alice), SqlStore.change_all, []

    def fail_the_second(*arguments):
        calls.append(arguments)
        if len(calls) == 2:
            raise StoreUnavailable("It is gone")
        return change_all(*arguments)

    monkeypatch.setattr(SqlStore, "change_all", fail_the_second)

    refuse(rig, 1, "after 2 of 5 were done", "retry", "--all", "--state", "expired", "--yes")

    assert [each["confirmed"] for each in succeed(rig, "audit")["items"] if each["holder"] is None] == [False]
    assert ids_of(succeed(rig, "retry", "--all", "--state", "expired", "--yes")) == ids[2:]


def test_a_retry_saves_what_would_expire_at_the_end_of_a_pause(rig, alice):
    plan_id = alice.app.schedule("held too long", ago(25 * HOUR))
    rig.sync()
    succeed(rig, "pause")
    assert succeed(rig, "resume", "--dry-run")["expiring"] == 1

    succeed(rig, "retry", "--all", "--overdue", "--yes")

    assert succeed(rig, "resume")["expiring"] == 0
    rig.start()
    rig.wait_for(plan_id, State.SENT)


def test_a_retry_of_all_leaves_out_what_has_to_be_asked_for(rig, alice):
    doubtful, abandoned, erased, plain = expire(rig, alice, 4)
    for plan_id, reason in ((doubtful, "may_have_been_sent"), (abandoned, "abandoned")):
        rig.sql("UPDATE deliveries SET reason = :reason WHERE id = :id", reason=reason, id=plan_id)
    rig.sql("UPDATE deliveries SET pruned = 1, plan = NULL WHERE id = :id", id=erased)
    engine = rig.start()
    succeed(rig, "holder", "pause", "alice")
    wait_until(lambda: [each.state for each in rig.deliveries(Kind.NOTICE)] == [State.FAILED])
    engine.stop()

    def chosen(*filters):
        return ids_of(succeed(rig, "retry", "--all", "--dry-run", *filters))

    assert (chosen(), chosen("--reason", "may_have_been_sent")) == ([plain], [doubtful])
    assert chosen("--kind", "notice") == [rig.deliveries(Kind.NOTICE)[0].id]
    assert "1 of the holders are paused" in said(rig.cli("retry", "--all", "--yes"))


def test_a_cancel_of_all_needs_no_station_takes_pins_along_and_has_the_plans_deleted(any_rig, box):
    rig, alice, bob = any_rig, any_rig.enrol(box), any_rig.enrol(box, "bob")
    ids = [send(rig, alice, "pinned", "--pin"), *(send(rig, alice, f"text {n}") for n in range(3))]
    kept, before = send(rig, bob), len(box.requests)

    done = succeed(rig, "cancel", "--all", "--holder", "alice", "--yes")

    assert ([item["state"] for item in done["items"]], len(box.requests)) == (["cancelled"] * 5, before)
    rig.start()
    wait_until(lambda: not any(map(alice.app.read, ids)), what="the plans to be deleted")
    assert (rig.delivery(kept).state, bob.app.read(kept) is not None) == (State.SCHEDULED, True)
    assert {rig.delivery(plan_id).state for plan_id in ids} == {State.CANCELLED}


def test_abandoning_all_takes_only_what_is_frozen(any_rig, box):
    rig, alice = any_rig, any_rig.enrol(box)
    frozen = [alice.app.schedule("stuck", ago(9), alice.add_strand()) for _ in range(3)]
    waiting = alice.app.schedule("to come", time.time() + HOUR)
    stop_while_frozen(rig, box, *frozen)

    ran = rig.cli("abandon", "--all", "--station", box.url, "--yes")

    assert (ran.out, said(ran).count("stays at the Station")) == ("Abandoned 3 of 3.\n", 1)
    assert {rig.delivery(plan_id).reason for plan_id in frozen} == {"abandoned"}
    assert rig.delivery(waiting).state is State.SCHEDULED


def test_of_several_ids_those_that_are_refused_are_listed_and_the_rest_are_done(rig, alice):
    sent, waiting = alice.app.schedule("gone", ago(1)), send(rig, alice)
    rig.start()
    rig.wait_for(sent, State.SENT)

    ran = rig.cli("cancel", waiting, sent, "nothing", waiting[-12:], "--json")

    assert (ran.status, ids_of(ran.json)) == (1, [waiting])
    assert [(each["id"], each["code"]) for each in ran.json["failed"]] == [
        ("nothing", "not_found"),
        (sent, "too_late"),
    ]


def test_only_what_was_previewed_is_changed_and_progress_is_reported(rig, alice):
    previewed = [send(rig, alice, f"text {n}") for n in range(3)]
    selection, progress = rig.client.preview_bulk(BulkAction.CANCEL, EVERY_DELIVERY), []
    send(rig, alice, "a newcomer")

    result = rig.client.apply_bulk(selection, lambda *counts: progress.append(counts))

    assert ([each.id for each in result.done], progress) == (previewed, [(2, 3), (3, 3)])


@pytest.mark.parametrize(
    ("answer", "status", "state"), [("n", 1, State.SCHEDULED), ("y", 0, State.CANCELLED)]
)
def test_on_a_terminal_it_shows_what_it_has_chosen_and_asks(rig, alice, monkeypatch, answer, status, state):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    send(rig, alice, "private words")
    monkeypatch.setattr("sys.stdin", Terminal(f"{answer}\n"))

    ran = rig.cli("cancel", "--all", "--strand", alice.strand_id)

    assert (ran.status, states(rig)) == (status, [state])
    assert "1 send scheduled" in said(ran)
    assert "for alice. Cancel 1?" in said(ran)
    assert alice.strand_id not in rig.cli("audit").out


def test_what_is_unclear_or_too_much_changes_nothing(rig, alice, monkeypatch):
    plan_id, _ = send(rig, alice), send(rig, alice, "another")

    refuse(rig, 2, "either IDs or --all", "cancel")
    refuse(rig, 2, "either IDs or --all", "cancel", plan_id, "--all")
    refuse(rig, 2, "Filters go with --all", "cancel", plan_id, "--state", "failed")
    refuse(rig, 2, "add --yes", "cancel", "--all")
    assert ids_of(succeed(rig, "cancel", plan_id, "--dry-run")) == [plan_id]
    with monkeypatch.context() as relaying:
        relaying.setenv("SENDLATER_RELAY_ONLY", "true")
        refuse(rig, 2, "SENDLATER_RELAY_ONLY", "cancel", "--all", "--yes")
    monkeypatch.setattr(bulk, "MOST_SELECTED", 1)
    refuse(rig, 2, "More than 1 deliveries match", "cancel", "--all", "--yes")

    assert (states(rig), texts(alice)) == ([State.SCHEDULED] * 2, [])


def test_of_tokens_only_an_operators_acts_in_bulk_and_a_read_only_one_only_previews(rig, alice):
    plan_id, run = send(rig, alice), rig.client.run

    def bearer(holder, **options):
        token, _ = rig.client.create_token(holder, **options)
        return rig.client.commands.acting_for(token, print)

    operator, reader, holder = bearer(None), bearer(None, read_only=True), bearer("alice")
    selection = run(reader.preview_bulk(BulkAction.CANCEL, EVERY_DELIVERY))
    for refused in (
        holder.preview_bulk(BulkAction.CANCEL, EVERY_DELIVERY),
        holder.select_bulk(BulkAction.CANCEL, selection.deliveries),
        holder.apply_bulk(selection),
        reader.apply_bulk(selection),
    ):
        with pytest.raises(Forbidden):
            run(refused)
    assert states(rig) == [State.SCHEDULED]

    assert [each.id for each in run(operator.apply_bulk(selection)).done] == [plan_id]
    assert states(rig) == [State.CANCELLED]
