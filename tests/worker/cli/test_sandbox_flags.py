"""The flags that make the `sandbox` command's Station more demanding."""

import json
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
