"""Each test here runs against the local and the remote form."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from datetime import UTC, date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest

import sendlater
from dispatch.errors import StoreUnavailable
from persistence.store.sql_store import SqlStore
from sandbox import faults
from sendlater import _async_scheduler

HOUR = timedelta(hours=1)


@pytest.fixture
def box(make_box):
    """With a change feed, which is how Realms, and so names, are learnt."""
    return make_box()


def test_a_message_is_sent_audited_and_looked_up(rig, alice, scheduler, send):
    delivery = send("**Hi**", at=timedelta(0), markdown=True)
    assert alice.app.read(delivery.id)["message_payload"]["content"]["format"] == "markdown"
    rig.start()
    view = rig.wait_for(delivery.id, "sent")

    sent = scheduler.get(delivery.id)

    assert [message.text for message in alice.messages] == ["**Hi**"]
    assert (type(sent.state), sent.state, sent.message_id) == (str, "sent", view.message_id)
    assert sent.due_at <= sent.finished_at
    assert [field.name for field in fields(sent)] == list(rig.cli("list", "--json").json["items"][0])
    assert [(entry.command, entry.delivery_id) for entry in rig.views.audit(None, 1)] == [("send", sent.id)]
    with pytest.raises(sendlater.Conflict, match="too late"):
        scheduler.cancel(sent.id)


def test_a_key_returns_its_delivery_whatever_has_become_of_it(alice, scheduler, send):
    first = send(key="k")
    scheduler.edit(first.id, text="Edited")
    scheduler.cancel(first.id)

    again = send(key="k", at=-HOUR)

    assert (again.id, again.state, alice.entries) == (first.id, "cancelled", {})
    assert (scheduler.find("k"), scheduler.find("other")) == (again, None)


def test_a_key_cannot_name_something_else(alice, scheduler, send):
    send(key="k")

    with pytest.raises(sendlater.Conflict, match="already names"):
        send("Other", key="k")
    with pytest.raises(sendlater.Conflict, match="already names"):
        scheduler.remind(alice.strand_id, at=HOUR, note="Hello", key="k")
    assert len(alice.entries) == 1


def test_threads_that_race_with_one_key_make_one_plan(alice, send):
    with ThreadPoolExecutor(4) as threads:
        ids = {delivery.id for delivery in threads.map(lambda _: send(key="k"), range(4))}

    assert (len(ids), list(alice.entries.values())) == (1, [1])


@pytest.mark.parametrize("at", [HOUR, -HOUR, "yesterday 9am"])
def test_a_call_whose_outcome_is_unknown_can_be_repeated_with_its_key(alice, send, monkeypatch, at):
    def fail(*_):
        raise StoreUnavailable("The database is gone.")

    with monkeypatch.context() as broken:
        broken.setattr(SqlStore, "mirror", fail)
        with pytest.raises(sendlater.OutcomeUnknown) as unknown:
            send(key="k")

    assert (unknown.value.retryable, unknown.value.key) == (True, "k")
    assert send(key="k", at=at).state == "scheduled"
    assert list(alice.entries.values()) == [1]


def test_a_key_whose_plan_only_the_station_remembers_is_not_used_again(rig, alice, connect, scheduler, send):
    scheduler.cancel(send(key="k").id)
    rig.cli("holder", "remove", "alice", "--yes")
    rig.add(alice.bundle)

    with pytest.raises(sendlater.Conflict, match="has been used"):
        connect().send("Hello", strand=alice.strand_id, at=HOUR, key="k")
    assert alice.entries == {}


def test_a_reminders_key_follows_it_to_another_time(alice, scheduler, caplog):
    first = scheduler.remind(alice.strand_id, at=HOUR, note="Call", key="k")
    moved = scheduler.edit(first.id, at=datetime(2040, 3, 1, 9, tzinfo=UTC))

    assert scheduler.remind(alice.strand_id, at=HOUR, note="Call", key="k") == moved != first
    assert [record.name for record in caplog.records if "has no channel" in record.message] == ["sendlater"]


def test_an_imported_row_is_found_by_its_key(rig, alice, scheduler, tmp_path):
    (path := tmp_path / "rows.csv").write_text(f"strand,at,text,key\n{alice.strand_id},in 1h,Hello,k\n")

    assert rig.cli("import", path, "--json").json["items"][0]["id"] == scheduler.find("k").id


def test_a_call_works_inside_a_running_event_loop(send):
    async def application():
        return send()

    assert asyncio.run(application()).state == "scheduled"


def test_a_time_may_be_given_in_words_and_a_doubtful_one_is_logged(send, caplog):
    with caplog.at_level(logging.WARNING, "sendlater"):
        delivery = send(at="1 March 2040 3:30 UTC", key="k")

    assert delivery.due_at == datetime(2040, 3, 1, 3, 30, tzinfo=UTC)
    assert "for 15:30" in caplog.text
    assert send(at="yesterday 9am", key="k") == delivery


def test_messages_without_keys_go_in_the_order_of_the_calls(rig, alice, scheduler, send):
    at = datetime(2040, 3, 1, 9, 0, 0, 123456, tzinfo=timezone(timedelta(hours=5, minutes=53, seconds=28)))

    sent = [send(f"Part {number}", at=at) for number in range(8)]

    assert {delivery.due_at for delivery in sent} == {at.replace(microsecond=123000)}
    assert [delivery.id for delivery in sent] == sorted(delivery.id for delivery in sent)


def test_a_key_is_the_same_in_both_forms_whatever_its_characters(scheduler, send):
    key = " ü/%41 +&\r\n☃"
    first = send(key=key)

    with sendlater.Scheduler() as local:
        assert local.find(key) == scheduler.find(key) == first


def test_names_mentions_and_edits_reach_the_plan(alice, scheduler, send):
    other = alice.add_strand(title="Release notes")
    alice.add_member("Ann")
    first = send("Hello Ann", strand="#general", mentions=["Ann"], max_late=HOUR)

    edited = scheduler.edit(first.id, strand="Home/Release notes", shift=-HOUR / 2)

    [item] = scheduler.agenda(search="ann")
    assert (item.id, item.strand, item.strand_title, item.mentions) == (
        first.id,
        other,
        "Release notes",
        ("Ann",),
    )
    assert item.due_at == edited.due_at == first.due_at - HOUR / 2
    assert (item.text, "Ann" in repr(item)) == ("Hello Ann", False)


def test_a_reminder_is_about_free_text_or_a_strand(alice, scheduler):
    scheduler.remind(long := "Call the dentist. " * 200, at=HOUR)
    scheduler.remind("#general", at=2 * HOUR)
    scheduler.remind("General", at=3 * HOUR, note="Read it")

    said = [(item.text, item.strand) for item in scheduler.agenda(until=4 * HOUR)]

    assert said == [(long, None), (None, alice.strand_id), ("Read it", alice.strand_id)]


def test_a_list_is_filtered_and_read_page_by_page(rig, box, alice, connect, scheduler, send, monkeypatch):
    monkeypatch.setattr(_async_scheduler, "_PAGE", 2)
    one, two, three = (send(at=hours * HOUR) for hours in (1, 2, 3))
    two, note = scheduler.cancel(two.id), scheduler.remind("Call", at=datetime(2040, 3, 1, 9, tzinfo=UTC))
    rig.enrol(box, "bob")
    connect("bob").remind("Not hers", at=HOUR)

    assert scheduler.list() == [note, three, two, one]
    assert scheduler.list(oldest_first=True, limit=3) == [one, two, three]
    assert scheduler.list(state="scheduled", kind="send") == [three, one]
    assert scheduler.list(strand="General", since=two.due_at, until=2.5 * HOUR) == [two]
    assert scheduler.list(since=date(2040, 3, 1), until=date(2040, 3, 1)) == [note]
    assert scheduler.list(since=-HOUR, reason="cancelled_by_command") == [two]
    assert scheduler.list(overdue=True) == []


def test_strands_say_whether_they_take_messages(alice, scheduler):
    alice.archive(alice.add_strand(title="Old"))

    found = {strand.title: strand for strand in scheduler.strands()}

    general, old = found["General"], found["Old"]
    assert (general.id, general.realm_title, general.sendable) == (alice.strand_id, "Home", True)
    assert (general.encrypted, general.direct, general.peer) == (False, False, None)
    assert (old.sendable, old.reason) == (False, "strand_not_active")


def test_a_wait_ends_with_any_final_state_and_a_retry_reopens_it(rig, box, alice, scheduler, send):
    delivery = send()
    with pytest.raises(sendlater.Timeout, match="is still scheduled") as late:
        scheduler.wait(delivery.id, timedelta(milliseconds=50))
    box.inject(faults.Rejected("policy_denied"))
    rig.start()

    failed = scheduler.wait(scheduler.send_now(delivery.id).id, 30)
    sent = scheduler.wait(scheduler.retry(delivery.id).id)

    assert (late.value.retryable, late.value.delivery_id) == (True, delivery.id)
    assert (failed.state, sent.state, len(alice.messages)) == ("failed", "sent", 1)
    assert scheduler.wait(delivery.id, 0) == sent


def test_a_series_is_started_changed_and_stopped(scheduler):
    monday = datetime(2040, 3, 19, 9, 30, tzinfo=ZoneInfo("Europe/Berlin"))

    def days():
        items = scheduler.agenda(since=monday, until=date(2040, 4, 30))
        return [(f"{item.due_at.astimezone(monday.tzinfo):%d %H:%M}", item.text) for item in items]

    series = scheduler.send_series("Hi", strand="General", at=monday, repeat="weekly", until=date(2040, 4, 9))
    assert (series.tz, series.state, series.next.due_at) == ("Europe/Berlin", "active", monday)
    assert days() == [(f"{day} 09:30", "Hi") for day in ("19", "26", "02", "09")]

    scheduler.skip_series(series.id)
    scheduler.skip_series(series.id, since=date(2040, 3, 26), through="2040-04-02")
    scheduler.unskip_series(series.id, at=[date(2040, 4, 2)])
    edited = scheduler.edit_series(series.id, text="Hello", at="10:00")
    assert days() == [("02 10:00", "Hello"), ("09 10:00", "Hello")]
    assert scheduler.list_series() == [scheduler.get_series(series.id)] == [edited]

    changes = (scheduler.pause_series, scheduler.resume_series, scheduler.stop_series, scheduler.stop_series)
    assert [change(series.id).state for change in changes] == ["paused", "active", "stopped", "stopped"]
    assert days() == []


def test_a_series_of_reminders_keeps_its_count_and_holidays(scheduler):
    series = scheduler.remind_series(
        "Water the plants", at="2040-12-24 08:00", repeat="daily", tz="UTC", count=4, skip_holidays="DE-BY"
    )

    items = scheduler.agenda(since="2040-12-24", until="2040-12-27")

    assert [(item.due_at.day, item.kind, item.series) for item in items] == [
        (day, "reminder", series.id) for day in (24, 27)
    ]
