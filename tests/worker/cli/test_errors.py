"""What a program sees of a command that fails."""

import time

import pytest

from dispatch.errors import BadInput, SendlaterError, StoreUnavailable, argument, command, refusing, word
from persistence.store.sql_store import SqlStore
from persistence.views.lists import SqlViews
from sandbox import faults
from tests.support.waiting import wait_until


def send(rig, alice, *options):
    return rig.cli("send", "Hello", "--strand", alice.strand_id, "--at", "in 1h", *options)


def audited(rig):
    return [(entry.command, entry.delivery_id, entry.confirmed) for entry in rig.views.audit(None, 9)]


@pytest.mark.parametrize(
    ("arguments", "status", "code"),
    [
        (("show", "nothing"), 2, "not_found"),
        (("list", "--holder", "nobody"), 2, "not_found"),
        (("list", "--limit", "many"), 2, "bad_input"),
        (("no-such-command",), 2, "bad_input"),
        (("strands",), 1, "station_error"),
    ],
)
def test_with_json_an_error_is_a_document_too(rig, box, arguments, status, code):
    rig.enrol(box)
    box.go_down()

    ran = rig.cli(*arguments, "--json")

    assert (ran.status, ran.json) == (status, {"error": {"code": code, "message": ran.err.strip()}})
    assert rig.cli(*arguments).out == ""


def test_a_command_that_has_printed_its_own_document_adds_no_second(rig, box, tmp_path):
    rig.enrol(box)
    (path := tmp_path / "rows.csv").write_text("strand,at,text\nnowhere,in 1h,Hello\n")

    ran = rig.cli("import", path, "--json")

    assert (ran.status, list(ran.json)) == (2, ["counts", "items", "problems"])


def test_a_write_whose_reply_is_lost_gives_the_plans_id(rig, box):
    alice = rig.enrol(box)
    box.inject(faults.DropReply(), "put")
    box.inject(faults.Problem(503, "unavailable"), "get")

    ran = send(rig, alice, "--json")

    assert (ran.status, ran.json["error"]["code"]) == (1, "outcome_unknown")
    assert alice.app.read(ran.json["error"]["id"]) is not None
    assert audited(rig) == [("send", None, False)]


def test_a_cancel_that_deleted_the_plan_is_audited_although_it_was_too_late(rig, box):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("Hello", time.time() - 2)
    rig.sync()
    alice.app.send_now(plan_id, delete=False)

    ran = rig.cli("cancel", plan_id, "--json")

    assert (ran.status, ran.json["error"]["code"], alice.entries) == (3, "too_late", {})
    assert audited(rig) == [("cancel", plan_id, False)]


def test_a_command_that_wrote_nothing_leaves_no_audit(rig, box):
    alice = rig.enrol(box)
    box.inject(faults.Problem(503, "unavailable"), "put")

    assert (send(rig, alice).status, audited(rig)) == (1, [])


def test_a_draft_that_is_kept_while_the_station_is_down_stays_in_the_audit(rig, box):
    alice = rig.enrol(box)
    box.go_down()

    ran = rig.cli("draft", "set", alice.strand_id, "Hello")

    assert (ran.status, "The text is kept" in ran.err) == (1, True)
    assert audited(rig) == [("draft set", None, False)]


@pytest.mark.parametrize(
    ("options", "part", "read"),
    [
        ((), SqlViews, "matching"),
        (("--pin",), SqlStore, "pinned_message"),
        (("--repeat", "daily", "--tz", "UTC"), SqlStore, "find_series"),
    ],
)
def test_losing_the_database_after_a_send_gives_the_id(rig, box, monkeypatch, options, part, read):
    def fail(*_):
        raise StoreUnavailable("It is gone")

    alice = rig.enrol(box)
    monkeypatch.setattr(part, read, fail)

    error = send(rig, alice, *options, "--json").json["error"]

    assert (error["code"], "do not repeat it" in error["message"]) == ("outcome_unknown", True)
    assert (audited(rig)[-1][1:], len(alice.entries)) == ((error["id"], True), 1)


def test_an_error_keeps_its_code_unless_its_new_kind_has_one():
    assert BadInput("No", code="snapshot_unavailable").as_kind(SendlaterError).code == "snapshot_unavailable"
    assert SendlaterError("No", code="station_error").as_kind(BadInput).code == "bad_input"


@pytest.mark.parametrize(
    ("raised", "message"),
    [
        (OSError(13, "Permission denied"), "No (Permission denied); mend it."),
        (ValueError("secret"), "No; mend it."),
    ],
)
def test_a_refusal_quotes_only_the_systems_reason(raised, message):
    with pytest.raises(BadInput) as refused, refusing(type(raised), "No", "mend it"):
        raise raised

    assert refused.value.message == message


def test_a_snooze_ends_one_that_was_made_under_an_earlier_secret(rig, box):
    alice = rig.enrol(box)
    holder_id = rig.client.holder(None).id
    assert rig.cli("snooze", alice.strand_id, "--until", "in 1h").status == 0
    alice.rotate_secret()
    rig.add(alice.new_bundle())

    assert rig.cli("snooze", alice.strand_id, "--until", "now").status == 0

    wait_until(lambda: rig.store.snoozed_until(holder_id, alice.strand_id) is None, what="the snooze to end")
    assert len(alice.entries) == 1


def test_what_a_message_quotes_is_never_taken_for_an_argument():
    typed = argument("at") + command("show")

    error = BadInput(f"{typed!r} is odd", f"give {argument('reply_to')}, or run {command('enrol', 'login')}")

    assert word(error.message) == f"{typed!r} is odd; give --reply-to, or run 'sendlater enrol --login'."
