"""Real sendlater processes: started, read, signalled, and always cleaned up."""

import json
import os
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.support.waiting import wait_until

STORE = "persistence.store.sql_store:SqlStore"
COURIER = "dispatch.pipeline.message:MessageCourier"
PATIENCE = 60

_CHECKOUT = Path(__file__).parents[2]
_LAUNCHER = Path(__file__).with_name("launcher.py")
_SETTINGS = {"SENDLATER_METRICS_ADDR": "127.0.0.1:0", "SENDLATER_LOG_FORMAT": "json", "SENDLATER_LEASE": "2s"}


@dataclass(frozen=True)
class Trap:
    """The process that calls `method`, such as f"{STORE}.freeze", signals itself "before" or "after" it.

    `match` is looked for in the repr of the arguments and, after the call, of its answer.
    """

    when: str
    method: str
    match: str = ""
    signal_number: int = signal.SIGKILL
    once: bool = True


class Scrape:
    def __init__(self, text):
        self.text = text
        self.samples = [
            sample for family in text_string_to_metric_families(text) for sample in family.samples
        ]

    def series(self, name, **labels):
        return [
            s for s in self.samples if s.name == f"sendlater_{name}" and labels.items() <= s.labels.items()
        ]

    def total(self, name, **labels):
        """The sum of every series with these labels. There has to be one."""
        found = self.series(name, **labels)
        assert found, f"no series of {name} has the labels {labels}"
        return sum(sample.value for sample in found)


class Process:
    """The leader of a process group of its own. It works in `cwd`, and `tmp` is its TMPDIR."""

    def __init__(self, folder, arguments, env, program=(sys.executable, "-P"), cwd=None):
        self.folder, self.cwd, self.tmp = folder, cwd or folder / "cwd", folder / "tmp"
        self.tmp.mkdir(parents=True)
        self.cwd.mkdir(exist_ok=True)
        with (folder / "out").open("ab") as out, (folder / "err").open("ab") as err:
            self._popen = subprocess.Popen(
                [*program, *map(str, arguments)],
                cwd=self.cwd,
                env={**env, "TMPDIR": str(self.tmp)},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        self.pid = self._popen.pid
        self._is_gone = False

    @property
    def out(self):
        return (self.folder / "out").read_text()

    @property
    def err(self):
        return (self.folder / "err").read_text()

    @property
    def is_running(self):
        return self._popen.poll() is None

    @property
    def trapped(self):
        """The id of the process that fell into a trap, for each time that one did."""
        return [int(pid) for path in sorted(self.folder.glob("trap-*")) for pid in path.read_text().split()]

    def events(self, name):
        lines = self.err.split("\n")[:-1]
        logged = (json.loads(line) for line in lines if line.startswith("{"))
        return [event for event in logged if event["event"] == name]

    def wait_for_event(self, name):
        def logged():
            was_running, found = self.is_running, self.events(name)
            assert found or was_running, f"it exited before {name}:\n{self.err}"
            return found

        return wait_until(logged, PATIENCE, f"{name} in the log")[0]

    def get(self, path):
        """The status and the body of a request to the metrics endpoint."""
        url = self.wait_for_event("worker_started")["metrics"].removesuffix("/metrics") + path
        try:
            reply = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=PATIENCE)
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            return reply.status, reply.read().decode()

    def scrape(self):
        status, text = self.get("/metrics")
        assert status == 200, text
        return Scrape(text)

    def signal(self, number, group=False):
        (os.killpg if group else os.kill)(self.pid, number)

    def wait(self):
        """The exit status."""
        return self._popen.wait(PATIENCE)

    def stop(self):
        self.signal(signal.SIGTERM)
        return self.wait()

    def survivors(self):
        """The ids of the group's live processes."""
        listed = subprocess.check_output(["ps", "-A", "-o", "pid=,pgid=,stat="], text=True)
        rows = (line.split() for line in listed.splitlines())
        return [int(pid) for pid, group, state in rows if int(group) == self.pid and state[0] != "Z"]

    def kill(self):
        """SIGKILL the whole group."""
        if not self._is_gone:
            self._is_gone = True
            with suppress(ProcessLookupError, PermissionError):
                self.signal(signal.SIGKILL, group=True)
            self._popen.wait()


class Fleet:
    """`env` is usually `rig.env`. Keyword settings, here or for one process, are laid over it."""

    def __init__(self, folder, env, **settings):
        self._folder = folder
        self._env = {**_SETTINGS, **env, **_variables(settings)}
        self.processes = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
        # pytest shows this if the test has failed.
        for process in self.processes:
            print(f"--- {process.folder}", *process.err.splitlines()[-25:], sep="\n")

    def beat(self, **settings):
        return self.sendlater("beat", **settings)

    def worker(self, concurrency=1, *options, traps=(), **settings):
        return self.sendlater("worker", "--concurrency", concurrency, *options, traps=traps, **settings)

    def run(self, traps=(), **settings):
        return self.sendlater("run", traps=traps, **settings)

    def sendlater(self, *arguments, traps=(), **settings):
        """Start any command. Like the others, this does not wait for it."""
        if not traps:
            return self.python("-m", "worker", *arguments, **settings)
        armed = [
            {**vars(trap), "record": str(self._next_folder() / f"trap-{number}")}
            for number, trap in enumerate(traps)
        ]
        return self.python(_LAUNCHER, json.dumps(armed), *arguments, **settings)

    def python(self, *arguments, **settings):
        env = {**os.environ, "PYTHONPATH": str(_CHECKOUT), **self._env, **_variables(settings)}
        self.processes.append(Process(self._next_folder(), arguments, env))
        return self.processes[-1]

    def _next_folder(self):
        return self._folder / f"process-{len(self.processes)}"


def _variables(settings):
    return {f"SENDLATER_{name.upper()}": str(value) for name, value in settings.items()}
