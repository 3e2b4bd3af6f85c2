"""The outside programs and shipped files that these tests use."""

import json
import os
import shutil
import subprocess

import pytest
import yaml

from ops.fleet.prometheus import SHIPPED
from ops.grafana.build import FOLDER


def missing(program, install):
    message = f"{program} is not installed; get it with {install}"
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(message, pytrace=False)
    pytest.skip(message)


def need_prometheus():
    if not (shutil.which("prometheus") and shutil.which("promtool")):
        missing("Prometheus", "`apt install prometheus` or `brew install prometheus`")


def shipped_rules():
    files = sorted((SHIPPED / "rules").glob("*.yml"))
    groups = [group for path in files for group in yaml.safe_load(path.read_text())["groups"]]
    return [rule for group in groups for rule in group["rules"]]


def shipped_panels():
    dashboards = [json.loads(path.read_text()) for path in sorted(FOLDER.glob("*.json"))]
    return [panel for dashboard in dashboards for panel in dashboard["panels"] if panel["type"] != "row"]


def queries_of(panel):
    """With the variables that Grafana would fill in."""
    return [
        target["expr"].replace("$__rate_interval", "1m").replace("$__range", "1h")
        for target in panel["targets"]
    ]


def sent_count(fleet):
    found = fleet.prometheus.query('sum(sendlater_deliveries_total{kind="send", state="sent"})')
    return sum(value for _, value in found)


def live_processes():
    """The parent of each, by id."""
    listed = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,stat="], text=True)
    rows = (line.split() for line in listed.splitlines())
    return {int(pid): int(parent) for pid, parent, state in rows if state[0] != "Z"}


def descendants(pid):
    parents, found = live_processes(), {pid}
    while more := {child for child, parent in parents.items() if parent in found} - found:
        found |= more
    return found - {pid}
