"""`demo --console`: the console on two sandbox Stations, with a week of plans and live traffic."""

import json
import random
import time
import webbrowser
from contextlib import closing, suppress
from dataclasses import replace
from typing import NoReturn

from dispatch.commands.schedule import NewMessage
from dispatch.model.bundle import parse_bundle
from dispatch.model.channels import WebhookChannel
from dispatch.when.durations import SECOND
from dispatch.when.times import find_zone, parse_when
from dispatch.when.timetable_words import read_timetable
from sandbox import Holder, Sandbox, WebhookReceiver, faults
from worker.cli.demo import own_home, running_worker
from worker.cli.terminal import say
from worker.client import Client
from worker.settings import load_settings
from worker.web.listening import listen

_REFUSED = "The slides for the quarterly review are in the usual folder."
_MESSAGES = (
    ("in 2 min", "General", "Lunch is on its way up. Come and get it while it's warm!", None),
    ("in 3h", "Releases", "Version 4.2 is out. Thank you all for the last push.", None),
    ("tomorrow 14:30", "Design review", "Could you look at the new onboarding flow before we meet?", None),
    ("in 3 days", "Book club", "Next up: chapters 7 to 12. No spoilers, please.", None),
    ("tomorrow 9:15", "General", "Stand-up in five minutes. What are you working on today?", "every weekday"),
    ("friday 16:00", "Releases", "Please fill in your weekly update before you go.", "every week"),
)
_REMINDERS = (("in 5h", "Call the dentist"), ("tomorrow 18:00", "Book the train for the offsite"))
# More than the smaller Station lets through on time, so that the forecast has something to say.
_PEAK_PER_HOLDER = 40
_SECONDS_BETWEEN_MESSAGES = 1.5


def run_console_demo(opens_browser: bool) -> None:
    # Before anything is started, this says so if the `web` extra is missing.
    listen(address := ("127.0.0.1", 0)).close()
    from worker.web.server import serving_in_thread

    say("Setting up two sandbox Stations and a worker ...")
    with (
        suppress(KeyboardInterrupt),
        own_home() as home,
        Sandbox(rate_limit=1200) as large,
        Sandbox(rate_limit=120) as small,
        WebhookReceiver() as receiver,
        closing(Client(load_settings(), lambda _: None)) as client,
        serving_in_thread(client.settings, address) as url,
    ):
        alice, *busy = (_enrol(client, large, name) for name in ("alice", "bob", "carol", "dev"))
        _plan_a_peak([_enrol(client, small, name) for name in ("erin", "femi", "gus")])
        busy.pop().revoke_device()
        with running_worker(home):
            _plan_a_week(client, large, alice, WebhookChannel(url=receiver.url, secret=receiver.secret))
            links = [
                f"{url}/console/sign-in#{client.run(client.commands.create_token(name))[1]}"
                for name in ("alice", None)
            ]
            say(f"As alice, a holder:  {links[0]}")
            say(f"As the operator:     {links[1]}")
            say("Each link signs you in. Ctrl-C stops it all, and nothing is kept.")
            if opens_browser:
                webbrowser.open(links[0])
            _keep_busy(large, busy)


def _enrol(client: Client, box: Sandbox, name: str) -> Holder:
    holder = box.add_holder(name)
    client.run(client.commands.add_holder(parse_bundle(json.dumps(holder.bundle).encode())))
    return holder


def _plan_a_peak(holders: list[Holder]) -> None:
    due_at = parse_when("tomorrow 9am", int(time.time() * SECOND), find_zone(None))
    for holder in holders:
        for number in range(_PEAK_PER_HOLDER):
            holder.app.schedule(f"Good morning, number {number}", due_at / SECOND)


def _plan_a_week(client: Client, box: Sandbox, alice: Holder, channel: WebhookChannel) -> None:
    run, commands = client.run, client.commands
    alice.rename(alice.realm_id, "Studio")
    strands = {title: alice.add_strand(title=title) for title in ("Releases", "Design review")}
    strands["General"] = alice.strand_id
    strands["Book club"] = alice.add_strand(alice.add_realm(title="Friends"), title="Book club")
    holder, now, zone = run(commands.holder("alice")), run(commands.now()), find_zone(None)
    run(commands.set_channel(run(commands.holder_view("alice")), channel))
    box.inject(faults.Problem(403, "capability_denied"), match=_REFUSED)
    for text in (_REFUSED, "Good morning, everyone!"):
        run(commands.send(holder, NewMessage(text, alice.strand_id, run(commands.now()) + SECOND)))
    for when, title, text, rule in _MESSAGES:
        message = NewMessage(text, strands[title], parse_when(when, now, zone))
        if rule is None:
            run(commands.send(holder, message))
        else:
            timetable, first_at = read_timetable(rule, when, None, None, now, zone)
            run(commands.send_series(holder, replace(message, send_at=first_at), timetable))
    for when, note in _REMINDERS:
        run(commands.remind(holder, holder.control_realm_id, parse_when(when, now, zone), note))


def _keep_busy(box: Sandbox, holders: list[Holder]) -> NoReturn:
    while True:
        text = f"Status at {time.strftime('%X')}"
        if random.random() < 0.05:
            box.inject(faults.DropReply(), match=text)
        random.choice(holders).app.schedule(text, time.time() + random.uniform(2, 6))
        time.sleep(_SECONDS_BETWEEN_MESSAGES)
