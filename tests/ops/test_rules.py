import re
import subprocess

import pytest
import yaml

from ops.fleet.compose import CHECKOUT
from ops.fleet.prometheus import SHIPPED, shorten
from tests.ops.tools import need_prometheus, shipped_rules

CASES = sorted((SHIPPED / "tests").glob("*.yml"))
ALERTS = {rule["alert"]: rule for rule in shipped_rules() if "alert" in rule}


def promtool(*arguments):
    need_prometheus()
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_prometheus_accepts_the_configuration():
    promtool("check", "config", SHIPPED / "prometheus.yml")


@pytest.mark.parametrize("cases", CASES, ids=lambda path: path.stem)
def test_the_rules_pass_their_cases(cases):
    promtool("test", "rules", cases)


def test_every_alert_has_a_firing_case_and_a_quiet_one():
    tests = [test for path in CASES for test in yaml.safe_load(path.read_text())["tests"]]
    covered = {
        (case["alertname"], bool(case["exp_alerts"])) for test in tests for case in test["alert_rule_test"]
    }

    assert covered == {(name, fires) for name in ALERTS for fires in (True, False)}


def test_every_alert_links_to_a_whole_runbook():
    page = (CHECKOUT / "docs" / "runbooks.md").read_text()
    sections = dict(re.findall(r"^## (Sendlater\w+)\n(.*?)(?=^## |\Z)", page, re.MULTILINE | re.DOTALL))

    assert sections.keys() == ALERTS.keys()
    for name, rule in ALERTS.items():
        assert rule["annotations"]["runbook"] == f"docs/runbooks.md#{name.lower()}"
        assert re.findall(r"\*\*(\w+)\.\*\*", sections[name]) == [
            "Meaning",
            "Impact",
            "Diagnosis",
            "Mitigation",
        ]
        assert f"`{rule['labels']['severity']}`" in sections[name]


def test_the_metrics_page_lists_every_recording_rule():
    page = (CHECKOUT / "docs" / "metrics.md").read_text()

    assert set(re.findall(r"`(sendlater:[\w:]+)`", page)) == {
        r["record"] for r in shipped_rules() if "record" in r
    }


def test_shortening_divides_windows_and_leaves_names_and_thresholds():
    rule = "expr: a:ratio1h > 300 and rate(b[1m]) unless b[1h] offset 1h\nfor: 2m"

    assert shorten(rule, 60) == "expr: a:ratio1h > 300 and rate(b[5s]) unless b[60s] offset 60s\nfor: 2s"
