import os
import threading
from datetime import timedelta
from pathlib import Path

import pytest

import sendlater
from sendlater.testing import Reminder, Sandbox
from tests.support.waiting import wait_until

HOUR = timedelta(hours=1)


def test_an_application_finds_the_sandbox_and_nothing_is_left_of_it(rig, alice):
    environment, threads = dict(os.environ), set(threading.enumerate())

    with Sandbox("shop", tz="Asia/Tokyo") as sandbox, sendlater.Scheduler() as own:
        home, delivery = Path(os.environ["SENDLATER_HOME"]), own.remind("Call", at="2040-03-01 09:00")
        assert sandbox.scheduler.list() == [delivery]
        assert sandbox.url.startswith("http://127.0.0.1:")

    assert (delivery.holder, delivery.due_at.hour) == ("shop", 0)
    assert (dict(os.environ), home.exists(), alice.entries) == (environment, False, {})
    wait_until(lambda: set(threading.enumerate()) <= threads, what="the threads to end")


def test_a_sandbox_that_cannot_start_puts_the_environment_back():
    environment = dict(os.environ)

    with pytest.raises(sendlater.BadInput, match="zone"):
        Sandbox(tz="Mars/Olympus")

    assert dict(os.environ) == environment


@pytest.mark.parametrize("form", ["local", "remote"])
def test_everything_that_waits_is_delivered_in_its_order(form):
    with Sandbox() as sandbox:
        arguments = {"url": sandbox.url, "token": sandbox.token} if form == "remote" else {}
        news, direct = sandbox.add_strand("News"), sandbox.add_person("Bob")
        with sendlater.Scheduler(**arguments) as scheduler:
            scheduler.send("In private", to="Bob", at=3 * HOUR)
            scheduler.send("Hello Bob", strand="News", at=HOUR, mentions=["Bob"])
            scheduler.cancel(scheduler.send("Never", strand="News", at=HOUR).id)
            scheduler.send_series("Daily", strand="News", at=2 * HOUR, repeat="daily")
            scheduler.remind("Call", at=4 * HOUR)

        ended = sandbox.deliver_all()

        assert [delivery.state for delivery in ended] == ["sent"] * 4
        assert [(message.text, message.strand) for message in sandbox.messages] == [
            ("Hello Bob", news),
            ("Daily", news),
            ("In private", direct),
        ]
        assert [message.message_id for message in sandbox.messages] == [each.message_id for each in ended[:3]]
        assert sandbox.reminders == [Reminder(note="Call", id=ended[3].id)]


def test_an_outage_is_retryable_and_over_when_its_block_ends():
    with Sandbox() as sandbox:
        with sandbox.outage(), pytest.raises(sendlater.Error) as raised:
            sandbox.scheduler.send("Hello", strand="General", at=HOUR)
        sandbox.scheduler.send("Hello", strand="General", at=HOUR)

        assert raised.value.retryable
        assert [delivery.state for delivery in sandbox.deliver_all()] == ["sent"]
