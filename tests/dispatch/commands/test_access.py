"""The audit and the relay-only rule are opt-in, so each command has to say here which of them it is under."""

import inspect

import pytest

from dispatch.commands.api import Commands
from dispatch.commands.call import Call
from dispatch.commands.edits import Edit
from dispatch.commands.schedule import NewMessage
from dispatch.commands.series_days import NamedDays
from dispatch.commands.series_edits import SeriesEdit
from dispatch.errors import BadInput
from dispatch.model.channels import AppriseChannel, WebhookChannel, new_webhook_secret
from dispatch.model.pins import PinPlan
from dispatch.protocol.drafts import Place
from dispatch.protocol.pins import PinAction
from dispatch.when.durations import HOUR
from tests.support.commands import TARGET, send, succeed

READS = """
    delays forecast stations
    events find_subscription subscriptions
    activity all_series attempts audit await_outcome check_import deliveries find find_by_key find_series get holder
    directory holder_by_id holder_view holders list_drafts list_pins list_saved now pin_plan pins_of show_draft strands
    history pauses preview_bulk select_bulk
    lookup lookup_series superseded vitals whereabouts zone
"""
# Audited, and refused on a fleet that only relays, as test_agenda.py shows.
REVEALS = "agenda reveal reveal_all reveal_all_series reveal_series"
ADMINISTRATION = "add_holder pause_holder prune remove_holder resume_holder set_channel sync test_channel"
ADMINISTRATION += " pause resume apply_bulk"
ADMINISTRATION += " add_subscription remove_subscription resume_subscription rotate_subscription"
TOKENS = "acting_for authenticate create_token revoke_token tokens valid_token"
TOKENS += " begin_session end_session token_of_session"
# Audited, and allowed there.
AUDITED = "abandon retry"
# Audited, and refused there.
WRITES_PLANS = """
    cancel discard_draft edit pin remind remind_series restore_draft save schedule_draft send send_now send_pinned
    send_series set_draft snooze unsave
    edit_series pause_series resume_series skip_occurrences stop_series unskip_occurrences
"""


class Audited(Exception):
    pass


@pytest.fixture
def arguments(rig, box):
    """What a command is given, by the name of its parameter."""
    alice = rig.enrol(box)
    delivery = rig.delivery(send(rig, alice))
    succeed(rig, "remind", TARGET, "--at", "in 1h", "--repeat", "daily", "--tz", "UTC")
    [series], now = rig.client.all_series(None), rig.client.now()
    return {
        **dict.fromkeys(("message", "first", "envelope"), NewMessage("Hello", alice.strand_id, now + HOUR)),
        **dict.fromkeys(("due_at", "first_at", "until"), now + HOUR),
        **dict.fromkeys(("note", "unpin_at")),
        **dict.fromkeys(("text", "title"), "Hello"),
        "change": SeriesEdit(text="Changed"),
        "days": NamedDays(),
        "delivery": delivery,
        "edit": Edit("Changed"),
        "holder": rig.client.holder(None),
        "keep_for": HOUR,
        "markdown": False,
        "number": 1,
        "place": Place(alice.strand_id),
        "plan": PinPlan(action=PinAction.ADD, home=alice.strand_id, target_ref=TARGET),
        "series": series,
        "target_ref": TARGET,
        "timetable": series.timetable,
    }


def test_every_command_has_one_class_of_access():
    classified = " ".join((READS, REVEALS, ADMINISTRATION, TOKENS, AUDITED, WRITES_PLANS)).split()

    assert sorted(classified) == [name for name in dir(Commands) if not name.startswith("_")]


def test_each_command_that_writes_is_audited_as_its_class_says(rig, arguments, monkeypatch):
    async def audited(_call, _name, _work, _delivery_id=None, writes_plans=True):
        raise Audited(writes_plans)

    def writes_plans(name):
        parameters = inspect.signature(getattr(rig.client.commands, name)).parameters.values()
        with pytest.raises(Audited) as reached:
            getattr(rig.client, name)(
                **{p.name: arguments[p.name] for p in parameters if p.default is p.empty}
            )
        return reached.value.args[0]

    monkeypatch.setattr(Call, "audited", audited)

    expected = dict.fromkeys(AUDITED.split(), False) | dict.fromkeys(WRITES_PLANS.split(), True)
    assert {name: writes_plans(name) for name in expected} == expected


@pytest.mark.parametrize(
    ("channel", "words"),
    [
        (WebhookChannel(url="http://hooks.example/in", secret=new_webhook_secret()), "plain HTTP"),
        (AppriseChannel(urls=("nonsense://",)), "does not understand"),
    ],
)
def test_a_channels_address_is_checked_whichever_front_door_sets_it(rig, box, channel, words):
    rig.enrol(box)

    with pytest.raises(BadInput, match=words):
        rig.client.set_channel(rig.client.holder_view(None), channel)

    assert rig.client.holder(None).channel is None
