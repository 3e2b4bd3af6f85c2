"""The shipped Prometheus configuration, made to fit a fleet of plain processes."""

import json
import re
import urllib.error
import urllib.request
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import yaml

from ops.fleet.compose import CHECKOUT

SHIPPED = CHECKOUT / "ops" / "prometheus"

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION = re.compile(r"(\[|\bfor: |\boffset |_interval: )(\d+)([smhd])\b")
# A rate needs two samples, and a busy machine misses some scrapes.
_SHORTEST_RANGE = 5
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def shorten(text: str, speed: int) -> str:
    """Divide every window, wait and interval by `speed`. Thresholds stay as they are."""

    def divided(match: re.Match[str]) -> str:
        least = _SHORTEST_RANGE if match[1] == "[" else 1
        return f"{match[1]}{max(least, int(match[2]) * _SECONDS[match[3]] // speed)}s"

    return text if speed == 1 else _DURATION.sub(divided, text)


def write_config(folder: Path, targets: Mapping[str, Sequence[str]], speed: int) -> Path:
    """`targets` has the addresses of each service's replicas."""
    (folder / "rules").mkdir(parents=True)
    for rules in (SHIPPED / "rules").glob("*.yml"):
        (folder / "rules" / rules.name).write_text(shorten(rules.read_text(), speed))
    config = yaml.safe_load(shorten((SHIPPED / "prometheus.yml").read_text(), speed))
    for job in config["scrape_configs"]:
        [found] = job.pop("dns_sd_configs")
        job["static_configs"] = [{"targets": list(targets[name])} for name in found["names"]]
    path = folder / "prometheus.yml"
    path.write_text(yaml.safe_dump(config))
    return path


class Prometheus:
    def __init__(self, url: str) -> None:
        self.url = url

    def query(self, expression: str) -> list[tuple[dict[str, str], float]]:
        found = self._ask("query", query=expression)["result"]
        return [(series["metric"], float(series["value"][1])) for series in found]

    def rules(self) -> list[dict[str, Any]]:
        return [rule for group in self._ask("rules")["groups"] for rule in group["rules"]]

    def firing(self) -> set[str]:
        return {rule["name"] for rule in self.rules() if rule.get("state") == "firing"}

    def _ask(self, path: str, **parameters: str) -> Any:
        try:
            with _DIRECT.open(f"{self.url}/api/v1/{path}?{urlencode(parameters)}", timeout=30) as reply:
                return json.load(reply)["data"]
        except urllib.error.HTTPError as error:
            with error:
                raise RuntimeError(f"Prometheus refused {parameters}: {error.read().decode()}") from None
