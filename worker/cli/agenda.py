"""The `agenda` command."""

import shutil
import sys
from datetime import datetime, tzinfo
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dispatch.errors import BadInput
from dispatch.model.deliveries import Kind, State
from dispatch.model.pins import action_of
from dispatch.when.moments import day_in_words
from dispatch.when.reading import local
from dispatch.when.spans import read_span, worded
from dispatch.when.zones import zone_label
from worker.cli.common import (
    AsJson,
    HolderName,
    Zone,
    command_group,
    connect,
    print_warning,
    short_name,
    strand_option,
)
from worker.cli.terminal import print_long_json, say, say_lines, table_lines
from worker.documents import agenda_document
from worker.local.files import write_private_file

if TYPE_CHECKING:
    from dispatch.commands.agenda import Agenda, AgendaItem

group = command_group()

_NEARBY_DAYS = {-1: " (yesterday)", 0: " (today)", 1: " (tomorrow)"}
_PIN_DEEDS = {"add": "pin", "remove": "unpin", "reorder": "move pin"}


@group.command()
def agenda(
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="From then, rather than from now.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Up to then, rather than a week: 'friday', '30d'.")
    ] = None,
    search: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Only what has these words in its text or conversation."),
    ] = None,
    strand: Annotated[str | None, strand_option("Only this Strand's.")] = None,
    tz: Zone = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write it to a .csv or .ics file.")] = None,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """Show what is scheduled for the coming week, with its text. It is audited."""
    from dispatch.commands.agenda import AgendaQuery

    if out is not None and out.suffix.lower() not in (".csv", ".ics"):
        raise BadInput("--out writes a table or a calendar", "name a file that ends in .csv or .ics")
    run, commands = connect()
    owner = run(commands.holder(holder))
    zone, now = owner.zone(tz), run(commands.now())
    first, last = read_span(since, worded(until, "in {}"), now, zone, print_warning)
    found = run(commands.agenda(owner, AgendaQuery(since=first, until=last, search=search, strand=strand)))
    written = 0 if out is None else _export(found, out, now, zone)
    span = f"from {_moment(found.since, zone)} to {_moment(found.until, zone)}, {zone_label(zone)}"
    if as_json:
        print_long_json(agenda_document(found))
    elif out is not None:
        say(f"Wrote {written:,} {'item' if written == 1 else 'items'} to {out}, {span}.")
    elif found.items:
        say(f"{owner.name}'s agenda {span}")
        _print_days(found.items, now, zone)
    else:
        what = "Nothing" if search is None and strand is None else "Nothing of the kind"
        say(f"{what} is scheduled for {owner.name} {span}; --until looks further.")
    if owner.is_paused and found.items:
        print_warning(f"{owner.name} is paused, so all of this waits until the holder is resumed.")


def _export(found: "Agenda", path: Path, now: int, zone: tzinfo) -> int:
    from worker.formats.exports import as_calendar, as_csv

    items = found.items
    write_private_file(
        path, as_csv(items, zone) if path.suffix.lower() == ".csv" else as_calendar(items, now)
    )
    if any(item.revealed.content.mentions for item in items):
        print_warning(
            "The file does not record whom its messages mention, so an import of it notifies nobody."
        )
    return len(items)


def _print_days(items: "list[AgendaItem]", now: int, zone: tzinfo) -> None:
    times = [local(item.planned.due_at, zone) for item in items]
    # A pipe gets whole texts, for `grep`.
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    rows = table_lines(
        [_row(item, due, now) for item, due in zip(items, times, strict=True)], width and width - 2
    )
    today, lines = local(now, zone).date(), []
    for day, of_day in groupby(zip(times, rows, strict=True), lambda pair: pair[0].date()):
        dated = list(of_day)
        lines += ["", day_in_words(dated[0][0]) + _NEARBY_DAYS.get((day - today).days, "")]
        lines += (f"  {row}" for _, row in dated)
    say_lines(lines)


def _row(item: "AgendaItem", due: datetime, now: int) -> tuple[str, str, str, str]:
    planned, series_id, revealed = item
    content, notes = revealed.content, []
    where = short_name(revealed.strand_name or content.target_ref) or ""
    if planned.kind is Kind.PIN:
        notes.append(_PIN_DEEDS[action_of(planned.id or "")])
    elif planned.kind is Kind.REMINDER:
        notes.append("reminder")
    elif content.text is None:
        notes.append("encrypted" if content.strand else "erased")
    if series_id and planned.id:
        notes.append("repeats")
    if planned.state not in (None, State.SCHEDULED):
        notes.append(str(planned.state))
    elif planned.due_at < now:
        notes.append("overdue")
    if planned.reason:
        notes.append(planned.reason)
    text = content.text or ""
    text = (f"[{', '.join(notes)}] " if notes else "") + (
        text if text.isprintable() else " ".join(text.split())
    )
    ending = planned.id[-12:] if planned.id else f"series {(series_id or '')[-8:]}"
    return f"{due.hour:02}:{due.minute:02}" + (f":{due.second:02}" if due.second else ""), ending, where, text


def _moment(instant: int, zone: tzinfo) -> str:
    moment = local(instant, zone)
    return f"{day_in_words(moment)} {moment:%H:%M}"
