"""What `doctor` and the gauges say of a rig's database."""

from prometheus_client import CollectorRegistry

from worker.fleet.metrics import FleetCollector


def examine(rig):
    """The findings by check. The exit status is 1 just if one has failed."""
    ran = rig.cli("doctor", "--json")
    findings = ran.json["items"]
    assert ran.status == any(finding["health"] == "failed" for finding in findings)
    return {finding["check"]: finding for finding in findings}


def gauge(rig, name, **labels):
    registry = CollectorRegistry()
    registry.register(FleetCollector(rig.views))
    return registry.get_sample_value(f"sendlater_{name}", labels)


def assert_finds(rig, check, health, words):
    finding = examine(rig)[check]
    assert (finding["health"], bool(finding["mend"])) == (health, health != "ok"), finding
    assert words in f"{finding['found']}; {finding['mend']}"
