"""The two ways in which a browser's answer comes back: to a loopback port, or pasted."""

import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from dispatch.enrolment.person import Person
from dispatch.enrolment.requests import AGAIN
from dispatch.errors import BadInput, SendlaterError

_PATH = "/auth/callback"
_LOGIN_SECONDS = 600
_PASTES = 3


@dataclass(frozen=True, slots=True)
class Redirect:
    uri: str
    # Blocks until the browser has answered, and returns the answer's query.
    wait: Callable[[], dict[str, str]]


def _answer_in(address: str, state: str) -> dict[str, str] | None:
    query = dict(parse_qsl(address.strip().strip("\"'<>").partition("?")[2].partition("#")[0]))
    return query if query.get("state") == state and query.keys() & {"code", "error"} else None


@contextmanager
def pasted(person: Person, state: str) -> Iterator[Redirect]:
    def wait() -> dict[str, str]:
        person.tell("Your browser will end on a page at 127.0.0.1 that does not load. That is expected.")
        for _ in range(_PASTES):
            if answer := _answer_in(person.ask("Paste that page's whole address:"), state):
                return answer
            person.tell(f"That is not the answer to this login, which begins http://127.0.0.1{_PATH}?")
        raise BadInput("No address with this login's answer was pasted", AGAIN)

    yield Redirect(f"http://127.0.0.1{_PATH}", wait)


@contextmanager
def listening(person: Person, state: str) -> Iterator[Redirect]:
    answers: queue.SimpleQueue[dict[str, str]] = queue.SimpleQueue()

    class Callback(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            answer = _answer_in(self.path, state) if self.path.startswith(f"{_PATH}?") else None
            text = (
                b"Close this window, and go back to sendlater."
                if answer
                else b"This is not sendlater's login."
            )
            with suppress(OSError):
                self.send_response(200 if answer else 400)
                self.send_header("Content-Type", "text/plain; charset=utf-8")
                self.send_header("Content-Length", str(len(text)))
                self.send_header("Cache-Control", "no-store")
                self.end_headers()
                self.wfile.write(text)
            if answer:
                answers.put(answer)

        def log_message(self, *_: object) -> None:
            """The request line holds the code."""

    def wait() -> dict[str, str]:
        person.tell("Waiting for the login. If your browser is on another machine, start again with --paste.")
        try:
            return answers.get(timeout=_LOGIN_SECONDS)
        except queue.Empty:
            raise SendlaterError(f"No login came within {_LOGIN_SECONDS // 60} minutes", AGAIN) from None

    try:
        server = ThreadingHTTPServer(("127.0.0.1", 0), Callback)
    except OSError as error:
        raise SendlaterError(f"No loopback port can be opened ({error.strerror})", "add --paste") from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield Redirect(f"http://127.0.0.1:{server.server_port}{_PATH}", wait)
        finally:
            server.shutdown()
