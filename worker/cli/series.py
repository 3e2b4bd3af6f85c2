"""`sendlater series …`, and the options that make a series of a `send` or a `remind`."""

from typing import TYPE_CHECKING, Annotated

import typer

from dispatch.errors import BadInput
from dispatch.when.times import describe
from worker.cli.common import AsJson, HolderName, Run, command_group, connect
from worker.cli.echo import place, say_mentions
from worker.cli.terminal import print_json, print_table, say
from worker.documents import occurrence_document, series_document

if TYPE_CHECKING:
    from dispatch.commands.api import Commands
    from dispatch.model.series import Occurrence, Series

group = command_group("Recurring sends and reminders.")

Repeat = Annotated[
    str | None, typer.Option(metavar="RULE", help="daily, weekdays, weekly, monthly or an RRULE.")
]
Until = Annotated[str | None, typer.Option(metavar="WHEN", help="With --repeat: the last day or time.")]
Count = Annotated[int | None, typer.Option(metavar="N", help="With --repeat: this many times in all.")]
SeriesId = Annotated[str, typer.Argument(metavar="ID", help="A series' id, or any unambiguous ending.")]

_FIRINGS_SHOWN = 10


@group.command("list")
def list_series(holder: HolderName = None, as_json: AsJson = False) -> None:
    """List series, oldest first."""
    run, commands = connect()
    found, now = run(commands.all_series(holder)), run(commands.now())
    if as_json:
        print_json({"items": [series_document(series, now) for series in found]})
    elif found:
        headings = ("id ends in", "holder", "kind", "state", "next", "repeat", "reason")
        print_table(headings, (_row(series, now) for series in found))
    else:
        say("There are no series; start one with 'sendlater send --repeat' or 'sendlater remind --repeat'.")


@group.command()
def show(series_id: SeriesId, holder: HolderName = None, as_json: AsJson = False) -> None:
    """Show one series, with its next firings."""
    run, commands = connect()
    series, now = run(commands.find_series(series_id, holder)), run(commands.now())
    document, upcoming = series_document(series, now), series.upcoming(now, _FIRINGS_SHOWN)
    if as_json:
        print_json(document | {"upcoming": [occurrence_document(occurrence) for occurrence in upcoming]})
        return
    del document["next"]
    print_table(None, document.items())
    if upcoming:
        say()
        print_table(
            ("due", "id ends in", "state"),
            ((_due(series, o, now), o.delivery and o.delivery.id[-12:], o.state) for o in upcoming),
        )


@group.command()
def skip(
    series_id: SeriesId,
    at: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Its day or time, in the series' zone; else the next.")
    ] = None,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """Leave out one occurrence. Exits 3 if it is too late."""
    run, commands = connect()
    now = run(commands.now())
    series = run(commands.find_series(series_id, holder))
    skipped = run(commands.skip_occurrence(series, at, now))
    series = run(commands.find_series(series.id, holder))
    if as_json:
        print_json(
            series_document(series, now) | {"skipped": occurrence_document(series.occurrence(skipped.at))}
        )
    else:
        following = _due(series, series.next_firing(now), now)
        say(
            f"Skipped {_due(series, skipped, now)}. "
            + (f"Next: {following}." if following else "None is left.")
        )


@group.command()
def stop(series_id: SeriesId, holder: HolderName = None, as_json: AsJson = False) -> None:
    """End a series, and cancel what it has written. Exits 3 if that is too late."""
    run, commands = connect()
    series = run(commands.find_series(series_id, holder))
    run(commands.stop_series(series))
    if as_json:
        print_json(series_document(run(commands.find_series(series.id, holder)), run(commands.now())))
    else:
        say(f"Stopped {series.id}.")


def refuse_end_without_repeat(repeat: str | None, until: str | None, count: int | None) -> None:
    if repeat is None and (until is not None or count is not None):
        raise BadInput("--until and --count end a series", "add --repeat, or leave them out")


def report_start(run: Run, commands: "Commands", series: "Series", now: int, as_json: bool) -> None:
    if as_json:
        print_json(series_document(series, now))
        return
    timetable, first_at = series.timetable, series.reached
    found = run(commands.whereabouts(series))
    say(f"Started {series.id}{place(series.kind, found)}, {timetable.rule.text} in {timetable.zone.key}.")
    say_mentions(found)
    for label, instant in (
        ("First", first_at),
        ("Then", timetable.next_after(first_at)),
        ("Until", timetable.ends_at),
    ):
        if instant is not None:
            say(f"{label + ':':6} {describe(instant, now, timetable.zone)}")


def _row(series: "Series", now: int) -> tuple[object, ...]:
    due, rule = _due(series, series.next_firing(now), now), series.timetable.rule.text
    return series.id[-12:], series.holder, series.kind, series.state, due, rule, series.reason


def _due(series: "Series", occurrence: "Occurrence | None", now: int) -> str | None:
    return None if occurrence is None else describe(occurrence.due_at, now, series.timetable.zone)
