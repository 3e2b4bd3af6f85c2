"""Reading docker-compose.yml, for machines that have no Compose."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

CHECKOUT = Path(__file__).parents[2]
COMPOSE_FILE = CHECKOUT / "docker-compose.yml"
DEMO_ENV_FILE = CHECKOUT / "ops" / "demo.env"

_VARIABLE = re.compile(r"\$\$|\$\{(?P<name>\w+)(?::-(?P<default>[^}]*)|:\?[^}]*)\}")


@dataclass(frozen=True)
class Service:
    # Built from ops/Dockerfile, and not somebody else's image.
    is_ours: bool
    command: list[str]
    environment: dict[str, str]
    health_check: list[str]
    # The condition that each of these services has to meet first.
    depends_on: dict[str, str]


def demo_services() -> dict[str, Service]:
    lines = DEMO_ENV_FILE.read_text().splitlines()
    variables = dict(line.split("=", 1) for line in lines if line and not line.startswith("#"))
    return read_services(COMPOSE_FILE.read_text(), variables)


def read_services(text: str, variables: Mapping[str, str]) -> dict[str, Service]:
    def value(match: re.Match[str]) -> str:
        if match["name"] is None:
            return "$"
        if match["default"] is None:
            return variables[match["name"]]
        return variables.get(match["name"]) or match["default"]

    def fill(word: str) -> str:
        return _VARIABLE.sub(value, word)

    def service(given: dict[str, Any]) -> Service:
        return Service(
            is_ours="build" in given,
            command=[fill(word) for word in given.get("command", [])],
            environment={name: fill(word) for name, word in given.get("environment", {}).items()},
            health_check=[fill(word) for word in given.get("healthcheck", {}).get("test", [])[1:]],
            depends_on={name: needs["condition"] for name, needs in given.get("depends_on", {}).items()},
        )

    return {name: service(given) for name, given in yaml.safe_load(text)["services"].items()}
