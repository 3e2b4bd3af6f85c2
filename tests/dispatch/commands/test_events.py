import asyncio
import threading

import pytest

from dispatch.errors import BadInput
from dispatch.model.channels import new_webhook_secret
from dispatch.model.subscriptions import MOST_SUBSCRIPTIONS
from dispatch.when.durations import HOUR, MINUTE
from tests.support.commands import TARGET, refuse, send, succeed
from tests.support.events import cancelled, listed, subscribe, taken
from tests.support.waiting import wait_until
from worker.storage import new_master_key


def ids(page):
    return [event.delivery.id for event in page.events]


def subscription_findings(rig):
    checks = rig.cli("doctor", "--json").json["items"]
    return [(each["health"], each["found"]) for each in checks if each["check"] == "subscriptions"]


def test_commands_and_syncs_write_events_with_no_worker_running(any_rig, box):
    rig, alice = any_rig, any_rig.enrol(box)
    by_command = cancelled(rig, alice)
    alice.app.delete(by_another_device := send(rig, alice))
    rig.sync()
    series = succeed(rig, "remind", TARGET, "--at", "in 1h", "--repeat", "daily", "--tz", "UTC")
    succeed(rig, "series", "stop", series["id"])

    events = rig.client.events(None).events

    assert ids(rig.client.events(None, limit=2)) == [by_command, by_another_device]
    assert len(events) == 3
    assert {event.delivery for event in events} == {*rig.views.deliveries()}


def test_now_passes_over_what_has_happened(rig, alice):
    cancelled(rig, alice)
    start = rig.client.events(None, "now")
    later = cancelled(rig, alice)

    assert (ids(start), ids(rig.client.events(None, str(start.next_cursor)))) == ([], [later])


def test_waiting_readers_hold_no_thread_or_connection_and_only_their_own_events_wake_them(any_rig, box):
    rig, alice, bob = any_rig, any_rig.enrol(box), any_rig.enrol(box, "bob")
    commands, start = rig.client.commands, str(rig.client.events(None).next_cursor)
    readers = commands._services.event_watch._readers

    async def begin(name):
        return asyncio.gather(*(commands.events(name, start, MINUTE) for _ in range(50)))

    async def pages(gathered):
        return [ids(page) for page in await gathered]

    of_alice, of_bob = rig.client.run(begin("alice")), rig.client.run(begin("bob"))
    wait_until(lambda: len(readers) == 100)
    wait_until(lambda: rig.store.database.engine.pool.checkedout() == 0)
    assert threading.active_count() < 50
    waiting_for_bob = {reader for reader in readers if reader.holder_id == rig.client.holder("bob").id}

    hers = cancelled(rig, alice)
    assert rig.client.run(pages(of_alice)) == [[hers]] * 50
    assert readers == waiting_for_bob

    his = cancelled(rig, bob)
    assert rig.client.run(pages(of_bob)) == [[his]] * 50


def test_a_wait_that_runs_out_gives_a_cursor_past_other_holders_events(rig, alice, box):
    cancelled(rig, rig.enrol(box, "bob"))

    page = rig.client.events("alice", None, 50)

    assert (page.events, page.next_cursor) == ([], rig.store.latest_cursor())


@pytest.mark.parametrize(
    "arguments",
    [{"after": after} for after in ("", "7", "-1-" + "0" * 16, "9" * 19 + "-" + "0" * 16, "1-" + "f" * 16)]
    + [{"wait": -1}, {"wait": MINUTE + 1}, {"limit": 0}, {"limit": 1001}],
)
def test_bad_arguments_are_refused_by_name(rig, arguments):
    with pytest.raises(BadInput, match=f"--{next(iter(arguments))} is not"):
        rig.client.events(None, **arguments)


def test_a_subscription_is_sealed_shown_without_its_tokens_and_audited(rig, alice):
    url = "https://user:hunter2@hooks.example/in?token=hunter3"
    added = succeed(rig, "subscription", "add", url)
    stored = str(rig.sql("SELECT * FROM subscriptions")) + str(rig.sql("SELECT * FROM audit"))
    assert not any(word in stored for word in ("hunter", "hooks.example", added["secret"][6:]))
    assert (added["url"], added["holder"]) == ("https://hooks.example/in", None)
    assert listed(rig) == added | {"secret": None}
    assert added["id"] in rig.cli("subscription", "list").out

    for verb in ("rotate", "resume", "remove"):
        assert rig.cli("subscription", verb, added["id"][-6:]).status == 0

    entries = [(e["command"], e["detail"], e["confirmed"]) for e in succeed(rig, "audit")["items"][:4]]
    assert entries == [
        (f"subscription {v}", added["id"], True) for v in ("remove", "resume", "rotate", "add")
    ]
    assert succeed(rig, "subscription", "list") == {"items": []}


