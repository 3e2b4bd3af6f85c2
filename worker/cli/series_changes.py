"""The commands of `sendlater series` that change one. Repeating one that names its days or times does no harm."""

from typing import TYPE_CHECKING, Annotated

import typer

from worker.cli.common import (
    AsJson,
    HolderName,
    Mentions,
    Run,
    command_group,
    connect,
    given_text,
    strand_option,
)
from worker.cli.echo import place, say_mentions
from worker.cli.series import SeriesId, in_both_zones, say_times, terms
from worker.cli.terminal import print_json, say
from worker.documents import series_document, skipped_document, unskipped_document

if TYPE_CHECKING:
    from dispatch.commands.api import Commands
    from dispatch.commands.series_api import Affected
    from dispatch.model.series import Series

group = command_group()

Days = Annotated[
    list[str] | None,
    typer.Option("--at", metavar="DAY", help="Its day or time, in the series' zone. May be repeated."),
]
From = Annotated[
    str | None, typer.Option("--from", metavar="DAY", help="The first of several days; else today.")
]
Through = Annotated[str | None, typer.Option(metavar="DAY", help="The last of them, which is included.")]

_TIMES_SAID = 10


@group.command()
def edit(
    series_id: SeriesId,
    text: Annotated[
        str | None,
        typer.Option("--text", metavar="TEXT", help="The new text or note, or - for standard input."),
    ] = None,
    strand: Annotated[str | None, strand_option("Send it there from now on.")] = None,
    mentions: Mentions = None,
    at: Annotated[
        str | None,
        typer.Option(metavar="WHEN", help="A time of day, which keeps the days; or the next day and time."),
    ] = None,
    repeat: Annotated[str | None, typer.Option(metavar="RULE", help="The new rule, as for send.")] = None,
    tz: Annotated[str | None, typer.Option(metavar="ZONE", help="Keep this zone's time from now on.")] = None,
    until: Annotated[str | None, typer.Option(metavar="WHEN", help="The last day or time, or never.")] = None,
    count: Annotated[int | None, typer.Option(metavar="N", help="End it after this many more times.")] = None,
    skip_holidays: Annotated[
        str | None,
        typer.Option(metavar="REGION", help="Leave out the public holidays of US or DE-BY, say; or none."),
    ] = None,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """Change a series from its next time on."""
    from dispatch.commands.series_edits import SeriesEdit
    from dispatch.when.timetable_edits import TimetableEdit

    times = TimetableEdit(at=at, repeat=repeat, tz=tz, until=until, count=count, skip_holidays=skip_holidays)
    change = SeriesEdit(
        text=text and given_text(text), strand=strand, mentions=tuple(mentions or ()), times=times
    )
    run, commands = connect()
    before = run(commands.find_series(series_id, holder))
    series, now = run(commands.edit_series(before, change)), run(commands.now())
    if as_json:
        print_json(series_document(series, now))
        return
    found, zone = run(commands.whereabouts(series)), run(commands.zone(series.holder))
    say(f"Edited {series.id}{place(series.kind, found)}, {terms(series)}.")
    say_mentions(found)
    was, ends_at = before.next_firing(now), series.timetable.ends_at
    coming = [each.due_at for each in series.coming(now, 2)]
    moved = {"Was": was.due_at} if was and was.due_at not in coming[:1] else {}
    say_times(series, {**moved, **dict(zip(("Next", "Then"), coming, strict=False))}, now, zone)
    if coming:
        say_times(series, {"Until": ends_at}, now, zone)
    else:
        say(_what_is_next(run, commands, series, now))


@group.command()
def pause(series_id: SeriesId, holder: HolderName = None, as_json: AsJson = False) -> None:
    """Send nothing until it is resumed. Exits 3 if one is already on its way."""
    run, commands = connect()
    series = run(commands.pause_series(run(commands.find_series(series_id, holder))))
    if as_json:
        print_json(series_document(series, run(commands.now())))
    else:
        say(
            f"Paused {_it(run, commands, series)}. Nothing is sent until 'sendlater series resume {series.id[-12:]}'."
        )


@group.command()
def resume(series_id: SeriesId, holder: HolderName = None, as_json: AsJson = False) -> None:
    """Go on with the next time. What was missed while it was paused is not sent."""
    run, commands = connect()
    series, now = (
        run(commands.resume_series(run(commands.find_series(series_id, holder)))),
        run(commands.now()),
    )
    if as_json:
        print_json(series_document(series, now))
    else:
        say(f"Resumed {_it(run, commands, series)}. {_what_is_next(run, commands, series, now)}")


@group.command()
def skip(
    series_id: SeriesId,
    at: Days = None,
    since: From = None,
    through: Through = None,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """Leave out the next occurrence, or those of some days. Exits 3 if it is too late."""
    from dispatch.commands.series_days import NamedDays

    run, commands = connect()
    series = run(commands.find_series(series_id, holder))
    skipped = run(commands.skip_occurrences(series, NamedDays(at or (), since, through)))
    if as_json:
        print_json(skipped_document(skipped, run(commands.now())))
    else:
        _report(run, commands, "Skipped", skipped)


@group.command()
def unskip(
    series_id: SeriesId,
    at: Days = None,
    since: From = None,
    through: Through = None,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """Bring back what was skipped or cancelled, or falls on a holiday."""
    from dispatch.commands.series_days import NamedDays

    run, commands = connect()
    series = run(commands.find_series(series_id, holder))
    unskipped = run(commands.unskip_occurrences(series, NamedDays(at or (), since, through)))
    if as_json:
        print_json(unskipped_document(unskipped, run(commands.now())))
    else:
        _report(run, commands, "Brought back", unskipped)


@group.command()
def stop(series_id: SeriesId, holder: HolderName = None, as_json: AsJson = False) -> None:
    """End a series, and cancel what it has written. Exits 3 if that is too late."""
    run, commands = connect()
    series = run(commands.find_series(series_id, holder))
    # Stopping erases where it went.
    it = series.id if as_json else _it(run, commands, series)
    run(commands.stop_series(series))
    if as_json:
        print_json(series_document(run(commands.find_series(series.id, holder)), run(commands.now())))
    else:
        say(f"Stopped {it}.")


def _report(run: Run, commands: "Commands", verb: str, affected: "Affected") -> None:
    series, now, zone = affected.series, run(commands.now()), run(commands.zone(affected.series.holder))
    it, times = _it(run, commands, series), [due_at for due_at, _ in affected.occurrences]
    if not times:
        say(f"{verb} those days of {it}, which as it stands has no time in them.")
    elif len(times) == 1:
        say(f"{verb} one time of {it}: {in_both_zones(series, times[0], now, zone)}.")
    else:
        say(f"{verb} {len(times)}{' or more' * affected.has_more} times of {it}:")
        for due_at in times[:_TIMES_SAID]:
            say(f"  {in_both_zones(series, due_at, now, zone)}")
        if len(times) > _TIMES_SAID:
            say(
                "  and so on"
                if affected.has_more
                else f"  and on to {in_both_zones(series, times[-1], now, zone)}"
            )
    say(_what_is_next(run, commands, series, now))


def _it(run: Run, commands: "Commands", series: "Series") -> str:
    return series.id + place(series.kind, run(commands.whereabouts(series)))


def _what_is_next(run: Run, commands: "Commands", series: "Series", now: int) -> str:
    if following := series.next_firing(now):
        return f"Next: {in_both_zones(series, following.due_at, now, run(commands.zone(series.holder)))}."
    return "None is left." if series.is_active or series.has_ended else "It is still paused."
