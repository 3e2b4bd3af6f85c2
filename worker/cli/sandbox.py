"""The commands that try sendlater out on a stand-in Station."""

import json
import signal
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dispatch.errors import BadInput, SendlaterError, refusing
from worker.cli.common import AsJson, command_group
from worker.cli.enrol import require_enrol_extra
from worker.cli.terminal import print_json, say, warn
from worker.local.files import write_private_file

if TYPE_CHECKING:
    from sandbox import Holder, Sandbox

group = command_group()

_SCHEDULE_AHEAD_SECONDS = 5


@group.command()
def demo(as_json: AsJson = False) -> None:
    """Show the whole story on a throwaway sandbox, then exit."""
    from worker.cli.demo import run_demo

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
        holders = [box.add_holder(name) for name in names]
        made = [_write_bundle(each, out) for each in holders]
        unenrolled = [box.add_newcomer(name) for name in newcomers]
        if as_json:
            accounts = [
                {"name": new.name, "app_url": new.app_url, "recovery_key": new.recovery_key}
                for new in unenrolled
            ]
            print_json({"url": box.url, "holders": made, "newcomers": accounts})
        else:
            say(f"A sandbox Station is at {box.url}. It forgets everything when you stop it with Ctrl-C.")
            for each in made:
                say(f"  sendlater holder add {each['bundle']}")
                say(
                    f"  sendlater send Hello --holder {each['name']} --at 'in 10s' --strand {each['strand_id']}"
                )
            for new in unenrolled:
                say(f"  sendlater enrol {box.url} --holder {new.name} --add")
                say(f"    {new.name}'s app: {new.app_url}")
                say(f"    {new.name}'s Recovery Key: {new.recovery_key}")
        holders += unenrolled
        shown = {sender.name: 0 for sender in holders}
        apps = _Traffic(box, holders, traffic)
        while not stopped.wait(0.1):
            apps.schedule_if_due()
            for sender in holders:
                for message in sender.messages[shown[sender.name] :]:
                    (warn if as_json else say)(f"{sender.name}: {message.text}")
                    shown[sender.name] += 1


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
