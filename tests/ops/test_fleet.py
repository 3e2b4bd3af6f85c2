"""The Compose file's commands as plain processes, under a real Prometheus."""

import math
import re
import subprocess
import sys
import urllib.request

import pytest

from ops.fleet.compose import CHECKOUT
from ops.fleet.local import LocalFleet
from tests.ops.tools import (
    need_prometheus,
    queries_of,
    sent_count,
    shipped_panels,
    shipped_rules,
)
from tests.support.waiting import wait_until
from tests.support.web import Api

PATIENCE = 90
# The drill sees this one filled.
EMPTY_WHEN_WELL = {"Firing alerts"}
SELECTOR = re.compile(r"\b(?:sendlater[_:][\w:]+|up\b)(?:\{[^}]*\})?")


@pytest.fixture(scope="module")
def fleet():
    need_prometheus()
    with LocalFleet(speed=15) as started:
        wait_until(lambda: sent_count(started) >= 2, PATIENCE, "the demo's messages to leave")
        yield started


def wait_for_numbers(fleet, queries):
    """A rate needs a few scrapes, and a recorded series a few evaluations."""
    for query in queries:

        def has_numbers(query=query):
            found = fleet.prometheus.query(query)
            return found and all(math.isfinite(value) for _, value in found)

        wait_until(has_numbers, PATIENCE, f"numbers from {query}")


def selectors(query):
    """Each on its own, and once for each word in a list such as "failed|expired"."""
    for selector in SELECTOR.findall(query):
        yield selector
        name = selector.partition("{")[0]
        for label, words in re.findall(r'(\w+)(?:=~|!~|!=)"([a-z_|]+)"', selector):
            yield from (f'{name}{{{label}="{word}"}}' for word in words.split("|"))


def test_every_panel_and_recording_rule_has_numbers(fleet):
    panels = [panel for panel in shipped_panels() if panel["title"] not in EMPTY_WHEN_WELL]

    wait_for_numbers(fleet, [rule["record"] for rule in shipped_rules() if "record" in rule])
    wait_for_numbers(fleet, [query for panel in panels for query in queries_of(panel)])


def test_every_rule_is_evaluated_and_reads_only_series_that_exist(fleet):
    def loaded():
        rules = fleet.prometheus.rules()
        return all(rule["health"] != "unknown" for rule in rules) and rules

    health = {rule["name"]: rule.get("lastError") or rule["health"] for rule in wait_until(loaded, PATIENCE)}

    assert health == {rule.get("alert") or rule["record"]: "ok" for rule in shipped_rules()}
    # A quiet alert is empty, and so is one with a misspelt label.
    queries = [rule["expr"] for rule in shipped_rules()]
    queries += [query for panel in shipped_panels() for query in queries_of(panel)]
    wait_for_numbers(fleet, {selector for query in queries for selector in selectors(query)})


def test_every_replica_is_scraped_and_holders_are_counted_once(fleet):
    def values(query):
        return [value for _, value in fleet.prometheus.query(query)]

    wait_until(lambda: values('sendlater_holders{state="active"}') == [2, 2], PATIENCE, "both replicas")
    wait_until(lambda: values('sendlater:holders:max{state="active"}') == [2], PATIENCE, "two holders")


def test_a_message_that_is_posted_is_sent_and_the_request_is_counted(fleet):
    [web] = fleet.replicas["web"]
    create = [sys.executable, "-m", "worker", "token", "create", "--holder", "alice"]
    secret = subprocess.check_output(create, env=web.service.environment, cwd=CHECKOUT, text=True).strip()

    with Api(f"http://{web.address}", secret) as api:
        posted = api.schedule(at="now")
        path = f"/v1/deliveries/{posted['id']}"
        wait_until(lambda: api.succeed("GET", path)["state"] == "sent", PATIENCE, "the message to leave")
    wait_for_numbers(fleet, ['sendlater_http_requests_total{route="POST /v1/messages",status="201"}'])


def test_the_metrics_page_lists_what_a_worker_serves(fleet):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://{fleet.replicas['worker'][0].address}/metrics", timeout=PATIENCE) as reply:
        served = reply.read().decode()
    page = (CHECKOUT / "docs" / "metrics.md").read_text()
    rows = re.findall(r"^\| `(sendlater_\w+)` \| (\w+) \|([^|]*)\|", page, re.MULTILINE)

    def labels_of(name):
        pairs = re.findall(
            r'(\w+)="(.*?)"', " ".join(re.findall(rf"^{name}(?:_count)?\{{.*", served, re.MULTILINE))
        )
        listed = {value for label, value in pairs if label not in ("code", "station")}
        assert {value for value in listed if f"`{value}`" not in page} == set()
        return {label for label, _ in pairs}

    assert {name: (kind, set(re.findall(r"\w+", labels))) for name, kind, labels in rows} == {
        name: (kind, labels_of(name))
        for name, kind in re.findall(r"^# TYPE (\S+) (\w+)", served, re.MULTILINE)
    }
