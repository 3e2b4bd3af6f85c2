"""Removing a holder, the audit, and a fleet that only relays."""

import os
import pwd
import socket

import pytest

from dispatch.account.writer import Writer
from dispatch.errors import Conflict
from dispatch.model.deliveries import State
from persistence.tables import metadata
from sandbox import faults
from tests.support.commands import HOUR, TARGET, refuse, said, send, succeed
from tests.support.membership import consenting
from tests.support.pipeline import ago, gate, reach, texts, wait_until_retired


def row_counts(rig):
    """Heartbeats and the numbering of events say nothing of any holder."""
    names = metadata.tables.keys() - {"heartbeats", "event_batches"}
    return {name: rig.sql(f"SELECT count(*) FROM {name}")[0][0] for name in names}


def test_removing_the_last_holder_empties_every_table_and_counts_the_rows(any_rig, box, receiver):
    rig, alice = any_rig, consenting(any_rig, box)
    room = alice.mls.add_realm()
    box.inject(faults.Meanwhile(room.update), match="encrypted_content")
    encrypted = alice.app.schedule("superseded once", ago(1), room.strand_id)
    succeed(rig, "strands")
    sent, waiting = send(rig, alice, "sent"), send(rig, alice, "waiting")
    succeed(rig, "send-now", sent)
    succeed(rig, "remind", TARGET, "--at", "in 1h", "--repeat", "daily", "--tz", "UTC")
    succeed(rig, "draft", "set", alice.strand_id, "a draft")
    rig.start()
    wait_until_retired(rig, sent)
    rig.wait_for(encrypted, State.SENT)
    rig.stop()
    succeed(rig, "subscription", "add", receiver.url, "--holder", "alice")
    rig.sql(
        "INSERT INTO tokens (id, secret_hash, holder_id, created_at) SELECT 't', :hash, id, 1 FROM holders",
        hash=b"h",
    )
    rig.sql("INSERT INTO console_sessions SELECT secret_hash, id, 1 FROM tokens")
    rig.sql("INSERT INTO waits SELECT pk, 'snoozed', 1, 1, 1 FROM deliveries")
    rig.sql("INSERT INTO sync_gaps (holder_id, began_at, ended_at) SELECT id, 1, 2 FROM holders")
    derived = ("delivery_counts", "count_changes")
    before = {name: n for name, n in row_counts(rig).items() if name not in ("fleet", "removals", *derived)}
    assert all(before.values()), "a table that this test does not fill"

    ran = rig.cli("holder", "remove", "alice", "--yes", "--json")

    # A delivery's waits go with it, uncounted.
    counted = {name: count for name, count in before.items() if name != "waits"}
    assert (ran.status, ran.json) == (0, {"name": "alice", "removed": counted})
    assert "stays authorised" in said(ran)
    assert row_counts(rig) == dict.fromkeys((*before, *derived), 0) | {"fleet": 1, "removals": 1, "audit": 1}
    assert alice.app.read(waiting) is not None
    refuse(rig, 2, "no holder named", "holder", "remove", "alice")


def test_a_holder_removed_during_a_submit_sends_no_more_and_the_others_go_on(any_rig, make_box):
    rig, box = any_rig, make_box()
    alice, bob = rig.enrol(box), rig.enrol(box, "bob")
    alice.app.schedule("in flight", ago(9))
    alice.app.schedule("never", ago(8))
    submit = gate(box, after_work=True)
    rig.start()
    reach(submit)

    assert succeed(rig, "holder", "remove", "alice", "--yes")["removed"]["stations"] == 0
    submit.open()

    rig.wait_for(bob.app.schedule("unaffected", ago(1)), State.SENT)
    rig.stop()
    assert texts(alice) == ["in flight"]
    owned = [name for name, table in metadata.tables.items() if "holder_id" in table.c]
    owners = {row[0] for name in owned for row in rig.sql(f"SELECT holder_id FROM {name}")}
    assert owners == {rig.client.holder("bob").id, None}


def test_the_audit_says_who_changed_which_plan_and_leaves_out_what_was_refused(any_rig, box, monkeypatch):
    monkeypatch.setenv("SUDO_USER", "carol")
    rig, alice = any_rig, any_rig.enrol(box)
    plan_id = send(rig, alice)
    succeed(rig, "edit", plan_id, "--text", "new")
    succeed(rig, "cancel", plan_id)
    refuse(rig, 3, "too late", "edit", plan_id, "--text", "newer")
    reminder = succeed(rig, "remind", TARGET, "--at", "in 1h")["id"]
    succeed(rig, "snooze", TARGET, "--until", "in 1h")
    send(rig, rig.enrol(box, "bob"))

    entries = succeed(rig, "audit", "--holder", "alice")["items"][::-1]

    assert [(entry["command"], entry["id"]) for entry in entries] == [
        ("send", plan_id),
        ("edit", plan_id),
        ("cancel", plan_id),
        ("remind", reminder),
        ("snooze", None),
    ]
    who = f"{pwd.getpwuid(os.getuid()).pw_name}@{socket.gethostname()} (sudo by carol)"
    assert {(entry["actor"], entry["confirmed"]) for entry in entries} == {(who, True)}
    assert plan_id in rig.cli("audit").out


@pytest.mark.parametrize("change", [("edit", "--text", "new"), ("send-now",)], ids=lambda change: change[0])
def test_a_change_that_fails_after_its_write_stays_in_the_audit(rig, box, monkeypatch, change):
    alice = rig.enrol(box)
    plan_id = send(rig, alice)

    async def fail(*_):
        raise Conflict("Something came in between")

    monkeypatch.setattr(Writer, "mirror", fail)
    refuse(rig, 3, "came in between", change[0], plan_id, *change[1:])

    assert list(alice.entries.values()) == [2]
    latest = succeed(rig, "audit")["items"][0]
    assert (latest["command"], latest["id"], latest["confirmed"]) == (change[0], plan_id, False)


def test_relay_only_refuses_every_command_that_writes_a_plan_and_still_relays(make_rig, sqlite_url, box):
    rig = make_rig(sqlite_url, relay_only="true")
    alice = rig.enrol(box)
    plan_id, expired = alice.app.schedule("theirs", ago(-HOUR)), alice.app.schedule("late", ago(48 * HOUR))
    rig.sync()
    revisions = alice.entries

    for command in (
        ("send", "hello", "--strand", alice.strand_id, "--at", "in 1h"),
        ("remind", TARGET, "--at", "in 1h"),
        ("snooze", TARGET, "--until", "in 1h"),
        ("edit", plan_id, "--text", "ours"),
        ("send-now", plan_id),
        ("cancel", plan_id),
    ):
        refuse(rig, 2, "SENDLATER_RELAY_ONLY", *command)

    assert alice.entries == revisions
    rig.start()
    rig.wait_for(expired, State.EXPIRED)
    succeed(rig, "retry", expired)
    rig.wait_for(expired, State.SENT)


def test_the_audit_names_the_operator_behind_a_container(rig, box, monkeypatch):
    monkeypatch.setenv("SENDLATER_OPERATOR", "carol")
    send(rig, rig.enrol(box))

    assert "(for carol)" in rig.cli("audit", "--json").out
