"""The wheel works on its own, away from the checkout."""

import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from tests.support.processes import Process

CHECKOUT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, CHECKOUT]
    subprocess.run(build, cwd=folder, check=True)
    [built] = folder.glob("*.whl")
    return built


def test_the_wheel_holds_every_migration_and_no_tests(wheel):
    with zipfile.ZipFile(wheel) as archive:
        packed = set(archive.namelist())
    migrations = {p.relative_to(CHECKOUT).as_posix() for p in CHECKOUT.glob("persistence/migrations/**/*.py")}

    assert "persistence/migrations/versions/0001_initial.py" in migrations
    assert migrations <= packed
    assert [name for name in packed if name.startswith("tests/")] == []


def test_the_wheel_holds_the_python_api_and_marks_it_as_typed(wheel):
    with zipfile.ZipFile(wheel) as archive:
        packed = set(archive.namelist())
    modules = {p.relative_to(CHECKOUT).as_posix() for p in CHECKOUT.glob("sendlater/*.py")}

    assert (
        modules | {"sendlater/__init__.py", "sendlater/py.typed", "dispatch/commands/imports/job.py"}
        <= packed
    )


def test_the_image_is_built_from_every_package_of_the_wheel():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]

    assert {f"!{package}" for package in packages} <= set((CHECKOUT / ".dockerignore").read_text().split())


def test_the_installed_wheel_runs_the_demo(wheel, tmp_path):
    target = tmp_path / "installed"
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", target, wheel]
    subprocess.run(install, cwd=tmp_path, check=True)
    # Verbose mode names the file behind each import, so the checkout cannot stand in unnoticed.
    arguments = ["-v", target / "bin" / "sendlater", "demo"]
    demo = Process(tmp_path / "demo", arguments, {"PYTHONPATH": str(target)})
    try:
        assert demo.wait() == 0, demo.out
    finally:
        demo.kill()

    assert "The same bytes both times" in demo.out
    for package in ("dispatch", "persistence", "sandbox", "worker"):
        assert str(target / package) in demo.err
        assert str(CHECKOUT / package) not in demo.err
