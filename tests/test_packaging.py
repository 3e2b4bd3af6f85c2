"""Installed away from the checkout, sendlater works beside an application that has modules of the same names."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import time
import venv
import zipfile
from pathlib import Path

import pytest

from tests.support.manual import PYTHON_EXAMPLES
from tests.support.processes import Process
from tests.support.waiting import wait_until
from worker.storage import new_master_key

CHECKOUT = Path(__file__).parents[1]
INTERNAL = ("dispatch", "persistence", "sandbox", "worker")
APPLICATION = """
import sys
from datetime import timedelta

import dispatch, persistence, sandbox, worker
import sendlater

with sendlater.Scheduler() as scheduler:
    scheduler.send("From the application", strand=sys.argv[1], at=timedelta(seconds=2))
print(dispatch.OWNER, persistence.OWNER, sandbox.OWNER, worker.OWNER)
"""
TESTED_APPLICATION = """
import sendlater, sendlater.testing

with sendlater.testing.Sandbox() as box, sendlater.Scheduler(url=box.url, token=box.token) as scheduler:
    scheduler.send("Tested", strand="General", at="tomorrow 9am")
    print(box.deliver_all()[0].state, box.messages[0].text)
"""
# Each line with a comment is a mistake, which mypy has to report under that code.
MISTAKES = """
import sendlater

async def mistakes(blocking: sendlater.Scheduler, awaited: sendlater.AsyncScheduler) -> None:
    print(blocking.get("id").state == "canceled")  # comparison-overlap
    print((await awaited.get("id")).kind == "message")  # comparison-overlap
    print(blocking.get_series("id").state == "sent")  # comparison-overlap
    blocking.list(state="done")  # arg-type
    blocking.send("Hello", strand="General", at=60)  # arg-type
    blocking.send("Hello", strand="General")  # call-arg
    print(blocking.find("key").id)  # union-attr
    awaited.cancel("id")  # unused-coroutine
    print(sendlater.Schedular)  # attr-defined
"""


class Environment:
    """A virtual environment that borrows the tests' libraries, but not their link to the checkout."""

    def __init__(self, folder, requirement):
        venv.create(folder, symlinks=True)
        self.bin = folder / "bin"
        [self._packages] = folder.glob("lib/python*/site-packages")
        # Python reads no further .pth file in a folder that a .pth file names.
        (self._packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
        install = [self.bin / "python", "-I", "-m", "pip", "install", "--ignore-installed", "--no-deps"]
        offline = ["--no-index", "--no-build-isolation", "--no-cache-dir"]
        subprocess.run([*install, *offline, requirement], cwd=folder, check=True)

    def files(self):
        return {
            path.relative_to(self._packages): path.read_bytes()
            for path in self._packages.rglob("*")
            if path.is_file() and path.suffix != ".pyc" and ".dist-info" not in str(path)
        }


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built by way of the sdist."""
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, CHECKOUT]
    subprocess.run(build, cwd=folder, check=True)
    [built] = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def packed(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist() if ".dist-info/" not in name}


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    return Environment(tmp_path_factory.mktemp("installed"), wheel)


@pytest.fixture
def application(tmp_path):
    (folder := tmp_path / "application").mkdir()
    for name in INTERNAL:
        (folder / f"{name}.py").write_text("OWNER = 'theirs'\n")
    (folder / "main.py").write_text(APPLICATION)
    return folder


@pytest.fixture
def start(installed, tmp_path):
    """Starts an installed program in a folder, whose modules come first on every process's path."""
    started = []

    def start(folder, program, *arguments):
        env = {**os.environ, "PYTHONPATH": str(folder)}
        own = tmp_path / f"process-{len(started)}"
        started.append(Process(own, arguments, env, [installed.bin / program], folder))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        print(process.err)


def output(process):
    assert process.wait() == 0, process.err
    return process.out


def test_the_wheel_holds_all_the_source_under_one_name_and_the_celery_app_beside_it(packed):
    source = {
        path.relative_to(CHECKOUT).as_posix()
        for package in ("sendlater", *INTERNAL)
        for path in (CHECKOUT / package).rglob("*")
        if path.suffix in (".py", ".typed", ".css", ".html", ".js", ".svg")
    }
    nested = {name if name.startswith("sendlater/") else f"sendlater/{name}" for name in source}

    assert packed.keys() == nested - {"sendlater/worker/app.py"} | {"worker/app.py"}
    assert "sendlater/py.typed" in packed
    assert len(packed["worker/app.py"].splitlines()) == 1


def test_the_wheel_names_no_internal_module_without_its_prefix(packed):
    trees = {name: ast.parse(source) for name, source in packed.items() if name.endswith(".py")}
    modules = {name.removesuffix(".py").removesuffix("/__init__").replace("/", ".") for name in trees}

    def unprefixed(node):
        match node:
            case ast.Import(names=names):
                return any(alias.name.partition(".")[0] in INTERNAL for alias in names)
            case ast.ImportFrom(module=module, level=0):
                return module.partition(".")[0] in INTERNAL
            case ast.Constant(value=str(text)):
                return "." in text and f"sendlater.{text.partition(':')[0]}" in modules

    assert [
        f"{name}:{node.lineno}" for name, tree in trees.items() for node in ast.walk(tree) if unprefixed(node)
    ] == []


def test_a_git_url_installs_the_same_files_from_no_more_than_the_image_is_built_from(installed, tmp_path):
    repository = tmp_path / "repository"
    for name in [
        line[1:] for line in (CHECKOUT / ".dockerignore").read_text().split("\n") if line[:1] == "!"
    ]:
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if (CHECKOUT / name).is_dir() else shutil.copy)(CHECKOUT / name, repository / name)
    git = ["git", "-C", repository, "-c", "user.name=Test", "-c", "user.email=test@example.test"]
    for step in (["init"], ["add", "--", ".", ":!*.pyc"], ["commit", "--no-gpg-sign", "--message", "All"]):
        subprocess.run([*git, *step], env={"PATH": os.environ["PATH"]}, check=True, capture_output=True)

    from_git = Environment(tmp_path / "from-git", f"git+{repository.as_uri()}")

    assert from_git.files() == installed.files()


