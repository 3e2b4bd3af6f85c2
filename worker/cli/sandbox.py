"""The `sandbox` command."""

import json
import signal
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from dispatch.errors import BadInput, SendlaterError
from dispatch.model.addresses import station_base_url
from dispatch.model.bundle import check_name
from sandbox import Holder, Sandbox
from worker.cli.enrol import require_enrol_extra
from worker.cli.terminal import print_json, say, warn
from worker.local.files import write_private_file

_SCHEDULE_AHEAD_SECONDS = 5


def run_sandbox(
    names: Sequence[str],
    newcomers: Sequence[str],
    folder: Path,
    host: str,
    port: int,
    public_url: str | None,
    rate_limit: int | None,
    traffic: int,
    as_json: bool,
    *,
    hide_limit: bool = False,
    latency_ms: int = 0,
    sovereign: bool = False,
) -> None:
    try:
        names = list(dict.fromkeys(map(check_name, names)))
        newcomers = list(dict.fromkeys(map(check_name, newcomers)))
        public_url = public_url and station_base_url(public_url)
    except ValueError as error:
        raise BadInput(f"A holder's name or --public-url is not valid: {error}") from None
    if both := sorted({*names} & {*newcomers}):
        raise BadInput(f"{both[0]} cannot be both a --holder and a --newcomer", "choose one")
    if hide_limit and rate_limit is None:
        raise BadInput("--hide-limit has no limit to hide", "add --rate-limit")
    if newcomers:
        require_enrol_extra("--newcomer")
    try:
        box = Sandbox(
            host,
            port,
            rate_limit=rate_limit,
            public_url=public_url,
            advertise_limit=not hide_limit,
            latency=latency_ms / 1000,
            sovereign=sovereign,
        )
    except OSError as error:
        raise SendlaterError(
            f"The sandbox cannot listen on {host}:{port} ({error.strerror})", "choose another"
        ) from None
    stopped = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopped.set())
    with box:
        holders = [box.add_holder(name) for name in names]
        made = [_write_bundle(holder, folder) for holder in holders]
        unenrolled = [box.add_newcomer(name) for name in newcomers]
        if as_json:
            accounts = [
                {"name": new.name, "app_url": new.app_url, "recovery_key": new.recovery_key}
                for new in unenrolled
            ]
            print_json({"url": box.url, "holders": made, "newcomers": accounts})
        else:
            say(f"A sandbox Station is at {box.url}. It forgets everything when you stop it with Ctrl-C.")
            for holder in made:
                say(f"  sendlater holder add {holder['bundle']}")
                say(
                    f"  sendlater send Hello --holder {holder['name']} --at 'in 10s' --strand {holder['strand_id']}"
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

    def __init__(self, box: Sandbox, holders: Sequence[Holder], per_minute: int) -> None:
        self._box = box
        self._holders = holders
        self._per_minute = per_minute
        self._followed: set[str | None] = set()
        self._next_at = time.monotonic()
        self._count = 0

    def schedule_if_due(self) -> None:
        now = time.monotonic()
        if not self._per_minute or now < self._next_at:
            return
        self._next_at = max(self._next_at + 60 / self._per_minute, now - 1)
        # Plans written before a worker follows the holder would all be late.
        if len(self._followed) < len(self._holders):
            self._followed = {seen.holder for seen in self._box.requests if seen.operation == "subscribe"} - {
                None
            }
        if ready := [holder for holder in self._holders if holder.name in self._followed]:
            self._count += 1
            app = ready[self._count % len(ready)].app
            app.schedule(f"Message {self._count}", at=time.time() + _SCHEDULE_AHEAD_SECONDS)


def _write_bundle(holder: Holder, folder: Path) -> dict[str, str]:
    path = folder / f"{holder.name}.bundle.json"
    write_private_file(path, json.dumps(holder.bundle, indent=2).encode() + b"\n")
    return {
        "name": holder.name,
        "bundle": str(path),
        "realm_id": holder.realm_id,
        "strand_id": holder.strand_id,
    }
