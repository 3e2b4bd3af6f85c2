"""What each command prints, and how it exits, when it is used as intended."""

import base64
import io
import json
import re
import time
import urllib.parse

import pytest

from dispatch.model.deliveries import State
from sandbox import faults
from tests.support.waiting import wait_until

DELIVERY = {
    "id",
    "kind",
    "holder",
    "state",
    "reason",
    "due_at",
    "finished_at",
    "attempt_count",
    "event_id",
    "message_id",
}


@pytest.fixture
def alice(rig, box):
    return rig.enrol(box)


@pytest.fixture
def send(rig, alice):
    return lambda text, *options, at="in 1h": rig.cli(
        "send", text, "--strand", alice.strand_id, "--at", at, "--json", *options
    )


def payload_of(holder, ran):
    return holder.app.read(ran.json["id"])["message_payload"]


def test_migrate_creates_the_schema_and_may_be_repeated(rig, postgres, monkeypatch):
    monkeypatch.setenv(
        "SENDLATER_DATABASE_URL", postgres.create_database().replace("postgresql:", "postgres:")
    )
    refused = rig.cli("list")
    assert (refused.status, "sendlater migrate" in refused.err) == (2, True)

    first, second = rig.cli("migrate", "--json"), rig.cli("migrate", "--json")

    assert (first.status, first.json["from"]) == (0, None)
    assert (second.status, second.json) == (0, {"from": first.json["to"], "to": first.json["to"]})
    assert rig.cli("list", "--json").json == {"items": [], "next_cursor": None}


def test_keys_generate_prints_a_new_32_byte_key_each_time(rig):
    keys = [rig.cli("keys", "generate").out.strip(), rig.cli("keys", "generate", "--json").json["master_key"]]

    assert [len(base64.urlsafe_b64decode(key + "=")) for key in keys] == [32, 32]
    assert keys[0] != keys[1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_holder_add_takes_a_bundle_and_prints_none_of_its_secrets(rig, box, tmp_path, encoding):
    bundle = box.add_holder("alice").bundle
    (path := tmp_path / "alice.json").write_text(json.dumps(bundle), encoding)

    added, listed, table = (
        rig.cli("holder", *words) for words in (("add", path, "--json"), ("list", "--json"), ("list",))
    )

    assert (added.status, added.err) == (0, "")
    assert added.json.items() >= {"name": "alice", "state": "active", "station_url": box.url}.items()
    assert listed.json["items"] == [added.json]
    assert "alice" in table.out
    secrets = [
        bundle["device_key"],
        bundle["dpop_key"],
        bundle["account_secret"],
        bundle["grant"]["session_grant"],
    ]
    assert not any(secret in added.out + table.out for secret in secrets)


def test_adding_a_known_holder_again_replaces_its_credentials(rig, alice, send, monkeypatch):
    alice.kill_grant()
    assert send("locked out").status == 1
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(json.dumps(alice.new_bundle()).encode())))

    assert rig.cli("holder", "add", "-").status == 0

    assert [(h["name"], h["state"]) for h in rig.cli("holder", "list", "--json").json["items"]] == [
        ("alice", "active")
    ]
    assert send("back in").status == 0


def test_send_prints_a_scheduled_delivery_with_no_event_id_yet(alice, send):
    ran = send("hello", at="2099-03-01T09:00:00.250Z")

    assert (ran.status, ran.err) == (0, "")
    assert ran.json["id"].startswith("ak:scheduled_send:")
    assert {name: ran.json[name] for name in DELIVERY - {"id"}} == {
        "kind": "send",
        "holder": "alice",
        "state": "scheduled",
        "reason": None,
        "due_at": "2099-03-01T09:00:00.250Z",
        "finished_at": None,
        "attempt_count": 0,
        "event_id": None,
        "message_id": None,
    }
    assert alice.app.read(ran.json["id"])["send_at"] == "2099-03-01T09:00:00.250Z"


def test_send_reads_standard_input_as_windows_saves_it(alice, send, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("Grüße\r\n世界\r\n".encode("utf-8-sig"))))

    assert payload_of(alice, send("-"))["content"]["body"] == "Grüße\n世界"


def test_send_normalises_typed_text_to_nfc(alice, send):
    assert payload_of(alice, send("cafe\u0301"))["content"]["body"] == "caf\u00e9"


