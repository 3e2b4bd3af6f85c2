"""The `demo` command: a real `sendlater run` and the sandbox, with everything checked as it is told."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import TypeVar

from dispatch.commands.schedule import NewMessage
from dispatch.errors import SendlaterError
from dispatch.model.bundle import parse_bundle
from dispatch.model.channels import WebhookChannel
from dispatch.model.deliveries import DeliveryView, State
from dispatch.protocol.plans import PLAN_PREFIX
from sandbox import EncryptedScope, Holder, Sandbox, WebhookReceiver, faults
from worker.cli.common import print_warning
from worker.cli.terminal import print_json, say, warn
from worker.client import Client
from worker.documents import delivery_document
from worker.logs import configure_logs
from worker.settings import PREFIX, load_settings

T = TypeVar("T")

_PATIENCE = 30
_SHOWN_METRICS = (
    "attempts_total",
    "deliveries_total",
    "lateness_seconds_count",
    "lateness_seconds_sum",
    "holders",
)
_LOST_REPLY = "The reply to this one gets lost"
_DIRECT = "Happy birthday, bob"
_LOG_LEVEL = f"{PREFIX}LOG_LEVEL"


@contextmanager
def own_home() -> Iterator[Path]:
    """Whatever this machine is set up for, a demo touches none of it."""
    for name in [name for name in os.environ if name.startswith(PREFIX) and name != _LOG_LEVEL]:
        del os.environ[name]
    configure_logs("text", "debug" if load_settings().log_level == "debug" else "error")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with tempfile.TemporaryDirectory(prefix="sendlater-demo-") as home:
        os.environ[f"{PREFIX}HOME"] = home
        yield Path(home)


def run_demo(as_json: bool) -> None:
    tell = warn if as_json else say
    with own_home() as home, Sandbox() as box, WebhookReceiver() as receiver:
        client, alice = Client(load_settings(), print_warning), box.add_holder("alice", encrypted=True)
        direct = alice.mls.add_direct("bob")
        run, commands = client.run, client.commands
        added = run(commands.add_holder(parse_bundle(json.dumps(alice.bundle).encode())))
        run(
            commands.set_channel(added, WebhookChannel(url=receiver.url, secret=receiver.secret, reveal=True))
        )
        tell(f"A sandbox Station is at {box.url}, and sendlater is one of alice's devices.")
        with running_worker(home) as metrics_url:
            tell("Celery beat and a Celery worker are running.")
            _Story(client, box, alice, direct, receiver, tell).play()
            metrics = _scrape(metrics_url)
        deliveries = run(commands.deliveries())
        client.close()
    if as_json:
        print_json({"items": [delivery_document(delivery) for delivery in deliveries], "metrics": metrics})
        return
    say()
    say("What Prometheus would scrape (zeros left out):")
    for series, value in metrics.items():
        say(f"  {series} {value:g}")


class _Story:
    def __init__(
        self,
        client: Client,
        box: Sandbox,
        alice: Holder,
        direct: EncryptedScope,
        receiver: WebhookReceiver,
        tell: Callable[[str], None],
    ) -> None:
        self._run, self._commands = run, commands = client.run, client.commands
        self._holder = run(commands.holder(None))
        self._box = box
        self._alice = alice
        self._direct = direct
        self._receiver = receiver
        self._tell = tell
        self._start = run(commands.now())

    def play(self) -> None:
        tell, alice = self._tell, self._alice
        tell("")
        alice.app.schedule("Good morning, from alice's phone", (self._start + 2000) / 1000)
        tell("  scheduled  +2.0 s  Good morning, from alice's phone   (encrypted by her own app)")
        mistaken = self._schedule("Stand-up in fifty minutes", 2500)
        regretted = self._schedule("I quit!", 3000)
        unlucky = self._schedule(_LOST_REPLY, 3500)
        self._box.inject(faults.DropReply(), match=_LOST_REPLY)
        self._run(self._commands.cancel(regretted))
        tell("  cancelled          I quit!")
        alice.app.edit(mistaken.id, text="Stand-up in five minutes")
        tell("  edited             Stand-up in five minutes   (on her phone)")
        self._run(
            self._commands.remind(self._holder, alice.strand_id, self._start + 4000, "Water the plants")
        )
        tell("  reminder   +4.0 s  Water the plants")

        tell("")
        for count in range(1, 4):
            message = _wait_for(lambda: alice.messages[count - 1 :], "a message")[0]  # noqa: B023
            late = (message.committed_at - message.created_at) * 1000
            tell(f"  arrived  {late:4.0f} ms after its time  {message.text}")
        woken = _wait_for(lambda: self._receiver.received, "the reminder")[0]
        signature = "signature verified" if woken.verified else "SIGNATURE NOT VERIFIED"
        tell(f"  webhook  {woken.json['type']}, {signature}: {woken.json['data']['note']}")
        self._explain_retry(unlucky)
        self._send_directly()
        _wait_for(
            lambda: not any(key.startswith(PLAN_PREFIX) for key in alice.entries), "the plans to be retired"
        )
        tell("")
        tell(f"The Station holds {len(alice.messages)} messages, and every plan has been retired.")

    def _schedule(self, text: str, delay: int) -> DeliveryView:
        message = NewMessage(text, self._alice.strand_id, self._start + delay)
        delivery = self._run(self._commands.send(self._holder, message))
        self._tell(f"  scheduled  +{delay / 1000:.1f} s  {text}")
        return delivery

    def _send_directly(self) -> None:
        tell, alice, direct = self._tell, self._alice, self._direct
        tell("")
        tell("A direct conversation with bob, encrypted end to end:")
        _wait_for(lambda: alice.mls.packages["consumed"], "sendlater to join the conversation")
        tell(f"  joined     alice's app added sendlater to the group, in epoch {direct.epoch}")
        due_at = self._run(self._commands.now()) + 1500
        self._run(self._commands.send(self._holder, NewMessage(_DIRECT, direct.strand_id, due_at)))
        tell(f"  scheduled  +1.5 s  {_DIRECT}")
        direct.update()
        tell(f"  meanwhile  bob's app renewed the group's keys, which began epoch {direct.epoch}")
        [message] = _wait_for(
            lambda: [sent for sent in alice.messages if sent.strand_id == direct.strand_id],
            "the direct message",
        )
        if unreadable := alice.mls.unreadable:
            raise SendlaterError(
                f"What was sent cannot be read: {unreadable[0].why}", "please report this as a bug"
            )
        ciphertext = json.loads(message.raw)["payload"]["encrypted_content"]["ciphertext"]
        tell(f"  the Station sees  {ciphertext[:32]}…  (encrypted for epoch {message.epoch})")
        tell(f"  bob reads         {message.text}")

    def _explain_retry(self, delivery: DeliveryView) -> None:
        _wait_for(
            lambda: self._run(self._commands.get(self._holder, delivery.id)).state is State.SENT, "the retry"
        )
        bodies = [submit.body for submit in self._box.submits if submit.text == _LOST_REPLY]
        self._tell("")
        self._tell(f"{_LOST_REPLY}:")
        for attempt, body in zip(self._run(self._commands.attempts(delivery)), bodies, strict=True):
            why = f" ({attempt.reason})" if attempt.reason else ""
            self._tell(
                f"  attempt {attempt.number}  sha256 {sha256(body).hexdigest()[:16]}  {attempt.result}{why}"
            )
        if len(set(bodies)) != 1:
            raise SendlaterError("The retry did not send the same bytes", "please report this as a bug")
        self._tell("  The same bytes both times, and one message.")


@contextmanager
def running_worker(home: Path) -> Iterator[str]:
    log = home / "worker.log"
    # The worker's address is read from its log.
    own = {f"{PREFIX}METRICS_ADDR": "127.0.0.1:0", f"{PREFIX}LOG_FORMAT": "json", _LOG_LEVEL: "info"}
    with log.open("wb") as output:
        # -P: a file named `sendlater.py` where the demo is run must not stand in for ours.
        command = [sys.executable, "-P", "-m", "sendlater", "run"]
        process = subprocess.Popen(
            command, env=os.environ | own, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )

    def metrics_url() -> str | None:
        lines = log.read_text().splitlines(keepends=True)
        if process.poll() is not None:
            raise SendlaterError(f"The demo's worker stopped: {''.join(lines[-1:]).strip()}")
        started = [line for line in lines if '"worker_started"' in line and line.endswith("\n")]
        return json.loads(started[0])["metrics"] if started else None

    try:
        url = _wait_for(metrics_url, "the worker to start")
        _wait_for(
            lambda: "sendlater_last_tick_timestamp_seconds" in _scrape(url, "last_tick"), "the first tick"
        )
        yield url
    finally:
        process.terminate()
        try:
            process.wait(15)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _scrape(url: str, *names: str) -> dict[str, float]:
    wanted = tuple(f"sendlater_{name}" for name in names or _SHOWN_METRICS)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=_PATIENCE) as reply:
        samples = [
            line.rsplit(" ", 1) for line in reply.read().decode().splitlines() if line.startswith(wanted)
        ]
    return {series: float(value) for series, value in sorted(samples) if float(value)}


def _wait_for(probe: Callable[[], T | None], what: str) -> T:
    deadline = time.monotonic() + _PATIENCE
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise SendlaterError(
                f"The demo waited {_PATIENCE} s in vain for {what}", "try it on a less busy machine"
            )
        time.sleep(0.05)
    return found
