"""Commands that hold and release the whole fleet, or one Station."""

from typing import Annotated

import typer

from dispatch.when.durations import format_duration
from worker.cli.common import AsJson, command_group, connect
from worker.cli.terminal import print_json, say
from worker.documents import pauses_document, resumption_document

group = command_group()

Station = Annotated[str | None, typer.Option(metavar="URL", help="One Station, and not the whole fleet.")]


@group.command()
def pause(station: Station = None, as_json: AsJson = False) -> None:
    """Hold all messages and pins. Sync, grants and reminders go on."""
    run, commands = connect()
    pauses = run(commands.pause(station))
    if as_json:
        print_json({"paused": pauses_document(pauses)})
        return
    way_back = "sendlater resume" + (f" --station {station}" if station else "")
    say(f"{station or 'The fleet'} is paused, and no message or pin leaves until '{way_back}'.")
    say("Sync, grants and reminders go on. The holders' own apps can still send their plans.")


@group.command()
def resume(
    station: Station = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would leave or expire.")] = False,
    as_json: AsJson = False,
) -> None:
    """End a pause, and say what is overdue and what expires."""
    run, commands = connect()
    resumed = run(commands.resume(station, dry_run=dry_run))
    if as_json:
        print_json(resumption_document(resumed))
        return
    done = "is not paused" if not resumed.was_paused else "would be resumed" if dry_run else "is resumed"
    if station and resumed.still_paused.fleet_since is not None:
        say(f"{station} {done}{'' if resumed.was_paused else ' by itself'}, but the fleet's pause holds it.")
        return
    say(f"{station or 'The fleet'} {done}.")
    if resumed.oldest_due_at is None:
        say("Nothing is overdue.")
    else:
        late = format_duration(run(commands.now()) - resumed.oldest_due_at)
        say(f"Overdue: {resumed.overdue}, by up to {late}. Past their time limit: {resumed.expiring}.")
    if resumed.expiring:
        only = f" --station {station}" if station else ""
        say(
            f"Those would end unsent, unless you first run 'sendlater retry --all --overdue{only}'."
            if dry_run
            else f"Those end unsent; 'sendlater retry --all{only}' can still send them."
        )
    for url in resumed.still_paused.stations:
        say(f"{url} stays paused until 'sendlater resume --station {url}'.")