def test_a_markdown_reply_arrives_as_one(rig, alice, send):
    alice.app.send_now(alice.app.schedule("a question", time.time() - 1))
    question = alice.messages[0].message_id
    plan_id = send("**yes**", "--markdown", "--reply-to", question, at="in 1s").json["id"]
    rig.start()

    rig.wait_for(plan_id, State.SENT)

    answer = alice.messages[1]
    assert answer.text == "**yes**"
    assert b'"format":"markdown"' in answer.raw
    assert question.encode() in answer.raw


def test_a_local_time_is_read_in_the_given_zone_or_else_the_holders(rig, alice, send):
    rig.add({**alice.bundle, "timezone": "Asia/Tokyo"})

    assert send("a", at="2099-01-15 09:00").json["due_at"] == "2099-01-15T00:00:00.000Z"
    assert (
        send("b", "--tz", "Europe/Paris", at="2099-01-15 09:00").json["due_at"] == "2099-01-15T08:00:00.000Z"
    )
    echoed = rig.cli("send", "c", "--strand", alice.strand_id, "--at", "2099-01-15 09:00").out
    assert re.search("2099.*09:00", echoed)


def test_send_warns_about_a_twin_on_standard_error(send):
    first, other, twin = (send(text, at="2099-03-01T09:00:00Z") for text in ("same", "other", "same"))

    assert (first.err, other.err) == ("", "")
    assert (twin.status, twin.json["state"]) == (0, "scheduled")
    assert first.json["id"] in twin.err


def test_cancel_may_be_repeated(rig, alice, send):
    plan_id = send("regret").json["id"]

    first, second = rig.cli("cancel", plan_id, "--json"), rig.cli("cancel", plan_id[-8:], "--json")

    assert (first.status, first.json["state"], alice.entries) == (0, "cancelled", {})
    assert (second.status, second.json) == (0, first.json)


def test_cancel_with_the_station_down_takes_effect_and_warns(rig, box, send):
    plan_id = send("regret").json["id"]
    box.go_down()

    ran = rig.cli("cancel", plan_id, "--json")

    assert (ran.status, ran.json["state"]) == (0, "cancelled")
    assert "still have the plan" in ran.err


def test_show_lists_the_attempts_and_cancel_is_then_too_late(rig, box, alice):
    plan_id = alice.app.schedule("a private text", time.time() - 1)
    box.inject(faults.DropReply())
    rig.start()
    rig.wait_for(plan_id, State.SENT)

    shown, table, late = (
        rig.cli("show", plan_id, "--json"),
        rig.cli("show", plan_id),
        rig.cli("cancel", plan_id),
    )

    assert shown.json.keys() >= DELIVERY
    assert (shown.json["event_id"], shown.json["attempt_count"]) == (alice.messages[0].event_id, 2)
    assert [(a["number"], a["result"]) for a in shown.json["attempts"]] == [(1, "unknown"), (2, "duplicate")]
    assert alice.messages[0].message_id in table.out
    assert (late.status, late.out) == (3, "")
    assert "which is sent" in late.err