def test_the_demo_runs_beside_an_applications_modules(start, application):
    assert "The same bytes both times" in output(start(application, "sendlater", "demo"))


def test_an_application_tests_itself_beside_its_own_modules(start, application):
    (application / "tested.py").write_text(TESTED_APPLICATION)

    assert output(start(application, "python", "tested.py")).split() == ["sent", "Tested"]


def test_a_type_checker_accepts_the_manual_and_finds_mistakes(installed, application):
    (application / "manual.py").write_text(PYTHON_EXAMPLES)
    (application / "mistakes.py").write_text(MISTAKES)
    mypy = [installed.bin / "python", "-I", "-m", "mypy", "--strict", "manual.py", "mistakes.py"]

    checked = subprocess.run(mypy, cwd=application, env={}, capture_output=True, text=True)

    assert re.findall(r"^(\S+): error: .*\[(\S+)\]$", checked.stdout, re.MULTILINE) == [
        (f"mistakes.py:{number}", line.partition("# ")[2])
        for number, line in enumerate(MISTAKES.splitlines(), 1)
        if "# " in line
    ], checked.stdout + checked.stderr


def test_a_fleet_sends_what_an_application_schedules(
    start, application, box, postgres, redis_server, monkeypatch
):
    monkeypatch.setenv("SENDLATER_DATABASE_URL", postgres.create_database())
    monkeypatch.setenv("SENDLATER_BROKER_URL", redis_server.url)
    monkeypatch.setenv("SENDLATER_MASTER_KEY", new_master_key())
    alice, style = box.add_holder("alice"), (CHECKOUT / "worker/report/assets/report.css").read_text()
    (application / "alice.json").write_text(json.dumps(alice.bundle))
    output(start(application, "python", "-m", "sendlater", "migrate"))
    output(start(application, "sendlater", "holder", "add", "alice.json"))
    beat = start(application, "sendlater", "beat")
    worker = start(application, "sendlater", "worker", "--concurrency", 1)

    owners = output(start(application, "python", "main.py", alice.strand_id))

    assert owners.split() == ["theirs"] * 4
    assert [message.text for message in wait_until(lambda: alice.messages, 60)] == ["From the application"]
    assert style in output(start(application, "sendlater", "report", "--out", "-"))
    assert (worker.stop(), beat.stop()) == (0, 0)


def test_celerys_own_commands_find_the_app(
    start, make_rig, postgres_url, box, redis_server, monkeypatch, tmp_path
):
    monkeypatch.setenv("SENDLATER_BROKER_URL", redis_server.url)
    alice = make_rig(postgres_url).enrol(box)
    alice.app.schedule("Through Celery", time.time() - 1)
    celery = (tmp_path / "neutral", "python", "-m", "celery", "-A", "worker.app")

    worker, beat = start(*celery, "worker", "--concurrency", 1), start(*celery, "beat")

    assert [message.text for message in wait_until(lambda: alice.messages, 60)] == ["Through Celery"]
    assert (worker.stop(), beat.stop()) == (0, 0)
