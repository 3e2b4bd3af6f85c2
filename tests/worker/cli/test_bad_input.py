"""Bad input gives one sentence on standard error, the right status, and nothing half stored."""

import io
import json

import pytest

from persistence.tables import metadata
from sandbox import faults
from worker.storage import new_master_key

ESCAPE = "\x1b]0;title\x07\x1b[31m\x9b2J\u202e\n"


@pytest.fixture
def alice(rig, box):
    return rig.enrol(box)


@pytest.fixture
def refused(rig, alice):
    """Runs a command that has to fail with this status, naming `cause`, and change nothing."""

    def stored():
        # These two only remember what a Station has said.
        tables = sorted(metadata.tables.keys() - {"stations", "directories"})
        return [rig.sql(f"SELECT * FROM {name}") for name in tables], rig.sql("SELECT url FROM stations")

    def run(status, cause, *arguments):
        before = stored(), alice.entries
        ran = rig.cli(*arguments)
        sentence = ran.err.removesuffix("\n")
        assert ran.status == status, sentence
        assert ran.json["error"]["message"] == sentence if "--json" in arguments else ran.out == ""
        assert cause in sentence
        assert sentence.isprintable(), sentence
        assert len(sentence) < 500, sentence
        assert "An unexpected" not in sentence
        assert (stored(), alice.entries) == before
        return sentence

    return run


@pytest.fixture
def add(refused, tmp_path):
    def run(status, cause, bundle):
        path = tmp_path / "bundle.json"
        path.write_bytes(bundle if isinstance(bundle, bytes) else json.dumps(bundle).encode())
        return refused(status, cause, "holder", "add", path, "--json")

    return run


@pytest.fixture
def send(refused, alice):
    def run(status, cause, *options, text="hello"):
        usual = {"--strand": alice.strand_id, "--at": "in 1h"}
        others = [word for pair in usual.items() if pair[0] not in options for word in pair]
        return refused(status, cause, "send", "--json", *others, *options, "--", text)

    return run


@pytest.mark.parametrize(
    "content",
    [b"", b"{", b"[]", b"null", b"name: bob", b"\x89PNG\r\n\x1a\n\xff\xfe", b"[" * 50_000, b" " * 100_000],
    ids=["empty", "cut short", "a list", "null", "YAML", "binary", "deep", "huge"],
)
def test_a_file_that_is_no_bundle_is_refused(add, content):
    add(2, "The bundle", content)


def test_a_bundle_that_cannot_be_read_is_refused(refused, tmp_path):
    refused(2, "missing.json", "holder", "add", tmp_path / "missing.json")
    refused(2, "no .json file", "holder", "add", tmp_path)


def test_a_bundle_that_lacks_a_member_is_refused_naming_it(add, box):
    bundle = box.add_holder("bob").bundle
    for member in bundle:
        add(2, member, {name: value for name, value in bundle.items() if name != member})


@pytest.mark.parametrize(
    ("cause", "change"),
    [
        ("schema", {"schema": "sendlater.holder/v2"}),
        ("name", {"name": "../bob"}),
        ("name", {"name": ESCAPE}),
        ("station_url", {"station_url": "ftp://127.0.0.1"}),
        ("station_url", {"station_url": "http://127.0.0.1:port"}),
        ("station_url", {"station_url": "http://user:hunter2@127.0.0.1:0"}),
        ("did", {"did": "did:webvh:zOther:bob.example"}),
        ("device_id", {"device_id": "ak:device:1"}),
        ("device_key", {"device_key": "hunter2"}),
        ("dpop_key", {"dpop_key": 7}),
        ("account_secret", {"account_secret": "hunter2" + "=" * 37}),
        ("earlier_account_secrets", {"earlier_account_secrets": ["hunter2"]}),
        ("grant", {"grant": "hunter2"}),
        ("Mars/Olympus", {"timezone": "Mars/Olympus"}),
        ("dialect", {"dialect": {"set_event": "other"}}),
        ("not a member", {ESCAPE: "hunter2"}),
        ("credentials", {"dpop_key": "A" * 43}),
    ],
)
def test_a_bundle_with_a_wrong_member_is_refused_without_showing_a_secret(add, box, cause, change):
    assert "hunter2" not in add(2, cause, box.add_holder("bob").bundle | change)


@pytest.mark.parametrize(
    "expires_at",
    [
        "soon",
        "2099-01-01T00:00:00",
        "9999-12-31T23:59:59-23:00",
    ],
)
def test_a_grant_with_no_usable_expiry_is_refused(add, box, expires_at):
    bundle = box.add_holder("bob").bundle
    bundle["grant"]["expires_at"] = expires_at

    add(2, "expires_at", bundle)


