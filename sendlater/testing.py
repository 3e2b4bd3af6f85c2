"""A throwaway sendlater for an application's own tests.

with Sandbox() as sandbox:
    sandbox.scheduler.send("Good morning", strand="General", at="tomorrow 9am")
    sandbox.deliver_all()
    assert [message.text for message in sandbox.messages] == ["Good morning"]
"""

import json
import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from dispatch.errors import refusing
from dispatch.model.bundle import parse_bundle
from dispatch.model.channels import WebhookChannel
from dispatch.model.wakeup import REMINDER_DUE
from dispatch.ports.metrics import NoMetrics
from sandbox import Sandbox as Station
from sandbox import WebhookReceiver
from sendlater._boundary import public_call, warn
from sendlater._delivery import Delivery
from sendlater._requests import check_types
from sendlater._scheduler import Scheduler
from worker.client import Client
from worker.fleet.host import EngineHost
from worker.settings import PREFIX, Settings, load_settings
from worker.storage import open_store

__all__ = ["Message", "Reminder", "Sandbox"]

_SECONDS_BETWEEN_TICKS = 0.05
# A test should meet no rate limit, and should not have to sit out a worker's patience after an outage.
_SETTINGS = {"HTTP_RATE": "100000", "RETRY_BASE": "20ms", "METRICS_ADDR": "127.0.0.1:0"}


@dataclass(frozen=True, slots=True, kw_only=True)
class Message:
    """A message that has arrived, as another member reads it."""

    text: str | None
    strand: str
    message_id: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Reminder:
    """A reminder that has reached the holder. `id` is its delivery's."""

    note: str | None
    id: str


class Sandbox:
    """A stand-in Station, a database and a worker in this process, with one holder who has the Strand `General`.

    Until it is closed, the `SENDLATER_…` variables are its own. So a `Scheduler()` that the application makes,
    also in a child process, finds this database and never a real one.
    """

    scheduler: Scheduler

    def __init__(self, holder: str = "alice", *, tz: str = "UTC") -> None:
        with public_call(), ExitStack() as stack:
            check_types(str, holder=holder, tz=tz)
            home = stack.enter_context(tempfile.TemporaryDirectory(prefix="sendlater-sandbox-"))
            stack.enter_context(_only_settings({"HOME": home, **_SETTINGS}))
            self._station = stack.enter_context(Station())
            self._receiver = stack.enter_context(WebhookReceiver())
            self._holder = self._station.add_holder(holder, encrypted=True)
            self._client = stack.enter_context(closing(Client(load_settings(), warn)))
            self._enrol(tz)
            stack.enter_context(_worker(self._client.settings))
            self.scheduler = stack.enter_context(Scheduler(holder))
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop everything, delete the database, and put the environment back."""
        self._stack.close()

    @cached_property
    def url(self) -> str:
        """Of an HTTP server, which starts when this is first read. It needs the `web` extra."""
        with public_call():
            with refusing(ImportError, "Serving HTTP needs the 'web' extra", "install 'sendlater[web]'"):
                from worker.web.server import serving_in_thread
            return self._stack.enter_context(serving_in_thread(self._client.settings, ("127.0.0.1", 0)))

    @cached_property
    def token(self) -> str:
        """The holder's, for `url`."""
        with public_call():
            return self._client.run(self._client.commands.create_token(self._holder.name))[1]

    @property
    def messages(self) -> list[Message]:
        """In the order of their arrival."""
        return [
            Message(text=message.text, strand=message.strand_id, message_id=message.message_id)
            for message in self._holder.messages
        ]

    @property
    def reminders(self) -> list[Reminder]:
        """In the order of their arrival."""
        due = [each.json["data"] for each in self._receiver.received if each.json["type"] == REMINDER_DUE]
        return [*dict.fromkeys(Reminder(note=data.get("note"), id=data["id"]) for data in due)]

    def add_strand(self, title: str) -> str:
        """Returns its id."""
        return self._holder.add_strand(title=title)

    def add_person(self, name: str) -> str:
        """Add someone who can be mentioned, and written `to`. Returns the id of the direct conversation's Strand."""
        self._holder.add_member(name)
        return self._holder.mls.add_direct(name).strand_id

    def deliver_all(self, timeout: float = 30) -> list[Delivery]:
        """Send all that is waiting now, soonest first, and return how each ended. Each has `timeout` seconds."""
        waiting = [each for each in self.scheduler.list(oldest_first=True) if not each.is_final]
        ours = (each.id for each in waiting if each.kind in ("send", "reminder"))
        return [self.scheduler.wait(self.scheduler.send_now(each).id, timeout) for each in ours]

    @contextmanager
    def outage(self) -> Iterator[None]:
        """The Station cannot be reached within this block."""
        self._station.go_down()
        try:
            yield
        finally:
            self._station.come_up()

    def _enrol(self, tz: str) -> None:
        run, commands = self._client.run, self._client.commands
        bundle = parse_bundle(json.dumps(self._holder.bundle | {"timezone": tz}).encode())
        channel = WebhookChannel(url=self._receiver.url, secret=self._receiver.secret, reveal=True)
        run(commands.set_channel(run(commands.add_holder(bundle)), channel))


@contextmanager
def _only_settings(settings: dict[str, str]) -> Iterator[None]:
    def take_away() -> dict[str, str]:
        return {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(PREFIX)}

    before = take_away()
    os.environ.update({PREFIX + name: value for name, value in settings.items()})
    try:
        yield
    finally:
        take_away()
        os.environ.update(before)


@contextmanager
def _worker(settings: Settings) -> Iterator[None]:
    """The real engine, ticked by a thread in place of Celery beat."""
    store, stopping = open_store(settings), threading.Event()
    host = EngineHost(lambda: store, NoMetrics(), settings.policy)

    def tick() -> None:
        while not stopping.wait(_SECONDS_BETWEEN_TICKS):
            host.tick()

    (ticker := threading.Thread(target=tick, name="sandbox-ticks", daemon=True)).start()
    try:
        yield
    finally:
        stopping.set()
        ticker.join()
        host.stop()
        store.database.close()
