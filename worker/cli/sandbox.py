"""The commands that try sendlater out on a stand-in Station."""

import json
import shlex
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dispatch.errors import BadInput, SendlaterError, refusing
from worker.cli.common import AsJson, command_group
from worker.cli.enrol import require_enrol_extra
from worker.cli.terminal import print_json, say, warn
from worker.local.files import write_private_file

if TYPE_CHECKING:
    from sandbox import Holder, Message, Sandbox

group = command_group()

_SCHEDULE_AHEAD_SECONDS = 5
_CONTACT = "dana"


@group.command()
def demo(
    console: Annotated[
        bool, typer.Option("--console", help="Open the console on a sandbox with traffic, until Ctrl-C.")
    ] = False,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the console's links.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show the whole story on a throwaway sandbox, then exit."""
    from worker.cli.console_demo import run_console_demo
    from worker.cli.demo import run_demo

    if console and as_json:
        raise BadInput("The console's demo prints no JSON", "leave out --json or --console")
    if console:
        run_console_demo(opens_browser=not no_browser)
    else:
        run_demo(as_json)


@group.command()
def sandbox(
    holder: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="An account to make; alice by default. May be repeated."),
    ] = None,
    newcomer: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="An account with no bundle, to try 'enrol' on. May be repeated."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where NAME.bundle.json is written.")] = Path(),
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 0,
    public_url: Annotated[
        str | None, typer.Option(metavar="URL", help="The address that workers use, if it differs.")
    ] = None,
    rate_limit: Annotated[int | None, typer.Option(min=1, help="Requests allowed a minute.")] = None,
    hide_limit: Annotated[
        bool, typer.Option("--hide-limit", help="Enforce --rate-limit without advertising it.")
    ] = False,
    latency: Annotated[
        int, typer.Option(min=0, max=60_000, metavar="MS", help="Delay each answer by MS milliseconds.")
    ] = 0,
    sovereign: Annotated[bool, typer.Option("--sovereign", help="Refuse unsigned requests.")] = False,
    encrypted: Annotated[
        bool,
        typer.Option("--encrypted", help="Give each account an encrypted Realm and a direct conversation."),
    ] = False,
    push: Annotated[
        bool, typer.Option("--push", help="Write push.key, with which to try 'channel set push'.")
    ] = False,
    traffic: Annotated[
        int,
        typer.Option(
            min=0, max=600, metavar="N", help="Have the holders' apps schedule N messages a minute in all."
        ),
    ] = 0,
    as_json: AsJson = False,
) -> None:
    """Run a stand-in Station in memory, and write bundles for its holders."""
    from dispatch.model.addresses import station_base_url
    from dispatch.model.bundle import check_name
    from sandbox import Sandbox

    try:
        names = list(dict.fromkeys(map(check_name, holder or ([] if newcomer else ["alice"]))))
        newcomers = list(dict.fromkeys(map(check_name, newcomer or [])))
        public_url = public_url and station_base_url(public_url)
    except ValueError as error:
        raise BadInput(f"A holder's name or --public-url is not valid: {error}") from None
    if both := sorted({*names} & {*newcomers}):
        raise BadInput(f"{both[0]} cannot be both a --holder and a --newcomer", "choose one")
    if hide_limit and rate_limit is None:
        raise BadInput("--hide-limit has no limit to hide", "add --rate-limit")
    if newcomers:
        require_enrol_extra("--newcomer")
    with refusing(OSError, f"The sandbox cannot listen on {host}:{port}", "choose another", SendlaterError):
        box = Sandbox(
            host,
            port,
            rate_limit=rate_limit,
            public_url=public_url,
            advertise_limit=not hide_limit,
            latency=latency / 1000,
            sovereign=sovereign,
        )
    stopped = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopped.set())
    with box:
        holders = [box.add_holder(name, encrypted=encrypted) for name in names]
        unenrolled = [box.add_newcomer(name) for name in newcomers]
        document: dict[str, Any] = {
            "url": box.url,
            "holders": [_write_bundle(each, out) | _add_conversations(each, encrypted) for each in holders],
            "newcomers": [
                {"name": new.name, "app_url": new.app_url, "recovery_key": new.recovery_key}
                | _add_conversations(new, encrypted)
                for new in unenrolled
            ],
        }
        holders += unenrolled
        if push:
            document["push_commands"] = _offer_push(box, holders, out)
        if as_json:
            print_json(document)
        else:
            for line in _advice(document, encrypted):
                say(line)
        apps, arrivals = _Traffic(box, holders, traffic), _Arrivals(box, holders)
        while not stopped.wait(0.1):
            apps.schedule_if_due()
            for line in arrivals.news():
                (warn if as_json else say)(line)


