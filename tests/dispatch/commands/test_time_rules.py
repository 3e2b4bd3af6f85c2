"""The service itself refuses a bad time or late limit, whatever a front door has checked."""

from contextlib import closing
from dataclasses import replace
from datetime import UTC

import pytest

from dispatch.commands.edits import Edit
from dispatch.commands.schedule import NewMessage
from dispatch.errors import BadInput
from dispatch.model.pins import PinPlan
from dispatch.protocol.pins import PinAction
from dispatch.when.durations import DAY, HOUR, SECOND
from dispatch.when.timetable_words import read_timetable
from tests.support.commands import send, succeed
from worker.client import Client
from worker.settings import load_settings


@pytest.fixture
def alice(rig, box):
    return rig.enrol(box)


@pytest.fixture
def client(alice):
    with closing(Client(load_settings(), print)) as client:
        yield client


def daily(now):
    return read_timetable("daily", "in 1h", None, None, now, UTC, print, keep_zone=False)[0]


def test_every_command_refuses_a_time_in_the_past_and_writes_nothing(rig, alice, client):
    run, commands, strand_id = client.run, client.commands, alice.strand_id
    planned = run(commands.find(send(rig, alice), None))
    succeed(rig, "draft", "set", strand_id, "a draft")
    holder, now, entries = run(commands.holder(None)), run(commands.now()), dict(alice.entries)
    message = NewMessage("hello", strand_id, past := now - HOUR)

    for attempt in (
        lambda: commands.send(holder, message),
        lambda: commands.send(holder, message, key="new"),
        lambda: commands.send_pinned(holder, message, None),
        lambda: commands.send_series(holder, message, daily(now)),
        lambda: commands.schedule_draft(holder, strand_id, message),
        lambda: commands.remind(holder, strand_id, past),
        lambda: commands.remind_series(holder, strand_id, past, None, daily(now)),
        lambda: commands.snooze(holder, strand_id, past),
        lambda: commands.pin(
            holder, PinPlan(action=PinAction.ADD, home=strand_id, target_ref=strand_id), past
        ),
        lambda: commands.edit(planned, Edit(at=past)),
    ):
        with pytest.raises(BadInput, match="is in the past"):
            run(attempt())

    assert alice.entries == entries
    assert len(rig.deliveries()) == 1
    assert run(commands.send(holder, replace(message, send_at=now - SECOND))).due_at == now - SECOND


@pytest.mark.parametrize("max_late", [-SECOND, 0, SECOND - 1, 40_000 * DAY])
def test_a_late_limit_out_of_bounds_is_refused_for_a_message_and_a_series(alice, client, max_late):
    run, commands = client.run, client.commands
    holder, now = run(commands.holder(None)), run(commands.now())
    message = NewMessage("hello", alice.strand_id, now + HOUR, max_late=max_late)

    with pytest.raises(BadInput, match="from one second to 100 years"):
        run(commands.send(holder, message))
    with pytest.raises(BadInput, match="from one second to 100 years"):
        run(commands.send_series(holder, message, daily(now)))

    assert not alice.entries