def test_list_pages_through_equal_due_times_with_no_gap_or_repeat(rig, alice):
    start = time.time() + 3600
    plan_ids = [alice.app.schedule(f"message {n}", start + n // 4) for n in range(9)]
    rig.sync()

    pages = [rig.cli("list", "--kind", "send", "--limit", 3, "--json").json]
    while (cursor := pages[-1]["next_cursor"]) and len(pages) < 9:
        pages.append(rig.cli("list", "--kind", "send", "--limit", 3, "--after", cursor, "--json").json)

    items = [item for page in pages for item in page["items"]]
    assert [len(page["items"]) for page in pages] == [3, 3, 3]
    assert sorted(item["id"] for item in items) == sorted(plan_ids)
    assert [item["due_at"] for item in items] == sorted((item["due_at"] for item in items), reverse=True)
    assert items[0].keys() >= DELIVERY


def test_list_filters_by_state_and_by_holder(rig, box, send):
    kept, cancelled = send("kept").json["id"], send("cancelled").json["id"]
    rig.cli("cancel", cancelled)
    bobs = rig.enrol(box, "bob").app.schedule("his", time.time() + 7200)
    rig.sync()

    def listed(*options):
        return [item["id"] for item in rig.cli("list", "--kind", "send", "--json", *options).json["items"]]

    assert listed("--state", "scheduled") == [bobs, kept]
    assert listed("--state", "cancelled") == [cancelled]
    assert listed("--holder", "bob") == [bobs]
    assert rig.cli("show", bobs, "--holder", "alice").status == 2


def test_sync_reports_each_holders_coverage_and_exits_1_only_if_one_is_partial(rig, box, alice):
    bob = rig.enrol(box, "bob")
    bob.app.write_unreadable(bob.app.schedule("noise", time.time() + 3600))

    whole = rig.cli("sync", "--json")
    box.inject(faults.Truncate(), "list", alice, times=None)
    broken = rig.cli("sync", "--json")

    def coverage(ran):
        return ran.status, {item["holder"]: item["coverage"] for item in ran.json["items"]}

    assert coverage(whole) == (0, {"alice": "complete", "bob": "unverified"})
    assert coverage(broken) == (1, {"alice": "partial", "bob": "unverified"})
    assert broken.json["items"][0]["last_success_at"] == whole.json["items"][0]["last_success_at"]


@pytest.mark.parametrize("name", ["SENDLATER_DATABASE_URL", "SENDLATER_MASTER_KEY"])
def test_a_secret_setting_may_come_from_a_file(rig, alice, send, monkeypatch, tmp_path, name):
    (path := tmp_path / "secret").write_text(rig.env[name] + "\r\n")
    monkeypatch.delenv(name)
    monkeypatch.setenv(f"{name}_FILE", str(path))

    assert rig.delivery(send("hello").json["id"]).state is State.SCHEDULED


def test_help_imports_neither_celery_nor_sqlalchemy(solo):
    process = solo.python("-X", "importtime", "-m", "worker", "--help")

    assert process.wait() == 0
    imported = {line.rpartition("|")[2].strip() for line in process.err.splitlines()}
    assert imported & {"typer", "celery", "sqlalchemy"} == {"typer"}
    assert {"demo", "run", "worker", "beat", "send", "holder"} <= set(process.out.split())


def test_the_sandbox_writes_private_bundles_that_work_and_shows_what_arrives(rig, solo):
    sandbox = solo.sendlater("sandbox", "--holder", "ann", "--holder", "ben", "--json")
    wait_until(lambda: sandbox.out.endswith("\n}\n"), what="the sandbox's document")
    document = json.loads(sandbox.out)
    ann, ben = document["holders"]
    assert (ann["name"], ben["name"]) == ("ann", "ben")
    assert urllib.parse.urlsplit(document["url"]).hostname == "127.0.0.1"
    assert (sandbox.cwd / ann["bundle"]).stat().st_mode & 0o777 == 0o600

    assert rig.cli("holder", "add", sandbox.cwd / ann["bundle"]).status == 0
    assert rig.cli("send", "hello\nagain", "--strand", ann["strand_id"], "--at", "in 1s").status == 0
    rig.start()

    wait_until(lambda: "ann: hello\\nagain" in sandbox.err, what="the message to be shown")
    assert (sandbox.stop(), json.loads(sandbox.out)) == (0, document)


def test_the_demo_shows_a_traceback_at_the_debug_level(rig, monkeypatch):
    monkeypatch.setenv("SENDLATER_LOG_LEVEL", "debug")
    # The demo would change these for the whole process.
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("worker.cli.demo.configure_logs", lambda *_: None)
    monkeypatch.setattr("worker.cli.demo.Sandbox", lambda: 1 / 0)

    with pytest.raises(ZeroDivisionError):
        rig.cli("demo")


def test_the_demo_tells_its_story_and_leaves_nothing_behind(solo, tmp_path):
    demo = solo.sendlater("demo", lease="not even valid", log_level="error")

    assert (demo.wait(), demo.err) == (0, "")

    arrived = re.findall("arrived .* its time +(.*)", demo.out)
    assert "Stand-up in five minutes" in arrived
    assert re.search("cancelled +I quit!", demo.out)
    assert "I quit!" not in arrived
    (first, lost), (second, repeated) = re.findall(r"attempt \d +sha256 (\w+) +(\w+)", demo.out)
    assert (first, lost, repeated) == (second, "unknown", "duplicate")
    assert re.search(r"began epoch 3\n.* sees .*for epoch 3\)\n +bob reads +Happy birthday, bob\n", demo.out)
    assert 'sendlater_deliveries_total{kind="send",state="sent"}' in demo.out
    assert (demo.survivors(), [*demo.cwd.iterdir(), *demo.tmp.iterdir()]) == ([], [])
    assert not (tmp_path / "home").exists()
