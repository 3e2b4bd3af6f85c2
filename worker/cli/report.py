"""`sendlater report`"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dispatch.errors import BadInput, SendlaterError
from dispatch.model.deliveries import Kind
from dispatch.when.durations import format_duration
from dispatch.when.times import find_zone
from worker.cli.common import AsJson, command_group, settings
from worker.cli.terminal import print_json, print_table, say
from worker.local.files import write_private_file
from worker.report.periods import Unit, label

if TYPE_CHECKING:
    from persistence.db.database import Database
    from worker.report.counting import Report, Tally
    from worker.report.documents import Heading

group = command_group()


@group.command()
def report(
    since: Annotated[
        str, typer.Option(metavar="PAST", help="'24h', '7d ago', 'yesterday', a date, or RFC 3339.")
    ] = "24h",
    until: Annotated[str, typer.Option(metavar="PAST", help="The end, which is not included.")] = "now",
    by: Annotated[
        Unit | None, typer.Option(case_sensitive=False, help="The period; else one that suits the span.")
    ] = None,
    holder: Annotated[str | None, typer.Option(metavar="NAME", help="Only this holder.")] = None,
    kind: Annotated[
        Kind | None, typer.Option(case_sensitive=False, help="Only this kind; else all but notices.")
    ] = None,
    tz: Annotated[
        str | None, typer.Option(metavar="ZONE", help="Such as Europe/Paris; else this machine's.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a page with charts; - is standard output.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Count what was due in each period, and what became of it. Exits 1 if that does not add up."""
    from persistence.views.report import Selection, open_reading
    from worker.report import counting, page, periods, timeline
    from worker.report.documents import Heading, report_document
    from worker.storage import open_database

    to_stdout = out == Path("-")
    if to_stdout and as_json:
        raise BadInput("--out - and --json both write to standard output", "keep one of them")
    if out is not None and not to_stdout and out.suffix.lower() not in (".html", ".htm"):
        raise BadInput("--out writes a web page", "name a file that ends in .html, or use --json")
    loaded, zone = settings(), find_zone(tz)
    # Nothing sealed is opened, so whoever reports needs no master key.
    database, pause = open_database(loaded, pooled=False), loaded.policy.longest_sync_pause
    holder_id = None if holder is None else _holder_id(database, holder)
    with open_reading(database) as reading:
        start = periods.parse_past(since, reading.now, zone, "--since")
        end = periods.parse_past(until, reading.now, zone, "--until")
        if start >= end:
            raise BadInput("--since is not before both --until and now", "choose an earlier --since")
        heading = Heading(by or periods.suitable_unit(end - start), zone, holder, kind)
        selection = Selection(start, end, holder_id, kind)
        made = counting.count(reading, selection, periods.cut(start, end, heading.by, zone), pause)
        steps = [] if out is None else timeline.replay(reading, selection, zone, pause)

    if to_stdout:
        sys.stdout.buffer.write(page.render(made, heading, steps))
    elif out is not None:
        write_private_file(out, page.render(made, heading, steps))
    if as_json:
        print_json(report_document(made, heading))
    elif not to_stdout:
        _print_periods(made, heading)
        _print_notices(made.notices)
        _print_accounts(made)
        if out is not None:
            say(f"Wrote {out}.")
    if made.differences:
        differences = ", ".join(f"{outcome} {rest:+}" for outcome, rest in made.differences.items())
        raise SendlaterError(
            f"The report does not add up to the database's totals ({differences}), so do not rely on it",
            "look for rows that were changed by hand, or report this as a fault",
        )


def _holder_id(database: "Database", name: str) -> int:
    from persistence.views.lists import SqlViews

    if name.isprintable() and (found := SqlViews(database).holders(name)):
        return found[0].id
    raise BadInput(f"There is no holder named {name[:70]!r}", "'sendlater holder list' shows them all")


def _print_periods(made: "Report", heading: "Heading") -> None:
    from worker.report.counting import OUTCOMES, PERCENTILES, Sync
    from worker.report.documents import ranked_reasons

    def cells(tally: "Tally") -> list[object]:
        lateness = (tally.lateness and format_duration(tally.lateness[name]) for name in PERCENTILES)
        return [tally.due, *(tally.outcomes[outcome] for outcome in OUTCOMES), *lateness]

    rows = [
        [
            label(period.start, heading.by, heading.zone),
            *cells(period.tally),
            f"INCOMPLETE for {period.holders_with_gaps}"
            if period.sync is Sync.INCOMPLETE
            else period.sync.replace("_", " "),
        ]
        for period in made.periods
    ]
    print_table(
        (heading.by, "due", *OUTCOMES, *(f"late {name}" for name in PERCENTILES), "sync"),
        [*rows, ["total", *cells(made.total), ""]],
    )
    if reasons := ranked_reasons(made.total.reasons):
        say()
        print_table(("outcome", "reason", "count"), (list(reason.values()) for reason in reasons))


def _print_notices(notices: "Tally | None") -> None:
    if notices and notices.due:
        outcomes = ", ".join(f"{count} {outcome}" for outcome, count in notices.outcomes.most_common())
        say()
        say(f"Notices to holders are counted apart: {outcomes}. --kind notice shows them.")


def _print_accounts(made: "Report") -> None:
    from worker.report.counting import LEFT_OUT

    total, removed = made.total, made.removed
    parts = [f"{made.left_out[why]} {why.replace('_', ' ')}" for why in LEFT_OUT if made.left_out[why]]
    equals = "!=" if made.differences else "="
    say()
    say(
        f"{' + '.join([f'{total.due} in these periods', *parts])} {equals} {made.in_database} in the database."
    )
    if any(period.holders_with_gaps for period in made.periods):
        say("Where sync was INCOMPLETE for some holders, more may have been due than sendlater saw.")
    if total.bodies_erased:
        say(
            f"Pruned but counted: {total.bodies_erased} without bodies, {total.attempts_deleted} without attempts."
        )
    if removed.holders:
        say(f"Not counted: {removed.deliveries} that were purged with removed holders ({removed.holders}).")
