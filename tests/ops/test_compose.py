"""What can be checked with no Docker engine."""

import os
import re
import shutil
import subprocess
import tomllib

import pytest
import yaml

from ops.fleet.compose import CHECKOUT, COMPOSE_FILE, DEMO_ENV_FILE, demo_services, read_services
from ops.fleet.prometheus import SHIPPED
from tests.ops.tools import missing

SECRETS = {"SENDLATER_MASTER_KEY": "own-key", "POSTGRES_PASSWORD": "one", "GRAFANA_PASSWORD": "two"}
WRITTEN = yaml.safe_load(COMPOSE_FILE.read_text())["services"]


@pytest.fixture(scope="module")
def compose():
    if (
        shutil.which("docker")
        and not subprocess.run(["docker", "compose", "version"], capture_output=True).returncode
    ):
        return ["docker", "compose"]
    if shutil.which("docker-compose"):
        return ["docker-compose"]
    return missing("Compose", "`apt install docker-compose` or `brew install docker-compose`")


def config(compose, env_file, *options):
    own = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
    command = [*compose, "--file", COMPOSE_FILE, "--env-file", env_file, *options, "config"]
    return subprocess.run(command, env=own, capture_output=True, text=True)


def env_file(folder, variables):
    (folder / "env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
    return folder / "env"


def test_compose_reads_the_demo_as_make_fleet_does(compose):
    done = config(compose, DEMO_ENV_FILE, "--profile", "demo")

    assert done.returncode == 0, done.stderr
    assert read_services(done.stdout, {}) == demo_services()


def test_a_real_fleet_has_its_own_key_and_no_plain_http(compose, tmp_path):
    done = config(compose, env_file(tmp_path, SECRETS))

    assert done.returncode == 0, done.stderr
    settings = read_services(done.stdout, {})["worker"].environment
    assert (settings["SENDLATER_MASTER_KEY"], settings["SENDLATER_ALLOW_HTTP"]) == ("own-key", "false")


@pytest.mark.parametrize("secret", SECRETS)
def test_no_secret_is_built_in(compose, tmp_path, secret):
    done = config(compose, env_file(tmp_path, {name: SECRETS[name] for name in SECRETS.keys() - {secret}}))

    assert done.returncode != 0
    assert secret in done.stderr


def test_the_sandbox_runs_only_in_the_demo():
    assert WRITTEN["sandbox"]["profiles"] == WRITTEN["add-holders"]["profiles"] == ["demo"]


def test_http_is_served_only_if_it_is_asked_for():
    serving = [
        name for name, given in WRITTEN.items() if "SENDLATER_HTTP_ADDR" in given.get("environment", {})
    ]

    assert [WRITTEN[name]["profiles"] for name in serving] == [["web", "demo"]]


def test_only_http_prometheus_and_grafana_are_published_and_only_on_loopback():
    published = {
        (name, port.split(":")[0]) for name, given in WRITTEN.items() for port in given.get("ports", [])
    }

    assert published == {("web", "127.0.0.1"), ("prometheus", "127.0.0.1"), ("grafana", "127.0.0.1")}


def test_every_service_that_stays_up_has_a_health_check():
    assert {name for name, given in WRITTEN.items() if "healthcheck" not in given} == {
        "migrate",
        "add-holders",
    }


@pytest.mark.parametrize(
    ("job_name", "setting"), [("sendlater", "METRICS_ADDR"), ("sendlater-web", "HTTP_ADDR")]
)
def test_prometheus_looks_for_services_where_they_listen(job_name, setting):
    jobs = yaml.safe_load((SHIPPED / "prometheus.yml").read_text())["scrape_configs"]
    [job] = [each for each in jobs if each["job_name"] == job_name]
    [found] = job["dns_sd_configs"]
    [name] = found["names"]

    assert demo_services()[name].environment[f"SENDLATER_{setting}"] == f"0.0.0.0:{found['port']}"


def test_grafana_is_provisioned_from_folders_that_are_mounted():
    mounts = {
        inside: CHECKOUT / outside
        for outside, inside, *_ in (v.split(":") for v in WRITTEN["grafana"]["volumes"])
    }
    provisioning = mounts["/etc/grafana/provisioning"]
    [provider] = yaml.safe_load((provisioning / "dashboards" / "sendlater.yml").read_text())["providers"]

    assert (mounts[provider["options"]["path"]] / "overview.json").is_file()


def test_the_image_is_given_what_the_wheel_needs_and_does_not_run_as_root():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
    hook = project["tool"]["hatch"]["build"]["targets"]["wheel"]["hooks"]["custom"]["path"]
    needed = {*project["tool"]["importlinter"]["root_packages"], hook, project["project"]["readme"]}
    given = re.findall(r"^!(.*)", (CHECKOUT / ".dockerignore").read_text(), re.MULTILINE)
    last_stage = (CHECKOUT / "ops" / "Dockerfile").read_text().rpartition("FROM ")[2]

    assert set(given) == needed | {"pyproject.toml", "constraints.txt"}
    assert re.findall(r"^USER (.*)", last_stage, re.MULTILINE) == ["10001"]
