"""What the tests of series share. A series that began in the past stands in for an outage."""

from datetime import UTC
from zoneinfo import ZoneInfo

from dispatch.commands.schedule import NewMessage
from dispatch.protocol.timestamps import to_datetime
from dispatch.when.rrule import parse_rule
from dispatch.when.timetable import Timetable, lay_out
from tests.support.commands import TARGET
from tests.support.waiting import wait_until

HOUR = 3_600_000
DAY = 24 * HOUR


def begin(rig, holder, ago, rule="daily", kind="send", count=None, text="stand-up", **options):
    """A series whose first time was `ago`, and that no worker has looked at yet."""
    first = (rig.store.now() - ago) // 1000 * 1000
    start = to_datetime(first).astimezone(UTC).replace(tzinfo=None)
    timetable, _ = lay_out(Timetable(parse_rule(rule), ZoneInfo("UTC"), start), first, count=count)
    client, owner = rig.client, rig.client.holder(holder.name)
    if kind == "send":
        return client.send_series(
            owner, NewMessage(text, holder.strand_id, first, **options), timetable, asked_at=first
        )
    return client.remind_series(owner, TARGET, first, text, timetable, asked_at=first)


def reread(rig, series):
    return rig.store.find_series(None, series.id)[0]


def wait_until_reached(rig, series, offset):
    wait_until(lambda: reread(rig, series).reached == series.reached + offset, what="the series to advance")


def history(rig, series):
    """Each delivery's distance from the first time, and its state."""
    return [(found.due_at - series.reached, found.state) for found in rig.deliveries(series.kind)]


def wait_for_history(rig, series, expected):
    try:
        wait_until(lambda: history(rig, series) == expected, 15)
    except AssertionError:
        assert history(rig, series) == expected


def planned(holder):
    """The keys of the plans and reminders that the holder's apps see."""
    return [key for key in holder.entries if key.startswith(("ak.scheduled_send", "ak.reminders"))]


def wait_for_looks(rig, count=3):
    """Until a worker has looked at a series so many more times."""
    looks = []
    rig.hooks.after["advance_series"].append(lambda *_: looks.append(None))
    wait_until(lambda: len(looks) >= count, what="the series to be looked at")


def look_now(rig):
    """As when the time that a series sleeps for has passed."""
    wait_until(lambda: rig.sql("SELECT 1 FROM duties WHERE duty = 'series' AND token IS NULL"))
    rig.sql("UPDATE series SET wake_at = 0 WHERE wake_at IS NOT NULL")
    rig.sql("UPDATE duties SET due_at = 0, again_at = 0 WHERE duty = 'series'")
