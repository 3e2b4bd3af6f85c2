"""`sendlater series list` and `show`, and the options that make a series of a `send` or a `remind`."""

from datetime import tzinfo
from typing import TYPE_CHECKING, Annotated

import typer

from dispatch.errors import BadInput
from dispatch.when.reading import local
from dispatch.when.times import describe
from dispatch.when.zones import zone_label
from worker.cli.common import AsJson, HolderName, Reveal, Run, command_group, connect, preview
from worker.cli.deliveries import revealed_rows
from worker.cli.echo import place, say_mentions
from worker.cli.terminal import print_json, print_table, say, say_indented
from worker.documents import occurrence_document, revealed_document, series_document

if TYPE_CHECKING:
    from dispatch.commands.api import Commands
    from dispatch.model.series import Occurrence, Series

group = command_group("Recurring sends and reminders.")

Repeat = Annotated[
    str | None,
    typer.Option(metavar="RULE", help="daily, weekdays, 'every other tuesday' and so on, or an RRULE."),
]
Until = Annotated[str | None, typer.Option(metavar="WHEN", help="With --repeat: the last day or time.")]
Count = Annotated[int | None, typer.Option(metavar="N", help="With --repeat: this many times in all.")]
SkipHolidays = Annotated[
    str | None,
    typer.Option(
        metavar="REGION", help="With --repeat: leave out the public holidays of US, DE-BY or the like."
    ),
]
SeriesId = Annotated[str, typer.Argument(metavar="ID", help="A series' id, or any unambiguous ending.")]

_FIRINGS_SHOWN = 10


@group.command("list")
def list_series(reveal: Reveal = False, holder: HolderName = None, as_json: AsJson = False) -> None:
    """List series, oldest first."""
    run, commands = connect()
    found, now = run(commands.all_series(holder)), run(commands.now())
    revealed = run(commands.reveal_all_series(found)) if reveal else []
    if as_json:
        items = [series_document(series, now) for series in found]
        for item, shown in zip(items, revealed, strict=False):
            item |= revealed_document(shown)
        print_json({"items": items})
    elif found:
        headings = ["id ends in", "holder", "kind", "state", "next", "repeat", "reason"]
        rows = [_row(series, now) for series in found]
        for row, shown in zip(rows, revealed, strict=False):
            row += [shown.strand_name, preview(shown.content.text)]
        print_table(headings + ["conversation", "text"] * reveal, rows)
    else:
        say("There are no series; start one with 'sendlater send --repeat' or 'sendlater remind --repeat'.")


@group.command()
def show(
    series_id: SeriesId, reveal: Reveal = False, holder: HolderName = None, as_json: AsJson = False
) -> None:
    """Show one series, with its next firings."""
    run, commands = connect()
    series, now = run(commands.find_series(series_id, holder)), run(commands.now())
    document, upcoming = series_document(series, now), series.upcoming(now, _FIRINGS_SHOWN)
    revealed = run(commands.reveal_series(series)) if reveal else None
    if as_json:
        document |= revealed_document(revealed) if revealed else {}
        print_json(document | {"upcoming": [occurrence_document(occurrence) for occurrence in upcoming]})
        return
    del document["next"]
    days_off = document.pop("days_off", {})
    document |= {"repeat": _rule(series), "tz": zone_label(series.timetable.zone)}
    spans = {
        f"{name} days": ", ".join(
            " to ".join(dict.fromkeys(span.values())) for span in days_off.get(name, ())
        )
        for name in ("skipped", "unskipped")
    }
    document |= {
        name: value for name, value in ({"holidays": days_off.get("holidays")} | spans).items() if value
    }
    print_table(None, (document | (revealed_rows(revealed) if revealed else {})).items())
    if revealed and revealed.content.text is not None:
        say()
        say_indented(revealed.content.text)
    if upcoming:
        say()
        print_table(
            ("due", "id ends in", "state"),
            ((_due(series, o, now), o.delivery and o.delivery.id[-12:], o.state) for o in upcoming),
        )


def refuse_without_repeat(
    repeat: str | None, until: str | None, count: int | None, holidays: str | None
) -> None:
    if repeat is None and (until is not None or count is not None):
        raise BadInput("--until and --count end a series", "add --repeat, or leave them out")
    if repeat is None and holidays is not None:
        raise BadInput("--skip-holidays leaves days out of a series", "add --repeat, or leave it out")


def report_start(run: Run, commands: "Commands", series: "Series", now: int, as_json: bool) -> None:
    if as_json:
        print_json(series_document(series, now))
        return
    timetable, first_at = series.timetable, series.reached
    found = run(commands.whereabouts(series))
    say(f"Started {series.id}{place(series.kind, found)}, {terms(series)}.")
    say_mentions(found)
    times = {"First": first_at, "Then": timetable.next_after(first_at), "Until": timetable.ends_at}
    say_times(series, times, now, timetable.zone)


def terms(series: "Series") -> str:
    holidays = series.timetable.days_off.holidays
    exception = f", except on public holidays in {holidays}" if holidays else ""
    return f"{_rule(series)} in {zone_label(series.timetable.zone)}{exception}"


def say_times(series: "Series", times: dict[str, int | None], now: int, zone: tzinfo) -> None:
    for label, instant in times.items():
        if instant is not None:
            say(f"{label + ':':6} {in_both_zones(series, instant, now, zone)}")


def in_both_zones(series: "Series", instant: int, now: int, zone: tzinfo) -> str:
    own, said = local(instant, series.timetable.zone), describe(instant, now, zone)
    if own.utcoffset() == local(instant, zone).utcoffset():
        return said
    return f"{said}, which is {own:%Y-%m-%d %H:%M} in {zone_label(series.timetable.zone)}"


def _rule(series: "Series") -> str:
    from dispatch.when.rule_wording import describe_rule

    return describe_rule(series.timetable.rule, series.timetable.start)


def _row(series: "Series", now: int) -> list[object]:
    due = _due(series, series.next_firing(now), now)
    return [series.id[-12:], series.holder, series.kind, series.state, due, _rule(series), series.reason]


def _due(series: "Series", occurrence: "Occurrence | None", now: int) -> str | None:
    return None if occurrence is None else describe(occurrence.due_at, now, series.timetable.zone)
