"""Commands that schedule, change and show deliveries."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dispatch.deliveries import Kind, State
from dispatch.errors import BadInput
from worker.cli.common import AsJson, DeliveryId, HolderName, command_group, open_client
from worker.cli.terminal import local_time, print_json, print_table, say, warn

if TYPE_CHECKING:
    from dispatch.deliveries import DeliveryView

commands = command_group()

When = Annotated[
    str,
    typer.Option(
        metavar="WHEN", help="'tomorrow 9am', 'mon 14:30', '2027-03-01 09:00', 'in 90s' or RFC 3339."
    ),
]
Zone = Annotated[
    str | None,
    typer.Option(metavar="ZONE", help="Such as Europe/Paris; else the holder's, else this machine's."),
]

# Several times what a Station stores, so that the exact limit is the one that is reported.
_LARGEST_INPUT = 256 * 1024


@commands.command()
def send(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The message, or - for standard input.")],
    strand: Annotated[str, typer.Option(metavar="ID", help="Where to send it: ak:strand:…")],
    at: When,
    tz: Zone = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="The text is Markdown.")] = False,
    reply_to: Annotated[str | None, typer.Option(metavar="ID", help="The message that it answers.")] = None,
    realm: Annotated[
        str | None, typer.Option(metavar="ID", help="The Strand's Realm, to spare a search.")
    ] = None,
    max_late: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Let it expire if it would be later than this.")
    ] = None,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """Schedule a message."""
    from dispatch.durations import parse_duration
    from dispatch.planning import NewMessage
    from dispatch.times import describe, parse_when

    client = open_client()
    sender = client.holder(holder)
    text, zone, now = given_text(text), client.zone(sender, tz), client.store.now()
    late_limit = None if max_late is None else parse_duration(max_late)
    if late_limit is not None and late_limit < 1000:
        raise BadInput("With --max-late under a second the message could hardly go; give 1s or more.")
    message = NewMessage(text, strand, parse_when(at, now, zone), markdown, reply_to, realm, late_limit)
    delivery = client.send(sender, message)
    report(delivery, f"Scheduled {delivery.id} for {describe(delivery.due_at, now, zone)}.", as_json)


@commands.command()
def cancel(delivery_id: DeliveryId, holder: HolderName = None, as_json: AsJson = False) -> None:
    """Cancel a delivery, and delete its plan. Exits 3 if it is too late."""
    client = open_client()
    delivery = client.cancel(client.find(delivery_id, holder))
    report(delivery, f"Cancelled {delivery.id}.", as_json)


@commands.command("list")
def list_deliveries(
    state: Annotated[State | None, typer.Option(case_sensitive=False, help="Only this state.")] = None,
    kind: Annotated[Kind | None, typer.Option(case_sensitive=False, help="Only this kind.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=100_000, help="At most this many.")] = 100,
    after: Annotated[str | None, typer.Option(metavar="CURSOR", help="Go on from an earlier list.")] = None,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """List deliveries, latest due first."""
    from worker.documents import delivery_document

    client = open_client()
    found = client.views.deliveries(client.holder_filter(holder), state, kind, limit + 1, _position(after))
    page = found[:limit]
    cursor = f"c{page[-1].due_at}.{page[-1].pk}" if len(found) > limit else None
    if as_json:
        print_json({"items": [delivery_document(delivery) for delivery in page], "next_cursor": cursor})
        return
    if not page:
        say("There are no such deliveries.")
        return
    print_table(
        ("id ends in", "holder", "kind", "due", "state", "attempts", "reason"),
        (
            (d.id[-12:], d.holder, d.kind, local_time(d.due_at), d.state, d.attempt_count, d.reason)
            for d in page
        ),
    )
    if cursor:
        warn(f"There are more; add --after {cursor}")


@commands.command()
def show(delivery_id: DeliveryId, holder: HolderName = None, as_json: AsJson = False) -> None:
    """Show one delivery, with its attempts."""
    from worker.documents import delivery_document

    client = open_client()
    delivery = client.find(delivery_id, holder)
    document = delivery_document(delivery, client.views.attempts(delivery))
    if as_json:
        print_json(document)
        return
    attempts = document.pop("attempts")
    print_table(None, document.items())
    if attempts:
        say()
        print_table(
            ("attempt", "started", "finished", "result", "reason"), (list(a.values()) for a in attempts)
        )


def given_text(text: str) -> str:
    from worker.files import read_text_file

    return read_text_file(Path(text), _LARGEST_INPUT, "The text").removesuffix("\n") if text == "-" else text


def report(delivery: "DeliveryView", sentence: str, as_json: bool) -> None:
    from worker.documents import delivery_document

    if as_json:
        print_json(delivery_document(delivery))
    else:
        say(sentence)


def _position(cursor: str | None) -> tuple[int, int] | None:
    if cursor is None:
        return None
    if not (match := re.fullmatch(r"c(-?[0-9]{1,16})\.([0-9]{1,18})", cursor)):
        raise BadInput("The cursor is malformed; pass --after the next_cursor of an earlier list.")
    return int(match[1]), int(match[2])
