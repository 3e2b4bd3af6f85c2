"""What pyproject.toml declares is what the code imports. `make test-lowest` tries the lower bounds."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions, version

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ops.fleet.compose import CHECKOUT
from ops.lowest import lowest_versions, requirements

OURS = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["tool"]["importlinter"]["root_packages"]


def imported():
    for path in (path for package in OURS for path in (CHECKOUT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_every_library_that_is_imported_is_declared_with_a_lower_bound():
    declared, providers = set(map(canonicalize_name, lowest_versions())), packages_distributions()
    libraries = set(imported()) - sys.stdlib_module_names - set(OURS)

    assert {
        name for name in libraries if not declared & set(map(canonicalize_name, providers[name]))
    } == set()


def test_the_versions_under_test_are_within_their_bounds():
    needs = [Requirement(each) for group in requirements().values() for each in group]

    assert [str(need) for need in needs if version(need.name) not in need.specifier] == []
