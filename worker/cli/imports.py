"""The `import` command."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dispatch.errors import BadInput, SendlaterError, word
from dispatch.when.times import describe
from dispatch.when.zones import zone_label
from worker.cli.common import AsJson, HolderName, Zone, command_group, connect, print_warning
from worker.cli.forecast import warn_of_delays
from worker.cli.terminal import print_json, print_table, say, warn
from worker.documents import timestamp

if TYPE_CHECKING:
    from dispatch.commands.imports.job import Import

group = command_group()

_MOST_SHOWN = 20
_TEXT_SHOWN = 50


class DateOrder(StrEnum):
    DMY = "dmy"
    MDY = "mdy"
    YMD = "ymd"


@group.command("import")
def import_file(
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE", help="CSV, TSV, xlsx, JSON Lines or .ics, or - for standard input."),
    ],
    strand: Annotated[
        str | None, typer.Option(metavar="STRAND", help="Where rows without a Strand of their own go.")
    ] = None,
    to: Annotated[
        str | None, typer.Option(metavar="PERSON", help="Or to whom they go, as direct messages.")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=HEADER", help="Such as at=Posted, or ignore=Notes. May be repeated."),
    ] = None,
    time: Annotated[
        str | None, typer.Option("--time", metavar="TIME", help="For rows with only a day, such as 9am.")
    ] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="The texts are Markdown.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check every row, and write nothing.")] = False,
    date_order: Annotated[
        DateOrder | None, typer.Option(case_sensitive=False, help="How to read a date like 03/04/2030.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="Such as cp1250, if the guess is wrong.")
    ] = None,
    tz: Zone = None,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """Schedule a calendar, or a file of messages with columns such as strand, at and text.

    Nothing is written unless every row is good, and running it again schedules nothing twice.
    """
    from dispatch.commands.imports.rows import Defaults, RowResult
    from worker.formats.columns import Layout
    from worker.formats.read import read_records

    run, commands = connect()
    records = read_records(
        file, encoding, print_warning, Layout.of(column or [], (strand, to) != (None, None))
    )
    defaults = Defaults(holder, tz, date_order and date_order.value, strand, markdown, time, to)
    job = run(commands.check_import(records, defaults))
    if job.problems:
        raise _refusal(job, as_json)
    if new := [row for row in job.rows if row.result is RowResult.NEW]:
        messages = [(row.holder, row.due_at or 0) for row in new]
        warn_of_delays(run, commands, messages, job.began_at, new[0].zone, are_stored=False)
    try:
        if not dry_run and job.has_work:
            with _progress(job.count(RowResult.NEW)) as advance:
                run(job.write(advance))
    except BadInput:
        raise
    except (SendlaterError, KeyboardInterrupt):
        _report(job, dry_run, as_json)
        raise
    _report(job, dry_run, as_json)


@contextmanager
def _progress(total: int) -> Iterator[Callable[[], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = ("Importing", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(
        *columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda: bar.advance(task)


def _refusal(job: "Import", as_json: bool) -> BadInput:
    for problem in job.problems[:_MOST_SHOWN]:
        warn(f"Row {problem.row}: {word(problem.message)}")
    if as_json:
        print_json(_document(job))
    rest = (
        f" (the first {_MOST_SHOWN} are above; --json lists all)" if len(job.problems) > _MOST_SHOWN else ""
    )
    return BadInput(f"Nothing was imported, since {_rows(len(job.problems))} must be corrected first{rest}")


def _report(job: "Import", dry_run: bool, as_json: bool) -> None:
    from dispatch.commands.imports.rows import RowResult

    new, created = job.count(RowResult.NEW), job.count(RowResult.CREATED)
    if as_json:
        print_json(_document(job))
    else:
        if dry_run and new:
            _preview(job)
        lead = f"Would schedule {new:,}" if dry_run else f"Scheduled {created:,}"
        others = {
            "imported before": job.count(RowResult.EXISTING),
            "repeated in the file": job.count(RowResult.DUPLICATE),
        }
        rest = "".join(f"; {count:,} {what}" for what, count in others.items() if count)
        say(f"{lead} of {_rows(len(job.rows))}{rest}.")
        _report_series(job, dry_run)
    if new and not dry_run:
        warn(
            f"To schedule the remaining {_rows(new)}, run the same command again; nothing is scheduled twice."
        )


def _report_series(job: "Import", dry_run: bool) -> None:
    from dispatch.commands.imports.rows import RowResult
    from dispatch.when.rule_wording import describe_rule

    for row in job.rows:
        if (
            row.series
            and (timetable := row.series.timetable)
            and (dry_run or row.result is RowResult.CREATED)
        ):
            rule = f"{describe_rule(timetable.rule, timetable.start)} in {zone_label(timetable.zone)}"
            say(
                f"Row {row.number} {'would start a series' if dry_run else f'started {row.series.id}'}, {rule}."
            )


def _preview(job: "Import") -> None:
    from dispatch.commands.imports.rows import RowResult

    new = [row for row in job.rows if row.result is RowResult.NEW]
    print_table(
        ("row", "holder", "due", "text"),
        (
            (
                row.number,
                row.holder.name,
                describe(row.due_at or 0, job.began_at, row.zone),
                row.text if len(row.text) <= _TEXT_SHOWN else row.text[: _TEXT_SHOWN - 3] + "...",
            )
            for row in new[:_MOST_SHOWN]
        ),
    )
    if len(new) > _MOST_SHOWN:
        say(f"... and {len(new) - _MOST_SHOWN:,} more.")


def _document(job: "Import") -> dict[str, object]:
    from dispatch.commands.imports.rows import RowResult

    rows = [] if job.problems else job.rows
    return {
        "counts": {result: sum(row.result is result for row in rows) for result in RowResult},
        "items": [
            {
                "row": row.number,
                "result": row.result,
                "holder": row.holder.name,
                "id": row.plan_id,
                "due_at": timestamp(row.due_at),
                "state": row.state,
                "series": row.series and row.series.id,
            }
            for row in rows
        ],
        "problems": [{"row": problem.row, "message": word(problem.message)} for problem in job.problems],
    }


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"
