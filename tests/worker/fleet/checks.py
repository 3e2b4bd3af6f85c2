"""What many of the fleet's tests ask of the Station and the database."""

import time
from collections import defaultdict

from tests.support.processes import PATIENCE
from tests.support.waiting import wait_until


def schedule_overdue(holder, count, strands=1):
    """The ids of `count` plans, all due, dealt round the Strands. Their texts sort in due order."""
    strand_ids = [holder.strand_id, *(holder.add_strand() for _ in range(strands - 1))]
    start = time.time() - 60
    return [
        holder.app.schedule(text, start + n / 100, strand_ids[n % strands])
        for n, text in enumerate(texts_for(holder, count))
    ]


def texts_for(holder, count):
    return [f"{holder.name} says {n:03}" for n in range(count)]


def wait_until_retired(*holders):
    wait_until(lambda: not any(holder.entries for holder in holders), PATIENCE, "every plan to be retired")


def assert_sent_once_in_order(holder, texts):
    assert sorted(message.text for message in holder.messages) == texts
    by_strand = defaultdict(list)
    for message in holder.messages:
        by_strand[message.strand_id].append(message.text)
    assert all(arrived == sorted(arrived) for arrived in by_strand.values()), by_strand


def assert_same_bytes_on_every_submit(box):
    bodies = defaultdict(set)
    for submit in box.submits:
        bodies[submit.text].add(submit.body)
    assert [text for text, seen in bodies.items() if len(seen) > 1] == []


def send_claims(rig):
    """The names of the holders whose messages some worker has in hand."""
    held = rig.sql(
        "SELECT name FROM duties JOIN holders ON id = holder_id WHERE duty = 'send' AND token IS NOT NULL"
    )
    return {name for (name,) in held}
