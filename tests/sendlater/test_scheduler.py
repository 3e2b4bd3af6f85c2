import asyncio
import inspect
import logging
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import get_type_hints

import pytest
import structlog

import sendlater
from dispatch.errors import StoreUnavailable
from persistence.store.sql_store import SqlStore
from sandbox import faults

PAGE = (Path(__file__).parents[2] / "docs" / "python.md").read_text(encoding="utf-8")
HOUR = timedelta(hours=1)
METHODS = {name: each for name, each in vars(sendlater.Scheduler).items() if not name.startswith("_")}


@pytest.fixture
def alice(rig, box):
    return rig.enrol(box)


@pytest.fixture
def scheduler(alice):
    with sendlater.Scheduler() as opened:
        yield opened


@pytest.fixture
def send(scheduler, alice):
    return lambda text="Hello", **options: scheduler.send(
        text, **{"strand": alice.strand_id, "at": HOUR} | options
    )


def test_the_manuals_examples_run(any_rig, make_box):
    examples = re.findall(r"^```python\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)
    any_rig.enrol(make_box())

    exec("\n".join(examples), {})

    assert [delivery.state for delivery in any_rig.deliveries()] == ["scheduled", "scheduled", "cancelled"]


def test_the_manual_gives_every_name_and_signature():
    for name, method in METHODS.items():
        signature = inspect.signature(method)
        bare = [each.replace(annotation=each.empty) for each in list(signature.parameters.values())[1:]]
        assert f"`{name}{inspect.Signature(bare)}`" in PAGE
    assert [name for name in sendlater.__all__ if not re.search(rf"`(sendlater\.)?{name}\b", PAGE)] == []


def test_no_internal_type_shows():
    hints = [get_type_hints(each) for each in (*METHODS.values(), sendlater.Delivery)]
    ancestors = [getattr(sendlater, name).__mro__ for name in sendlater.__all__]

    assert re.findall(r"\b(?:dispatch|persistence|worker)\.\w+", repr((hints, ancestors))) == []


def test_a_message_is_sent_audited_and_looked_up(rig, alice, scheduler, send):
    delivery = send("**Hi**", at=timedelta(0), markdown=True)
    assert alice.app.read(delivery.id)["message_payload"]["content"]["format"] == "markdown"
    rig.start()
    view = rig.wait_for(delivery.id, "sent")

    sent = scheduler.get(delivery.id)

    assert [message.text for message in alice.messages] == ["**Hi**"]
    assert (type(sent.state), sent.state, sent.message_id) == (str, "sent", view.message_id)
    assert sent.due_at <= sent.finished_at
    assert [field.name for field in fields(sent)] + ["attempts"] == list(
        rig.cli("show", sent.id, "--json").json
    )
    assert [(entry.command, entry.delivery_id) for entry in rig.views.audit(None, 9)] == [("send", sent.id)]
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


@pytest.mark.parametrize("at", [HOUR, -HOUR])
def test_a_call_whose_outcome_is_unknown_can_be_repeated_with_its_key(alice, send, monkeypatch, at):
    def fail(*_):
        raise StoreUnavailable("The database is gone.")

    with monkeypatch.context() as broken:
        broken.setattr(SqlStore, "mirror", fail)
        with pytest.raises(sendlater.OutcomeUnknown):
            send(key="k")

    assert send(key="k", at=at).state == "scheduled"
    assert list(alice.entries.values()) == [1]


def test_a_key_whose_plan_only_the_station_remembers_is_not_used_again(rig, alice, scheduler, send):
    scheduler.cancel(send(key="k").id)
    rig.cli("holder", "remove", "alice", "--yes")
    rig.add(alice.bundle)

    with pytest.raises(sendlater.Conflict, match="has been used"):
        send(key="k")
    assert alice.entries == {}


def test_a_reminders_key_follows_it_to_another_time(alice, scheduler, caplog):
    first = scheduler.remind(alice.strand_id, at=HOUR, note="Call", key="k")
    moved = scheduler.edit(first.id, at=datetime(2040, 3, 1, 9, tzinfo=UTC))

    assert scheduler.remind(alice.strand_id, at=HOUR, note="Call", key="k") == moved != first
    assert [record.name for record in caplog.records if "has no channel" in record.message] == ["sendlater"]


def test_an_imported_row_is_found_by_its_key(rig, alice, scheduler, tmp_path):
    (path := tmp_path / "rows.csv").write_text(f"strand,at,text,key\n{alice.strand_id},in 1h,Hello,k\n")

    assert rig.cli("import", path, "--json").json["items"][0]["id"] == scheduler.find("k").id


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"at": datetime.fromisoformat("2040-03-01 09:00")}, "no time zone"),
        ({"at": "tomorrow"}, "at is a str"),
        ({"at": -HOUR}, "in the past"),
        ({"at": -HOUR, "key": "k"}, "in the past"),
        ({"at": timedelta.max}, "9999"),
        ({"key": " "}, "not blank"),
        ({"max_late": timedelta(0)}, "max_late"),
        ({"reply_to": "x"}, "given as reply_to="),
        ({"text": ""}, "empty"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(alice, send, options, cause):
    with pytest.raises(sendlater.BadInput, match=cause):
        send(**options)
    assert alice.entries == {}


def test_only_the_holders_own_whole_ids_are_found(rig, box, scheduler, send):
    delivery = send()
    rig.enrol(box, "bob")

    with pytest.raises(sendlater.NotFound):
        scheduler.cancel(delivery.id[-12:])
    with sendlater.Scheduler("bob") as bobs, pytest.raises(sendlater.NotFound):
        bobs.cancel(delivery.id)
    with pytest.raises(sendlater.BadInput, match="choose one with holder="):
        sendlater.Scheduler()


def test_a_station_that_refuses_is_a_plain_error(box, send):
    box.inject(faults.Problem(503, "unavailable"), "put")

    with pytest.raises(sendlater.Error, match="nothing was scheduled") as raised:
        send()
    assert raised.type is sendlater.Error


def test_relay_only_forbids_writing(alice, monkeypatch):
    monkeypatch.setenv("SENDLATER_RELAY_ONLY", "true")

    with sendlater.Scheduler() as scheduler, pytest.raises(sendlater.BadInput, match="RELAY_ONLY"):
        scheduler.send("Hello", strand=alice.strand_id, at=HOUR, key="k")


def test_a_call_works_inside_a_running_event_loop(send):
    async def application():
        return send()

    assert asyncio.run(application()).state == "scheduled"


def test_our_log_events_stay_off_standard_output_and_the_applications_do_not(
    box, send, capsys, caplog, monkeypatch
):
    before = structlog.get_config()
    structlog.reset_defaults()
    monkeypatch.setattr(logging.root, "handlers", [caplog.handler])
    box.describe_as(protocol_version="9.0")
    try:
        with pytest.raises(sendlater.Error):
            send()
        assert capsys.readouterr().out == ""
        structlog.get_logger().info("their own")
    finally:
        structlog.configure(**before)

    assert "station_description_refused" in caplog.text
    assert "their own" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "value"), [("text", None), ("strand", None), ("key", 1042), ("max_late", 60), ("realm", b"x")]
)
def test_an_argument_of_the_wrong_type_is_named(scheduler, alice, name, value):
    arguments = {"text": "Hello", "strand": alice.strand_id, "at": HOUR} | {name: value}

    with pytest.raises(sendlater.BadInput, match=f"^{name} is of type"):
        scheduler.send(**arguments)
    with pytest.raises(sendlater.BadInput, match=r"^delivery_id is of type"):
        scheduler.get(None)


def test_an_error_has_its_code_and_the_id_of_what_may_have_been_written(send, alice, box):
    box.inject(faults.DropReply(), "put")
    box.inject(faults.Problem(503, "unavailable"), "get")

    with pytest.raises(sendlater.OutcomeUnknown) as unknown:
        send()
    with pytest.raises(sendlater.BadInput) as refused:
        send(" ")

    assert unknown.value.code == "outcome_unknown"
    assert alice.app.read(unknown.value.delivery_id) is not None
    assert (refused.value.code, refused.value.delivery_id) == ("bad_input", None)


def test_a_time_may_be_given_in_words_and_a_doubtful_one_is_logged(send, caplog):
    with caplog.at_level(logging.WARNING, "sendlater"):
        delivery = send(at="1 March 2040 3:30 UTC", key="k")

    assert delivery.due_at == datetime(2040, 3, 1, 3, 30, tzinfo=UTC)
    assert "for 15:30" in caplog.text
    assert send(at="yesterday 9am", key="k") == delivery
