"""From an account that has never heard of sendlater to a working holder."""

import json
import os
import pty
import re
import select
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import parse_qsl, urldefrag

import pytest

from dispatch.enrolment import requests as calling
from dispatch.enrolment.recovery_key import backup_key_material
from dispatch.model.deliveries import State
from dispatch.protocol.encoding import b64u, from_b64u
from sandbox import faults
from tests.support.browser import open_browser
from tests.support.laptop import LATER, Laptop, fetch, newcomer
from tests.support.waiting import wait_until


@pytest.mark.system
def test_a_login_and_an_approval_in_a_browser_lead_to_a_sent_message(rig, box, alice, laptop, tmp_path):
    plan_id = alice.app.schedule("Written on the first device", time.time() - 1)
    with open_browser(tmp_path) as browser:

        def submit(address, field, text, button, outcome):
            browser.visit(address)
            browser.press(f"[name={field}]", text)
            browser.click(button)
            wait_until(lambda: outcome in browser.text("body"), what=outcome)

        laptop.log_in = lambda address: submit(address, "account", "alice", "#log-in", "go back to sendlater")
        laptop.approve = lambda code: submit(alice.app_url, "code", code, "#approve", "Approved ak:device:")
        sealed = laptop.enrol(box.url, "--to", rig.cli("keys", "public").out.strip())

    assert rig.cli("holder", "add", sealed).status == 0
    rig.start()
    rig.wait_for(plan_id, State.SENT)
    [message] = alice.messages
    assert (message.text, message.device_id) == ("Written on the first device", laptop.record["device"]["id"])


@pytest.mark.parametrize(
    ("dialect", "unlock_dialect", "method"),
    [
        ("A", "A", "recovery_public_key"),
        ("B", "B", "recovery_public_key"),
        ("A", "B", "argon2id"),
        ("B", "A", "pbkdf2"),
    ],
)
def test_each_dialect_and_backup_method_gives_the_accounts_secret(
    rig, make_box, tmp_path, dialect, unlock_dialect, method
):
    box = make_box(dialect=dialect, unlock_dialect=unlock_dialect, page_size=1)
    laptop = Laptop(tmp_path / "laptop", newcomer(box, backup=method))

    bundle = laptop.enrol(box.url)

    assert json.loads(bundle.read_text())["account_secret"] == laptop.holder.new_bundle()["account_secret"]
    assert rig.cli("holder", "add", bundle).status == 0
    assert (len(laptop.logins), len(laptop.codes)) == (1, 1)


def test_the_holder_is_told_the_terms_and_shown_the_account_a_qr_code_and_their_own_text(box, laptop):
    said = laptop.run(box.url)

    order = ["send messages as you", "private window", "You logged in as alice", "█", "'Happy birthday'"]
    assert sorted(order, key=said.err.index) == order
    assert "not sealed" in said.out


def test_the_qr_code_holds_the_link_that_an_app_resolves(box, laptop, monkeypatch):
    links = []
    monkeypatch.setattr("worker.cli.prompts.Terminal.show_qr", lambda _, link: links.append(link))

    laptop.enrol(box.url)

    [(address, fragment)] = map(urldefrag, links)
    parts = {name: json.loads(from_b64u(value, name)) for name, value in parse_qsl(fragment)}
    pairing = laptop.record["device"]["pairing"]
    assert address == f"{box.url}/_arkret/open/device-pairing/resolve"
    assert parts == {"token": {"c": laptop.codes[0], "r": pairing["request_id"]}, "proof": pairing["proof"]}


def test_only_private_files_are_left_and_none_holds_the_words(box, alice, laptop, monkeypatch):
    monkeypatch.setenv("SENDLATER_LOG_LEVEL", "debug")

    ran = laptop.run(box.url)

    assert laptop.files().keys() == {Path("alice.bundle.json"), Path("home/enrolments/alice.json")}
    assert {(laptop.folder / path).stat().st_mode & 0o777 for path in laptop.files()} == {0o600}
    words, material = alice.recovery_key.split(), backup_key_material(alice.recovery_key)
    everything = " ".join([ran.out, ran.err, *laptop.files().values()])
    for secret in (" ".join(words[:3]), " ".join(words[-3:]), b64u(material), material.hex()):
        assert secret not in everything
    assert (laptop.record["grant"], laptop.record["handoff"]) == (None, None)


