"""Commands that schedule something new."""

from typing import Annotated

import typer

from dispatch.errors import BadInput
from dispatch.when.durations import parse_duration
from dispatch.when.times import describe, parse_when
from dispatch.when.timetable_words import read_timetable
from worker.cli.common import (
    WHEN,
    AsJson,
    HolderName,
    Target,
    Zone,
    command_group,
    connect,
    given_text,
    report,
)
from worker.cli.pins import PinIt, UnpinAt, send_pinned
from worker.cli.series import Count, Repeat, Until, refuse_end_without_repeat, report_start
from worker.cli.terminal import print_json, print_table, say
from worker.documents import strand_document, timestamp

group = command_group()


@group.command()
def send(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The message, or - for standard input.")],
    strand: Annotated[str, typer.Option(metavar="ID", help="Where to send it: ak:strand:…")],
    at: Annotated[str, WHEN],
    tz: Zone = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="The text is Markdown.")] = False,
    reply_to: Annotated[str | None, typer.Option(metavar="ID", help="The message that it answers.")] = None,
    realm: Annotated[
        str | None, typer.Option(metavar="ID", help="The Strand's Realm, to spare a search.")
    ] = None,
    max_late: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Let it expire if it would be later than this.")
    ] = None,
    repeat: Repeat = None,
    until: Until = None,
    count: Count = None,
    pin: PinIt = False,
    unpin_at: UnpinAt = None,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """Schedule a message."""
    from dispatch.commands.schedule import NewMessage

    refuse_end_without_repeat(repeat, until, count)
    wants_pin = pin or unpin_at is not None
    if wants_pin and repeat is not None:
        raise BadInput("A series cannot be pinned", "leave out --repeat, or --pin and --unpin-at")
    run, commands = connect()
    sender = run(commands.holder(holder))
    text, zone, now = given_text(text), sender.zone(tz), run(commands.now())
    late_limit = None if max_late is None else parse_duration(max_late)
    if late_limit is not None and late_limit < 1000:
        raise BadInput("With --max-late under a second the message could hardly go", "give 1s or more")
    if repeat is not None:
        timetable, first_at = read_timetable(repeat, at, until, count, now, zone)
        first = NewMessage(text, strand, first_at, markdown, reply_to, realm, late_limit)
        report_start(run(commands.send_series(sender, first, timetable)), now, as_json)
        return
    message = NewMessage(text, strand, parse_when(at, now, zone), markdown, reply_to, realm, late_limit)
    if wants_pin:
        send_pinned(run, commands, sender, message, pin, unpin_at, now, zone, as_json)
        return
    delivery = run(commands.send(sender, message))
    report(delivery, f"Scheduled {delivery.id} for {describe(delivery.due_at, now, zone)}.", as_json)


@group.command()
def remind(
    target: Target,
    at: Annotated[str, WHEN],
    note: Annotated[
        str | None, typer.Option(metavar="TEXT", help="A private note, or - for standard input.")
    ] = None,
    tz: Zone = None,
    repeat: Repeat = None,
    until: Until = None,
    count: Count = None,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """Have the holder woken about something, through their channel."""
    refuse_end_without_repeat(repeat, until, count)
    run, commands = connect()
    owner = run(commands.holder(holder))
    note, zone, now = note and given_text(note), owner.zone(tz), run(commands.now())
    if repeat is not None:
        timetable, first_at = read_timetable(repeat, at, until, count, now, zone)
        report_start(
            run(commands.remind_series(owner, target, first_at, note or None, timetable)), now, as_json
        )
        return
    delivery = run(commands.remind(owner, target, parse_when(at, now, zone), note or None))
    report(delivery, f"Set {delivery.id} for {describe(delivery.due_at, now, zone)}.", as_json)


@group.command()
def snooze(
    target: Target,
    until: Annotated[str, WHEN],
    tz: Zone = None,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """Hold back the reminders about something until later."""
    run, commands = connect()
    owner = run(commands.holder(holder))
    zone, now = owner.zone(tz), run(commands.now())
    end = parse_when(until, now, zone)
    run(commands.snooze(owner, target, end))
    if as_json:
        print_json({"holder": owner.name, "target_ref": target, "until": timestamp(end)})
    else:
        say(f"Snoozed until {describe(end, now, zone)}.")


@group.command()
def strands(
    realm: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Only this Realm. May be repeated.")
    ] = None,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """List the holder's Strands, and whether each can be sent to."""
    from dispatch.station.errors import unsendable

    run, commands = connect()
    found = run(commands.strands(run(commands.holder(holder)), realm or []))
    if as_json:
        print_json({"items": [strand_document(strand) for strand in found]})
    elif found:
        rows = ((s.id, f"no: {s.refusal}" if s.refusal else "yes", s.title) for s in found)
        print_table(("strand", "can send", "title"), rows)
        if reasons := sorted({strand.refusal for strand in found if strand.refusal}):
            say()
            for reason in reasons:
                say(str(unsendable(reason, "At least one Strand")))
    else:
        say("The Station lists no Strands for this holder; if you know a Realm's id, name it with --realm.")
