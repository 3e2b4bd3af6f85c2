"""Prints constraints for pip that pin each dependency to the lowest version that pyproject.toml allows."""

import re
import tomllib
from pathlib import Path

_EXTRAS_FOR_DEVELOPERS = ("bench", "dev")


def requirements() -> dict[str, list[str]]:
    """Returns what users install, by extra. What needs no extra is under the empty name."""
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"].items()
    return {"": project["dependencies"]} | {
        name: needs for name, needs in extras if name not in _EXTRAS_FOR_DEVELOPERS
    }


def lowest_versions() -> dict[str, str]:
    versions = {}
    for requirement in (each for needs in requirements().values() for each in needs):
        if not (found := re.match(r"([\w.-]+)(?:\[.*\])?>=([^,;\s]+)", requirement)):
            raise SystemExit(f"{requirement} has no lower bound in pyproject.toml")
        versions[found[1]] = found[2]
    return versions


if __name__ == "__main__":
    print("\n".join(f"{name}=={version}" for name, version in lowest_versions().items()))
