"""Commands that schedule something new."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from dispatch.errors import BadInput
from dispatch.when.durations import parse_duration
from dispatch.when.times import describe, parse_when
from dispatch.when.timetable_words import read_timetable
from worker.cli.common import (
    WHEN,
    AsJson,
    HolderName,
    Mentions,
    Target,
    Zone,
    command_group,
    connect,
    given_text,
    print_warning,
    strand_option,
)
from worker.cli.echo import echo, name_of
from worker.cli.forecast import warn_of_delays
from worker.cli.pins import PinIt, UnpinAt, send_pinned
from worker.cli.series import Count, Repeat, SkipHolidays, Until, refuse_without_repeat, report_start
from worker.cli.terminal import print_json, print_table, say
from worker.documents import strand_document, timestamp

if TYPE_CHECKING:
    from dispatch.station.strands import StrandView

group = command_group()

Key = Annotated[
    str | None,
    typer.Option("--key", metavar="KEY", help="Your own name for it, so that a repeat does nothing."),
]
_KEY_WAS_USED = "That key already names {it}, which is {state} and has the time {due}; nothing was added."


@group.command()
def send(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The message, or - for standard input.")],
    at: Annotated[str, WHEN],
    strand: Annotated[str | None, strand_option("Where to send it: a title, Realm/title or id.")] = None,
    to: Annotated[
        str | None,
        typer.Option(metavar="PERSON", help="Or to whom, directly: a handle, display name or principal id."),
    ] = None,
    tz: Zone = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="The text is Markdown.")] = False,
    mentions: Mentions = None,
    reply_to: Annotated[str | None, typer.Option(metavar="ID", help="The message that it answers.")] = None,
    realm: Annotated[
        str | None, typer.Option(metavar="ID", help="The Strand's Realm, to spare a search.")
    ] = None,
    max_late: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Let it expire if it would be later than this.")
    ] = None,
    key: Key = None,
    repeat: Repeat = None,
    until: Until = None,
    count: Count = None,
    skip_holidays: SkipHolidays = None,
    pin: PinIt = False,
    unpin_at: UnpinAt = None,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """Schedule a message."""
    from dispatch.commands.schedule import NewMessage

    refuse_without_repeat(repeat, until, count, skip_holidays)
    _refuse_key_with_repeat(key, repeat)
    wants_pin = pin or unpin_at is not None
    if wants_pin and repeat is not None:
        raise BadInput("A series cannot be pinned", "leave out --repeat, or --pin and --unpin-at")
    run, commands = connect()
    sender = run(commands.holder(holder))
    text, zone, now = given_text(text), sender.zone(tz), run(commands.now())
    late_limit = None if max_late is None else parse_duration(max_late)
    if not (mentions or as_json) and (tag := re.search(r"(?<!\S)@\w{1,40}", text)):
        print_warning(f"{tag[0]} in the text notifies nobody without --mention.")
    untimed = NewMessage(
        text, strand or "", now, markdown, reply_to, realm, late_limit, tuple(mentions or ()), to=to
    )
    if repeat is not None:
        timetable, first_at = read_timetable(
            repeat,
            at,
            until,
            count,
            now,
            zone,
            print_warning,
            keep_zone=tz is not None,
            skip_holidays=skip_holidays,
        )
        series = run(commands.send_series(sender, replace(untimed, send_at=first_at), timetable))
        report_start(run, commands, series, now, as_json)
        warn_of_delays(run, commands, [(sender, first_at)], now, zone)
        return
    earlier = None if key is None else run(commands.find_by_key(sender, key))
    message = replace(
        untimed, send_at=earlier.due_at if earlier else parse_when(at, now, zone, print_warning)
    )
    if wants_pin:
        send_pinned(run, commands, sender, message, key, pin, unpin_at, now, zone, as_json)
    else:
        delivery = run(commands.send(sender, message, key=key))
        sentence = _KEY_WAS_USED if earlier else "Scheduled {it} for {due}."
        echo(run, commands, delivery, as_json, sentence, now, zone, state=delivery.state)
    if not earlier:
        warn_of_delays(run, commands, [(sender, message.send_at)], now, zone)


@group.command()
def remind(
    target: Annotated[
        str,
        typer.Argument(
            metavar="WHAT",
            help="Any text; or the id of a message or the like; or a Strand, as '#name' or with --note.",
        ),
    ],
    at: Annotated[str, WHEN],
    note: Annotated[
        str | None, typer.Option(metavar="TEXT", help="A private note, or - for standard input.")
    ] = None,
    tz: Zone = None,
    key: Key = None,
    repeat: Repeat = None,
    until: Until = None,
    count: Count = None,
    skip_holidays: SkipHolidays = None,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """Have the holder woken about something, through their channel."""
    refuse_without_repeat(repeat, until, count, skip_holidays)
    _refuse_key_with_repeat(key, repeat)
    run, commands = connect()
    owner = run(commands.holder(holder))
    target, note = given_text(target), given_text(note or "") or None
    zone, now = owner.zone(tz), run(commands.now())
    if repeat is not None:
        timetable, first_at = read_timetable(
            repeat,
            at,
            until,
            count,
            now,
            zone,
            print_warning,
            keep_zone=tz is not None,
            skip_holidays=skip_holidays,
        )
        series = run(commands.remind_series(owner, target, first_at, note, timetable))
        report_start(run, commands, series, now, as_json)
        return
    earlier = None if key is None else run(commands.find_by_key(owner, key))
    due_at = earlier.due_at if earlier else parse_when(at, now, zone, print_warning)
    delivery = run(commands.remind(owner, target, due_at, note, key=key))
    sentence = _KEY_WAS_USED if earlier else "Set {it} for {due}."
    echo(run, commands, delivery, as_json, sentence, now, zone, state=delivery.state)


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
    end = parse_when(until, now, zone, print_warning)
    target = run(commands.snooze(owner, target, end))
    if as_json:
        print_json({"holder": owner.name, "target_ref": target, "until": timestamp(end)})
    else:
        say(
            f"Snoozed until {describe(end, now, zone)}: the reminders about {name_of(run, commands, owner, target)}."
        )


@group.command()
def strands(
    realm: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Only this Realm. May be repeated.")
    ] = None,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """List the holder's Strands, and whether each can be sent to."""
    run, commands = connect()
    found = run(commands.strands(run(commands.holder(holder)), realm or []))
    if as_json:
        print_json({"items": [strand_document(strand) for strand in found]})
    elif found:
        rows = [
            [s.named.id, f"no: {s.refusal}" if s.refusal else "yes", s.named.name, _kind_of(s)] for s in found
        ]
        columns = 4 if any(row[3] for row in rows) else 3
        print_table(("strand", "can send", "name", "kind")[:columns], (row[:columns] for row in rows))
        if advice := sorted({(strand.refusal, str(strand.advice)) for strand in found if strand.advice}):
            say()
            for _, sentence in advice:
                say(sentence)
    else:
        say("The Station lists no Strands for this holder; if you know a Realm's id, name it with --realm.")


def _kind_of(strand: "StrandView") -> str:
    if strand.state and strand.state.direct:
        return (
            f"direct, with {strand.peer.display_name or strand.peer.principal_id}"
            if strand.peer
            else "direct"
        )
    return "encrypted" if strand.state and strand.state.encrypted else ""


def _refuse_key_with_repeat(key: str | None, repeat: str | None) -> None:
    if key is not None and repeat is not None:
        raise BadInput("A key names one message or reminder, and not a series", "leave out --key or --repeat")
