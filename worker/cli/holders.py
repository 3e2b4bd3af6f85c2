"""`sendlater holder …`"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dispatch.errors import BadInput, SendlaterError, StoreUnavailable
from worker.cli.common import AsJson, Run, command_group, connect, print_warning, settings
from worker.cli.terminal import local_time, print_json, print_table, say, warn
from worker.documents import holder_document
from worker.local.files import STANDARD_INPUT

if TYPE_CHECKING:
    from dispatch.commands.api import Commands
    from dispatch.model.holders import HolderView
    from worker.formats.bundles import BundleReader

Name = Annotated[str, typer.Argument(metavar="NAME")]

group = command_group("Add and manage the accounts that sendlater sends for.")


@group.command()
def add(
    bundle: Annotated[
        Path,
        typer.Argument(
            metavar="BUNDLE", help="A bundle, sealed or not; a folder of them; or - for standard input."
        ),
    ],
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Instead of the name in the bundle.")
    ] = None,
    accept_station_change: Annotated[
        bool,
        typer.Option("--accept-station-change", help="Trust the Station although its identity has changed."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Check a bundle against its Station, and store it. Adding a holder again replaces its credentials."""
    from dispatch.model.bundle import check_name
    from worker.formats.bundles import BundleReader

    run, commands = connect()
    reader = BundleReader(settings(), print_warning)
    if bundle != STANDARD_INPUT and os.path.isdir(bundle):  # noqa: PTH112 - Path.is_dir raises on a long name
        if name is not None:
            raise BadInput("--name is for one bundle", "add that one by itself")
        _add_folder(run, commands, reader, bundle, accept_station_change, as_json)
        return
    try:
        renamed = {} if name is None else {"name": check_name(name)}
    except ValueError as error:
        raise BadInput("--name is not valid", f"{error}") from None
    holder = run(commands.add_holder(reader.read(bundle).model_copy(update=renamed), accept_station_change))
    _report(holder, _added(holder), as_json)


def _add_folder(
    run: Run,
    commands: "Commands",
    reader: "BundleReader",
    folder: Path,
    accept_station_change: bool,
    as_json: bool,
) -> None:
    from worker.formats.bundles import bundles_in

    paths, added, failed = bundles_in(folder), {}, []

    @contextmanager
    def apart_from_the_rest(path: Path) -> Iterator[None]:
        try:
            yield
        except StoreUnavailable:
            raise
        except SendlaterError as error:
            failed.append({"file": str(path), "error": str(error)})
            warn(f"{path}: {error}")

    bundles = {}
    for path in paths:
        with apart_from_the_rest(path):
            bundles[path] = reader.read(path)
    # Where a holder has sent two, the later login is the one that stays.
    for path in sorted(bundles, key=lambda path: bundles[path].grant.expiry):
        with apart_from_the_rest(path):
            holder = run(commands.add_holder(bundles[path], accept_station_change))
            added[holder.name] = holder
            if not as_json:
                say(_added(holder))
    if as_json:
        print_json({"items": [holder_document(holder) for holder in added.values()], "failed": failed})
    if failed:
        raise SendlaterError(f"{len(failed)} of {len(paths)} bundles were not added", "see above for each")


def _gate(holder: "HolderView") -> str:
    origin = "/".join(holder.gate_url.split("/")[:3])
    return "the Station" if f"{holder.station_url}/".startswith(f"{origin}/") else origin


def _added(holder: "HolderView") -> str:
    return f"Added {holder.name} at {holder.station_url}."


@group.command("list")
def list_holders(
    needs_action: Annotated[
        bool, typer.Option("--needs-action", help="Only those for whom someone must act, and how.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List the holders, with how well each is synced."""
    from dispatch.model.holder_actions import instructions, needed_action

    run, commands = connect()
    holders = [holder for holder in run(commands.holders()) if not needs_action or needed_action(holder)]
    if as_json:
        print_json({"items": [holder_document(holder) for holder in holders]})
    elif needs_action and not holders:
        say("Nobody needs to do anything.")
    elif needs_action:
        print_table(
            ("name", "reason", "unreadable", "who", "must do"),
            (
                (
                    holder.name,
                    holder.reason,
                    holder.checkpoint.unreadable_count,
                    *instructions(holder, action),
                )
                for holder in holders
                if (action := needed_action(holder))
            ),
        )
    elif not holders:
        say("There is no holder yet; add one with 'sendlater holder add BUNDLE'.")
    else:
        print_table(
            (
                "name",
                "state",
                "reason",
                "station",
                "login gate",
                "channel",
                "coverage",
                "last synced",
                "grant expires",
            ),
            (
                (
                    holder.name,
                    holder.state,
                    holder.reason,
                    holder.station_url,
                    _gate(holder),
                    holder.channel,
                    holder.checkpoint.coverage,
                    local_time(holder.checkpoint.last_success_at),
                    local_time(holder.grant_expires_at),
                )
                for holder in holders
            ),
        )


@group.command()
def pause(name: Name, as_json: AsJson = False) -> None:
    """Make a holder's messages and reminders wait. Its grant is kept fresh."""
    run, commands = connect()
    _report(run(commands.pause_holder(name)), f"{name} is paused.", as_json)


@group.command()
def resume(name: Name, as_json: AsJson = False) -> None:
    """Let a paused holder go on."""
    run, commands = connect()
    _report(run(commands.resume_holder(name)), f"{name} is active.", as_json)


@group.command()
def remove(
    name: Name,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    as_json: AsJson = False,
) -> None:
    """Purge everything that is stored about a holder."""
    from worker.local.enrolments import Enrolments

    run, commands = connect()
    holder = run(commands.holder_view(name))
    question = (
        f"Purge {name}'s keys, history, series, scheduled pins and draft copies? "
        "Plans stay at the Station, but sendlater will not send them."
    )
    if not yes and sys.stdin.isatty() and not typer.confirm(question, err=True):
        raise SendlaterError(f"{name} was not removed")
    counts = run(commands.remove_holder(holder))
    if as_json:
        print_json({"name": name, "removed": counts})
    else:
        say(f"Removed {name}: " + ", ".join(f"{table} {count}" for table, count in counts.items()) + ".")
    warn(f"The device stays authorised on the account until {name} revokes it in an Arkret app.")
    if Enrolments(settings().home).path(holder.name).exists():
        warn(f"Its keys are still on this machine; run 'sendlater enrol --forget --holder {name}'.")


def _report(holder: "HolderView", sentence: str, as_json: bool) -> None:
    if as_json:
        print_json(holder_document(holder))
    else:
        say(sentence)
