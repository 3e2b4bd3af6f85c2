"""Whatever happened to the first run or its messages, the next one schedules nothing twice."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from dispatch.commands.imports.rows import Defaults, RowResult
from dispatch.errors import StoreUnavailable
from dispatch.model.fixed_ids import FixedId
from dispatch.protocol.timestamps import format_timestamp
from persistence.store.sql_store import SqlStore
from sandbox import faults
from tests.support.waiting import wait_until
from worker.formats.read import read_records

KEYED = {"header": "strand,at,text,key"}
AT = "2040-03-01 09:00"


def many(holder, count):
    return [(holder.strand_id, f"in {60 + number}m", f"Row {number}") for number in range(count)]


def results(ran):
    return [item["result"] for item in ran.json["items"]]


def assert_each_written_once(rig, holder, count):
    assert list(holder.entries.values()) == [1] * count
    assert len(rig.deliveries()) == count


def test_the_derivation_of_ids_never_changes():
    holder = SimpleNamespace(secrets=[bytes(32)])

    assert (
        FixedId.of_key(holder, "invoice-1042").plan_id
        == "ak:scheduled_send:ab912009-e9b8-7ba2-9328-5364b28ca51e"
    )


def test_only_added_rows_are_written_however_the_file_is_sorted(box, alice, run_import):
    rows = many(alice, 3)
    run_import(rows[:2])

    assert results(run_import(rows[::-1])) == ["created", "existing", "existing"]
    assert sum(request.operation == "put" for request in box.requests) == 3


def test_rows_that_were_sent_or_cancelled_stay_so_although_their_time_is_past(
    rig, alice, run_import, monkeypatch
):
    due = rig.store.now() - 1000
    rows = [(alice.strand_id, format_timestamp(due), text) for text in ("Sent", "Cancelled")]
    with monkeypatch.context() as earlier:
        earlier.setattr(SqlStore, "now", lambda _: due - 1000)
        sent, cancelled = (item["id"] for item in run_import(rows).json["items"])
    rig.cli("cancel", cancelled)
    rig.start()
    wait_until(lambda: not alice.entries and rig.delivery(sent).state == "sent")
    rig.stop()
    assert rig.store.prune(0, 0, 10).bodies

    again = run_import(rows)

    assert [(item["result"], item["state"]) for item in again.json["items"]] == [
        ("existing", "sent"),
        ("existing", "cancelled"),
    ]
    assert (again.status, alice.entries, [message.text for message in alice.messages]) == (0, {}, ["Sent"])


@pytest.mark.parametrize(
    ("at", "text", "same"), [(AT, "Hello!", "time"), ("2040-03-02 09:00", "Hello", "text")]
)
def test_an_edited_row_without_a_key_is_new_and_the_old_one_is_named(any_rig, box, write_csv, at, text, same):
    strand_id = any_rig.enrol(box).strand_id
    [old] = any_rig.cli("import", write_csv([(strand_id, AT, "Hello")]), "--json").json["items"]

    ran = any_rig.cli("import", write_csv([(strand_id, at, text)]), "--json")

    assert results(ran) == ["created"]
    assert f"Row 2 is new, but {old['id']} waits with the same Strand and {same}" in ran.err


@pytest.mark.parametrize("what", ["Strand", "time", "text"])
def test_an_edited_row_with_a_key_is_refused(rig, alice, run_import, what):
    row = {"Strand": alice.strand_id, "time": AT, "text": "Hello", "key": "k"}
    other = {"Strand": alice.add_strand(), "time": "2040-03-02 09:00", "text": "Hello!"}
    run_import([row.values()], **KEYED)

    ran = run_import([(row | {what: other[what]}).values(), *many(alice, 1)], **KEYED)

    assert (ran.status, f"has another {what}; change that with 'sendlater edit'" in ran.err) == (2, True)
    assert_each_written_once(rig, alice, 1)


def test_an_edit_in_the_holders_app_stands(rig, alice, run_import):
    rows = [(alice.strand_id, AT, "Hello", "k")]
    [item] = run_import(rows, **KEYED).json["items"]
    alice.app.edit(item["id"], "Better")
    rig.sync()

    ran = run_import(rows, **KEYED)

    assert (ran.status, results(ran), "was edited and stays as it is" in ran.err) == (0, ["existing"], True)
    assert alice.app.read(item["id"])["message_payload"]["content"]["body"] == "Better"


def test_a_new_device_and_secret_forget_nothing(rig, alice, run_import):
    run_import(many(alice, 1))
    alice.rotate_secret()
    rig.add(alice.new_bundle(new_device=True))

    assert results(run_import(many(alice, 2))) == ["existing", "created"]


def test_the_station_remembers_what_the_database_has_lost(rig, alice, run_import, monkeypatch):
    due = rig.store.now() - 1000
    rows = [(alice.strand_id, format_timestamp(due), "Past"), *many(alice, 2)]
    with monkeypatch.context() as earlier:
        earlier.setattr(SqlStore, "now", lambda _: due - 1000)
        alice.app.delete(run_import(rows).json["items"][2]["id"])
    rig.cli("holder", "remove", "alice", "--yes")
    rig.add(alice.bundle)

    assert results(run_import(rows)) == ["existing"] * 3
    assert list(alice.entries.values()) == [1, 1]


def test_a_run_that_loses_the_database_is_finished_by_the_next(rig, alice, run_import, monkeypatch):
    def fail(*_):
        raise StoreUnavailable("The database is gone.")

    with monkeypatch.context() as broken:
        broken.setattr(SqlStore, "mirror", fail)
        assert run_import(many(alice, 5)).status == 1

    assert [entry.confirmed for entry in rig.views.audit(None, 9)] == [False]
    assert run_import(many(alice, 5)).status == 0
    assert_each_written_once(rig, alice, 5)


def test_a_run_that_the_station_stops_says_how_far_it_came(rig, box, alice, run_import):
    box.inject(faults.Delay(0), "put", times=3)
    outage = box.inject(faults.Problem(503, "unavailable"), "put", times=None)

    stopped = run_import(many(alice, 50))
    outage.clear()

    assert (stopped.status, stopped.json["counts"]["created"], len(rig.deliveries())) == (1, 3, 3)
    assert "the remaining 47 rows, run the same command again" in stopped.err
    assert run_import(many(alice, 50)).json["counts"]["created"] == 47
    assert_each_written_once(rig, alice, 50)


def test_ctrl_c_keeps_what_was_written_and_the_next_run_does_the_rest(
    rig, box, alice, run_import, monkeypatch
):
    mirror = SqlStore.mirror

    def interrupt(*arguments):
        patch.undo()
        os.kill(os.getpid(), signal.SIGINT)
        return mirror(*arguments)

    box.inject(faults.Delay(0), "put", times=3)
    throttle = box.inject(faults.Problem(503, "unavailable", retry_after=100), "put", times=None)
    with monkeypatch.context() as patch:
        patch.setattr(SqlStore, "mirror", interrupt)
        stopped = run_import(many(alice, 40))
    throttle.clear()

    assert (stopped.status, stopped.json["counts"]["created"], len(rig.deliveries())) == (130, 3, 3)
    assert run_import(many(alice, 40)).status == 0
    assert_each_written_once(rig, alice, 40)


@pytest.mark.parametrize(
    "fault",
    [faults.DropReply(), faults.DropRequest(), faults.Problem(429, "rate_limited", retry_after_ms=30)],
)
def test_a_passing_fault_is_ridden_out(rig, box, alice, run_import, fault):
    injection = box.inject(fault, "put", times=3)

    assert results(run_import(many(alice, 5))) == ["created"] * 5
    assert injection.hits == 3
    assert_each_written_once(rig, alice, 5)


def test_two_runs_at_once_write_each_row_once(rig, alice, write_csv):
    records = read_records(write_csv(many(alice, 20)), None, print)
    jobs = [rig.client.check_import(records, Defaults()) for _ in range(2)]

    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda job: rig.client.run(job.write(lambda: None)), jobs))

    assert sum(job.count(RowResult.CREATED) for job in jobs) == 20
    assert_each_written_once(rig, alice, 20)


def test_an_import_keeps_to_its_share_of_the_rate_limit(rig, make_box, run_import):
    box = make_box(feed=False, rate_limit=50, rate_window=1)
    alice = rig.enrol(box)

    ran = run_import(many(alice, 20))

    assert "an import takes 15 of them" in ran.err
    assert_each_written_once(rig, alice, 20)
    writes = [request for request in box.requests if request.operation == "put"]
    assert {request.status for request in writes} == {201}
    assert writes[15].time - box.requests[0].time >= 1


def test_a_keyed_row_whose_relative_time_has_changed_draws_a_warning(rig, box, run_import):
    alice = rig.enrol(box)
    run_import([(alice.strand_id, "in 9h", "Hello", "greeting")], **KEYED)

    ran = run_import([(alice.strand_id, "in 17h", "Hello", "greeting")], **KEYED)

    assert "keeps the one it has" in " ".join(ran.err.split())
    assert_each_written_once(rig, alice, 1)
