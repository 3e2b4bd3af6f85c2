"""A holder at their own machine, who reads what `sendlater enrol` prints and does as it says."""

import contextlib
import http.client
import io
import json
import re
import time
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import pytest

from dispatch.enrolment.requests import Caller
from tests.support.rig import Ran
from worker import cli

LATER = 24 * 3600


def fetch(url, form=None):
    """The status, the `Location` and the text of a loopback page."""
    parts = urlsplit(url)
    with contextlib.closing(http.client.HTTPConnection(parts.netloc, timeout=30)) as connection:
        connection.request("POST" if form else "GET", f"{parts.path}?{parts.query}", form and urlencode(form))
        reply = connection.getresponse()
        return reply.status, reply.getheader("Location"), reply.read().decode()


def newcomer(box, name="alice", **options):
    holder = box.add_newcomer(name, **options)
    holder.app.schedule("Happy birthday", time.time() + LATER)
    return holder


def put(path, value):
    """A function that sets the member of a document at this dotted path."""

    def alter(document):
        *parents, last = path.split(".")
        for name in parents:
            document = document[name]
        document[last] = value

    return alter


class _Screen(io.StringIO):
    def __init__(self, on_text):
        super().__init__()
        self._on_text = on_text

    def write(self, text):
        written = super().write(text)
        self._on_text(text)
        return written


class Laptop:
    """`answers` maps a piece of a question to what is typed each time; a function is called for it."""

    def __init__(self, folder, holder):
        self.folder, self.holder = folder, holder
        self.login_form = {"account": holder.name}
        self.answers = {}
        self.logins, self.codes, self.questions = [], [], []
        self._screen = self._landed_on = None
        folder.mkdir()

    def log_in(self, address):
        _, self._landed_on, _ = fetch(address, self.login_form)
        if urlsplit(self._landed_on).port:
            assert fetch(self._landed_on)[0] == 200

    def approve(self, code):
        self.holder.approve(code)

    def run(self, *arguments):
        out, self._screen = io.StringIO(), _Screen(self._read)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("SENDLATER_HOME", str(self.folder / "home"))
            patch.setenv("SENDLATER_RETRY_BASE", "5ms")
            patch.chdir(self.folder)
            for name, stream in (("stdin", self), ("stdout", out), ("stderr", self._screen)):
                patch.setattr(f"sys.{name}", stream)
            status = cli.run(["enrol", *map(str, arguments)])
        return Ran(status, out.getvalue(), self._screen.getvalue())

    def enrol(self, *arguments):
        """The path of the bundle, if one is written."""
        ran = self.run(*arguments, "--json")
        assert ran.status == 0, ran.err
        return ran.json["bundle"] and self.folder / ran.json["bundle"]

    def fails(self, status, *arguments):
        """The last thing said."""
        ran = self.run(*arguments)
        assert (ran.status, ran.out) == (status, ""), ran.err
        return ran.err.splitlines()[-1]

    def asked(self, piece):
        return sum(piece in question for question in self.questions)

    def files(self):
        return {
            path.relative_to(self.folder): path.read_text()
            for path in self.folder.rglob("*")
            if path.is_file()
        }

    @property
    def record(self):
        return json.loads(self.files()[Path(f"home/enrolments/{self.holder.name}.json")])

    def isatty(self):
        return False

    def readline(self, _limit):
        self.questions.append(question := self._screen.getvalue().splitlines()[-1])
        for piece, typed in self.answers.items():
            if piece in question and typed:
                answer = typed.pop(0)
                return f"{answer() if callable(answer) else answer}\n"
        if "Recovery Key" in question:
            return f"{self.holder.recovery_key}\n"
        if "Paste" in question:
            return f"{self._landed_on}\n"
        return "n\n" if "look again" in question else "y\n"

    def _read(self, text):
        if address := re.fullmatch(r"  (http://\S+)", text):
            self.logins.append(address[1])
            self.log_in(address[1])
        elif code := re.search(r"Pairing code: (\w+)", text):
            self.codes.append(code[1])
            self.approve(code[1])


def alter_answers(monkeypatch, url_part, alter):
    call = Caller.call

    def altered(caller, operation, url, *rest, **named):
        answer = call(caller, operation, url, *rest, **named)
        if url_part in url:
            alter(answer)
        return answer

    monkeypatch.setattr(Caller, "call", altered)
