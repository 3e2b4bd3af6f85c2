"""What the feed's tests share."""

import time

from tests.support.pipeline import requests
from tests.support.waiting import wait_until


def in_an_hour():
    return int(time.time()) + 3600


def checkpoint(rig, name="alice"):
    return rig.client.holder_view(name).checkpoint


def position(rig, name="alice"):
    return rig.client.holder(name).feed


def open_polls(box):
    return [poll for poll in requests(box, "subscribe") if poll.status is None]


def wait_until_idle(rig, box, holders=1):
    """Until each holder is followed, has had its first list, and waits in a poll."""
    settled = """
        SELECT 1 FROM holders JOIN duties ON holder_id = id
        WHERE duty = 'sync' AND token IS NULL AND due_at > :soon AND followed_at IS NOT NULL
    """
    wait_until(
        lambda: len(rig.sql(settled, soon=int(time.time() + 60) * 1000)) == len(open_polls(box)) == holders,
        what="the holders to be followed",
    )


def follow(rig, box):
    """Start an engine that from now on can learn of changes only by the feed."""
    engine = rig.start()
    wait_until_idle(rig, box)
    return engine


def wake_sync(rig):
    """Bring the next turn to list forward, and wait until it is over."""
    rig.sql("UPDATE duties SET due_at = 1 WHERE duty = 'sync'")
    wait_until(
        lambda: rig.sql("SELECT 1 FROM duties WHERE duty = 'sync' AND token IS NULL AND due_at > 1"),
        what="the turn to list",
    )


def baselines(rig):
    """A list that grows by one whenever an engine stores a frame of a poll that had no cursor."""
    stored = []
    rig.hooks.after["mirror_frame"].append(lambda claim, *_: claim.holder.feed.cursor or stored.append(claim))
    return stored


def write_a_page(holder):
    for n in range(100):
        holder.app.schedule(str(n), in_an_hour())