@pytest.mark.parametrize("ending", ["kill_grant", "expire_grant", "revoke_device"])
def test_a_bundle_that_the_station_refuses_is_not_stored(add, box, ending):
    bob = box.add_holder("bob")
    getattr(bob, ending)()

    add(2, "refuses the holder's credentials", bob.bundle)


def test_a_bundle_cannot_take_another_holders_name_or_account(add, box, alice):
    add(3, "alice", box.add_holder("bob").bundle | {"name": "alice"})
    add(3, "alice", alice.bundle | {"name": "bob"})


def test_a_bundle_is_not_stored_unless_its_own_station_answers(add, box, make_box, closed_port):
    bundle = box.add_holder("bob").bundle

    add(1, "cannot be reached", bundle | {"station_url": f"http://127.0.0.1:{closed_port}"})
    add(2, "not the one", bundle | {"station_url": make_box().url})
    box.inject(faults.RawReply(200, f"<html>{ESCAPE}", "text/html"), "describe")
    add(1, box.url, bundle)


@pytest.mark.parametrize(
    ("cause", "options"),
    [
        ("--strand", ("--strand", "ak:general")),
        ("no Strand called", ("--strand", "general")),
        ("no Strand called", ("--strand", ESCAPE)),
        ("--reply-to", ("--reply-to", "ak:message:1")),
        ("--realm", ("--realm", "")),
        ("past", ("--at", "2020-01-01T00:00:00Z")),
        ("2099-03-04", ("--at", "03/04/2099")),
        ("02:30", ("--at", "2099-03-08 02:30", "--tz", "America/New_York")),
        ("01:30", ("--at", "2099-11-01 01:30", "--tz", "America/New_York")),
        ("2099-02-30", ("--at", "2099-02-30 09:00")),
        ("100 years", ("--at", "in 99999999999999999999d")),
        ("not a time", ("--at", "")),
        ("not a time", ("--at", ESCAPE)),
        ("Mars/Olympus", ("--tz", "Mars/Olympus")),
        ("zone", ("--tz", ESCAPE)),
        ("soon", ("--max-late", "soon")),
        ("--max-late", ("--max-late", "5ms")),
        ("nobody", ("--holder", "nobody")),
        ("no holder named", ("--holder", ESCAPE)),
        ("begins with a hyphen", (f"--{ESCAPE}",)),
    ],
)
def test_send_refuses_a_malformed_option(send, cause, options):
    send(2, cause, *options)


@pytest.mark.parametrize(
    ("cause", "text"),
    [("empty", ""), ("empty", " \n"), ("shorten", "hunter2 " * 20_000), ("character", "hunter2 \udcff")],
    ids=["empty", "blank", "too large", "not Unicode"],
)
def test_send_refuses_a_text_that_no_station_would_store(send, cause, text):
    assert "hunter2" not in send(2, cause, text=text)


@pytest.mark.parametrize(
    ("cause", "data"), [("UTF-8", b"caf\xe9"), ("limit", b"x" * 1_000_000)], ids=["Latin-1", "huge"]
)
def test_send_refuses_standard_input_that_is_not_a_message(send, monkeypatch, cause, data):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))

    send(2, cause, text="-")


def test_send_refuses_a_strand_that_it_could_not_write_to(send, box, alice):
    archived = alice.add_strand()
    alice.archive(archived)

    send(2, "encrypted", "--strand", alice.add_strand(encrypted=True))
    send(2, "archived", "--strand", archived)
    send(2, "--realm", "--strand", box.add_holder("stranger").strand_id)


def test_send_stores_nothing_if_the_station_fails(send, box):
    failing = box.inject(faults.Problem(503, "temporarily_unavailable", detail=ESCAPE), "put", times=None)
    send(1, box.url)
    failing.clear()
    box.inject(faults.Problem(413, "payload_too_large"), "put")
    send(1, "payload_too_large")
    box.go_down()
    send(1, "cannot be reached")


def test_send_asks_which_of_several_holders_is_meant(rig, box, send):
    rig.enrol(box, "bob")

    send(2, "--holder")


def test_a_relay_only_fleet_writes_no_plan(send, monkeypatch):
    monkeypatch.setenv("SENDLATER_RELAY_ONLY", "true")

    send(2, "SENDLATER_RELAY_ONLY")


@pytest.mark.parametrize("command", ["show", "cancel"])
def test_an_id_that_names_no_single_delivery_is_refused(rig, alice, refused, command):
    for start in ("a", "b"):
        alice.app.schedule(
            start, 4e9, plan_id=f"ak:scheduled_send:0199{start}000-0000-7000-8000-000000000abc"
        )
    rig.sync()

    refused(2, "Several", command, "abc")
    for wrong in ("", "fff", "%", "_bc", "x" * 5000, ESCAPE, "\udcff"):
        refused(2, "'sendlater list'", command, wrong)