@pytest.mark.system
def test_a_terminal_echoes_no_word_of_a_key_that_is_pasted_on_many_lines(box, alice, laptop, tmp_path):
    laptop.answers["Recovery Key"] = [""] * 3
    laptop.fails(2, box.url)
    ours, theirs = pty.openpty()
    env = {**os.environ, "SENDLATER_HOME": str(laptop.folder / "home")}
    command = [sys.executable, "-m", "worker", "enrol", box.url, "--out", tmp_path / "bundle.json"]
    shown = bytearray()

    def shows(text):
        while select.select([ours], [], [], 0)[0]:
            shown.extend(os.read(ours, 4096))
        return text.encode() in shown

    process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=env)
    try:
        wait_until(lambda: shows("hidden):"), 120)
        lines = [f"{number}. {word.upper()}\n" for number, word in enumerate(alice.recovery_key.split(), 1)]
        os.write(ours, "".join(["\n", *lines[:12], "\n", *lines[12:]]).encode())
        wait_until(lambda: shows("Did you write that?"), 60)
        os.write(ours, b"yes\n")
        assert process.wait(60) == 0
        assert shows("[y/n] yes")
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)

    assert re.findall(r"\d\. [A-Z]{3}", shown.decode()) == []


def test_a_pasted_address_serves_for_a_remote_shell(box, laptop):
    laptop.answers["Paste"] = ["http://127.0.0.1/auth/callback?code=1&state=of-an-earlier-login"]

    assert laptop.enrol(box.url, "--paste").exists()
    assert laptop.asked("Paste") == 2


def test_the_listener_ignores_what_is_not_this_logins_answer(box, laptop):
    def stray_first(address):
        landing = fetch(address, laptop.login_form)[1]
        assert fetch(re.sub(r"state=[\w-]+", "state=stale", landing))[0] == 400
        assert fetch(landing.replace("/auth/callback", "/favicon.ico"))[0] == 400
        assert fetch(landing)[0] == 200

    laptop.log_in = stray_first

    assert laptop.enrol(box.url).exists()


def test_add_stores_the_holder_with_their_zone_and_dialect_and_writes_no_bundle(
    rig, make_box, tmp_path, monkeypatch
):
    monkeypatch.setattr("worker.cli.enrol.get_localzone_name", lambda: "Asia/Tokyo")
    box = make_box(set_event="bare")
    laptop = Laptop(tmp_path / "laptop", newcomer(box))

    assert laptop.enrol(box.url, "--add", "--set-event", "bare") is None

    assert laptop.files().keys() == {Path("home/enrolments/alice.json")}
    assert rig.client.holder("alice").bundle.timezone == "Asia/Tokyo"
    assert rig.cli("send", "Hi", "--at", "in 1h", "--strand", laptop.holder.strand_id).status == 0


def test_a_machine_whose_clock_is_off_goes_by_the_stations(box, laptop, monkeypatch):
    class Slow:
        sleep = staticmethod(time.sleep)

        @staticmethod
        def time():
            return time.time() - 3600

    monkeypatch.setattr(calling, "time", Slow)

    assert laptop.enrol(box.url).exists()


def test_a_throttled_unlock_and_a_status_that_falters_are_waited_out(box, laptop):
    troubles = [
        box.inject(faults.Problem(429, "rate_limited"), "unlock", times=2),
        box.inject(faults.Problem(404, "not_found"), "pairing_status"),
        box.inject(faults.DropRequest(), "pairing_status"),
    ]

    assert laptop.enrol(box.url).exists()
    assert [trouble.hits for trouble in troubles] == [2, 1, 1]


def test_a_handle_and_a_text_from_outside_stay_text(box, tmp_path):
    laptop = Laptop(tmp_path / "laptop", newcomer(box, "@../<b>eve\x1b[2J:example.org"))
    laptop.holder.app.schedule("\x1b[31mred\nApproved", time.time() + LATER)

    ran = laptop.run(box.url, "--json")

    assert ran.json["name"] == "beve2J@example.org"
    assert "\x1b" not in ran.err
    assert r"'\x1b[31mred\nApproved'" in ran.err
    assert "<b>" not in fetch(laptop.holder.app_url)[2]


@pytest.mark.system
def test_without_the_extra_enrol_says_what_to_install_and_the_rest_works(rig, box, laptop):
    sealed = laptop.enrol(box.url, "--to", rig.cli("keys", "public").out.strip())
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['mnemonic', 'segno']))\n"
        "from worker.cli import run; import sandbox; sandbox.Sandbox().add_holder('bob')\n"
        f"print(run(['holder', 'add', {str(sealed)!r}]), run(['enrol', {box.url!r}]))"
    )

    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)

    assert ran.stdout.splitlines()[-1] == "0 1"
    assert "pip install '.[enrol]'" in ran.stderr
