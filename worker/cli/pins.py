"""Commands for shared pins."""

from datetime import tzinfo
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dispatch.errors import BadInput
from dispatch.model.pins import PinPlan
from dispatch.protocol.pins import PinAction
from dispatch.when.times import describe, parse_when
from worker.cli.common import (
    WHEN,
    AsJson,
    HolderName,
    Run,
    Target,
    Zone,
    command_group,
    connect,
    print_warning,
)
from worker.cli.completion import strand_names
from worker.cli.echo import echo, name_of, place
from worker.cli.terminal import print_json, print_table, say, warn
from worker.documents import delivery_document, roster_document

if TYPE_CHECKING:
    from dispatch.commands.api import Commands
    from dispatch.commands.schedule import NewMessage
    from dispatch.model.holders import Holder

group = command_group("Pin things for everyone to see, now or later.")

Home = Annotated[
    str | None,
    typer.Option(
        "--in",
        metavar="HOME",
        help="A Strand, Circle or Realm; else the message's own Strand.",
        autocompletion=strand_names,
    ),
]
Realm = Annotated[str | None, typer.Option(metavar="ID", help="The home's Realm, to spare a search.")]
At = Annotated[str | None, WHEN]
First = Annotated[bool, typer.Option("--first", help="Ahead of all other pins.")]
Before = Annotated[str | None, typer.Option(metavar="TARGET", help="Just before this pinned target.")]
After = Annotated[str | None, typer.Option(metavar="TARGET", help="Just after this pinned target.")]
Rank = Annotated[str | None, typer.Option("--rank", metavar="RANK", help="At exactly this rank.")]
ExpectedRank = Annotated[str | None, typer.Option(metavar="RANK", help="Only if it then has this rank.")]

# For `send`.
PinIt = Annotated[bool, typer.Option("--pin", help="Pin it to its Strand once it is sent.")]
UnpinAt = Annotated[str | None, typer.Option(metavar="WHEN", help="With --pin: when to unpin it.")]

_DONE = {"add": "Pinned", "remove": "Unpinned", "reorder": "Moved"}


@group.command()
def add(
    target: Target,
    home: Home = None,
    at: At = None,
    tz: Zone = None,
    first: First = False,
    before: Before = None,
    after: After = None,
    rank: Rank = None,
    realm: Realm = None,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """Pin something, by default after the earlier pins."""
    plan = _plan(PinAction.ADD, target, home, realm, first=first, before=before, after=after, rank=rank)
    _schedule(plan, at, tz, holder, as_json)


@group.command()
def remove(
    target: Target,
    home: Home = None,
    at: At = None,
    tz: Zone = None,
    expected_rank: ExpectedRank = None,
    realm: Realm = None,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """Unpin something."""
    plan = _plan(PinAction.REMOVE, target, home, realm, expected_rank=expected_rank)
    _schedule(plan, at, tz, holder, as_json)


@group.command()
def reorder(
    target: Target,
    home: Home = None,
    at: At = None,
    tz: Zone = None,
    first: First = False,
    before: Before = None,
    after: After = None,
    rank: Rank = None,
    expected_rank: ExpectedRank = None,
    realm: Realm = None,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """Move a pin to another place among the others."""
    place = {"first": first, "before": before, "after": after, "rank": rank, "expected_rank": expected_rank}
    _schedule(_plan(PinAction.REORDER, target, home, realm, **place), at, tz, holder, as_json)


@group.command("list")
def list_pins(
    home: Annotated[
        str,
        typer.Argument(
            metavar="HOME", help="A Strand, or the id of a Circle or Realm.", autocompletion=strand_names
        ),
    ],
    realm: Realm = None,
    holder: HolderName = None,
    as_json: AsJson = False,
) -> None:
    """List what is pinned, in order, as the Station has it now."""
    run, commands = connect()
    listing = run(commands.list_pins(run(commands.holder(holder)), home, realm))
    roster = listing.roster
    if not listing.is_complete:
        warn("Warning: Part of the history is withheld or unreadable, so this list may be wrong.")
    if as_json:
        print_json(roster_document(listing))
        return
    if roster.pins:
        rows = ((pin.target_ref, pin.rank, None if pin.note is None else "encrypted") for pin in roster.pins)
        print_table(("target", "rank", "note"), rows)
    else:
        say("Nothing is pinned there.")
    if roster.conflicts:
        say()
        print_table(
            ("in conflict", "action", "rank", "stream"),
            (
                (head.target_ref, head.action, head.rank, head.stream.circle_id or head.stream.realm_id)
                for heads in roster.conflicts.values()
                for head in heads
            ),
        )


def send_pinned(
    run: Run,
    commands: "Commands",
    sender: "Holder",
    message: "NewMessage",
    key: str | None,
    pin: bool,
    unpin_at: str | None,
    now: int,
    zone: tzinfo,
    as_json: bool,
) -> None:
    from dispatch.commands.call import after_success

    if not pin:
        raise BadInput("With --unpin-at alone there is nothing to unpin", "add --pin")
    until = None if unpin_at is None else parse_when(unpin_at, now, zone, print_warning)
    delivery = run(commands.send_pinned(sender, message, until, key=key))
    with after_success("send", delivery.id):
        pins = run(commands.pins_of(delivery))
    if as_json:
        print_json(delivery_document(delivery) | {"pins": [delivery_document(each) for each in pins]})
        return
    echo(run, commands, delivery, as_json, "Scheduled {it} for {due}.", now, zone)
    say(f"{pins[0].id} pins it once it is sent.")
    for unpin in pins[1:]:
        say(f"{unpin.id} unpins it on {describe(unpin.due_at, now, zone)}.")


def _plan(action: PinAction, target: str, home: str | None, realm: str | None, **place: Any) -> PinPlan:
    if home == "":
        raise BadInput("The id given as --in is empty", "name a Strand, Circle or Realm")
    return PinPlan(action=action, home=home or "", realm_id=realm, target_ref=target, **place)


def _schedule(plan: PinPlan, at: str | None, tz: str | None, holder: str | None, as_json: bool) -> None:
    from dispatch.commands.pins import failure_of

    run, commands = connect()
    owner = run(commands.holder(holder))
    zone, now = owner.zone(tz), run(commands.now())
    due_at = now if at is None else parse_when(at, now, zone, print_warning)
    delivery = run(commands.pin(owner, plan, due_at))
    if due_at == now and not owner.is_paused:
        delivery = run(commands.await_outcome(owner, delivery))
    if failure := failure_of(delivery):
        if as_json:
            print_json(delivery_document(delivery))
        raise failure
    if delivery.state == "sent" and not as_json:
        found = run(commands.whereabouts(delivery))
        what = name_of(run, commands, owner, found.content.target_ref or plan.target_ref or "")
        say(f"{_DONE[plan.action]} {what}{place(delivery.kind, found)}.")
    else:
        echo(run, commands, delivery, as_json, "Scheduled {it} for {due}.", now, zone)
