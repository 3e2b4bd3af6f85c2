"""The `forecast` command, and the warning that other commands take from it."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import tzinfo
from typing import TYPE_CHECKING, Annotated

import typer

from dispatch.errors import SendlaterError
from dispatch.when.durations import format_duration
from dispatch.when.spans import read_span, worded
from dispatch.when.times import describe
from worker.cli.common import AsJson, Run, Zone, command_group, connect, print_warning
from worker.cli.terminal import local_time, print_json, print_table, say
from worker.documents import forecast_document

if TYPE_CHECKING:
    from dispatch.commands.api import Commands
    from dispatch.model.holders import Holder

group = command_group()


@group.command()
def forecast(
    until: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Look this far ahead, instead of a week.")
    ] = None,
    tz: Zone = None,
    as_json: AsJson = False,
) -> None:
    """List the peaks that a Station's rate limit will delay, and the limit that would cure each."""
    run, commands = connect()
    zone = run(commands.zone(None, tz))
    _, last = read_span(None, worded(until, "in {}"), run(commands.now()), zone, print_warning)
    found = run(commands.forecast(last))
    if as_json:
        print_json(forecast_document(found))
        return
    if found.peaks:
        rows = (
            (
                local_time(peak.at, zone),
                peak.station_url,
                f"{peak.due:,}",
                format_duration(peak.late_by),
                f"{peak.limit.per_minute:,}{' (learnt)' * peak.is_learnt}",
                f"{peak.needed_limit.per_minute:,}",
            )
            for peak in found.peaks
        )
        print_table(("from", "station", "due", "late by", "limit", "needs"), rows)
        say()
        say(
            "Limits are in requests a minute. Ask the Station's operator for more, or spread the messages out."
        )
    else:
        say(f"No known limit will delay anything until {describe(found.until, found.now, zone)}.")
    for url in found.unlimited:
        say(f"No limit is known for {url}, so it is left out.")


def warn_of_delays(
    run: Run,
    commands: "Commands",
    messages: Sequence[tuple["Holder", int]],
    now: int,
    zone: tzinfo,
    are_stored: bool = True,
) -> None:
    """It is only advice, so it never fails a command that may have taken effect."""
    from dispatch.commands.forecasts import delay_warning

    with suppress(SendlaterError):
        if peaks := run(commands.delays(messages, are_stored)):
            print_warning(delay_warning(peaks, now, zone))