@pytest.mark.parametrize(
    ("cause", "arguments"),
    [
        ("cursor", ("list", "--after", "page2")),
        ("cursor", ("list", "--after", f"c{'9' * 30}.1")),
        ("--limit", ("list", "--limit", "0")),
        ("scheduled", ("list", "--state", ESCAPE)),
        ("nobody", ("sync", "--holder", "nobody")),
        ("--strand", ("send", "hello", "--at", "in 1h")),
        ("sned", ("sned",)),
        ("--help", ("holder",)),
        ("--concurrency", ("worker", "--concurrency", "0")),
        ("name", ("sandbox", "--holder", "../up")),
    ],
)
def test_a_malformed_command_line_is_refused(refused, cause, arguments):
    refused(2, cause, *arguments)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("LEASE", "15"),
        ("LEASE", "1ms"),
        ("MAX_LATE", "-1h"),
        ("RETRY_FOR", "9" * 40 + "d"),
        ("SYNC_INTERVAL", ESCAPE),
        ("METRICS_ADDR", "9464"),
        ("METRICS_ADDR", "127.0.0.1:99999"),
        ("MASTER_KEY", "hunter2"),
        ("DATABASE_URL", "mysql://user:hunter2@127.0.0.1:0/x"),
        ("DATABASE_URL", "hunter2"),
        ("BROKER_URL", "amqp://user:hunter2@127.0.0.1:0"),
        ("BROKER_URL_FILE", "no-such-file"),
        ("MASTER_KEY_FILE", "also-set-directly"),
        ("ALLOW_HTTP", "perhaps"),
        ("LOG_FORMAT", "xml"),
    ],
)
def test_a_malformed_setting_is_named_and_its_value_is_not(refused, monkeypatch, name, value):
    monkeypatch.setenv(f"SENDLATER_{name}", value)

    assert "hunter2" not in refused(2, f"SENDLATER_{name}", "list", "--json")


def test_a_wrong_or_missing_master_key_stops_a_command(send, monkeypatch, tmp_path):
    monkeypatch.setenv("SENDLATER_MASTER_KEY", new_master_key())
    send(2, "SENDLATER_MASTER_KEY")
    monkeypatch.delenv("SENDLATER_MASTER_KEY")
    send(2, "SENDLATER_MASTER_KEY")

    assert not (tmp_path / "home" / "master.key").exists()


def test_postgresql_is_never_given_a_generated_master_key(refused, monkeypatch, postgres_url):
    monkeypatch.setenv("SENDLATER_DATABASE_URL", postgres_url)
    monkeypatch.delenv("SENDLATER_MASTER_KEY")

    refused(2, "keys generate", "holder", "list")


@pytest.mark.parametrize("command", ["list", "migrate", "sync"])
def test_an_unreachable_database_is_named_without_its_password(refused, monkeypatch, closed_port, command):
    monkeypatch.setenv("SENDLATER_DATABASE_URL", f"postgresql://user:hunter2@127.0.0.1:{closed_port}/x")

    assert "hunter2" not in refused(1, f"127.0.0.1:{closed_port}", command, "--json")


def test_a_file_that_is_no_database_is_left_as_it_is(refused, monkeypatch, tmp_path):
    (path := tmp_path / "notes.txt").write_text("my notes\n" * 100)
    monkeypatch.setenv("SENDLATER_DATABASE_URL", f"sqlite:///{path}")

    refused(1, "notes.txt", "migrate")

    assert path.read_text() == "my notes\n" * 100


@pytest.mark.parametrize("command", ["list", "migrate"])
def test_a_newer_schema_is_refused_and_left_as_it_is(any_rig, command):
    any_rig.sql("UPDATE sendlater_version SET version_num = '9999'")

    ran = any_rig.cli(command, "--json")

    assert (ran.status, list(ran.json), ran.err.count("\n")) == (2, ["error"], 1)
    assert "newer sendlater" in ran.err
    assert any_rig.sql("SELECT version_num FROM sendlater_version") == [("9999",)]


def test_a_role_that_cannot_work_says_why_and_exits(fleet, closed_port, sqlite_url):
    nowhere = f"user:hunter2@127.0.0.1:{closed_port}"
    started = [
        (2, "SENDLATER_BROKER_URL", fleet.beat(broker_url="")),
        (1, "Redis", fleet.beat(broker_url=f"redis://{nowhere}/0")),
        (1, "Redis", fleet.worker(broker_url=f"redis://{nowhere}/0")),
        (2, "PostgreSQL", fleet.worker(database_url=sqlite_url)),
        (1, "database", fleet.worker(database_url=f"postgresql://{nowhere}/x")),
        (2, "SENDLATER_MASTER_KEY", fleet.run(master_key=new_master_key())),
    ]

    for status, cause, process in started:
        assert (process.wait(), process.out) == (status, ""), process.err
        [sentence] = process.err.splitlines()
        assert cause in sentence
        assert "hunter2" not in sentence
