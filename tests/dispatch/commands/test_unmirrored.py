"""What drafts and saved items mean to the workers, to the audit and to a relay."""

import pytest

from dispatch.model.deliveries import Kind, State
from tests.dispatch.commands.app_entries import app_drafts, app_saves, saved_key
from tests.support.commands import TARGET, refuse, succeed
from tests.support.pipeline import ago
from tests.support.waiting import wait_until


def writing_commands(holder):
    return [
        ("draft", "set", holder.strand_id, "hello"),
        ("draft", "restore", "1"),
        ("draft", "schedule", holder.strand_id, "--at", "in 1h"),
        ("draft", "discard", holder.strand_id),
        ("saved", "add", TARGET),
        ("saved", "remove", TARGET),
    ]


@pytest.mark.parametrize("feed", [False, True])
def test_workers_neither_mirror_nor_touch_them(rig, make_box, feed):
    alice = rig.enrol(make_box(feed=feed))
    rig.start()
    wait_until(lambda: rig.views.holders()[0].checkpoint.last_success_at, what="the first sync")
    app_drafts(alice, "hello")
    app_drafts(alice, "expired", target_ref=TARGET, expires=-1)
    app_saves(alice, "Saved")
    alice.app.write_unreadable(saved_key(alice, "Damaged"))
    shelved = alice.entries

    plan_id = alice.app.schedule("written last", ago(1))
    if not feed:
        rig.sync()
    rig.wait_for(plan_id, State.SENT)

    assert [row.key for row in rig.sql("SELECT key FROM entries")] == [f"ak.scheduled_send.v1:{plan_id}"]
    assert shelved.items() <= alice.entries.items()
    assert rig.deliveries(Kind.NOTICE) == []


def test_every_write_is_audited(rig, alice):
    for command in writing_commands(alice):
        succeed(rig, *command)

    audited = [(entry["command"], entry["confirmed"]) for entry in succeed(rig, "audit")["items"]]
    assert audited[::-1] == [(" ".join(command[:2]), True) for command in writing_commands(alice)]


def test_a_relay_only_reads(rig, alice, monkeypatch):
    entries = {app_drafts(alice, "hello"): 1, app_saves(alice, "Saved"): 1}
    monkeypatch.setenv("SENDLATER_RELAY_ONLY", "true")

    for command in writing_commands(alice):
        refuse(rig, 2, "SENDLATER_RELAY_ONLY", *command)

    assert alice.entries == entries
    assert [len(succeed(rig, group, "list")["items"]) for group in ("draft", "saved")] == [1, 1]
