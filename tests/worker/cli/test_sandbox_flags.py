"""The flags that give the `sandbox` command's Station more to try."""

import json
import shlex
import time
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest

from tests.support.waiting import wait_until

DESCRIBE = ("/_arkret/describe?service_kind=station", "ak.server.read.describe.v1")
PROTECTED = ("/_arkret/self/keys/backups", "ak.self.keys.backups.read.list.v1")


def start(solo, *flags):
    sandbox = solo.sendlater("sandbox", "--json", *flags)
    wait_until(lambda: sandbox.out.endswith("\n}\n"), what="the sandbox's document")
    document = json.loads(sandbox.out)
    return document["url"], sandbox.cwd / document["holders"][0]["bundle"]


def get(url, path, operation):
    try:
        reply = urlopen(Request(url + path, headers={"Arkret-Operation": operation}), timeout=30)
    except HTTPError as refusal:
        reply = refusal
    with reply:
        return reply.status, reply.read().decode()


@pytest.mark.parametrize("hidden", [False, True])
def test_a_limit_is_enforced_and_is_advertised_unless_hidden(solo, hidden):
    url, _ = start(solo, "--rate-limit", "2", *["--hide-limit"] * hidden)

    assert ("/_arkret/*" not in get(url, *DESCRIBE)[1]) == hidden
    # Five, so that one window holds three even if another begins meanwhile.
    assert 429 in [get(url, *PROTECTED)[0] for _ in range(5)]


def test_there_must_be_a_limit_to_hide(rig):
    ran = rig.cli("sandbox", "--hide-limit")

    assert (ran.status, "add --rate-limit" in ran.err) == (2, True)


def test_latency_delays_an_answer(solo):
    url, _ = start(solo, "--latency", "400")
    began = time.monotonic()

    assert get(url, *DESCRIBE)[0] == 200
    assert time.monotonic() - began >= 0.4


@pytest.mark.parametrize("sovereign", [False, True])
def test_only_a_sovereign_sandbox_asks_for_a_signature_and_either_takes_its_bundle(rig, solo, sovereign):
    url, bundle = start(solo, *["--sovereign"] * sovereign)

    status, problem = get(url, *PROTECTED)

    assert (status, "RFC 9421" in problem) == (401, sovereign)
    assert rig.cli("holder", "add", bundle).status == 0


def advised(sandbox, last):
    """The commands that the sandbox prints, as a shell would read them."""
    wait_until(lambda: last in sandbox.out and sandbox.out.endswith("\n"), what="the sandbox's advice")
    lines = [line for line in sandbox.out.splitlines() if line.startswith("  sendlater ")]
    return [shlex.split(line.replace("in 10s", "in 1s"), comments=True)[1:] for line in lines]


def test_the_advice_of_an_encrypted_sandbox_leads_to_messages_that_another_member_reads(rig, solo, tmp_path):
    sandbox = solo.sendlater("sandbox", "--encrypted", "--out", tmp_path)

    for command in advised(sandbox, "directly to dana"):
        assert rig.cli(*command).status == 0
    rig.start()

    wait_until(lambda: sandbox.out.count("alice: ") == 3, what="three messages")
    read = sorted(line for line in sandbox.out.splitlines() if line.startswith("alice: "))
    assert read == ["alice: Hello", *["alice: Hello  (decrypted by another member)"] * 2]


def test_the_advice_about_push_leads_to_a_wake_up(rig, solo, tmp_path):
    sandbox = solo.sendlater("sandbox", "--push", "--out", tmp_path / "a folder")

    for command in (*advised(sandbox, "--device"), ("channel", "test")):
        assert rig.cli(*command).status == 0

    wait_until(lambda: "alice's app is woken" in sandbox.out, what="the wake-up")
