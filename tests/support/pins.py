"""What the tests of pins share."""

import json
import time

from tests.support.commands import succeed
from tests.support.waiting import wait_until


def post(holder, text="hello", strand_id=None):
    """The id of a message that the holder's app has sent."""
    event_id = holder.app.send_now(holder.app.schedule(text, time.time(), strand_id))
    return event_id.replace(":event:", ":message:")


def start(rig):
    """Start an engine, and wait until commands can tell that it runs."""
    engine = rig.start()
    wait_until(lambda: rig.views.vitals().last_tick_at, what="the first tick")
    return engine


def announce(rig, holder, at="now", unpin_at="in 2h", *options):
    """The ids of a message, its pin and its unpin."""
    arguments = ("--strand", holder.strand_id, "--at", at, "--pin", "--unpin-at", unpin_at, *options)
    sent = succeed(rig, "send", "announcement", *arguments)
    return sent["id"], *(pin["id"] for pin in sent["pins"])


def pinned(rig, home):
    return [pin["target_ref"] for pin in succeed(rig, "pin", "list", home)["items"]]


def standing(rig, *ids):
    return [(delivery.state, delivery.reason) for delivery in map(rig.delivery, ids)]


def kinds_submitted(box):
    return [json.loads(submit.body)["event"]["kind"].removeprefix("ak.") for submit in box.submits]