def _advice(document: dict[str, Any], encrypted: bool) -> Iterator[str]:
    url = document["url"]
    yield f"A sandbox Station is at {url}. It forgets everything when you stop it with Ctrl-C."
    for each in document["holders"]:
        yield f"  sendlater holder add {shlex.quote(each['bundle'])}"
        yield _send_command(each["name"], each["strand_id"])
        yield from _encrypted_advice(each) if encrypted else ()
    for new in document["newcomers"]:
        yield f"  sendlater enrol {url} --holder {new['name']} --add{' --encrypted' if encrypted else ''}"
        yield f"    {new['name']}'s app: {new['app_url']}"
        yield f"    {new['name']}'s Recovery Key: {new['recovery_key']}"
        yield from _encrypted_advice(new) if encrypted else ()
    yield from (f"  {command}" for command in document.get("push_commands", ()))


def _encrypted_advice(account: dict[str, str]) -> Iterator[str]:
    yield _send_command(account["name"], account["encrypted_strand_id"]) + "  # an encrypted Realm"
    yield _send_command(account["name"], account["direct_strand_id"]) + f"  # directly to {_CONTACT}"


def _send_command(name: str, strand_id: str) -> str:
    return f"  sendlater send Hello --holder {name} --at 'in 10s' --strand {strand_id}"


def _add_conversations(holder: "Holder", encrypted: bool) -> dict[str, str]:
    if not encrypted:
        return {}
    room = holder.mls.add_realm(title="Team", members=2)
    direct = holder.mls.add_direct(_CONTACT, handle=f"{_CONTACT}:sandbox.example")
    return {"encrypted_strand_id": room.strand_id, "direct_strand_id": direct.strand_id}


def _offer_push(box: "Sandbox", holders: Sequence["Holder"], folder: Path) -> list[str]:
    """Register a service with the sandbox's gateway, and return the command that makes it each holder's channel."""
    service, path = box.add_push_service(), folder / "push.key"
    write_private_file(path, service["key"].encode() + b"\n")
    shared = [
        *("sendlater", "channel", "set", "push", box.url, "--gateway-id", box.service_id),
        *("--service-id", service["service_id"], "--key-id", service["key_id"], "--key-file", str(path)),
    ]
    return [
        shlex.join(
            [*shared, "--holder", each.name, "--target", each.push_target_id, "--device", each.app.device_id]
        )
        for each in holders
    ]


class _Arrivals:
    """The messages and wake-ups that reach the sandbox, each told once."""

    def __init__(self, box: "Sandbox", holders: Sequence["Holder"]) -> None:
        self._box = box
        self._messages_told = dict.fromkeys(holders, 0)
        self._pushes_told = 0

    def news(self) -> Iterator[str]:
        for holder, told in self._messages_told.items():
            for message in holder.messages[told:]:
                self._messages_told[holder] += 1
                yield f"{holder.name}: {self._as_read(message)}"
        for push in self._box.pushes[self._pushes_told :]:
            self._pushes_told += 1
            yield f"{push.holder}'s app is woken ({push.wakeup_kind})"

    def _as_read(self, message: "Message") -> str:
        if message.epoch is None:
            return str(message.text)
        for unreadable in self._box.unreadable:
            if unreadable.id == message.event_id:
                return f"(encrypted, and no other member can read it: {unreadable.why})"
        return f"{message.text}  (decrypted by another member)"


class _Traffic:
    """The holders' own apps, scheduling messages in turn."""

    def __init__(self, box: "Sandbox", holders: Sequence["Holder"], per_minute: int) -> None:
        self._box = box
        self._holders = holders
        self._per_minute = per_minute
        self._followed: set[str] = set()
        self._next_at = time.monotonic()
        self._count = 0

    def schedule_if_due(self) -> None:
        now = time.monotonic()
        if not self._per_minute or now < self._next_at:
            return
        self._next_at = max(self._next_at + 60 / self._per_minute, now - 1)
        # Plans written before a worker follows the holder would all be late.
        if len(self._followed) < len(self._holders):
            polls = (seen for seen in self._box.requests if seen.operation == "subscribe")
            self._followed = {poll.holder for poll in polls if poll.holder}
        if ready := [holder for holder in self._holders if holder.name in self._followed]:
            self._count += 1
            app = ready[self._count % len(ready)].app
            app.schedule(f"Message {self._count}", at=time.time() + _SCHEDULE_AHEAD_SECONDS)


def _write_bundle(holder: "Holder", folder: Path) -> dict[str, str]:
    path = folder / f"{holder.name}.bundle.json"
    write_private_file(path, json.dumps(holder.bundle, indent=2).encode() + b"\n")
    return {
        "name": holder.name,
        "bundle": str(path),
        "realm_id": holder.realm_id,
        "strand_id": holder.strand_id,
    }
