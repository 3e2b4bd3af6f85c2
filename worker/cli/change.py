"""Commands that change a delivery. Repeating one that already took effect succeeds, but a shift is made again."""

from typing import Annotated

import typer

from dispatch.when.times import describe, parse_when
from worker.cli.common import (
    WHEN,
    AsJson,
    DeliveryId,
    HolderName,
    Mentions,
    Zone,
    command_group,
    connect,
    given_text,
    print_warning,
    strand_option,
)
from worker.cli.echo import echo, place

group = command_group()


@group.command()
def edit(
    delivery_id: DeliveryId,
    text: Annotated[
        str | None,
        typer.Option("--text", metavar="TEXT", help="The new text or note, or - for standard input."),
    ] = None,
    at: Annotated[str | None, WHEN] = None,
    shift: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Move its time by so much: '30m', '1w', '-1d'.")
    ] = None,
    strand: Annotated[str | None, strand_option("Move the message to this Strand.")] = None,
    mentions: Mentions = None,
    tz: Zone = None,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """Change a plan's text, time or Strand. Exits 3 if it is too late."""
    from dispatch.commands.edits import Edit, Shift, unasked_change_of_day

    run, commands = connect()
    found, text = run(commands.find(delivery_id, holder)), text and given_text(text)
    zone, now = run(commands.holder(found.holder)).zone(tz), run(commands.now())
    change = Edit(
        text,
        None if at is None else parse_when(at, now, zone, print_warning),
        None if shift is None else Shift.read(shift, zone),
        strand,
        tuple(mentions or ()),
    )
    was = [] if as_json or strand is None else [place(found.kind, run(commands.whereabouts(found)))]
    delivery = run(commands.edit(found, change))
    if delivery.due_at != found.due_at:
        was.append(f" due {describe(found.due_at, now, zone)}")
    sentence = "Edited {it}, due {due}." + ("\nIt was{was}." if any(was) else "")
    echo(run, commands, delivery, as_json, sentence, now, zone, was=",".join(filter(None, was)))
    if at and (warning := unasked_change_of_day(at, found.due_at, delivery.due_at, now, zone)):
        print_warning(warning)


@group.command("send-now")
def send_now(delivery_id: DeliveryId, holder: HolderName = None, as_json: AsJson = False) -> None:
    """Make a plan due at once."""
    run, commands = connect()
    found, now = run(commands.find(delivery_id, holder)), run(commands.now())
    delivery = run(commands.send_now(found))
    sentence = "{it} is sent; it was due {due}." if delivery.state == "sent" else "{it} is due now."
    echo(run, commands, delivery, as_json, sentence, now)
