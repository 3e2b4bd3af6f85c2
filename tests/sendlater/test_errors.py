"""The local and the remote form raise the same errors, and each says whether to try again."""

import pickle
import re
from datetime import datetime, timedelta

import pytest

import sendlater
from dispatch.errors import StoreUnavailable
from persistence.store.sql_store import SqlStore
from sandbox import faults

HOUR = timedelta(hours=1)
NAIVE = datetime.fromisoformat("2040-03-01 09:00")
BAD_MESSAGES = [
    ({"at": NAIVE}, "no time zone"),
    ({"at": NAIVE.date()}, "at is a date"),
    ({"at": None}, "at is a NoneType"),
    ({"at": "tomorrow"}, "has no time of day"),
    ({"at": -HOUR}, "in the past"),
    ({"at": -HOUR, "key": "k"}, "in the past"),
    ({"at": timedelta.max}, "9999|100 years"),
    ({"key": " "}, "not blank"),
    ({"key": "k" * 100_000}, "1 to 200"),
    ({"key": 1042}, "^key is of type"),
    ({"max_late": timedelta(0)}, "max_late="),
    ({"max_late": 60}, "^max_late is of type"),
    ({"mentions": "ann"}, "not a list"),
    ({"realm": b"x"}, "^realm is of type"),
    ({"reply_to": "x"}, "given as reply_to="),
    ({"strand": None}, "either strand= or to="),
    ({"strand": "No `such` Strand"}, "No `such` Strand"),
    ({"text": ""}, "empty"),
    ({"text": None}, "^text is of type"),
    ({"text": "x" * 2_000_000}, "shorten it|over 256 KiB"),
    ({"to": "bob"}, "not to both"),
]


def raised(call, *arguments, **options):
    with pytest.raises(sendlater.Error) as caught:
        call(*arguments, **options)
    return caught.value


def summary(error):
    return type(error), error.code, error.retryable


def test_bad_input_names_its_cause_and_writes_nothing(alice, scheduler, send):
    refusals = [(raised(send, **options), cause) for options, cause in BAD_MESSAGES] + [
        (raised(scheduler.get, None), "^delivery_id is of type"),
        (raised(scheduler.list, state="canceled"), "one of scheduled, frozen"),
        (raised(scheduler.list, limit=0), "limit="),
        (raised(scheduler.list, since=HOUR, until=-HOUR), "give since= an earlier time"),
        (raised(scheduler.agenda, until=NAIVE), "until has no time zone"),
        (raised(scheduler.wait, "x", -1), "timeout="),
        (raised(scheduler.send_series, "Hi", strand="General", at=HOUR, repeat="often"), "often"),
        (raised(scheduler.remind_series, "Hi", at=HOUR, repeat="daily", count="3"), "^count is of type"),
    ]

    for error, cause in refusals:
        assert (type(error), error.retryable, error.delivery_id) == (sendlater.BadInput, False, None), error
        assert re.search(cause, str(error))
    assert alice.entries == {}


def test_only_the_holders_own_whole_ids_are_found(rig, box, connect, scheduler, send):
    delivery, series = send(), scheduler.remind_series("Call", at=HOUR, repeat="daily")
    rig.enrol(box, "bob")
    bobs = connect("bob")

    errors = [
        raised(scheduler.cancel, wrong) for wrong in (delivery.id[-12:], "", "..", f"{delivery.id}?", "é")
    ]
    errors += [raised(scheduler.stop_series, wrong) for wrong in (series.id[-12:], f"{series.id}/pause")]
    errors += [
        raised(bobs.cancel, delivery.id),
        raised(bobs.wait, delivery.id),
        raised(bobs.stop_series, series.id),
    ]

    assert set(map(summary, errors)) == {(sendlater.NotFound, "not_found", False)}
    assert (scheduler.get(delivery.id), scheduler.get_series(series.id)) == (delivery, series)


def test_errors_name_arguments_and_methods_as_python_does(rig, alice, scheduler):
    expired = alice.app.schedule("Hello", 1_000_000_000)
    rig.start()
    rig.wait_for(expired, "expired")

    assert str(raised(scheduler.edit, expired, text="Later")).endswith("give it a new time too, with at=.")
    scheduler.cancel(expired)
    too_late = raised(scheduler.edit, expired, text="Later")

    assert str(too_late).endswith("get() has the details.")
    assert summary(too_late) == (sendlater.Conflict, "too_late", False)


def test_a_station_in_trouble_is_worth_another_try_and_a_dead_grant_is_not(box, alice, send):
    box.inject(faults.Problem(503, "unavailable"), "put")
    down = raised(send)
    alice.kill_grant()

    assert "nothing was scheduled" in str(down)
    assert (summary(down), down.retry_after) == ((sendlater.Error, "station_error", True), None)
    assert summary(raised(send)) == (sendlater.Error, "station_error", False)


def test_a_stations_rate_limit_says_how_long_to_wait(box, send):
    box.inject(faults.Problem(429, "rate_limited", retry_after=30), "put")

    error = pickle.loads(pickle.dumps(raised(send)))

    assert summary(error) == (sendlater.Error, "station_error", True)
    assert 20 < error.retry_after <= 31


def test_an_unknown_outcome_without_a_key_gives_one_that_makes_a_repeat_safe(alice, box, scheduler, send):
    box.inject(faults.DropReply(), "put")
    box.inject(faults.Problem(503, "unavailable"), "get")

    unknown = raised(send)

    assert summary(unknown) == (sendlater.OutcomeUnknown, "outcome_unknown", False)
    assert unknown.delivery_id in str(unknown)
    assert alice.app.read(unknown.delivery_id) is not None
    assert send(key=unknown.key).id == unknown.delivery_id
    assert len(alice.entries) == 1


def test_an_unknown_outcome_is_retryable_only_if_a_repeat_cannot_double(scheduler, send, monkeypatch):
    def fail(*_):
        raise StoreUnavailable("The database is gone.")

    delivery = send()
    monkeypatch.setattr(SqlStore, "mirror", fail)

    errors = [
        raised(scheduler.edit, delivery.id, text="Edited"),
        raised(scheduler.edit, delivery.id, shift=HOUR),
        raised(scheduler.remind_series, "Call", at=HOUR, repeat="daily"),
    ]

    assert list(map(summary, errors)) == [
        (sendlater.OutcomeUnknown, "outcome_unknown", retryable) for retryable in (True, False, False)
    ]


def test_relay_only_forbids_writing(alice, connect, monkeypatch):
    monkeypatch.setenv("SENDLATER_RELAY_ONLY", "true")

    error = raised(connect(relay_only=True).send, "Hello", strand=alice.strand_id, at=HOUR, key="k")

    assert summary(error) == (sendlater.BadInput, "relay_only", False)
