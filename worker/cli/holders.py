"""`sendlater holder …`"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dispatch.errors import BadInput, SendlaterError, StoreUnavailable
from worker.cli.common import AsJson, command_group, open_client
from worker.cli.terminal import local_time, print_json, print_table, say, warn

if TYPE_CHECKING:
    from dispatch.model.holders import HolderView
    from worker.client import Client
    from worker.local.bundles import BundleReader

Name = Annotated[str, typer.Argument(metavar="NAME")]

commands = command_group("Add and manage the accounts that sendlater sends for.")


@commands.command()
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
    from worker.local.bundles import BundleReader
    from worker.local.files import STANDARD_INPUT

    client = open_client()
    reader = BundleReader(client.settings, client.warn)
    if bundle != STANDARD_INPUT and os.path.isdir(bundle):  # noqa: PTH112 - Path.is_dir raises on a long name
        if name is not None:
            raise BadInput("--name is for one bundle; add that one by itself.")
        _add_folder(client, reader, bundle, accept_station_change, as_json)
        return
    try:
        renamed = {} if name is None else {"name": check_name(name)}
    except ValueError as error:
        raise BadInput(f"--name is not valid; {error}.") from None
    holder = client.add_holder(reader.read(bundle).model_copy(update=renamed), accept_station_change)
    _report(holder, _added(holder), as_json)


def _add_folder(
    client: "Client", reader: "BundleReader", folder: Path, accept_station_change: bool, as_json: bool
) -> None:
    from worker.documents import holder_document
    from worker.local.bundles import bundles_in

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

    client.store.check_master_key()
    bundles = {}
    for path in paths:
        with apart_from_the_rest(path):
            bundles[path] = reader.read(path)
    # Where a holder has sent two, the later login is the one that stays.
    for path in sorted(bundles, key=lambda path: bundles[path].grant.expiry):
        with apart_from_the_rest(path):
            holder = client.add_holder(bundles[path], accept_station_change)
            added[holder.name] = holder
            if not as_json:
                say(_added(holder))
    if as_json:
        print_json({"items": [holder_document(holder) for holder in added.values()], "failed": failed})
    if failed:
        raise SendlaterError(f"{len(failed)} of {len(paths)} bundles were not added; see above for each.")


def _added(holder: "HolderView") -> str:
    return f"Added {holder.name} at {holder.station_url}."


@commands.command("list")
def list_holders(
    needs_action: Annotated[
        bool, typer.Option("--needs-action", help="Only those for whom someone must act, and how.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List the holders, with how well each is synced."""
    from dispatch.model.holder_actions import instructions, needed_action
    from worker.documents import holder_document

    holders = [
        holder for holder in open_client().views.holders() if not needs_action or needed_action(holder)
    ]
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
            ("name", "state", "reason", "station", "channel", "coverage", "last synced", "grant expires"),
            (
                (
                    holder.name,
                    holder.state,
                    holder.reason,
                    holder.station_url,
                    holder.channel,
                    holder.checkpoint.coverage,
                    local_time(holder.checkpoint.last_success_at),
                    local_time(holder.grant_expires_at),
                )
                for holder in holders
            ),
        )


@commands.command()
def pause(name: Name, as_json: AsJson = False) -> None:
    """Make a holder's messages and reminders wait. Its grant is kept fresh."""
    from dispatch.model.holders import PAUSED_BY_HAND

    client = open_client()
    client.store.pause(client.holder_view(name).id, PAUSED_BY_HAND)
    _report(client.holder_view(name), f"{name} is paused.", as_json)


@commands.command()
def resume(name: Name, as_json: AsJson = False) -> None:
    """Let a paused holder go on."""
    from dispatch.model.holders import PAUSED_BY_HAND

    client = open_client()
    holder = client.holder_view(name)
    client.store.resume(holder.id)
    if holder.reason not in (None, PAUSED_BY_HAND):
        warn(
            f"Warning: {name} was not paused by hand ({holder.reason}), and is paused again if the Station "
            "still refuses it; add a fresh bundle with 'sendlater holder add'."
        )
    _report(client.holder_view(name), f"{name} is active.", as_json)


@commands.command()
def remove(
    name: Name,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    as_json: AsJson = False,
) -> None:
    """Purge everything that is stored about a holder."""
    from worker.local.enrolments import Enrolments

    client = open_client()
    holder = client.holder_view(name)
    question = (
        f"Purge {name}'s keys, history, series, scheduled pins and draft copies? "
        "Plans stay at the Station, but sendlater will not send them."
    )
    if not yes and sys.stdin.isatty() and not typer.confirm(question, err=True):
        raise SendlaterError(f"{name} was not removed.")
    counts = client.store.remove_holder(holder.id)
    if as_json:
        print_json({"name": name, "removed": counts})
    else:
        say(f"Removed {name}: " + ", ".join(f"{table} {count}" for table, count in counts.items()) + ".")
    warn(f"The device stays authorised on the account until {name} revokes it in an Arkret app.")
    if Enrolments(client.settings.home).path(holder.name).exists():
        warn(f"Its keys are still on this machine; run 'sendlater enrol --forget --holder {name}'.")


def _report(holder: "HolderView", sentence: str, as_json: bool) -> None:
    from worker.documents import holder_document

    if as_json:
        print_json(holder_document(holder))
    else:
        say(sentence)
