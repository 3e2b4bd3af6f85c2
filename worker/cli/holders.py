"""`sendlater holder …`"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dispatch.errors import SendlaterError
from worker.cli.common import AsJson, command_group, open_client
from worker.cli.terminal import local_time, print_json, print_table, say, warn

if TYPE_CHECKING:
    from dispatch.holders import HolderView

Name = Annotated[str, typer.Argument(metavar="NAME")]

commands = command_group("Add and manage the accounts that sendlater sends for.")


@commands.command()
def add(
    bundle: Annotated[
        Path, typer.Argument(metavar="BUNDLE", help="The bundle's file, or - for standard input.")
    ],
    accept_station_change: Annotated[
        bool,
        typer.Option("--accept-station-change", help="Trust the Station although its identity has changed."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Check a bundle against its Station, and store it. Adding a holder again replaces its credentials."""
    from dispatch.bundle import MAX_BUNDLE_BYTES, parse_bundle
    from worker.files import read_file

    parsed = parse_bundle(read_file(bundle, MAX_BUNDLE_BYTES, "The bundle"))
    holder = open_client().add_holder(parsed, accept_station_change)
    _report(holder, f"Added {holder.name} at {holder.station_url}.", as_json)


@commands.command("list")
def list_holders(as_json: AsJson = False) -> None:
    """List the holders, with how well each is synced."""
    from worker.documents import holder_document

    holders = open_client().views.holders()
    if as_json:
        print_json({"items": [holder_document(holder) for holder in holders]})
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
    from dispatch.holders import PAUSED_BY_HAND

    client = open_client()
    client.store.pause(client.holder_view(name).id, PAUSED_BY_HAND)
    _report(client.holder_view(name), f"{name} is paused.", as_json)


@commands.command()
def resume(name: Name, as_json: AsJson = False) -> None:
    """Let a paused holder go on."""
    from dispatch.holders import PAUSED_BY_HAND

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
    client = open_client()
    holder = client.holder_view(name)
    question = (
        f"Purge {name}'s keys and history? Plans stay at the Station, but sendlater will not send them."
    )
    if not yes and sys.stdin.isatty() and not typer.confirm(question, err=True):
        raise SendlaterError(f"{name} was not removed.")
    counts = client.store.remove_holder(holder.id)
    if as_json:
        print_json({"name": name, "removed": counts})
    else:
        say(f"Removed {name}: " + ", ".join(f"{table} {count}" for table, count in counts.items()) + ".")
    warn(f"The device stays authorised on the account until {name} revokes it in an Arkret app.")


def _report(holder: "HolderView", sentence: str, as_json: bool) -> None:
    from worker.documents import holder_document

    if as_json:
        print_json(holder_document(holder))
    else:
        say(sentence)