@pytest.mark.parametrize(
    ("words", "arguments"),
    [
        ("The url is not valid", ("add", "ftp://hooks.example")),
        ("plain HTTP", ("add", "http://hooks.example/in")),
        ("The secret is not valid", ("add", "https://hooks.example", "--secret", "")),
        ("no holder named", ("add", "https://hooks.example", "--holder", "nobody")),
        ("No subscription's id", ("remove", "")),
        ("No subscription's id", ("resume", "sub_0")),
        ("The secret is not valid", ("rotate", "sub_0", "--secret", "short")),
        ("longer than 30 days", ("rotate", "sub_0", "--overlap", "31d")),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(rig, receiver, words, arguments):
    subscribe(rig, receiver)
    before = rig.sql("SELECT * FROM subscriptions")

    refuse(rig, 2, words, "subscription", *arguments)

    assert rig.sql("SELECT * FROM subscriptions") == before


def test_subscriptions_are_limited_for_each_holder_apart(rig, alice, receiver):
    for _ in range(MOST_SUBSCRIPTIONS):
        rig.client.add_subscription("alice", receiver.url, new_webhook_secret())

    refuse(rig, 2, "remove one first", "subscription", "add", receiver.url, "--holder", "alice")
    subscribe(rig, receiver)


def test_a_rotated_master_key_opens_every_subscription_without_the_old_one(make_rig, any_url, box, receiver):
    old, new = new_master_key(), new_master_key()
    rig = make_rig(any_url, master_key=old)
    alice = rig.enrol(box)
    subscribe(rig, receiver)
    subscribe(rig, receiver, "--holder", "alice")

    assert succeed(make_rig(any_url, master_key=f"{new},{old}"), "keys", "rotate") == {"rewrapped": 1}

    rig = make_rig(any_url, master_key=new)
    ended = cancelled(rig, alice)
    rig.start()
    wait_until(lambda: taken(receiver) == [ended] * 2)


def test_pruning_counts_what_each_subscription_had_not_taken(any_rig, box, receiver):
    rig, alice, bob = any_rig, any_rig.enrol(box), any_rig.enrol(box, "bob")
    cancelled(rig, alice)
    subscribe(rig, receiver)
    subscribe(rig, receiver, "--holder", "alice")
    for holder in (alice, bob, bob):
        cancelled(rig, holder)

    assert succeed(rig, "prune")["events"] == 0
    assert succeed(rig, "prune", "--attempts", "0s")["events"] == 4

    items = succeed(rig, "subscription", "list")["items"]
    assert [(item["missed"], item["behind_since"]) for item in items] == [(3, None), (1, None)]


def test_workers_prune_events_by_themselves(make_rig, sqlite_url, box):
    rig = make_rig(sqlite_url, keep_bodies="1s", keep_attempts="1s")
    cancelled(rig, rig.enrol(box))
    assert rig.client.events(None).events

    rig.start()

    wait_until(lambda: not rig.client.events(None).events)


def test_doctor_and_the_gauges_name_a_subscription_that_is_behind_or_disabled(any_rig, box, receiver):
    rig, alice = any_rig, any_rig.enrol(box)
    assert subscription_findings(rig) == []
    subscription = subscribe(rig, receiver)
    cancelled(rig, alice)
    [event] = rig.client.events(None).events
    assert subscription_findings(rig) == [("ok", "1 up to date")]

    rig.sql(f"UPDATE events SET at = at - {HOUR}")
    assert subscription_findings(rig) == [("warning", f"behind: {subscription} (1 h)")]
    assert rig.views.vitals().subscriptions.behind_since == event.at - HOUR

    rig.sql("UPDATE subscriptions SET disabled = true, reason = 'http_410'")
    assert subscription_findings(rig) == [("warning", f"disabled: {subscription} (http_410)")]
    vitals = rig.views.vitals().subscriptions
    assert (vitals.states, vitals.behind_since) == ({"disabled": 1}, None)
